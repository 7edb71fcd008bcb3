"""The tasks of the Express workflow, which processes a small upload without the work bucket.

Step Functions stores no state or history of an Express execution, so the items are passed from task
to task in the state. If the upload has too many items or one of them fails, the workflow declines
it: it returns an empty report, and `dispatch` starts the Standard workflow.
"""

from collections.abc import Callable

from pydantic import BaseModel

from tellerline.aws.events import announce_summary
from tellerline.aws.metrics import emit_metrics
from tellerline.aws.recording import record_and_settle
from tellerline.aws.runs import ExpressReport
from tellerline.aws.workspace import PART_ADAPTER, Json
from tellerline.ledger.items import Upload
from tellerline.ledger.summaries import Summary
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.shadow import list_shadow_versions
from tellerline.pipeline.split import split_upload
from tellerline.pipeline.stages import RECORD_STAGE, Part, Stage, get_next_stage, run_stage

# A check takes about 13 KB of the state, whose limit is 256 KiB.
MAX_EXPRESS_ITEMS = 10


class ExpressState(BaseModel):
    """The state of an Express execution. Nested values are JSON text, so AWS cannot alter them."""

    run_id: str
    upload: str | None = None
    """The `Upload` as JSON. It is set only in the input of the first task."""
    items: str = "[]"
    """The items as a JSON list, which is empty if the workflow declines the upload."""
    unread_items: str = "[]"
    """The items before the first stage, if a shadow version will read them too."""
    summary: str | None = None

    def parse_items(self) -> Part:
        return PART_ADAPTER.validate_json(self.items)

    def parse_unread_items(self) -> Part:
        return PART_ADAPTER.validate_json(self.unread_items)


def is_express_state(event: Json) -> bool:
    return "items" in event or "upload" in event


def _serialize_part(part: Part) -> str:
    return PART_ADAPTER.dump_json(part).decode()


def _split_small_upload(upload: Upload, context: PipelineContext) -> ExpressState:
    # This task may still be running after its execution has timed out and the Standard workflow has
    # finished the upload, so it must not mark the upload as unfinished.
    plan = split_upload(upload, context, mark_unfinished=False)
    if plan.summary and plan.summary.expected.items > MAX_EXPRESS_ITEMS:
        return ExpressState(run_id=upload.run_id)
    part = [item for part in plan.parts for item in part]
    return ExpressState(
        run_id=upload.run_id,
        items=_serialize_part(part),
        unread_items=_serialize_part([item for item in part if item.shadow_versions]),
        summary=plan.summary.model_dump_json() if plan.summary else None,
    )


def _record_upload(state: ExpressState, part: Part, context: PipelineContext) -> ExpressReport:
    """Record `part` and its summary. Return an empty report if it is empty or an item failed."""
    if not part or not all(item.result.processed for item in part):
        return ExpressReport()
    summary = Summary.model_validate_json(state.summary) if state.summary else None
    if summary:
        context.stores.summaries.mark_unfinished(summary.id, summary.name, summary.expected.items)
    results = record_and_settle(part, context)
    if not all(result.processed for result in results):
        return ExpressReport()
    report = ExpressReport(item_ids=[result.id for result in results])
    if summary:
        for result in results:
            summary.add_result(result)
        announce_summary(context.settings, context.stores.summaries.finish(summary))
        report.summary_id = summary.id
    emit_metrics(results, part[0].upload.received_at)
    return report


def run_express_task(
    stage: Stage,
    state: ExpressState,
    context: PipelineContext,
    start_shadow: Callable[[ExpressState], None],
) -> Json:
    """Return the state after `stage` or, after the record stage, an ExpressReport."""
    if state.upload:
        state = _split_small_upload(Upload.model_validate_json(state.upload), context)
    part = state.parse_items()
    if stage == RECORD_STAGE:
        report = _record_upload(state, part, context)
        if report.item_ids and list_shadow_versions(part):
            start_shadow(state)
        return report.model_dump()
    part = run_stage(stage, part, context)
    changes = {"items": _serialize_part(part), "next_stage": get_next_stage(stage, part).name}
    return state.model_dump(exclude_none=True) | changes
