"""The Lambda handlers of the stages, which both state machines invoke."""

import os
from collections.abc import Callable
from contextlib import suppress

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import BaseModel

from tellerline.aws.clients import get_client
from tellerline.aws.events import announce_summary
from tellerline.aws.express import ExpressState, is_express_state, run_express_task
from tellerline.aws.failures import StepFailedError, logger, redact_errors
from tellerline.aws.recording import UploadRecorder
from tellerline.aws.stack import get_function_context
from tellerline.aws.workspace import Json, TaskInput, Workspace
from tellerline.domain.errors import TransientError
from tellerline.domain.settings import Settings
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.shadow import list_shadow_versions
from tellerline.pipeline.split import split_upload
from tellerline.pipeline.stages import RECORD_STAGE, Stage, get_next_stage, get_stage, run_stage


def _start_shadow(state: BaseModel) -> None:
    """Invoke the shadow function asynchronously, so that it can neither delay nor fail an item."""
    with suppress(StepFailedError, TransientError), redact_errors("shadow"):
        get_client("lambda").invoke(
            FunctionName=os.environ["TELLERLINE_SHADOW_FUNCTION"],
            InvocationType="Event",
            Payload=state.model_dump_json(),
        )


def _run_record_task(task: TaskInput, workspace: Workspace, context: PipelineContext) -> Json:
    """Record the task's part, if any. If `task.has_summary`, also store the upload's summary."""
    recorder = UploadRecorder(task, workspace, context)
    if task.part is not None:
        drafts = workspace.load_part(task)
        recorder.record_part(drafts)
        if list_shadow_versions(drafts):
            _start_shadow(task)
    if not task.has_summary:
        return {}
    summary = context.stores.summaries.finish(recorder.finish_upload())
    announce_summary(context.settings, summary)
    return {"part_count": task.part_count, "summary": summary.id}


def _run_standard_task(stage: Stage, task: TaskInput, context: PipelineContext) -> Json:
    workspace = Workspace(context.settings)
    if stage == RECORD_STAGE:
        return _run_record_task(task, workspace, context)
    if task.draft is None:
        # The first stage's function also splits the upload.
        plan = split_upload(workspace.read_upload(task.run_id), context)
        concurrency = int(os.environ["TELLERLINE_MAP_CONCURRENCY"])
        return workspace.save_plan(task.run_id, plan) | {"max_concurrency": concurrency}
    part = run_stage(stage, workspace.load_part(task), context)
    state = workspace.save_draft(stage.name, task, part)
    return state | {"next_stage": get_next_stage(stage, part).name}


def create_handler(stage_name: str) -> Callable[[Json, LambdaContext], Json]:
    """Return the Lambda handler that runs the stage `stage_name` on an execution's state."""
    stage = get_stage(stage_name)

    def handle_task(event: Json, _: LambdaContext) -> Json:
        logger.append_keys(run=event.get("run_id"), part=event.get("part"))
        with redact_errors(stage_name):
            context = get_function_context(Settings.from_environment())
            if is_express_state(event):
                state = ExpressState.model_validate(event)
                return run_express_task(stage, state, context, _start_shadow)
            output = _run_standard_task(stage, TaskInput.model_validate(event), context)
        logger.info("step done", step=stage_name)
        return output

    return handle_task
