"""Store lists by checksum, and track the standing list of each kind.

A standing list applies to every upload until it is replaced or cleared.
"""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline.domain.lists import ListKind, StoredList
from tellerline.domain.policy import Policy
from tellerline.storage import ObjectStore

ListType = TypeVar("ListType", bound=StoredList)
_STANDING_KEY = "lists/standing.json"


class ListChange(BaseModel):
    """One replacement or removal of a standing list."""

    kind: ListKind
    version: str | None
    """The new list's checksum, or None if the list was cleared."""
    rows: int
    """The number of rows in the new list."""
    at: datetime


class StandingLists(BaseModel):
    """The stored history of changes to the standing lists."""

    format: Literal[1] = 1
    history: list[ListChange] = []

    @property
    def versions(self) -> dict[str, str]:
        """The version of the current standing list, by kind. Cleared kinds are omitted."""
        latest: dict[str, str | None] = {change.kind: change.version for change in self.history}
        return {kind: version for kind, version in latest.items() if version}


def _get_list_key(kind: str, version: str) -> str:
    return f"lists/{kind}/{version}.json"


class ListStore:
    """Saves and loads lists in the object store `objects`."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self.load_policy = lru_cache(maxsize=8)(self._load_policy)

    def save(self, stored_list: StoredList) -> str:
        """Store the list and return its version, which is its checksum."""
        data = stored_list.model_dump_json().encode()
        version = hashlib.sha256(data).hexdigest()
        self._objects.write(_get_list_key(stored_list.kind, version), data)
        return version

    def load(self, list_type: type[ListType], version: str) -> ListType:
        key = _get_list_key(list_type.kind, version)
        stored = self._objects.read(key)
        if stored is None or hashlib.sha256(stored.data).hexdigest() != version:
            raise TellerlineError(f"{key} is missing or damaged.")
        return list_type.model_validate_json(stored.data)

    def _load_policy(self, version: str | None) -> Policy:
        return self.load(Policy, version) if version else Policy()

    def load_standing_policy(self) -> Policy:
        return self.load_policy(self.read_standing().versions.get("policy"))

    def _read_standing_with_tag(self) -> tuple[StandingLists, str | None]:
        """Return the standing lists, and the stored object's tag for `compare_and_swap`."""
        if (stored := self._objects.read(_STANDING_KEY)) is None:
            return StandingLists(), None
        try:
            return StandingLists.model_validate_json(stored.data), stored.tag
        except ValidationError:
            message = f"{_STANDING_KEY} is damaged, or newer than this release."
            raise TellerlineError(message) from None

    def read_standing(self) -> StandingLists:
        """Read the standing lists uncached, so that screening never uses an outdated list."""
        return self._read_standing_with_tag()[0]

    def set_standing(self, kind: ListKind, stored_list: StoredList | None) -> None:
        """Make `stored_list` the standing list of its kind or, for None, clear that kind."""
        standing, tag = self._read_standing_with_tag()
        if stored_list is None and kind not in standing.versions:
            raise UsageError(f"No {kind} list is set.")
        version, row_count = (
            (self.save(stored_list), stored_list.size) if stored_list else (None, 0)
        )
        change = ListChange(kind=kind, version=version, rows=row_count, at=datetime.now(UTC))
        standing.history.append(change)
        data = standing.model_dump_json(indent=1).encode()
        self._objects.compare_and_swap(_STANDING_KEY, data, tag)
