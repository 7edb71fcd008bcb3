"""Objects in memory, for a run that must not write to disk."""

import hashlib
from collections.abc import Iterator

from tellerline.domain.errors import ConflictError
from tellerline.storage import StoredObject


class MemoryStore:
    """An ObjectStore over a dictionary. It is not thread-safe."""

    def __init__(self) -> None:
        self._objects: dict[str, StoredObject] = {}

    def read(self, key: str) -> StoredObject | None:
        return self._objects.get(key)

    def write(self, key: str, data: bytes) -> None:
        self._objects[key] = StoredObject(data, hashlib.sha256(data).hexdigest())

    def compare_and_swap(self, key: str, data: bytes, tag: str | None) -> None:
        current = self.read(key)
        if (current.tag if current else None) != tag:
            raise ConflictError(f"Another writer has changed {key}.")
        self.write(key, data)

    def delete(self, key: str) -> None:
        self._objects.pop(key, None)

    def list_keys(self, prefix: str) -> Iterator[str]:
        return iter(sorted(key for key in self._objects if key.startswith(prefix)))
