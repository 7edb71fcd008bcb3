from tellerline.aws.tasks import Json, Reference, Workspace, task
from tellerline.steps.read_check import read_check


@task("read_check")
def handler(reference: Reference, workspace: Workspace) -> Json:
    return workspace.advance(reference, read_check, "check")
