"""The summary of an upload with several items: what was expected, and what was recorded."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, computed_field

from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Result
from tellerline.ledger.indexes import get_upload_index
from tellerline.ledger.repository import ItemRepository
from tellerline.ledger.tables import Table
from tellerline.storage import IndexEntry, IndexUpdate, ObjectStore, RowStore

_UNFINISHED_INDEX = "unfinished"
_MAX_PROBLEMS = 50
_FILE_PROBLEM_CODES = (
    ReasonCode.CONTROL_TOTAL_MISMATCH,
    ReasonCode.DEPOSIT_UNBALANCED,
    ReasonCode.UNREADABLE_FILE,
)


class Tally(BaseModel):
    """A number of items and their total amount."""

    items: int = 0
    amount: Decimal = Decimal("0.00")
    """The sum of a cash letter's records for checks, without credits and returns."""


class Summary(BaseModel):
    format: Literal[1] = 1
    id: str
    name: str
    expected: Tally
    """The number of pages in the file, or the number and total of a cash letter's entries."""
    outcomes: dict[str, Tally] = {}
    """The recorded items by decision. Those that could not be processed are under `failed`."""
    backs: int = 0
    """The number of pages that were the back of another page."""
    stub_pages: int = 0
    """The number of pages that were the stub of a check on another page."""
    extra_documents: int = 0
    """The number of items that were not the first on their page."""
    consistent: bool = True
    """False for a cash letter that is damaged, truncated or does not match its control totals."""
    problems: list[str] = []
    is_partial_run: bool = False
    """Whether the run replays only some items. `outcomes` is then recounted from the ledger."""

    @property
    def is_complete(self) -> bool:
        """Whether the recorded pages and amounts add up to `expected`."""
        item_count = sum(tally.items for tally in self.outcomes.values())
        amount = sum(tally.amount for tally in self.outcomes.values())
        page_count = item_count + self.backs + self.stub_pages - self.extra_documents
        return (page_count, amount) == (self.expected.items, self.expected.amount)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reconciled(self) -> bool:
        return self.is_complete and self.consistent

    def add_result(self, result: Result) -> None:
        tally = self.outcomes.setdefault(result.decision if result.processed else "failed", Tally())
        source = result.source
        tally.items += 1
        self.stub_pages += source.stub_pages or 0
        if source.record and source.record.amount and source.record.type == "check":
            tally.amount += Decimal(source.record.amount)
        if source.document_index > 1:
            self.extra_documents += 1
        elif source.back is not None and source.back_name is None:
            self.backs += 1
        for reason in (*result.reasons, *result.overridden):
            # Every member of an unbalanced deposit has this reason, so it is listed only once.
            is_listed = reason.code is ReasonCode.DEPOSIT_UNBALANCED and any(
                reason.message.partition(". ")[0] in problem for problem in self.problems[-1:]
            )
            is_below_limit = len(self.problems) < _MAX_PROBLEMS
            if reason.code in _FILE_PROBLEM_CODES and is_below_limit and not is_listed:
                self.problems.append(f"Item {source.item}: {reason.message}")


class UnfinishedUpload(BaseModel):
    name: str
    items: str
    """The expected number of items, as text because a row holds only strings."""


def get_summary_key(upload_id: str) -> str:
    return f"summaries/{upload_id}.json"


class SummaryRepository:
    def __init__(self, objects: ObjectStore, rows: RowStore, items: ItemRepository) -> None:
        self._objects, self._rows, self._items = objects, rows, items
        self._unfinished = Table(rows, "upload", UnfinishedUpload)

    def mark_unfinished(self, upload_id: str, name: str, item_count: int) -> None:
        row = UnfinishedUpload(name=name, items=str(item_count))
        index_update = IndexUpdate(added=frozenset([IndexEntry(_UNFINISHED_INDEX, upload_id)]))
        self._unfinished.update(upload_id, lambda _: row, index_update)

    def _mark_finished(self, upload_id: str) -> None:
        index_update = IndexUpdate(removed=frozenset([IndexEntry(_UNFINISHED_INDEX, upload_id)]))
        self._unfinished.delete(upload_id, index_update)

    def list_unfinished(self) -> Iterator[UnfinishedUpload]:
        return filter(None, map(self._unfinished.read, self._rows.query_index(_UNFINISHED_INDEX)))

    def is_unfinished(self, upload_id: str) -> bool:
        return self._unfinished.read(upload_id) is not None

    def add_missing_index_entries(self) -> None:
        """Add the index entry that the unfinished uploads of a format 1 ledger lack."""
        for upload_id, row in self._unfinished.scan():
            revision = self._unfinished.read_with_revision(upload_id)[1]
            index_update = IndexUpdate(added=frozenset([IndexEntry(_UNFINISHED_INDEX, upload_id)]))
            self._unfinished.compare_and_swap(upload_id, row, revision, index_update)

    def _recount_from_ledger(self, summary: Summary) -> Summary:
        recounted = Summary(
            id=summary.id,
            name=summary.name,
            expected=summary.expected,
            consistent=summary.consistent,
        )
        back_page = None
        for record in self._items.query(get_upload_index(summary.id)):
            # Skip a back's own record, which exists only if that page failed in an earlier run.
            if record.result.source.item != back_page:
                recounted.add_result(record.result)
                back_page = None if record.result.source.back_name else record.result.source.back
        return recounted

    def finish(self, summary: Summary) -> Summary:
        """Store `summary` and, if it is complete, remove its upload from the unfinished ones."""
        summary = self._recount_from_ledger(summary) if summary.is_partial_run else summary
        self._objects.write(
            get_summary_key(summary.id),
            summary.model_dump_json(exclude={"is_partial_run"}).encode(),
        )
        if summary.is_complete:
            self._mark_finished(summary.id)
        return summary

    def read(self, upload_id: str) -> Summary | None:
        stored = self._objects.read(get_summary_key(upload_id))
        return Summary.model_validate_json(stored.data) if stored else None

    def delete(self, upload_id: str) -> None:
        self._objects.delete(get_summary_key(upload_id))
        self._mark_finished(upload_id)
