"""Objects as files in a local directory."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from tellerline.domain.errors import ConflictError
from tellerline.storage import StoredObject
from tellerline.storage.local_files import replace_atomically
from tellerline.storage.locks import acquire_lock


class DirectoryStore:
    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._root, self._temporary_directory = root, root / ".tmp"
        self._temporary_directory.mkdir(mode=0o700, exist_ok=True)

    def read(self, key: str) -> StoredObject | None:
        try:
            data = (self._root / key).read_bytes()
        except FileNotFoundError:
            return None
        return StoredObject(data, hashlib.sha256(data).hexdigest())

    def write(self, key: str, data: bytes) -> None:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path, self._temporary_directory) as temporary_path:
            temporary_path.write_bytes(data)

    def compare_and_swap(self, key: str, data: bytes, tag: str | None) -> None:
        with acquire_lock(self._root / ".lock", timeout_seconds=60):
            current = self.read(key)
            if (current.tag if current else None) != tag:
                raise ConflictError(f"Another writer has changed {key}.")
            self.write(key, data)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)
        # A process that was killed while it wrote this object has left a copy.
        for path in self._temporary_directory.glob(f".{Path(key).name}.*"):
            path.unlink(missing_ok=True)

    def list_keys(self, prefix: str) -> Iterator[str]:
        paths = (path for path in (self._root / prefix).rglob("[!.]*") if path.is_file())
        return iter(sorted(path.relative_to(self._root).as_posix() for path in paths))
