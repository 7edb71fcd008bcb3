"""Parse the files of any kind of list into a `StoredList`."""

from collections.abc import Sequence
from pathlib import Path

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import ListKind, StoredList
from tellerline.domain.policy import Policy
from tellerline.lists.issued_files import read_issued_list
from tellerline.lists.name_files import build_payee_list, read_names
from tellerline.lists.payer_files import read_payer_list
from tellerline.lists.watch_files import read_watch_list
from tellerline.tables.toml_files import read_toml_model


def read_list(kind: ListKind, paths: Sequence[Path]) -> StoredList:
    if not paths:
        raise UsageError(f"No file was given for the {kind} list.")
    if kind == "policy":
        if len(paths) > 1:
            raise UsageError("A policy is one file.")
        return read_toml_model(paths[0], Policy)
    if kind == "watchlist":
        return read_watch_list(paths)
    if kind == "payers":
        return read_payer_list(paths)
    if kind == "payees":
        return build_payee_list(name for path in paths for name in read_names(path))
    return read_issued_list(paths)
