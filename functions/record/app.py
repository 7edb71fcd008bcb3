from tellerline.aws.recording import record_part, summarise
from tellerline.aws.tasks import Json, Reference, Workspace, task


@task("record")
def handler(reference: Reference, workspace: Workspace) -> Json:
    """Called for each part, and once more for the whole of an upload that has several."""
    if reference.part is not None:
        record_part(reference, workspace)
    if not reference.summarised:
        return {}
    return {"parts": reference.parts, "summary": summarise(reference, workspace)}
