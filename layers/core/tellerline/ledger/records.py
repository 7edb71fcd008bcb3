"""The record of one item: its current state, its decisions and its exports."""

from datetime import UTC, date, datetime
from typing import Literal, Self, get_args

from pydantic import BaseModel

from tellerline.domain.countries import get_country
from tellerline.domain.hashing import hash_values
from tellerline.domain.money import to_cents
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Decision, Result
from tellerline.domain.totals import Total
from tellerline.ledger.items import Item
from tellerline.rules.decision import decide_item

Status = Literal["accept", "review", "reject", "failed"]
STATUSES: tuple[Status, ...] = get_args(Status)
DecisionCause = Literal[
    "process", "repeat", "rescreen", "correction", "review", "enrollment", "migration",
    "approval_request", "reopening", "return", "reprocess", "deposit", "retake", "duplicate",
]  # fmt: skip
ExportRowType = Status | Literal["adjustment", "return"]
SYSTEM_ACTOR = "tellerline"
_MAX_RUNS = 200
_PAYMENT_FIELDS = ("amount", "date", "payee", "routing", "account", "serial")


def get_status(result: Result) -> Status:
    """Return the decision of `result`, or `failed` for an error that a replay may resolve."""
    is_final = result.processed or result.reasons[-1].code is ReasonCode.UNREADABLE_FILE
    return result.decision if is_final else "failed"


def get_check_cents(result: Result) -> int:
    """Return the amount that was read or keyed on a check, and 0 for any other item."""
    return to_cents(result.check.amount.value) if result.check and result.check.amount else 0


def get_exported_note_total(result: Result, row_type: ExportRowType) -> Total:
    """Return what the export row of a banknote adds to the `amount` column.

    A banknote's only possible adjustment is a rejection, which reverses its face value.
    """
    if (note := result.note) is None or row_type not in ("accept", "adjustment"):
        return Total()
    return Total(1, {note.currency: to_cents(note.value) * (1 if row_type == "accept" else -1)})


class DecisionEntry(BaseModel):
    """One entry in an item's history of decisions."""

    status: Status
    decision: Decision
    reason_codes: list[ReasonCode]
    actor: str
    at: datetime
    cause: DecisionCause

    @property
    def is_provisional(self) -> bool:
        """Whether the item was only waiting for the rest of its deposit."""
        return ReasonCode.DEPOSIT_OPEN in self.reason_codes and self.cause != "review"


class ExportRow(BaseModel):
    """One item's row in an export."""

    type: ExportRowType
    cents: int = 0
    """The amount to pay. For an adjustment, the difference from the amount paid before."""
    payment_digest: str = ""
    """A hash of the values of `_PAYMENT_FIELDS`, which detects a correction after the export."""
    payers_version: str | None = None
    """The item's payers list version at its export. Not set for an adjustment or a return."""

    @property
    def selection(self) -> Status:
        """The status under which `export --only` includes the row."""
        if self.type == "return":
            return "reject"
        return "accept" if self.type == "adjustment" else self.type


class LetterPosition(BaseModel):
    """An item's sequence number and time in an outgoing cash letter."""

    sequence: str
    sent_at: datetime
    return_reason: str = ""


class ExportEntry(ExportRow):
    """An `ExportRow` that has been assigned to one export."""

    export_id: str
    attempt: int
    """The `ExportState.attempt` that claimed the row. A later attempt may replace the claim."""
    letter: LetterPosition | None = None
    """None if the export's file is a spreadsheet."""


