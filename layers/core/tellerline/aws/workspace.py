"""The work bucket, which holds items between the Standard workflow's tasks.

Step Functions stores a Standard execution's history, so the state holds only object keys and no
item data. A draft is a part's items as one stage left them, before they are recorded.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, TypeAdapter

from tellerline.aws.clients import get_client
from tellerline.aws.failures import CaughtError
from tellerline.domain.errors import TellerlineError
from tellerline.domain.result import Result
from tellerline.domain.settings import Settings
from tellerline.ledger.items import Item, Upload
from tellerline.ledger.summaries import Summary
from tellerline.pipeline.split import UploadPlan
from tellerline.pipeline.stages import RECORD_STAGE, STAGES, Part
from tellerline.storage.s3 import S3Store

Json = dict[str, Any]
PART_ADAPTER, _RESULTS_ADAPTER = TypeAdapter(Part), TypeAdapter(list[Result])
_SPLIT_PREFIX = "split"


class TaskInput(BaseModel):
    """The state of a Standard execution, as each task receives it."""

    run_id: str
    part: int | None = 1
    """The part's number, from 1. None in the last task of an upload that has several parts."""
    part_count: int = 1
    has_summary: bool = False
    """Whether this task must also finish the upload and store its summary."""
    is_deferred: bool = False
    """Whether the part is saved for the upload's last task to record, instead of recorded now."""
    draft: str | None = None
    """The work bucket's key for the part's items. None until the upload has been split."""
    failure: CaughtError | None = None
    """The error of the previous task, if the state machine caught one."""


def _get_upload_key(run_id: str) -> str:
    return f"dispatch/{run_id}.json"


