from tellerline.aws.tasks import Json, Reference, Workspace, task
from tellerline.steps.generate_aliases import generate_aliases


@task("generate_aliases")
def handler(reference: Reference, workspace: Workspace) -> Json:
    return workspace.advance(reference, generate_aliases, "check")
