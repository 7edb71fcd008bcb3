"""The record stage on AWS, where the parts of an upload are read concurrently.

`split_upload` assigns a cash letter's items to their deposits, so each of its parts is recorded
immediately. In any other upload, a page's deposit depends on the pages before it. Those parts are
deferred: they are saved in the work bucket, and the upload's last task records them in order.
"""

from dataclasses import dataclass
from datetime import datetime

from tellerline.aws.metrics import emit_metrics
from tellerline.aws.workspace import TaskInput, Workspace
from tellerline.domain.result import Result
from tellerline.ledger.summaries import Summary
from tellerline.operations.deposits import refresh_results, settle_deposit
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.deposits import DepositAssembler
from tellerline.pipeline.stages import Part
from tellerline.pipeline.stub_pages import attach_stubs

# Settling a deposit reads all its members. A deposit with more members than this is therefore
# settled once, by the upload's last task, and not after each part.
_MAX_DEPOSIT_SIZE_SETTLED_PER_PART = 100


def _has_open_deposit(result: Result) -> bool:
    return result.deposit is not None and result.deposit.status == "open"


def record_and_settle(drafts: Part, context: PipelineContext) -> list[Result]:
    """Record a part that depends on no other part, and settle the deposits that it completes."""
    assembler = DepositAssembler(context)
    ((_, drafts),) = attach_stubs([(None, drafts)], context.screener)
    results = assembler.record_part(drafts)
    if all((item.deposit_size or 0) <= _MAX_DEPOSIT_SIZE_SETTLED_PER_PART for item in drafts[-1:]):
        assembler.finish()
    return refresh_results(results, context.stores)


@dataclass(frozen=True)
class UploadRecorder:
    """Runs one record task of the Standard workflow.

    An item's metrics are emitted only when its deposit, if it has one, is no longer open.
    """

    task: TaskInput
    workspace: Workspace
    context: PipelineContext

    def record_part(self, drafts: Part) -> None:
        if self.task.is_deferred:
            self.workspace.save_deferred(self.task, drafts)
            return
        results = record_and_settle(drafts, self.context)
        self.workspace.save_results(self.task, results)
        if drafts:
            emit_metrics(
                [r for r in results if not _has_open_deposit(r)], drafts[0].upload.received_at
            )

    def _record_deferred_parts(self, received_at: datetime) -> None:
        """Record the deferred parts in order. A retry skips those whose results are saved."""
        assembler, part_count = DepositAssembler(self.context), self.task.part_count
        tasks = (
            self.task.model_copy(update={"part": part_number})
            for part_number in range(1, part_count + 1)
        )
        parts = ((task, self.workspace.load_deferred(task)) for task in tasks)
        for (part_task, drafts), saved_results in zip(
            attach_stubs(parts, self.context.screener),
            self.workspace.load_results(self.task.run_id, part_count),
            strict=True,
        ):
            results = assembler.record_part(drafts, saved_results)
            if saved_results is None:
                self.workspace.save_results(part_task, results)
                settled_results = [result for result in results if not _has_open_deposit(result)]
                emit_metrics(settled_results, received_at)
        assembler.finish()

    def finish_upload(self) -> Summary:
        """Settle the deposits that are still open, and return the upload's summary."""
        stores, run_id, settled_ids = self.context.stores, self.task.run_id, set[str]()
        summary = self.workspace.load_empty_summary(run_id)
        received_at = self.workspace.read_upload(run_id).received_at
        if self.task.is_deferred:
            self._record_deferred_parts(received_at)
        for saved_results in filter(
            None, self.workspace.load_results(run_id, self.task.part_count)
        ):
            for deposit_id in {r.deposit.id for r in saved_results if r.deposit} - settled_ids:
                settle_deposit(stores, deposit_id, self.context.screener)
                settled_ids.add(deposit_id)
            results = refresh_results(saved_results, stores)
            newly_settled = [
                current_result
                for saved_result, current_result in zip(saved_results, results, strict=True)
                if _has_open_deposit(saved_result)
            ]
            emit_metrics(newly_settled, received_at)
            for result in results:
                summary.add_result(result)
        return summary
