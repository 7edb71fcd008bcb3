from tellerline.aws.tasks import Json, Reference, Workspace, task
from tellerline.steps.score_fraud import score_fraud


@task("score_fraud")
def handler(reference: Reference, workspace: Workspace) -> Json:
    return workspace.advance(reference, score_fraud, "check")