class ItemRecord(BaseModel):
    format: Literal[2] = 2
    version: int = 1
    """Increases when the result changes. A review action is refused if its version is outdated."""
    item: Item
    upload_id: str
    received_at: datetime
    business_day: date
    decisions: list[DecisionEntry] = []
    """Append-only."""
    runs: list[tuple[str, str | None]] = []
    """The id of each recent run, with the version of the upload that it read."""
    reporting_run_id: str = ""
    """The id of the run whose result has `repeat` false. Every other run reports a repeat."""
    failed_repeat: str | None = None
    """The error message of the latest repeated run, or None if that run succeeded."""
    exports: list[ExportEntry] = []
    """The rows that have been exported. Append-only."""
    export_claim: ExportEntry | None = None
    """The item's row in the export that is in progress. Confirmation moves it to `exports`."""
    returned_by: str | None = None
    """The id of the incoming return item, or of the outgoing return letter's export."""
    superseded_by: str | None = None
    """The id of the item that replaces this one: a retake, or a duplicate that was accepted."""
    is_result_published: bool = False
    announced_count: int = 0
    """The number of `decisions` whose events have been sent, or needed none."""

    @property
    def result(self) -> Result:
        return self.item.result

    @property
    def status(self) -> Status:
        return get_status(self.result)

    @property
    def is_test(self) -> bool:
        """Whether the item came in a cash letter that is marked as a test."""
        return self.result.is_test

    @property
    def is_moved_copy(self) -> bool:
        """Whether the item is held as a duplicate of the same file under another path."""
        is_duplicate = ReasonCode.DUPLICATE in self.result.reason_codes
        return is_duplicate and bool(self.item.id_salt) and not self.item.upload.spool_path

    @property
    def is_paid(self) -> bool:
        return any(entry.type == "accept" for entry in self.exports)

    @property
    def sent_entry(self) -> ExportEntry | None:
        """The item's row in a forward cash letter, or None if it has not been sent."""
        return next((e for e in self.exports if e.letter and e.type == "accept"), None)

    @property
    def return_position(self) -> LetterPosition | None:
        """The item's position in a return letter, or None if it has not been returned."""
        return next((entry.letter for entry in self.exports if entry.type == "return"), None)

    @property
    def is_return_due(self) -> bool:
        """Whether another bank presented the item, and it is rejected but not yet returned."""
        letter_record = self.result.source.record
        is_presented = (
            letter_record is not None and letter_record.is_payable and self.item.transit is not None
        )
        is_unsent = self.returned_by is None and self.sent_entry is None
        is_rejected = (
            self.status == "reject" and ReasonCode.MOVED_COPY not in self.result.reason_codes
        )
        return is_presented and is_unsent and is_rejected

    @property
    def is_paid_or_returned(self) -> bool:
        """Whether the item has been paid, or sent in a return letter."""
        return self.is_paid or self.return_position is not None

    @property
    def paid_cents(self) -> int:
        return sum(entry.cents for entry in self.exports)

    @property
    def payment_digest(self) -> str:
        """A hash of the current values of `_PAYMENT_FIELDS`, or "" unless the item is accepted."""
        readings = self.result.check.get_readings() if self.result.check else {}
        values = [readings[name].value if name in readings else None for name in _PAYMENT_FIELDS]
        return hash_values(values)[:12] if self.status == "accept" else ""

    def build_total(self, cents: int, item_count: int = 1) -> Total:
        """Return a `Total` of `cents` in the check's currency, with no amount for a non-check."""
        check = self.result.check
        return Total(item_count, {get_country(check.country).currency.code: cents} if check else {})

    @property
    def is_reading_final(self) -> bool:
        """Whether the item is reviewed, paid or being paid.

        A repeat then keeps its field values.
        """
        is_being_paid = self.export_claim is not None and self.export_claim.type == "accept"
        return bool(self.result.review) or self.is_paid or is_being_paid

    @property
    def needs_publishing(self) -> bool:
        return not self.is_result_published or self.announced_count < len(self.decisions)

    def get_result_for_run(self, run_id: str) -> Result:
        """Return the result, marked as a repeat unless `run_id` is the reporting run."""
        return self.result.model_copy(update={"repeat": self.reporting_run_id != run_id})

    def get_pending_export(self) -> ExportRow | None:
        """Return this item's row for the next export, or None if it needs none.

        An item is exported with type `accept` at most once. After that, a rejection or an accepted
        change to `_PAYMENT_FIELDS` gives a row of type `adjustment`.
        """
        if self.is_test:
            return None
        status, digest = self.status, self.payment_digest
        cents = get_check_cents(self.result) if status == "accept" else 0
        rows = [entry for entry in self.exports if entry.type != "return"]
        if not self.is_paid:
            is_current = bool(rows) and rows[-1].type == status
            version = self.result.lists.get("payers")
            row = ExportRow(type=status, cents=cents, payment_digest=digest, payers_version=version)
            return None if is_current else row
        if status == "review" or digest == rows[-1].payment_digest:
            return None
        return ExportRow(type="adjustment", cents=cents - self.paid_cents, payment_digest=digest)

    def with_item(self, item: Item, cause: DecisionCause, actor: str = SYSTEM_ACTOR) -> Self:
        """Return a copy that holds `item`, which `decide_item` has already been applied to.

        The decision is appended to `decisions` if it has changed or a reviewer caused it. A changed
        result is marked as unpublished.
        """
        stored_item = item.with_result(business_day=self.business_day).model_copy(
            update={
                "upload": item.upload.with_valid_unicode(),
                "image_fingerprint": "",
            }
        )
        result, decisions = stored_item.result, self.decisions
        entry = DecisionEntry(
            status=get_status(result),
            decision=result.decision,
            reason_codes=result.reason_codes,
            actor=actor,
            at=datetime.now(UTC),
            cause=cause,
        )
        is_same_decision = bool(decisions) and (
            (decisions[-1].status, decisions[-1].reason_codes) == (entry.status, entry.reason_codes)
        )
        is_changed = result.model_copy(update={"repeat": self.result.repeat}) != self.result
        is_by_reviewer = cause in ("review", "correction")
        update = {
            "item": stored_item,
            "version": self.version + (is_changed and bool(decisions)),
            "decisions": decisions
            if is_same_decision and not is_by_reviewer
            else [*decisions, entry],
            "is_result_published": self.is_result_published and result == self.result,
        }
        return self.model_copy(update=update)

    def with_decision(self, item: Item, cause: DecisionCause, actor: str = SYSTEM_ACTOR) -> Self:
        """Apply `decide_item` to `item`, and return a copy of this record with the outcome."""
        result = decide_item(item.result, self.result)
        return self.with_item(item.model_copy(update={"result": result}), cause, actor)

    def with_run(self, run_id: str, upload_version: str | None) -> Self:
        runs = [run for run in self.runs if run[0] != run_id] + [(run_id, upload_version)]
        return self.model_copy(update={"runs": runs[-_MAX_RUNS:]})
