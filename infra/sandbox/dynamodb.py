"""Patches for moto's DynamoDB: constant-time transactions, and atomic conditional writes.

moto copies each table in a transaction for rollback, which makes a run take quadratic time. The
patch disables that copy. That is safe because only the first write of a ledger transaction has a
condition: it is executed alone first, so a failure leaves nothing to roll back.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.table import Table

_transact_write_items = DynamoDBBackend.transact_write_items
_put_item, _put_lock = DynamoDBBackend.put_item, threading.Lock()


def _put_item_atomically(*arguments: Any, **options: Any) -> Any:
    with _put_lock:
        return _put_item(*arguments, **options)


def _write_conditional_first(backend: DynamoDBBackend, writes: list[dict[str, Any]]) -> None:
    first, *others = writes
    assert not any(
        "ConditionExpression" in request for write in others for request in write.values()
    )
    _transact_write_items(backend, [first])
    _transact_write_items(backend, others)


@contextmanager
def patch_dynamodb() -> Iterator[None]:
    with (
        patch.object(Table, "__deepcopy__", lambda table, memo: table, create=True),
        patch.object(DynamoDBBackend, "transact_write_items", _write_conditional_first),
        patch.object(DynamoDBBackend, "put_item", _put_item_atomically),
    ):
        yield
