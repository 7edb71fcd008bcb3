"""Rows in one DynamoDB table, and their indexes and counters in another.

A global secondary index is only eventually consistent, so an export could miss an item that was
just accepted. The index table is written in the row's transaction instead.
"""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from tellerline.domain.errors import ConflictError
from tellerline.storage import IndexUpdate, Row, retry_on_conflict
from tellerline.storage.compression import compress_text, decompress_text

Json = dict[str, Any]
_MAX_BATCH_KEYS = 100
_PAGE_SIZE = 500
# A shorter value fits in one write unit, which is 1 KB, together with its key.
_MIN_COMPRESSED_LENGTH = 900
# Each counter is split into this many DynamoDB items, since concurrent transactions on one item
# conflict.
_COUNTER_SHARDS = 64
# The cancellation reason codes after which a transaction is retried. "None" is the code of a write
# that did not cause the cancellation.
_RETRYABLE_CANCELLATIONS = {
    "None",
    "ConditionalCheckFailed",
    "TransactionConflict",
    "ThrottlingError",
    "ProvisionedThroughputExceeded",
}
_CONFLICT_MESSAGE = "Another writer has changed that row of the ledger."


def _encode_value(value: str) -> Json:
    return {"B": compress_text(value)} if len(value) >= _MIN_COMPRESSED_LENGTH else {"S": value}


def _parse_row(item: Mapping[str, Json]) -> Row:
    return {
        name: value["S"] if "S" in value else decompress_text(value["B"])
        for name, value in item.items()
        if name not in ("pk", "revision")
    }


def _format_index_key(partition_key: str, sort_key: str) -> Json:
    return {"pk": {"S": partition_key}, "sk": {"S": sort_key}}


class DynamoRowStore:
    def __init__(self, client: Any, row_table: str, index_table: str) -> None:
        self._client, self._row_table, self._index_table = client, row_table, index_table

    def read(self, key: str) -> tuple[Row | None, int]:
        response = self._client.get_item(
            TableName=self._row_table, Key={"pk": {"S": key}}, ConsistentRead=True
        )
        if "Item" not in response:
            return None, 0
        return _parse_row(response["Item"]), int(response["Item"]["revision"]["N"])

    def read_many(self, keys: Sequence[str]) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        unique_keys = [{"pk": {"S": key}} for key in dict.fromkeys(keys)]
        for start in range(0, len(unique_keys), _MAX_BATCH_KEYS):
            batch = unique_keys[start : start + _MAX_BATCH_KEYS]
            retry_on_conflict(partial(self._read_batch, batch, rows))
        return rows

    def _read_batch(self, pending_keys: list[Json], rows: dict[str, Row]) -> None:
        """Add the rows to `rows`, and leave the unprocessed keys in `pending_keys`."""
        response = self._client.batch_get_item(
            RequestItems={self._row_table: {"Keys": pending_keys, "ConsistentRead": True}}
        )
        for item in response["Responses"].get(self._row_table, []):
            rows[item["pk"]["S"]] = _parse_row(item)
        pending_keys[:] = response["UnprocessedKeys"].get(self._row_table, {}).get("Keys", [])
        if pending_keys:
            raise ConflictError("DynamoDB is throttling reads of the ledger.")

    def compare_and_swap(
        self, key: str, row: Row | None, revision: int, index_update: IndexUpdate | None = None
    ) -> None:
        request: Json = {"TableName": self._row_table}
        if revision:
            request["ConditionExpression"] = "revision = :revision"
            request["ExpressionAttributeValues"] = {":revision": {"N": str(revision)}}
        else:
            request["ConditionExpression"] = "attribute_not_exists(pk)"
        if row is None:
            request["Key"] = {"pk": {"S": key}}
        else:
            request["Item"] = {name: _encode_value(value) for name, value in row.items()}
            request["Item"] |= {"pk": {"S": key}, "revision": {"N": str(revision + 1)}}
        errors = self._client.exceptions
        try:
            if index_writes := list(self._build_index_writes(index_update or IndexUpdate())):
                row_write = {"Delete" if row is None else "Put": request}
                self._client.transact_write_items(TransactItems=[row_write, *index_writes])
            elif row is None:
                self._client.delete_item(**request)
            else:
                self._client.put_item(**request)
        except (errors.ConditionalCheckFailedException, errors.TransactionConflictException):
            raise ConflictError(_CONFLICT_MESSAGE) from None
        except errors.TransactionCanceledException as error:
            codes = {reason["Code"] for reason in error.response["CancellationReasons"]}
            if codes <= _RETRYABLE_CANCELLATIONS:
                raise ConflictError(_CONFLICT_MESSAGE) from None
            raise

    def _build_index_writes(self, update: IndexUpdate) -> Iterator[Json]:
        table = {"TableName": self._index_table}
        for entry in update.added:
            yield {"Put": {**table, "Item": _format_index_key(*entry)}}
        for entry in update.removed:
            yield {"Delete": {**table, "Key": _format_index_key(*entry)}}
        for name, fields in update.increments.items():
            shard = str(random.randrange(_COUNTER_SHARDS))
            yield {
                "Update": {
                    **table,
                    "Key": _format_index_key(f"counter#{name}", shard),
                    "UpdateExpression": "ADD "
                    + ", ".join(f"#{field} :{field}" for field in fields),
                    "ExpressionAttributeNames": {f"#{field}": field for field in fields},
                    "ExpressionAttributeValues": {
                        f":{field}": {"N": str(value)} for field, value in fields.items()
                    },
                }
            }

    def batch_writes(self) -> AbstractContextManager[None]:
        return nullcontext()

    def scan(self, prefix: str) -> Iterator[tuple[str, Row]]:
        for page in self._client.get_paginator("scan").paginate(
            TableName=self._row_table,
            ConsistentRead=True,
            FilterExpression="begins_with(pk, :prefix)",
            ExpressionAttributeValues={":prefix": {"S": prefix}},
        ):
            yield from ((item["pk"]["S"], _parse_row(item)) for item in page["Items"])

    def _query_partition(self, partition_key: str, prefix: str = "") -> Iterator[Json]:
        condition, values = "pk = :pk", {":pk": {"S": partition_key}}
        if prefix:
            condition += " AND begins_with(sk, :prefix)"
            values[":prefix"] = {"S": prefix}
        for page in self._client.get_paginator("query").paginate(
            TableName=self._index_table,
            ConsistentRead=True,
            KeyConditionExpression=condition,
            ExpressionAttributeValues=values,
            PaginationConfig={"PageSize": _PAGE_SIZE},
        ):
            yield from page["Items"]

    def query_index(self, index_name: str, prefix: str = "") -> Iterator[str]:
        return (item["sk"]["S"] for item in self._query_partition(index_name, prefix))

    def read_counter(self, name: str) -> dict[str, int]:
        totals = Counter[str]()
        for shard in self._query_partition(f"counter#{name}"):
            totals.update(
                {field: int(value["N"]) for field, value in shard.items() if "N" in value}
            )
        return dict(totals)