def _get_deferred_key(task: TaskInput) -> str:
    return f"{RECORD_STAGE.name}/{task.run_id}/{task.part}-deferred.json"


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._objects = S3Store(get_client("s3"), settings.work_bucket)

    def _read_required(self, key: str) -> bytes:
        if (stored := self._objects.read(key)) is None:
            raise TellerlineError(f"{key} is no longer in the work bucket.")
        return stored.data

    def save_upload(self, upload: Upload) -> None:
        self._objects.write(_get_upload_key(upload.run_id), upload.model_dump_json().encode())

    def start_execution(self, upload: Upload) -> None:
        """Start a Standard execution. Its name is the run id, so a second call starts nothing."""
        self.save_upload(upload)
        client = get_client("stepfunctions")
        with suppress(client.exceptions.ExecutionAlreadyExists):
            client.start_execution(
                stateMachineArn=self._settings.state_machine,
                name=upload.run_id,
                input=json.dumps({"run_id": upload.run_id}),
            )

    def read_upload(self, run_id: str) -> Upload:
        return Upload.model_validate_json(self._read_required(_get_upload_key(run_id)))

    def has_upload(self, run_id: str) -> bool:
        return self._objects.read(_get_upload_key(run_id)) is not None

    def save_draft(self, step_name: str, task: TaskInput, part: Part) -> Json:
        """Store `part` as the output of `step_name`, and return the state for the next task.

        Each step writes to its own key, so that a retry finds its input unchanged.
        """
        key = f"{step_name}/{task.run_id}/{task.part}.json"
        self._objects.write(key, PART_ADAPTER.dump_json(part))
        return task.model_dump(exclude={"failure"}) | {"draft": key}

    def save_plan(self, run_id: str, plan: UploadPlan) -> Json:
        """Store the parts of `plan`. Return its only part's state, or the Map state's input."""
        if plan.summary:
            key = f"{_SPLIT_PREFIX}/{run_id}/summary.json"
            self._objects.write(key, plan.summary.model_dump_json().encode())
        is_deferred = not plan.is_letter
        states = [
            self.save_draft(
                _SPLIT_PREFIX, TaskInput(run_id=run_id, part=number, is_deferred=is_deferred), part
            )
            for number, part in enumerate(plan.parts, 1)
        ]
        if len(states) == 1:
            return states[0] | {"has_summary": plan.summary is not None, "is_deferred": False}
        self._objects.write(
            key := f"{_SPLIT_PREFIX}/{run_id}/parts.json", json.dumps(states).encode()
        )
        state = TaskInput(
            run_id=run_id,
            part=None,
            part_count=len(states),
            has_summary=True,
            is_deferred=is_deferred,
        )
        return state.model_dump(exclude={"failure"}) | {
            "bucket": self._settings.work_bucket,
            "key": key,
        }

    def load_part(self, task: TaskInput) -> Part:
        """Return the task's items. If the previous task failed, they are marked as failed."""
        if task.draft is None:
            upload = self.read_upload(task.run_id).model_copy(update={"item_numbers": None})
            part = [Item.from_upload(upload)]
        else:
            part = PART_ADAPTER.validate_json(self._read_required(task.draft))
        if task.failure is None:
            return part
        reason = task.failure.to_reason()
        return [item.with_failure(reason) if item.result.processed else item for item in part]

    def load_unread_part(self, task: TaskInput) -> Part:
        """Return the task's items as they were before the first stage."""
        key = f"{_SPLIT_PREFIX}/{task.run_id}/{task.part}.json"
        return PART_ADAPTER.validate_json(self._read_required(key))

    def save_deferred(self, task: TaskInput, part: Part) -> None:
        self._objects.write(_get_deferred_key(task), PART_ADAPTER.dump_json(part))

    def load_deferred(self, task: TaskInput) -> Part:
        """Return a deferred part. If it was never saved, return its pages marked as failed."""
        if stored := self._objects.read(_get_deferred_key(task)):
            return PART_ADAPTER.validate_json(stored.data)
        failure = CaughtError(Error="UnsavedPart")
        draft_key = f"{_SPLIT_PREFIX}/{task.run_id}/{task.part}.json"
        return self.load_part(task.model_copy(update={"draft": draft_key, "failure": failure}))

    def read_item_numbers(self, draft_key: str) -> list[int] | None:
        """Return the page or entry numbers in a draft of any release, or None if it has expired."""
        if (stored := self._objects.read(draft_key)) is None:
            return None
        return sorted({item["result"]["source"]["item"] for item in json.loads(stored.data)})

    def save_results(self, task: TaskInput, results: list[Result]) -> None:
        """Store the run's `results`, since the ledger lacks those of a failed repeat."""
        key = f"{RECORD_STAGE.name}/{task.run_id}/{task.part}.json"
        self._objects.write(key, _RESULTS_ADAPTER.dump_json(results))

    def load_results(self, run_id: str, part_count: int) -> Iterator[list[Result] | None]:
        """Yield each part's results, or None for a part that was not recorded."""
        for part_number in range(1, part_count + 1):
            stored = self._objects.read(f"{RECORD_STAGE.name}/{run_id}/{part_number}.json")
            yield _RESULTS_ADAPTER.validate_json(stored.data) if stored else None

    def load_empty_summary(self, run_id: str) -> Summary:
        """Return the summary from the split, which has the expected totals and no outcomes."""
        return Summary.model_validate_json(
            self._read_required(f"{_SPLIT_PREFIX}/{run_id}/summary.json")
        )

    def _list_run_keys(self, run_id: str) -> list[str]:
        step_names = (_SPLIT_PREFIX, *(stage.name for stage in STAGES))
        return [key for name in step_names for key in self._objects.list_keys(f"{name}/{run_id}/")]

    def delete_run(self, run_id: str) -> None:
        for key in (*self._list_run_keys(run_id), _get_upload_key(run_id)):
            self._objects.delete(key)

    def delete_item(self, run_id: str, item_id: str) -> None:
        """Remove one item from the run's drafts and results, with their earlier versions."""
        for key in self._list_run_keys(run_id):
            if (stored := self._objects.read(key)) and item_id.encode() in stored.data:
                entries = json.loads(stored.data)
                self._objects.delete(key)
                if remaining_entries := [
                    entry for entry in entries if entry.get("result", entry)["id"] != item_id
                ]:
                    self._objects.write(key, json.dumps(remaining_entries).encode())
