"""The index entries and counters that are derived from an item's record.

Every sort key ends in the item's id. Index names may be logged, so numbers in them are hashed.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date

from tellerline.domain.hashing import hash_values
from tellerline.domain.money import to_cents
from tellerline.domain.reasons import ReasonCode, ReasonStage
from tellerline.domain.result import Result
from tellerline.domain.totals import Total
from tellerline.ledger.records import ItemRecord, Status, get_check_cents
from tellerline.ledger.version_counts import compute_version_counts
from tellerline.rules.decision import get_last_review_action
from tellerline.rules.queues import QueueKind, get_queue_kind
from tellerline.storage import IndexEntry, IndexUpdate

OUTBOX_INDEX = "outbox"
RETURNS_DUE_INDEX = "returns-due"
UNPAID_DEPOSITS_INDEX = "unpaid_deposits"
"""Lists the accepted deposit checks that are not yet exported or sent, sorted by deposit id."""
ALL_TIME_COUNTER = "totals"
# A value is subtracted from its maximum to make a sort key that sorts in descending order.
_MAX_SORTED_CENTS = 10**16 - 1
_MAX_MICROSECONDS = 10**17 - 1
# A DynamoDB transaction has at most 100 writes, and one update may remove this many invoice entries
# and add as many.
_MAX_INDEXED_INVOICES = 20
_UNDOABLE_ACTIONS = ("accept", "reject", "request_approval")


def get_queue_index(status: Status) -> str:
    """Return the name of the index of items with `status`, which is `review` or `failed`."""
    return f"queue#{status}"


def get_review_index(kind: QueueKind | None) -> str:
    """Return the name of the index of the review queue `kind`, or of all queues for None."""
    return get_queue_index("review") + (f"#{kind}" if kind else "")


def get_undo_index(reviewer: str) -> str:
    """Return the name of the index of unpaid items that `reviewer` decided, latest first."""
    return f"undo#{hash_values(reviewer)}"


def get_moved_copy_index(day: date) -> str:
    """Return the name of the index of the items of `day` in review with `is_moved_copy`."""
    return f"moved#{day}"


def get_payee_index(name: str) -> str:
    """Return the index of the items whose payee starts with the first word of `name`."""
    return f"payee#{hash_values(split_search_words(name)[:1])[:16]}"


def split_search_words(name: str) -> list[str]:
    return [word for word in re.findall(r"\w+", name.casefold()) if word != "the"]


def get_unexported_index(status: Status) -> str:
    """Return the name of the index of unexported items. Adjustments are listed under `accept`."""
    return f"unexported#{status}"


def get_export_index(export_id: str) -> str:
    return f"export#{export_id}"


def get_upload_index(upload_id: str) -> str:
    return f"upload#{upload_id}"


def get_deposit_index(deposit_id: str) -> str:
    return f"deposit#{deposit_id}"


def get_invoice_index(payer: str, invoice: str | None) -> str:
    """Return the name of the index of unrejected checks posted to `invoice` of `payer`.

    A check with more than `_MAX_INDEXED_INVOICES` invoices is listed once, under `invoice` None.
    """
    return f"invoice#{hash_values(payer, invoice)}"


def get_day_index(day: date) -> str:
    return f"day#{day}"


def get_day_counter_name(day: date) -> str:
    return f"totals#{day}"


def hash_number(digits: str) -> str:
    """Return a short hash of `digits` that ignores leading zeros."""
    return hash_values(digits.lstrip("0"))[:16]


def get_field_index(field: str, value: str) -> str:
    """Return the index of the items whose `amount`, `account` or `serial` is `value`."""
    return f"{field}#{hash_number(str(to_cents(value)) if field == 'amount' else value)}"


def get_field_values(result: Result, field: str) -> set[str]:
    """Return the values of `field` as read from the image and as given in the X9 record."""
    check = result.check
    reading = getattr(check or result.ticket, field, None)
    reading = reading or (check.number if check and field == "serial" else None)
    values = [reading.value if reading else None, getattr(result.source.record, field, None)]
    return {value for value in values if value}


def _build_review_sort_key(result: Result) -> str:
    """Return a review queue sort key: highest fraud score first, then largest amount.

    An item whose only holds come from its deposit sorts last, after every key that starts with a
    digit. The exceptions sort first: an unbalanced deposit's ticket, and the check most likely to
    explain the difference.
    """
    fraud_score = result.fraud.score if result.fraud else 1.0
    if (deposit := result.deposit) and {code.stage for code in result.reason_codes} == {
        ReasonStage.DEPOSIT
    }:
        is_unbalanced = ReasonCode.DEPOSIT_UNBALANCED in result.reason_codes
        if not (is_unbalanced and (result.kind == "credit" or deposit.suspect == result.id)):
            return f"waits {deposit.id}"
        fraud_score = 1.0
    return f"{1 - fraud_score:.3f} {max(_MAX_SORTED_CENTS - get_check_cents(result), 0):016}"


def _list_invoice_indexes(result: Result) -> set[str]:
    invoices = {
        (posting.payer, posting.invoice)
        for posting in result.postings
        if posting.payer and posting.invoice
    }
    is_indexed = len(invoices) <= _MAX_INDEXED_INVOICES
    return {get_invoice_index(payer, number if is_indexed else None) for payer, number in invoices}


def _list_index_entries(record: ItemRecord) -> Iterator[IndexEntry]:
    result, status = record.result, record.status
    position = f"{result.source.item:06} {result.source.document_index:02} {result.id}"
    time_key = f"{record.received_at:%Y%m%d%H%M%S%f} {position}"
    yield IndexEntry(get_day_index(record.business_day), time_key)
    yield IndexEntry(get_upload_index(record.upload_id), position)
    if result.deposit:
        yield IndexEntry(get_deposit_index(result.deposit.id), time_key)
        if result.check and status == "accept" and not (record.is_paid or record.is_test):
            yield IndexEntry(UNPAID_DEPOSITS_INDEX, f"{result.deposit.id} {result.id}")
    for field in ("amount", "serial"):
        for value in get_field_values(result, field):
            yield IndexEntry(get_field_index(field, value), time_key)
    for account in get_field_values(result, "account"):
        for serial in get_field_values(result, "serial") or {""}:
            yield IndexEntry(
                get_field_index("account", account), f"{hash_number(serial)} {time_key}"
            )
    if result.check and result.check.payee:
        yield IndexEntry(get_payee_index(result.check.payee.value), time_key)
    if status != "reject" and not record.is_test:
        yield from (IndexEntry(index, result.id) for index in _list_invoice_indexes(result))
    last_action = get_last_review_action(result)
    if last_action and last_action.action in _UNDOABLE_ACTIONS and not record.is_paid_or_returned:
        descending_time = _MAX_MICROSECONDS - round(last_action.at.timestamp() * 1e6)
        yield IndexEntry(get_undo_index(last_action.by), f"{descending_time:017} {result.id}")
    if status == "review":
        for kind in (None, get_queue_kind(result)):
            yield IndexEntry(get_review_index(kind), f"{_build_review_sort_key(result)} {time_key}")
        if record.is_moved_copy:
            yield IndexEntry(get_moved_copy_index(record.business_day), time_key)
    elif status == "failed":
        yield IndexEntry(get_queue_index(status), time_key)
    if pending := record.get_pending_export():
        yield IndexEntry(get_unexported_index(pending.selection), time_key)
    for entry in filter(None, (*record.exports, record.export_claim)):
        sort_key = f"{entry.letter.sequence} {result.id}" if entry.letter else time_key
        yield IndexEntry(get_export_index(entry.export_id), sort_key)
    if record.is_return_due:
        yield IndexEntry(RETURNS_DUE_INDEX, time_key)
    if record.needs_publishing:
        yield IndexEntry(OUTBOX_INDEX, result.id)


def _encode_total(name: str, total: Total) -> dict[str, int]:
    cents = {f"{name}_cents_{currency}": value for currency, value in total.cents.items()}
    return {f"{name}_items": total.item_count, **cents}


def decode_total(name: str, counter: Mapping[str, int]) -> Total:
    """Return the total stored in a day's `counter` under `name`: a status, or `exported`."""
    prefix = f"{name}_cents_"
    cents = {
        key.removeprefix(prefix): value for key, value in counter.items() if key.startswith(prefix)
    }
    return Total(counter.get(f"{name}_items", 0), cents)


