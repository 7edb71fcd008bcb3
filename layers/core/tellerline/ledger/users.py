"""The review desk's named users. Only a digest of each user's random access key is stored."""

import re
import secrets

from pydantic import BaseModel, Json

from tellerline.domain.errors import UsageError
from tellerline.domain.hashing import hash_values
from tellerline.ledger.records import SYSTEM_ACTOR
from tellerline.ledger.tables import Table
from tellerline.storage import RowStore

_ROW_KEY = "all"
_NAME_PATTERN = re.compile(r"\w[\w .@'-]{0,63}")


class _UsersRow(BaseModel):
    key_digests: Json[dict[str, str]]
    """The hash of each user's access key, by user name."""


class UserRepository:
    def __init__(self, rows: RowStore) -> None:
        self._table = Table(rows, "users", _UsersRow)

    def _read_digests(self) -> dict[str, str]:
        row = self._table.read(_ROW_KEY)
        return row.key_digests if row else {}

    def _set_digest(self, name: str, digest: str | None) -> None:
        def replace_entry(old: _UsersRow | None) -> _UsersRow:
            entries = old.key_digests.items() if old else ()
            others = {key: value for key, value in entries if key.casefold() != name.casefold()}
            return _UsersRow.model_construct(
                key_digests=others | {name: digest} if digest else others
            )

        self._table.update(_ROW_KEY, replace_entry)

    def _find_name(self, name: str) -> str | None:
        return next(
            (
                stored_name
                for stored_name in self._read_digests()
                if stored_name.casefold() == name.casefold()
            ),
            None,
        )

    def list_names(self) -> list[str]:
        return sorted(self._read_digests())

    def issue_key(self, name: str) -> str:
        """Add the user or replace their key, and return the new access key."""
        name = " ".join(name.split())
        if not _NAME_PATTERN.fullmatch(name) or name.casefold() == SYSTEM_ACTOR:
            raise UsageError(
                f"A user's name has 1 to 64 letters, digits or .@'- and is not {SYSTEM_ACTOR}."
            )
        access_key = secrets.token_urlsafe(24)
        self._set_digest(self._find_name(name) or name, hash_values(access_key))
        return access_key

    def remove(self, name: str) -> None:
        if self._find_name(name) is None:
            raise UsageError(f"There is no user {name!r}.")
        self._set_digest(name, None)

    def authenticate(self, access_key: str) -> str | None:
        """Return the name of the user who has `access_key`."""
        digest = hash_values(access_key)
        return next(
            (
                name
                for name, stored_digest in self._read_digests().items()
                if stored_digest == digest
            ),
            None,
        )
