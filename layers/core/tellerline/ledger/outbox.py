"""The transactional outbox: writes result files and sends events after a record is committed."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

from tellerline.ledger.indexes import OUTBOX_INDEX
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores

_BATCH_SIZE = 200


def get_result_key(item_id: str) -> str:
    return f"results/{item_id}.json"


def _publish_result(record: ItemRecord, stores: Stores) -> None:
    """Write the result file, and send an event for each new decision that needs one.

    A decision needs an event if it is the item's first, changes its status, or is a reviewer's.
    """
    stores.results.write(get_result_key(record.result.id), record.result.model_dump_json().encode())
    for index in range(record.announced_count, len(record.decisions)):
        entry = record.decisions[index]
        earlier_entries = [other for other in record.decisions[:index] if not other.is_provisional]
        is_changed = not earlier_entries or entry.status != earlier_entries[-1].status
        if stores.announce and not entry.is_provisional and (is_changed or entry.cause == "review"):
            stores.announce(record, index)


def _clear_pending_flags(published: ItemRecord, current: ItemRecord) -> ItemRecord:
    # If the record changed during publishing, the file that was written may be outdated, so
    # `is_result_published` stays false.
    update = {
        "is_result_published": current.result == published.result,
        "announced_count": max(current.announced_count, len(published.decisions)),
    }
    return current.model_copy(update=update)


def publish_results(records: Iterable[ItemRecord | None], stores: Stores) -> None:
    """Write the result files and send the events of the `records` that have `needs_publishing`."""
    pending_records = [record for record in records if record and record.needs_publishing]
    while pending_records:
        published_records: list[ItemRecord] = []
        try:
            for record in pending_records:
                _publish_result(record, stores)
                published_records.append(record)
        finally:
            with stores.rows.batch_writes():
                current_records = [
                    stores.items.update_existing(
                        record.result.id, partial(_clear_pending_flags, record)
                    )
                    for record in published_records
                ]
        pending_records = [
            record for record in current_records if record and record.needs_publishing
        ]


def flush_outbox(stores: Stores) -> None:
    """Publish the records that an interrupted or failed process committed but did not publish."""
    records = stores.items.query(OUTBOX_INDEX)
    while batch := list(islice(records, _BATCH_SIZE)):
        publish_results(batch, stores)