def _compute_counter_values(record: ItemRecord) -> dict[str, dict[str, int]]:
    """Return what `record` adds to each counter's fields. Test items are not in daily totals."""
    status = record.status
    counters: dict[str, dict[str, int]] = {ALL_TIME_COUNTER: {status: 1}}
    if status == "review":
        counters[ALL_TIME_COUNTER][f"queue_{get_queue_kind(record.result)}"] = 1
    if not record.is_test:
        counters[get_day_counter_name(record.business_day)] = {
            **_encode_total(status, record.build_total(get_check_cents(record.result))),
            **_encode_total("exported", record.build_total(record.paid_cents, record.is_paid)),
            **compute_version_counts(record),
        }
    return counters


def compute_index_update(old: ItemRecord | None, new: ItemRecord | None) -> IndexUpdate:
    """Return the changes that replacing `old` with `new` makes to the indexes and counters."""
    old_entries, new_entries = (frozenset(_list_index_entries(r) if r else ()) for r in (old, new))
    differences: dict[str, Counter[str]] = {}
    for record, sign in ((old, -1), (new, 1)):
        for name, fields in (_compute_counter_values(record) if record else {}).items():
            signed_fields = {field: sign * value for field, value in fields.items()}
            differences.setdefault(name, Counter()).update(signed_fields)
    increments = {
        name: nonzero_fields
        for name, fields in differences.items()
        if (nonzero_fields := {field: value for field, value in fields.items() if value})
    }
    return IndexUpdate(new_entries - old_entries, old_entries - new_entries, increments)
