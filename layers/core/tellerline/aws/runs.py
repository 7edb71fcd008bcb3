"""The ids of runs on a stack, and the rows that track their Express executions.

Step Functions neither deduplicates Express executions by name nor stores their output. Each run
therefore has a row in the index table for both purposes, which DynamoDB deletes after its TTL.
"""

import time
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from tellerline.aws.clients import get_client
from tellerline.domain.hashing import hash_values
from tellerline.domain.settings import Settings

RunStatus = Literal["express", "standard", "finished"]
"""Which workflow has the run, or `finished` once the Express workflow has recorded it."""
# Longer than SQS can keep a duplicate of the run's S3 event.
_TIME_TO_LIVE_SECONDS = 15 * 86_400


def get_run_id(key: str, version: str | None) -> str:
    """Return the id of the run for an S3 object. Every delivery of its event gives the same id."""
    return hash_values(key, version)


class ExpressReport(BaseModel):
    """The output of an Express execution."""

    item_ids: list[str] = []
    """The ids of the recorded items. Empty if the upload needs the Standard workflow instead."""
    summary_id: str | None = None


class RunState(ExpressReport):
    status: RunStatus
    updated_at: int
    """Seconds since the epoch."""


class RunTable:
    def __init__(self, settings: Settings) -> None:
        self._client, self._table_name = get_client("dynamodb"), settings.index_table

    def _build_key(self, run_id: str) -> dict[str, Any]:
        return {"pk": {"S": f"run#{run_id}"}, "sk": {"S": "state"}}

    def _put_row(self, run_id: str, fields: dict[str, Any], **condition: str) -> None:
        state = RunState(**fields, updated_at=int(time.time()))
        attributes = {
            "state": {"S": state.model_dump_json(exclude_defaults=True)},
            "expires_at": {"N": str(state.updated_at + _TIME_TO_LIVE_SECONDS)},
        }
        self._client.put_item(
            TableName=self._table_name, Item=self._build_key(run_id) | attributes, **condition
        )

    def read(self, run_id: str) -> RunState | None:
        row = self._client.get_item(
            TableName=self._table_name, Key=self._build_key(run_id), ConsistentRead=True
        ).get("Item")
        return RunState.model_validate_json(row["state"]["S"]) if row else None

    def claim(self, run_id: str) -> bool:
        """Assign the run to the Express workflow. Return False if the run has a row already."""
        try:
            condition = "attribute_not_exists(pk)"
            self._put_row(run_id, {"status": "express"}, ConditionExpression=condition)
        except self._client.exceptions.ConditionalCheckFailedException:
            return False
        return True

    def mark_standard(self, run_id: str) -> None:
        self._put_row(run_id, {"status": "standard"})

    def mark_finished(self, run_id: str, report: ExpressReport) -> None:
        self._put_row(run_id, {"status": "finished", **report.model_dump()})

    def delete_report(self, run_id: str) -> None:
        """Remove the run's item ids. Its row stays, so that a redelivered event is ignored."""
        with suppress(self._client.exceptions.ConditionalCheckFailedException):
            condition = "attribute_exists(pk)"
            self._put_row(run_id, {"status": "finished"}, ConditionExpression=condition)
