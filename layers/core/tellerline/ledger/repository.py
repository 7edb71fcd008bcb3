"""The repository of item records."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from tellerline.ledger.format_1 import upgrade_item_row
from tellerline.ledger.indexes import compute_index_update
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.tables import require_format
from tellerline.storage import Row, RowStore, retry_on_conflict

_KEY_PREFIX = "item#"
_ID_LENGTH = 32
_READ_BATCH_SIZE = 100


def _parse_row(row: Row) -> ItemRecord:
    if require_format(row, "1", "2") == "1":
        return upgrade_item_row(row)
    return ItemRecord.model_validate_json(row["record"])


class ItemRepository:
    def __init__(self, rows: RowStore) -> None:
        self._rows = rows

    def get(self, item_id: str) -> ItemRecord | None:
        row = self._rows.read(_KEY_PREFIX + item_id)[0]
        return _parse_row(row) if row else None

    def get_many(self, item_ids: Iterable[str]) -> Iterator[ItemRecord]:
        """Yield the records that exist, in the order of `item_ids`, reading them in batches."""
        keys = (_KEY_PREFIX + item_id for item_id in item_ids)
        while batch := list(islice(keys, _READ_BATCH_SIZE)):
            rows = self._rows.read_many(batch)
            yield from (_parse_row(rows[key]) for key in batch if key in rows)

    def query_ids(self, index_name: str, prefix: str = "") -> Iterator[str]:
        return (sort_key[-_ID_LENGTH:] for sort_key in self._rows.query_index(index_name, prefix))

    def query(self, index_name: str, limit: int | None = None) -> Iterator[ItemRecord]:
        return self.get_many(islice(self.query_ids(index_name), limit))

    def scan(self) -> Iterator[ItemRecord]:
        """Yield every record, in no particular order. On AWS this reads the whole table."""
        return (_parse_row(row) for _, row in self._rows.scan(_KEY_PREFIX))

    def update(
        self, item_id: str, change: Callable[[ItemRecord | None], ItemRecord | None]
    ) -> ItemRecord | None:
        """Replace the record with `change(record)`, and return that. None means no record.

        The record, its index entries and its counters change atomically. `change` is called again
        whenever another writer changes the record first.
        """
        key = _KEY_PREFIX + item_id

        def attempt_update() -> ItemRecord | None:
            row, revision = self._rows.read(key)
            old = _parse_row(row) if row else None
            new = change(old)
            # A row of format 1 has no index entries yet, and is rewritten even if unchanged.
            indexed_record = old if row and row["format"] == "2" else None
            if new != indexed_record or (row and not indexed_record):
                new_row = {"format": "2", "record": new.model_dump_json()} if new else None
                self._rows.compare_and_swap(
                    key, new_row, revision, compute_index_update(indexed_record, new)
                )
            return new

        return retry_on_conflict(attempt_update)

    def update_existing(
        self, item_id: str, change: Callable[[ItemRecord], ItemRecord]
    ) -> ItemRecord | None:
        """Like `update`, but do nothing and return None if the item has no record."""
        return self.update(item_id, lambda record: change(record) if record else None)
