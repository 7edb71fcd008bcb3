"""The export protocol, which delivers each accepted item exactly once, in a table or a letter.

An export goes through the phases of `ExportState`, each entered by compare-and-swap:

1. `claiming`: each pending item is claimed, and its row is written to a temporary file.
2. `written`: the temporary file is complete, and is about to be renamed.
3. `renamed`: the file has been delivered. Each claim becomes part of its item's history.
4. `confirmed`.

The rename is the commit point. If an export is interrupted after the rename, the next export
confirms it. If it is interrupted before, the next export restarts it with the same id and a higher
attempt number, which invalidates the earlier attempt's claims.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path

from tellerline.domain.errors import ConflictError, TellerlineError, UsageError
from tellerline.ledger.exports import ExportKind, ExportPhase, ExportState, ExportSummary
from tellerline.ledger.indexes import get_export_index, get_unexported_index
from tellerline.ledger.items import replace_invalid_unicode
from tellerline.ledger.outbox import flush_outbox
from tellerline.ledger.records import ExportEntry, ItemRecord, Status, get_exported_note_total
from tellerline.ledger.stores import Stores
from tellerline.operations.deposits import rescreen_and_settle_deposits
from tellerline.operations.returns import mark_returned
from tellerline.operations.screening import Screener, rescreen_record
from tellerline.storage.local_files import compute_checksum, create_temporary_file

ExportedItem = tuple[ItemRecord, ExportEntry]
FileWriter = Callable[[Path, Iterable[ExportedItem]], object]
_BATCH_SIZE = 100
_MAX_RECENT_EXPORTS = 10


class ExportSupersededError(TellerlineError):
    def __init__(self) -> None:
        super().__init__("Another export has taken over this one's items. Nothing was written.")


def _get_revoked_path(state: ExportState) -> Path:
    return Path(f"{state.temporary_path}.revoked")


def _revoke_file(state: ExportState) -> bool:
    """Rename an interrupted export's temporary file, so that it can no longer be delivered.

    Return False if that export has already renamed the file to its final path.
    """
    with suppress(FileNotFoundError):
        Path(state.temporary_path).rename(_get_revoked_path(state))
    return _get_revoked_path(state).exists()


def _confirm_claim(attempt: int, record: ItemRecord) -> ItemRecord:
    if (claim := record.export_claim) is None or claim.attempt != attempt:
        return record
    exports = [*record.exports, claim]
    confirmed = record.model_copy(update={"exports": exports, "export_claim": None})
    if claim.type == "return" and claim.letter:
        return mark_returned(confirmed, claim.export_id, claim.letter.return_reason)
    return confirmed


def is_claimed_by_attempt(record: ItemRecord, state: ExportState) -> bool:
    """Return whether the export attempt in `state` has claimed `record`.

    Raise ExportSupersededError if a later attempt has claimed it.
    """
    if record.export_claim and record.export_claim.attempt > state.attempt:
        raise ExportSupersededError
    return record.export_claim is not None and record.export_claim.attempt == state.attempt


def list_exported_items(stores: Stores, export_id: str) -> Iterator[ExportedItem]:
    """Yield the rows of a confirmed export."""
    for record in stores.items.query(get_export_index(export_id)):
        yield from ((record, entry) for entry in record.exports if entry.export_id == export_id)


def require_confirmed_export(stores: Stores, export_id: str) -> None:
    state = stores.exports.read()[0]
    confirmed_count = state.sequence_number - (state.phase != "confirmed")
    prefix, _, number = export_id.partition("-")
    if prefix != "export" or not number.isdecimal() or not 0 < int(number) <= confirmed_count:
        raise UsageError(f"There is no finished export {export_id}: see `tellerline status`.")


@dataclass(frozen=True)
class Exporter:
    stores: Stores
    screener: Screener | None
    """Rescreens each item before it is exported. None skips that, for `--already-paid`."""
    actor: str
    warn: Callable[[str], None]

    def export_items(
        self, path: Path, statuses: Sequence[Status], write_file: FileWriter
    ) -> ExportSummary:
        """Write the unexported items whose status is in `statuses` to `path`."""

        def write_rows(temporary_path: Path, state: ExportState) -> None:
            write_file(temporary_path, self._claim_items(state, statuses))

        return self.deliver_file(path, "table", write_rows)

    def deliver_file(
        self, path: Path, kind: ExportKind, write_file: Callable[[Path, ExportState], object]
    ) -> ExportSummary:
        """Write `path` by the export protocol, and return the export's summary.

        `write_file(temporary_path, state)` must claim its items, and set `state.recent[0].total`.
        A cash letter without items is not delivered, and its id is used again.
        """
        path = path.resolve()
        try:
            if (delivered := self._finish_delivered_export()) is not None:
                if compute_checksum(path) == delivered.checksum:
                    return delivered
                self.warn(
                    f"{delivered.id} was interrupted after it wrote {delivered.path}. If that file "
                    f"did not arrive, write it again: `{delivered.command} --id {delivered.id}`."
                )
            state, revision = self._start_attempt(path, kind)
        except ConflictError:
            raise ExportSupersededError from None
        temporary_path, summary = Path(state.temporary_path), state.recent[0]
        try:
            rescreen_and_settle_deposits(self.stores, self.screener)
            write_file(temporary_path, state)
            with temporary_path.open("ab") as file:
                os.fsync(file.fileno())
            summary.checksum = compute_checksum(temporary_path) or ""
        except UsageError:
            self._cancel_attempt(state, revision)
            raise
        except BaseException:
            temporary_path.unlink(missing_ok=True)
            raise
        if kind != "table" and not summary.total.item_count:
            self._cancel_attempt(state, revision)
            return summary
        try:
            revision = self._enter_phase(state, "written", revision)
            temporary_path.replace(path)
        except (ConflictError, FileNotFoundError):
            if self.stores.exports.read()[0].attempt > state.attempt:
                temporary_path.unlink(missing_ok=True)
            raise ExportSupersededError from None
        # A conflict means that another export has seen the rename, and is confirming it too.
        with suppress(ConflictError):
            revision = self._enter_phase(state, "renamed", revision)
        self._confirm_export(state, revision)
        flush_outbox(self.stores)
        return summary

    def _enter_phase(self, state: ExportState, phase: ExportPhase, revision: int) -> int:
        """Store `state` in `phase`, and return the new revision."""
        new_state = state.model_copy(update={"phase": phase})
        try:
            return self.stores.exports.compare_and_swap(new_state, revision)
        except ConflictError:
            # If a response is lost, the AWS SDK retries the write, which then conflicts with the
            # first one.
            stored_state, stored_revision = self.stores.exports.read()
            if stored_state != new_state:
                raise
            return stored_revision

    def _cancel_attempt(self, state: ExportState, revision: int) -> None:
        Path(state.temporary_path).unlink(missing_ok=True)
        update = {"sequence_number": state.sequence_number - 1, "recent": state.recent[1:]}
        with suppress(ConflictError):
            self._enter_phase(state.model_copy(update=update), "confirmed", revision)
        flush_outbox(self.stores)

    def _finish_delivered_export(self) -> ExportSummary | None:
        """Confirm and return an export that was interrupted after it renamed its file, if any."""
        state, revision = self.stores.exports.read()
        if state.phase == "written" and not _revoke_file(state):
            revision = self._enter_phase(state, "renamed", revision)
        elif state.phase != "renamed":
            return None
        self._confirm_export(state, revision)
        return state.recent[0]

    def _start_attempt(self, path: Path, kind: ExportKind) -> tuple[ExportState, int]:
        old_state, revision = self.stores.exports.read()
        if old_state.phase == "renamed" or (
            old_state.phase == "written" and not _revoke_file(old_state)
        ):
            raise ConflictError("Another export has just delivered its file.")
        is_resumed = old_state.phase != "confirmed"
        sequence_number = old_state.sequence_number + (not is_resumed)
        summary = ExportSummary(
            id=f"export-{sequence_number}",
            path=replace_invalid_unicode(str(path)),
            kind=kind,
            by=self.actor,
            at=datetime.now(UTC),
        )
        state = ExportState(
            sequence_number=sequence_number,
            attempt=old_state.attempt + 1,
            temporary_path=str(create_temporary_file(path)),
            recent=[summary, *old_state.recent[is_resumed:]][:_MAX_RECENT_EXPORTS],
        )
        revision = self._enter_phase(state, "claiming", revision)
        if is_resumed:
            Path(old_state.temporary_path).unlink(missing_ok=True)
            _get_revoked_path(old_state).unlink(missing_ok=True)
        return state, revision

    def _claim_item(
        self,
        record: ItemRecord,
        state: ExportState,
        statuses: Sequence[Status],
        standing_lists: Mapping[str, str],
    ) -> ItemRecord:
        if is_claimed_by_attempt(record, state):
            return record
        if self.screener and record.status == "accept":
            record = rescreen_record(record, self.screener, {}, standing_lists)
        row = record.get_pending_export()
        if row is None or row.selection not in statuses:
            return record
        claim = ExportEntry(**dict(row), export_id=state.recent[0].id, attempt=state.attempt)
        return record.model_copy(update={"export_claim": claim})

    def _claim_items(
        self, state: ExportState, statuses: Sequence[Status]
    ) -> Iterator[ExportedItem]:
        """Claim and yield each pending item, and add it to the totals of `state.recent[0]`."""
        items, summary, claimed_ids = self.stores.items, state.recent[0], set[str]()
        item_ids = chain.from_iterable(
            items.query_ids(get_unexported_index(status)) for status in statuses
        )
        while batch := list(islice(item_ids, _BATCH_SIZE)):
            standing_lists = self.stores.lists.read_standing().versions
            claim_item = partial(
                self._claim_item, state=state, statuses=statuses, standing_lists=standing_lists
            )
            with self.stores.rows.batch_writes():
                records = [items.update_existing(item_id, claim_item) for item_id in batch]
            for record in filter(None, records):
                claim = record.export_claim
                # An item whose status changes during the export appears in a second index.
                if claim and claim.attempt == state.attempt and record.result.id not in claimed_ids:
                    claimed_ids.add(record.result.id)
                    summary.total += record.build_total(claim.cents)
                    summary.note_total += get_exported_note_total(record.result, claim.type)
                    yield record, claim

    def _confirm_export(self, state: ExportState, revision: int) -> None:
        export_id, confirm_claim = state.recent[0].id, partial(_confirm_claim, state.attempt)
        item_ids = self.stores.items.query_ids(get_export_index(export_id))
        while batch := list(islice(item_ids, _BATCH_SIZE)):
            with self.stores.rows.batch_writes():
                for item_id in batch:
                    record = self.stores.items.update_existing(item_id, confirm_claim)
                    if record and (position := record.return_position):
                        self.stores.presentments.mark_returned(item_id, position.return_reason)
        with suppress(ConflictError):
            self._enter_phase(state, "confirmed", revision)
