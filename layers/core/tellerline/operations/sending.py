"""Outgoing cash letters, delivered by the protocol of `operations/export.py`.

Items are written in groups: a whole deposit, or a single item that has none. A group is written to
the temporary file and then claimed. If any member cannot be written, or has changed meanwhile, the
group is removed from the file and its claims are released.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tellerline.domain.errors import UnsendableItemError, UsageError
from tellerline.domain.money import format_cents, to_cents
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.totals import Total
from tellerline.ledger.exports import ExportState, ExportSummary
from tellerline.ledger.indexes import (
    RETURNS_DUE_INDEX,
    get_deposit_index,
    get_export_index,
    get_unexported_index,
)
from tellerline.ledger.records import ExportEntry, ExportRow, ItemRecord, LetterPosition
from tellerline.operations.enrollment import format_source
from tellerline.operations.export import Exporter, is_claimed_by_attempt, list_exported_items
from tellerline.operations.outgoing import build_forward_check, build_returned_check
from tellerline.operations.screening import rescreen_record
from tellerline.rules.business_days import get_business_day
from tellerline.rules.duplicates import get_conflicting_id
from tellerline.x9.profiles import BankProfile
from tellerline.x9.return_reasons import choose_return_reason
from tellerline.x9.writer import LetterHeader, LetterWriter

_LETTER_CURRENCY = "USD"
_LISTS_REFRESH_INTERVAL = 100
"""The number of items after which the standing lists are read again."""


class _GroupMember(NamedTuple):
    """An item to write to the letter. `version` is that of its record when it was selected."""

    item_id: str
    version: int
    row: ExportRow
    cents: int
    """The amount in its detail record, or 0 for a deposit ticket."""
    letter: LetterPosition | None = None


@dataclass
class LetterReport:
    total: Total = field(default_factory=Total)
    """The checks that were written."""
    unsent_count: int = 0
    """How many items or deposits were left out, each with a warning."""
    summary: ExportSummary | None = None


def require_unused_path(path: Path) -> None:
    if path.exists() and path.stat().st_size:
        raise UsageError(f"{path} exists, and may be an unsent letter. Use another name.")


def _get_group_id(record: ItemRecord) -> str:
    return record.result.deposit.id if record.result.deposit else record.result.id


def _build_member(record: ItemRecord, row: ExportRow) -> _GroupMember:
    letter_record = record.result.source.record
    cents = (
        to_cents(letter_record.amount or "0")
        if letter_record and row.type == "return"
        else row.cents
    )
    return _GroupMember(record.result.id, record.version, row, cents)


def _describe_item(record: ItemRecord, cents: int) -> str:
    """Return the item's id, source file and amount, for a warning."""
    source = format_source(record.result.source)
    return f"Item {record.result.id} ({source}, for {format_cents(cents)})"


def _build_copied_member(record: ItemRecord, entry: ExportEntry) -> _GroupMember:
    """Return the member for `entry`. Raise UsageError if it was never sent and is now outdated."""
    if entry.letter is None and entry.payment_digest != record.payment_digest:
        change = "has been corrected" if record.status == "accept" else "is no longer accepted"
        raise UsageError(
            f"{_describe_item(record, entry.cents)} {change}, so {entry.export_id} cannot be "
            "sent as a letter. No file was written."
        )
    return _build_member(record, entry)


def _is_payment_due(record: ItemRecord) -> bool:
    row = record.get_pending_export()
    return row is not None and row.type == "accept" and record.result.kind in ("check", "credit")


def _claim_member(member: _GroupMember, state: ExportState, record: ItemRecord) -> ItemRecord:
    is_paid = member.row.type == "accept" and record.is_paid
    if is_claimed_by_attempt(record, state) or record.version != member.version or is_paid:
        return record
    claim = ExportEntry(
        **dict(member.row),
        export_id=state.recent[0].id,
        attempt=state.attempt,
        letter=member.letter,
    )
    return record.model_copy(update={"export_claim": claim})


def _release_claim(state: ExportState, record: ItemRecord) -> ItemRecord:
    is_claimed = is_claimed_by_attempt(record, state)
    return record.model_copy(update={"export_claim": None}) if is_claimed else record


