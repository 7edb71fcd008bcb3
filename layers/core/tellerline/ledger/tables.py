"""Typed access to the ledger's rows of one kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from tellerline.domain.errors import UnknownFormatError
from tellerline.storage import IndexUpdate, Row, RowStore, retry_on_conflict

Model = TypeVar("Model", bound=BaseModel)


def require_format(row: Row, *known_formats: str) -> str:
    """Return the format of `row`. Raise UnknownFormatError unless it is in `known_formats`."""
    if (row_format := row.get("format")) not in known_formats:
        raise UnknownFormatError(
            f"A row of the ledger has format {row_format}, which this release cannot read."
        )
    return row["format"]


@dataclass(frozen=True)
class Table(Generic[Model]):
    """The rows with keys `prefix#<key>`, parsed as `model`, whose fields must dump to strings."""

    rows: RowStore
    prefix: str
    model: type[Model]
    format: str = "1"

    def _parse_row(self, row: Row) -> Model:
        require_format(row, self.format)
        return self.model.model_validate(row)

    def read_with_revision(self, key: str) -> tuple[Model | None, int]:
        row, revision = self.rows.read(f"{self.prefix}#{key}")
        return None if row is None else self._parse_row(row), revision

    def read(self, key: str) -> Model | None:
        return self.read_with_revision(key)[0]

    def scan(self) -> Iterator[tuple[str, Model]]:
        for key, row in self.rows.scan(f"{self.prefix}#"):
            yield key.partition("#")[2], self._parse_row(row)

    def compare_and_swap(
        self, key: str, value: Model | None, revision: int, index_update: IndexUpdate | None = None
    ) -> None:
        row = None
        if value is not None:
            fields = value.model_dump(
                mode="json", by_alias=True, exclude_none=True, round_trip=True
            )
            row = {**fields, "format": self.format}
        self.rows.compare_and_swap(f"{self.prefix}#{key}", row, revision, index_update)

    def update(
        self,
        key: str,
        change: Callable[[Model | None], Model | None],
        index_update: IndexUpdate | None = None,
    ) -> Model | None:
        """Replace the row with `change(row)` atomically, and return that. None means no row.

        `change` is called again whenever another writer changes the row first.
        """

        def attempt_update() -> Model | None:
            old, revision = self.read_with_revision(key)
            if (new := change(old)) != old:
                self.compare_and_swap(key, new, revision, index_update)
            return new

        return retry_on_conflict(attempt_update)

    def get_or_create(self, key: str, value: Model) -> Model:
        """Store `value` unless the row exists, and return the row."""
        return self.update(key, lambda old: old or value) or value

    def delete(self, key: str, index_update: IndexUpdate | None = None) -> None:
        self.update(key, lambda _: None, index_update)
