from tellerline.aws.tasks import Json, Reference, Workspace, task
from tellerline.steps.classify_note import classify_note


@task("classify_note")
def handler(reference: Reference, workspace: Workspace) -> Json:
    return workspace.advance(reference, classify_note, "note", "unknown")
