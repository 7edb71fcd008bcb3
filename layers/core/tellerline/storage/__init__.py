"""The `ObjectStore` and `RowStore` protocols, each with a local and an AWS implementation."""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from tellerline.domain.errors import ConflictError

Row = dict[str, str]
T = TypeVar("T")
_MAX_ATTEMPTS = 20
_BASE_DELAY_SECONDS, _MAX_DELAY_SECONDS = 0.005, 0.5


@dataclass(frozen=True)
class StoredObject:
    data: bytes
    tag: str
    """An opaque version tag that changes whenever `data` does."""


class ObjectStore(Protocol):
    def read(self, key: str) -> StoredObject | None: ...

    def write(self, key: str, data: bytes) -> None: ...

    def compare_and_swap(self, key: str, data: bytes, tag: str | None) -> None:
        """Write `data` if the object's tag equals `tag`, and otherwise raise ConflictError.

        A `tag` of None means that the object must not exist yet.
        """

    def delete(self, key: str) -> None:
        """Delete the object with its earlier versions. An absent object is not an error."""

    def list_keys(self, prefix: str) -> Iterator[str]:
        """Yield the keys that start with `prefix`, which ends in a slash."""


class IndexEntry(NamedTuple):
    index_name: str
    sort_key: str


@dataclass(frozen=True)
class IndexUpdate:
    """The changes to indexes and counters that are committed atomically with one row."""

    added: frozenset[IndexEntry] = frozenset()
    removed: frozenset[IndexEntry] = frozenset()
    increments: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The amounts to add, by counter name and then by field."""


class RowStore(Protocol):
    """Rows with revisions, sorted indexes and counters. Every read is strongly consistent."""

    def read(self, key: str) -> tuple[Row | None, int]:
        """Return the row and its revision, which is 0 while there is no row."""

    def read_many(self, keys: Sequence[str]) -> dict[str, Row]:
        """Return the rows that exist, by key."""

    def compare_and_swap(
        self, key: str, row: Row | None, revision: int, index_update: IndexUpdate | None = None
    ) -> None:
        """Write `row`, or delete it for None, if it is still at `revision`.

        Raise ConflictError, having changed nothing, if it is not.
        """

    def batch_writes(self) -> AbstractContextManager[None]:
        """Let the writes inside the block share one commit. Atomicity is not guaranteed."""

    def scan(self, prefix: str) -> Iterator[tuple[str, Row]]:
        """Yield the rows whose keys start with `prefix`. On AWS this reads the whole table."""

    def query_index(self, index_name: str, prefix: str = "") -> Iterator[str]:
        """Yield the index's sort keys that start with `prefix`, in order, a page at a time."""

    def read_counter(self, name: str) -> dict[str, int]:
        """Return the counter's values by field."""


def retry_on_conflict(operation: Callable[[], T]) -> T:
    """Call `operation` until it raises no ConflictError, with exponential backoff and jitter."""
    for attempt in range(_MAX_ATTEMPTS):
        try:
            return operation()
        except ConflictError:
            time.sleep(random.uniform(0, min(_BASE_DELAY_SECONDS * 2**attempt, _MAX_DELAY_SECONDS)))
    return operation()
