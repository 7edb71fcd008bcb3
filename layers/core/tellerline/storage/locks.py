"""A lock between processes that is released when its process exits."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tellerline.domain.errors import ConflictError


@contextmanager
def acquire_lock(path: Path, timeout_seconds: float) -> Iterator[None]:
    """Lock the file at `path`. Raise ConflictError if it is still locked after the timeout."""
    # SQLite's file lock is portable across operating systems, and also works between threads.
    with closing(sqlite3.connect(path, timeout=timeout_seconds)) as connection:
        try:
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise ConflictError(f"Another process holds the lock {path}.") from None
        yield
