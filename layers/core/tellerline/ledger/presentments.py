"""The index that finds earlier presentments of a check, for duplicate detection.

Each check is appended to a few small hash buckets, keyed by combinations of its fields, and is
compared only with the earlier entries of those buckets. The cost per check is therefore constant.
"""

from collections.abc import Iterator
from functools import partial

from pydantic import BaseModel, ConfigDict, Field, Json

from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Signal
from tellerline.fraud.fingerprints import ImageFingerprint
from tellerline.ledger.tables import Table
from tellerline.rules.duplicates import (
    Presentment,
    build_duplicate_signal,
    build_presentment,
    compare_presentments,
    is_comparable,
)
from tellerline.storage import RowStore
from tellerline.x9.return_reasons import REDEPOSITABLE_REASONS

# Nothing is appended to a full bucket, so that thousands of checks with one amount, date and payee
# do not contend for one row. Such checks are still found through the buckets keyed by serial.
MAX_BUCKET_SIZE = 40
_MAX_IMAGE_COMPARISONS = 6


class _Bucket(BaseModel):
    """The presentments in one hash bucket, oldest first. The alias is the stored name."""

    model_config = ConfigDict(validate_by_name=True)

    entries: Json[list[Presentment]] = Field(alias="waiting")


class _ItemEntry(BaseModel):
    """The index's data for one item. The aliases are the stored names."""

    model_config = ConfigDict(validate_by_name=True)

    image_fingerprint: str = Field(default="", alias="likeness")
    buckets: str = Field(default="", alias="queues")
    """The space-separated keys of every bucket that the item was ever added to, for `remove`."""
    earlier_item_id: str | None = Field(default=None, alias="first")
    """The earlier item that this one conflicts with, as a duplicate or in any other way."""
    original_item_id: str | None = Field(default=None, alias="duplicates")
    """The earlier item that this one duplicates."""
    return_reason: str | None = None
    """Set, possibly to an empty string, once the item has been returned."""


def _build_bucket(entries: list[Presentment]) -> _Bucket | None:
    return _Bucket.model_construct(entries=entries) if entries else None


def _append_entry(entry: Presentment, bucket: _Bucket | None) -> _Bucket | None:
    entries = bucket.entries if bucket else []
    if len(entries) >= MAX_BUCKET_SIZE or any(e.item_id == entry.item_id for e in entries):
        return bucket
    return _build_bucket([*entries, entry])


class PresentmentIndex:
    def __init__(self, rows: RowStore) -> None:
        self._buckets = Table(rows, "presentment", _Bucket)
        self._items = Table(rows, "likeness", _ItemEntry)

    def _add_to_buckets(self, query: Presentment) -> Iterator[Presentment]:
        """Append `query` to each of its buckets, and yield each earlier entry once.

        If two concurrent checks share several buckets, their order in the first of those buckets
        determines which check is the earlier.
        """
        added_keys: list[str] = []
        for index, key in enumerate(query.buckets):
            entry = query.model_copy(update={"buckets": [*added_keys, key]})
            bucket = self._buckets.update(key, partial(_append_entry, entry))
            for other in bucket.entries if bucket else []:
                if other.item_id == query.item_id:
                    added_keys.append(key)
                    break
                if set(other.buckets).isdisjoint(query.buckets[:index]):
                    yield other

    def register(
        self, item_id: str, check: Check, fingerprint: ImageFingerprint | None, namespace: str = ""
    ) -> Signal | None:
        """Add `check` to the index. Return a signal if an earlier check conflicts with it."""
        query = build_presentment(item_id, check, namespace)

        def merge_entry(old: _ItemEntry | None) -> _ItemEntry:
            old = old or _ItemEntry()
            buckets = " ".join(sorted({*old.buckets.split(), *query.buckets}))
            fingerprint_json = (
                fingerprint.model_dump_json() if fingerprint else old.image_fingerprint
            )
            return old.model_copy(
                update={"image_fingerprint": fingerprint_json, "buckets": buckets}
            )

        self._items.update(item_id, merge_entry)
        earlier_entries = [
            other for other in self._add_to_buckets(query) if is_comparable(query, other)
        ]
        earlier_entries.sort(
            key=lambda other: -sum(query.matches(other, name) for name in query.digests)
        )
        if (match := self._find_match(query, fingerprint, earlier_entries)) is None:
            return None
        code, first_id, score = match
        links = {"earlier_item_id": first_id}
        links |= {"original_item_id": first_id} if code is ReasonCode.DUPLICATE else {}
        self._items.update(item_id, lambda old: (old or _ItemEntry()).model_copy(update=links))
        return build_duplicate_signal(code, first_id, score, check.micr.box if check.micr else None)

    def _find_match(
        self, query: Presentment, fingerprint: ImageFingerprint | None, earlier: list[Presentment]
    ) -> tuple[ReasonCode, str, float] | None:
        """Return the reason code, item id and score of the best match among `earlier`, or None.

        A duplicate takes precedence over other conflicts, such as a reused serial.
        """
        weaker_match = None
        for other in earlier[:_MAX_IMAGE_COMPARISONS]:
            entry = self._items.read(other.item_id)
            # Skip a duplicate of `query` itself. It can precede `query` in a bucket that `query`
            # joined only when it was read again with different values.
            if entry is None or entry.earlier_item_id == query.item_id:
                continue
            similarity = None
            if fingerprint and entry.image_fingerprint:
                similarity = fingerprint.measure_similarity(
                    ImageFingerprint.model_validate_json(entry.image_fingerprint)
                )
            if (conflict := compare_presentments(query, other, similarity)) is None:
                continue
            code, score = conflict
            if code is ReasonCode.DUPLICATE:
                if entry.return_reason is None:
                    return code, entry.original_item_id or other.item_id, score
                if entry.return_reason in REDEPOSITABLE_REASONS:
                    continue
                code = ReasonCode.RETURNED_BEFORE
            weaker_match = weaker_match or (code, other.item_id, score)
        return weaker_match

    def mark_returned(self, item_id: str, return_reason: str) -> None:
        """Record that `item_id` was returned, so that its next presentment is not a duplicate."""
        update = {"return_reason": return_reason}
        self._items.update(item_id, lambda old: (old or _ItemEntry()).model_copy(update=update))

    def is_returned(self, item_id: str) -> bool:
        return (self._items.read(item_id) or _ItemEntry()).return_reason is not None

    def get_original_id(self, item_id: str) -> str:
        """Return the id of the item that `item_id` duplicates, or else `item_id` itself."""
        return (self._items.read(item_id) or _ItemEntry()).original_item_id or item_id

    def remove(self, item_id: str) -> None:
        def remove_entry(bucket: _Bucket | None) -> _Bucket | None:
            entries = bucket.entries if bucket else []
            return _build_bucket([entry for entry in entries if entry.item_id != item_id])

        for key in (self._items.read(item_id) or _ItemEntry()).buckets.split():
            self._buckets.update(key, remove_entry)
        self._items.delete(item_id)
