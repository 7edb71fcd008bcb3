"""The review queues: listing them, and leasing their items to the desk's windows."""

from collections.abc import Collection, Iterator
from itertools import islice

from tellerline.domain.reasons import ReasonCode
from tellerline.ledger.indexes import ALL_TIME_COUNTER, get_review_index
from tellerline.ledger.leases import LeaseHolder
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores
from tellerline.rules.queues import QUEUE_KINDS, QueueKind, get_approval_requester

_DEPOSIT_WAIT_CODES = frozenset({ReasonCode.DEPOSIT_HELD, ReasonCode.DEPOSIT_OPEN})


def count_by_queue(stores: Stores) -> dict[str, int]:
    counter = stores.rows.read_counter(ALL_TIME_COUNTER)
    counts = {str(kind): counter.get(f"queue_{kind}", 0) for kind in QUEUE_KINDS}
    return counts | {"all": counter.get("review", 0), "failed": counter.get("failed", 0)}


def list_queue(
    stores: Stores, kind: QueueKind | None, offset: int, limit: int
) -> Iterator[ItemRecord]:
    """Yield a page of the queue of `kind`, or of all waiting items for None."""
    item_ids = stores.items.query_ids(get_review_index(kind))
    return stores.items.get_many(islice(item_ids, offset, offset + limit))


def _needs_reviewer(record: ItemRecord, reviewer: str) -> bool:
    """Return False for an item that waits only for its deposit, or for someone else's approval."""
    has_own_hold = not _DEPOSIT_WAIT_CODES.issuperset(record.result.reason_codes)
    is_own_request = get_approval_requester(record.result) == reviewer
    return record.status == "review" and has_own_hold and not is_own_request


def lease_next_item(
    stores: Stores,
    kind: QueueKind | None,
    holder: LeaseHolder,
    excluded_ids: Collection[str],
    is_prefetch: bool,
) -> ItemRecord | None:
    """Lease and return the first item that `holder` can decide and no other window has leased.

    If there is none and `is_prefetch` is false, take an item that another window has only
    prefetched.
    """
    for preempt in (False,) if is_prefetch else (False, True):
        for item_id in stores.items.query_ids(get_review_index(kind)):
            if item_id in excluded_ids or (record := stores.items.get(item_id)) is None:
                continue
            if not _needs_reviewer(record, holder.reviewer):
                continue
            if stores.leases.acquire(item_id, holder, is_prefetch, preempt).is_held_by(holder):
                return record
    return None
