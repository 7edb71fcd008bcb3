"""Rows, indexes and counters in an SQLite file."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tellerline.domain.errors import ConflictError
from tellerline.storage import IndexUpdate, Row

_PAGE_SIZE = 500
# The highest code point: a key starts with a prefix if it is between the prefix and the prefix plus
# this character.
_LAST_CHARACTER = "\U0010ffff"
_SCHEMA = """
    -- Keep the journal file, so that a commit need not create and delete it.
    PRAGMA journal_mode = PERSIST;
    -- Purged data must not remain in free pages or in the journal.
    PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 0;
    CREATE TABLE IF NOT EXISTS ledger
        (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, row TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS index_entries
        (index_name TEXT, sort_key TEXT, PRIMARY KEY (index_name, sort_key)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS counters
        (name TEXT, field TEXT, value INTEGER NOT NULL, PRIMARY KEY (name, field)) WITHOUT ROWID;
    DROP INDEX IF EXISTS queues;
"""
_INSERT = "INSERT OR IGNORE INTO ledger VALUES (:key, 1, :row)"
_UPDATE = (
    "UPDATE ledger SET row = :row, revision = revision + 1"
    " WHERE key = :key AND revision = :revision"
)
_DELETE = "DELETE FROM ledger WHERE key = :key AND revision = :revision"
_INCREMENT = (
    "INSERT INTO counters VALUES (?, ?, ?)"
    " ON CONFLICT (name, field) DO UPDATE SET value = value + excluded.value"
)


class SqliteRowStore:
    def __init__(self, path: Path | None) -> None:
        """With no `path`, each thread has a database of its own in memory."""
        if path:
            path.touch(mode=0o600)
        self._path, self._thread_state = path or ":memory:", threading.local()

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._thread_state, "connection"):
            new_connection = sqlite3.connect(self._path, timeout=60, isolation_level=None)
            new_connection.executescript(_SCHEMA)
            self._thread_state.connection = new_connection
        connection: sqlite3.Connection = self._thread_state.connection
        return connection

    def read(self, key: str) -> tuple[Row | None, int]:
        query = "SELECT row, revision FROM ledger WHERE key = ?"
        columns = self._connection.execute(query, (key,)).fetchone()
        return (json.loads(columns[0]), columns[1]) if columns else (None, 0)

    def read_many(self, keys: Sequence[str]) -> dict[str, Row]:
        return {key: row for key in keys if (row := self.read(key)[0]) is not None}

    def compare_and_swap(
        self, key: str, row: Row | None, revision: int, index_update: IndexUpdate | None = None
    ) -> None:
        statement = _DELETE if row is None else _UPDATE if revision else _INSERT
        parameters = {"row": json.dumps(row), "key": key, "revision": revision}
        update, connection = index_update or IndexUpdate(), self._connection
        with self.batch_writes():
            if not connection.execute(statement, parameters).rowcount:
                raise ConflictError("Another writer has changed that row of the ledger.")
            connection.executemany(
                "DELETE FROM index_entries WHERE index_name = ? AND sort_key = ?", update.removed
            )
            connection.executemany(
                "INSERT OR IGNORE INTO index_entries VALUES (?, ?)", update.added
            )
            for name, fields in update.increments.items():
                connection.executemany(_INCREMENT, ((name, *field) for field in fields.items()))

    @contextmanager
    def batch_writes(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def scan(self, prefix: str) -> Iterator[tuple[str, Row]]:
        query = "SELECT key, row FROM ledger WHERE key > ? AND key < ? ORDER BY key LIMIT ?"
        return ((key, json.loads(row)) for key, row in self._paginate(query, prefix))

    def query_index(self, index_name: str, prefix: str = "") -> Iterator[str]:
        query = (
            "SELECT sort_key FROM index_entries"
            " WHERE index_name = ? AND sort_key > ? AND sort_key < ? ORDER BY sort_key LIMIT ?"
        )
        return (sort_key for (sort_key,) in self._paginate(query, prefix, index_name))

    def _paginate(self, query: str, prefix: str, *parameters: str) -> Iterator[tuple[str, ...]]:
        """Yield the rows of `query` by keyset pagination on its first column.

        Each page is fetched completely, so that no database lock is held while the caller iterates.
        """
        start, end = prefix, prefix + _LAST_CHARACTER
        while page := self._connection.execute(
            query, (*parameters, start, end, _PAGE_SIZE)
        ).fetchall():
            yield from page
            start = page[-1][0]

    def read_counter(self, name: str) -> dict[str, int]:
        query = "SELECT field, value FROM counters WHERE name = ?"
        return dict(self._connection.execute(query, (name,)).fetchall())
