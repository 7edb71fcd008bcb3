"""Migration of a whole ledger to the current format."""

from itertools import islice

from tellerline.domain.reasons import ReasonCode
from tellerline.ledger.outbox import publish_results
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores
from tellerline.ledger.tables import require_format
from tellerline.rules.duplicates import is_presentment
from tellerline.storage import retry_on_conflict

_MARKER_KEY, _CURRENT_FORMAT = "ledger#format", "2"
_BATCH_SIZE = 200


def _migrate_item(record: ItemRecord, stores: Stores) -> ItemRecord | None:
    """Register the item's file name and content, and rewrite its row in the current format."""
    item, result = record.item, record.result
    stores.sources.claim_name(item.upload, item.checksum)
    codes = {reason.code for reason in (*result.reasons, *result.overridden)}
    if is_presentment(result) and ReasonCode.DUPLICATE not in codes:
        stores.sources.claim_content(item)
    return stores.items.update_existing(result.id, lambda current: current)


def _delete_batch_rows(stores: Stores) -> None:
    """Delete the `batch#` rows, which marked interrupted runs in format 1 and are now unused."""
    for key, _ in stores.rows.scan("batch#"):
        stores.rows.compare_and_swap(key, None, stores.rows.read(key)[1])


def migrate_ledger(stores: Stores) -> None:
    """Bring the ledger to the current format, unless its marker row says that it is.

    Each step is idempotent, so a migration may be interrupted, or run concurrently with another.
    """

    def attempt_migration() -> None:
        if marker := stores.rows.read(_MARKER_KEY)[0]:
            require_format(marker, _CURRENT_FORMAT)
            return
        records = stores.items.scan()
        while batch := list(islice(records, _BATCH_SIZE)):
            with stores.rows.batch_writes():
                migrated = [_migrate_item(record, stores) for record in batch]
            publish_results(migrated, stores)
        stores.summaries.add_missing_index_entries()
        _delete_batch_rows(stores)
        stores.rows.compare_and_swap(_MARKER_KEY, {"format": _CURRENT_FORMAT}, 0)

    retry_on_conflict(attempt_migration)
