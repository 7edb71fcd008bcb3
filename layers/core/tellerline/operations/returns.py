"""Matching of each incoming return with its original check, which is then rejected as returned."""

import re
from dataclasses import dataclass, field
from functools import partial

from tellerline.domain.money import format_cents
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason, Record
from tellerline.ledger.indexes import get_field_values, hash_number
from tellerline.ledger.items import Item
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores
from tellerline.operations.purge import remove_derived_references
from tellerline.operations.queries import ItemQuery, find_items
from tellerline.rules.duplicates import is_presentment
from tellerline.x9.return_reasons import describe_return_reason


def mark_returned(record: ItemRecord, returned_by: str, return_reason: str) -> ItemRecord:
    """Return `record` rejected as returned. If it was paid, the next export reverses that."""
    if record.returned_by is not None:
        return record
    message = f"It was returned with {describe_return_reason(return_reason)}: see {returned_by}."
    item = record.item.with_result(Reason(code=ReasonCode.RETURNED, message=message))
    return record.with_decision(item, "return").model_copy(update={"returned_by": returned_by})


def _list_account_serial_pairs(item: Item, return_record: Record) -> list[tuple[str, str | None]]:
    """Return the (account, serial) pairs by which to search for the original, in search order.

    The pair that was read from the image is included, because `return_record` may have
    ambiguous on-us fields, or lack the addendum that holds the serial.
    """
    pairs = [(return_record.account, return_record.serial)]
    if (check := item.result.check) and check.account and check.account.accepted:
        serial = check.serial.value if check.serial and check.serial.accepted else None
        digits = re.sub(r"\D", "", return_record.auxiliary_on_us + return_record.on_us)
        if (
            serial
            and check.account.value in digits
            and (not return_record.serial or serial in digits)
        ):
            pairs = [*pairs * bool(return_record.serial), (check.account.value, serial)]
    return [(account, serial) for account, serial in pairs if account]


def _could_be_original(return_record: Record, candidate: ItemRecord) -> bool:
    result, sent_entry = candidate.result, candidate.sent_entry
    amounts = get_field_values(result, "amount") | (
        {format_cents(sent_entry.cents)} if sent_entry else set()
    )
    is_presented_check = result.kind == "check" and is_presentment(result)
    return (
        is_presented_check
        and candidate.is_test == return_record.test
        and return_record.amount in amounts
    )


def _rank_original(return_record: Record, candidate: ItemRecord) -> tuple[bool, ...]:
    """Return a key that is greatest for the most probable original of `return_record`."""
    letter_record, sent_entry = candidate.result.source.record, candidate.sent_entry
    sequences = (
        letter_record and letter_record.sequence,
        sent_entry and sent_entry.letter and sent_entry.letter.sequence,
    )
    return (
        sent_entry is not None,
        candidate.is_paid,
        candidate.status == "accept",
        return_record.sequence in sequences,
        ReasonCode.DUPLICATE not in candidate.result.reason_codes,
    )


@dataclass
class ReturnMatcher:
    stores: Stores
    marked_records: list[ItemRecord] = field(default_factory=list)
    """The originals that have changed. The caller publishes them once its writes are committed."""

    def _list_candidates(self, item: Item, return_record: Record) -> list[ItemRecord]:
        """Return the earlier presentments with the code line and amount of `return_record`."""
        # If the return is processed again, use its first arrival time, so that it cannot match a
        # later presentment.
        previous = self.stores.items.get(item.result.id)
        received_at = previous.received_at if previous else item.upload.received_at
        for account, serial in _list_account_serial_pairs(item, return_record):
            query = ItemQuery(routing=return_record.routing, account=account, serial=serial)
            if candidates := [
                candidate
                for candidate in find_items(self.stores, query)
                if _could_be_original(return_record, candidate)
                and candidate.received_at <= received_at
            ]:
                return candidates
        return []

    def _find_original(self, item: Item, return_record: Record) -> ItemRecord | None:
        candidates = self._list_candidates(item, return_record)
        if already_marked := [
            record for record in candidates if record.returned_by == item.result.id
        ]:
            return already_marked[0]
        candidates = [record for record in candidates if record.returned_by is None]
        # Without a serial, several checks of one account and amount cannot be told apart.
        serial_sets = [
            set(map(hash_number, get_field_values(candidate.result, "serial")))
            for candidate in candidates
        ]
        if len(serial_sets) > 1 and any(serial_sets) and not set.intersection(*serial_sets):
            return None
        return max(candidates, key=partial(_rank_original, return_record), default=None)

    def mark_original(self, item: Item) -> Item:
        """Mark the original if `item` is a return. Return `item`, with a hold if none matches."""
        item_id, return_record = item.result.id, item.result.source.record
        if not (item.result.processed and return_record and return_record.purpose == "return"):
            return item
        message = "Not exactly one check that is not yet returned has this code line and amount."
        if (first_id := self.stores.sources.claim_content(item)) != item_id:
            message = f"This return was received before, as item {first_id}."
        elif original := self._find_original(item, return_record):
            return_reason = return_record.return_reason or ""
            mark_record = partial(mark_returned, returned_by=item_id, return_reason=return_reason)
            marked_record = self.stores.items.update_existing(original.result.id, mark_record)
            if marked_record and marked_record.returned_by == item_id:
                self.stores.presentments.mark_returned(marked_record.result.id, return_reason)
                remove_derived_references(marked_record, self.stores)
                self.marked_records.append(marked_record)
                return item
        return item.with_result(Reason(code=ReasonCode.RETURN_UNMATCHED, message=message))