class LetterSender:
    """Writes one forward letter or, if `is_return`, one return letter."""

    def __init__(self, exporter: Exporter, profile: BankProfile, is_return: bool) -> None:
        if not (profile.origin and profile.destination):
            raise UsageError("Give --origin and --destination, or set them in the profile.")
        self._routing_numbers = profile.origin, profile.destination
        self._exporter, self._stores, self._profile = exporter, exporter.stores, profile
        self._is_return, self._report = is_return, LetterReport()

    def _build_header(self, letter_number: int, created_at: datetime) -> LetterHeader:
        policy = self._stores.lists.load_standing_policy()
        return LetterHeader(
            *self._routing_numbers,
            letter_number,
            created_at.astimezone(policy.time_zone),
            get_business_day(created_at, policy),
            self._is_return,
        )

    def _is_duplicate_upload(self, record: ItemRecord) -> bool:
        """Return whether `record` is a duplicate because one file was processed twice."""
        first_id = get_conflicting_id(record.result, ReasonCode.DUPLICATE)
        return any(
            first.item.checksum == record.item.checksum and first.upload_id != record.upload_id
            for first in self._stores.items.get_many(filter(None, [first_id]))
        )

    def _list_members(
        self, first_record: ItemRecord, standing_lists: Mapping[str, str]
    ) -> list[_GroupMember]:
        """Return the unpaid members of the deposit of `first_record`, or else that item alone.

        The list is empty if any of them is held.
        """
        items, deposit = self._stores.items, first_record.result.deposit
        if self._is_return:
            is_due = first_record.is_return_due and not self._is_duplicate_upload(first_record)
            return [_build_member(first_record, ExportRow(type="return"))] * is_due
        members = []
        for record in items.query(get_deposit_index(deposit.id)) if deposit else [first_record]:
            if (screener := self._exporter.screener) and _is_payment_due(record):
                rescreen = partial(
                    rescreen_record, screener=screener, given={}, standing=standing_lists
                )
                record = items.update_existing(record.result.id, rescreen) or record
            is_deposit_pending = (
                record.result.deposit and record.result.deposit.status != "accepted"
            )
            if record.status != "reject" and (record.status != "accept" or is_deposit_pending):
                return []
            if _is_payment_due(record) and (row := record.get_pending_export()):
                members.append(_build_member(record, row))
        return members

    def _list_pending_groups(
        self, state: ExportState | None
    ) -> Iterator[tuple[ItemRecord, list[_GroupMember]]]:
        """Yield the first record and the members of each group that is ready to be sent."""
        items, seen_deposit_ids = self._stores.items, set[str]()
        item_ids = items.query_ids(
            RETURNS_DUE_INDEX if self._is_return else get_unexported_index("accept")
        )
        while batch := list(islice(item_ids, _LISTS_REFRESH_INTERVAL)):
            standing_lists = self._stores.lists.read_standing().versions
            for record in items.get_many(batch):
                if state and is_claimed_by_attempt(record, state):
                    continue
                if not self._is_return:
                    if not _is_payment_due(record) or _get_group_id(record) in seen_deposit_ids:
                        continue
                    if record.result.deposit:
                        seen_deposit_ids.add(record.result.deposit.id)
                if members := self._list_members(record, standing_lists):
                    yield record, members

    def _write_member(
        self, writer: LetterWriter, member: _GroupMember, account: str, sent_at: datetime
    ) -> _GroupMember:
        """Write `member` unless it is a deposit ticket, and return it with its position."""
        if (record := self._stores.items.get(member.item_id)) is None:
            raise UnsendableItemError("It has been purged.")
        archive, sequence, return_reason = self._stores.results, "", ""
        if self._is_return:
            return_reason = choose_return_reason(record.result.reason_codes)
            check = replace(build_returned_check(record.item, archive), return_reason=return_reason)
            sequence = writer.write_check(check)
        elif record.result.kind == "check":
            check = build_forward_check(
                record.item, member.cents, archive, self._profile.require_back
            )
            sequence = writer.write_check(replace(check, deposit_account=account))
        writer.require_capacity()
        position = LetterPosition(sequence=sequence, sent_at=sent_at, return_reason=return_reason)
        return member._replace(letter=position)

    def _claim_members(self, members: list[_GroupMember], state: ExportState) -> None:
        """Claim all of `members`, or none and raise UnsendableItemError."""
        items = self._stores.items
        with self._stores.rows.batch_writes():
            updated_records = (
                items.update_existing(member.item_id, partial(_claim_member, member, state))
                for member in members
            )
            if all(record and is_claimed_by_attempt(record, state) for record in updated_records):
                return
            for member in members:
                items.update_existing(member.item_id, partial(_release_claim, state))
        raise UnsendableItemError("It changed while the letter was being written. Send again.")

    def _write_group(
        self,
        writer: LetterWriter,
        first_record: ItemRecord,
        members: list[_GroupMember],
        sent_at: datetime,
    ) -> list[_GroupMember]:
        deposit, profile = first_record.result.deposit, self._profile
        account = (deposit.account if deposit else None) or first_record.item.upload.options.to
        account = account or profile.credit_account
        cents = sum(member.cents for member in members)
        if profile.credit_record and cents and not self._is_return:
            if not account:
                raise UnsendableItemError("It has no account to credit: set credit_account.")
            writer.write_credit(account, cents)
        written_members = []
        for member in members:
            try:
                written_members.append(self._write_member(writer, member, account or "", sent_at))
            except UnsendableItemError as error:
                record = self._stores.items.get(member.item_id)
                if not (record and deposit) or self._is_return:
                    raise
                subject = _describe_item(record, member.cents)
                raise UnsendableItemError(f"{subject} cannot be written. {error}") from None
        return written_members

    def _write_letter(
        self,
        stream: BinaryIO,
        header: LetterHeader,
        groups: Iterable[tuple[ItemRecord, list[_GroupMember]]],
        state: ExportState | None = None,
    ) -> None:
        """Write `groups` to `stream`, and claim them if there is a `state`."""
        writer, report = LetterWriter(stream, header, self._profile), self._report
        for first_record, members in groups:
            if not any(member.cents for member in members) and first_record.result.kind == "credit":
                continue
            try:
                with writer.write_atomically():
                    written_members = self._write_group(
                        writer, first_record, members, header.created_at
                    )
                    if state:
                        self._claim_members(written_members, state)
            except UnsendableItemError as error:
                report.unsent_count += 1
                subject = f"{_describe_item(first_record, members[0].cents)} is not sent."
                if first_record.result.deposit and not self._is_return:
                    amount = format_cents(sum(member.cents for member in members))
                    subject = (
                        f"Deposit {first_record.result.deposit.id}, for {amount}, is not sent."
                    )
                self._exporter.warn(f"{subject} {error}")
                continue
            amounts = [member.cents for member in members if member.cents]
            report.total += Total(len(amounts), {_LETTER_CURRENCY: sum(amounts)})
        writer.write_controls()

    def send_letter(self, path: Path) -> LetterReport:
        """Write and claim the items that are ready to be sent. If there are none, write no file."""

        def require_unused_output(
            group: tuple[ItemRecord, list[_GroupMember]],
        ) -> tuple[ItemRecord, list[_GroupMember]]:
            require_unused_path(path)
            return group

        def write_file(temporary_path: Path, state: ExportState) -> None:
            summary = state.recent[0]
            header = self._build_header(state.sequence_number, summary.at)
            groups = map(require_unused_output, self._list_pending_groups(state))
            with temporary_path.open("wb") as stream:
                self._write_letter(stream, header, groups, state)
            summary.total = self._report.total

        summary = self._exporter.deliver_file(
            path, "returns" if self._is_return else "letter", write_file
        )
        return LetterReport(summary.total, self._report.unsent_count, summary)

    def write_test_letter(self, stream: BinaryIO) -> LetterReport:
        """Write the items that are ready to be sent as a test file, without claiming them."""
        header = replace(self._build_header(0, datetime.now(UTC)), is_test=True)
        self._write_letter(stream, header, self._list_pending_groups(None))
        return self._report

    def write_copy(self, stream: BinaryIO, export_id: str) -> LetterReport:
        """Write the items of the confirmed export `export_id` again, and claim nothing."""
        row_type = "return" if self._is_return else "accept"
        rows = (
            (record, entry)
            for record, entry in list_exported_items(self._stores, export_id)
            if entry.type == row_type and record.result.kind == "check"
        )
        groups = (
            (first[0], [_build_copied_member(*row) for row in (first, *group)])
            for _, group in groupby(rows, lambda row: _get_group_id(row[0]))
            for first in islice(group, 1)
        )
        positions = (
            entry.letter
            for record in self._stores.items.query(get_export_index(export_id))
            for entry in record.exports
            if entry.export_id == export_id
        )
        position = next(positions, None)
        header = self._build_header(
            int(export_id.rpartition("-")[2]), position.sent_at if position else datetime.now(UTC)
        )
        self._write_letter(stream, replace(header, is_resend=position is not None), groups)
        return self._report
