"""Writes the definitions of both state machines, from the pipeline's table of stages."""

import json
from pathlib import Path
from typing import Any

from tellerline.aws.clients import EXPRESS_TIMEOUT_SECONDS
from tellerline.pipeline.stages import READING_STAGES, RECORD_STAGE, STAGES, Stage

Json = dict[str, Any]
_BACKOFF = {"IntervalSeconds": 2, "BackoffRate": 2.0}
_JITTER = {"JitterStrategy": "FULL"}
_THROTTLING_ERRORS = ["Lambda.TooManyRequestsException"]
_TRANSIENT_ERRORS = [
    "TransientError",
    "Lambda.ServiceException",
    "Lambda.AWSLambdaException",
    "Lambda.SdkClientException",
    "Lambda.ClientExecutionTimeoutException",
]
_CRASH_ERRORS = ["Sandbox.Timedout", "Runtime.OutOfMemory", "Runtime.ExitError", "Lambda.Unknown"]
_STANDARD_RETRIES = [
    # A new account may run only 10 functions at once. These retries last about an hour.
    {
        "ErrorEquals": _THROTTLING_ERRORS,
        **_BACKOFF,
        **_JITTER,
        "MaxAttempts": 65,
        "MaxDelaySeconds": 120,
    },
    {"ErrorEquals": _TRANSIENT_ERRORS, **_BACKOFF, **_JITTER, "MaxAttempts": 7},
    {"ErrorEquals": _CRASH_ERRORS, **_BACKOFF, "MaxAttempts": 2},
]
# These retries last about 15 seconds. If they fail, the Standard workflow processes the upload.
_EXPRESS_RETRIES = [
    {
        "ErrorEquals": [*_THROTTLING_ERRORS, *_TRANSIENT_ERRORS],
        **_BACKOFF,
        **_JITTER,
        "MaxAttempts": 8,
        "MaxDelaySeconds": 4,
    }
]


def _get_state_name(stage: Stage) -> str:
    return stage.name.title().replace("_", "")


def _build_transition(next_state: str | None) -> Json:
    return {"Next": next_state} if next_state else {"End": True}


def _build_catch(next_state: str) -> list[Json]:
    return [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.failure", "Next": next_state}]


def _build_task(stage: Stage, next_state: str | None, failure_state: str | None) -> Json:
    """Return a task of the Standard workflow or, with no `failure_state`, of the Express one."""
    error_handling: Json = (
        {"Retry": _STANDARD_RETRIES, "Catch": _build_catch(failure_state)}
        if failure_state
        else {"Retry": _EXPRESS_RETRIES}
    )
    return {
        "Type": "Task",
        "Resource": "arn:aws:states:::lambda:invoke",
        "Parameters": {"FunctionName": f"${{{_get_state_name(stage)}Function}}", "Payload.$": "$"},
        "OutputPath": "$.Payload",
        **error_handling,
        **_build_transition(next_state),
    }


def _build_dead_letter(next_state: str | None) -> Json:
    return {
        "Type": "Task",
        "Resource": "arn:aws:states:::sqs:sendMessage",
        "Parameters": {"QueueUrl": "${DeadLetterQueue}", "MessageBody.$": "$"},
        "Retry": [{"ErrorEquals": ["States.ALL"], **_BACKOFF, "MaxAttempts": 5}],
        "ResultSelector": {"unrecorded": True},
        **_build_transition(next_state),
    }


def _build_choice(stage: Stage, prefix: str) -> Json:
    """Return the Choice state after `stage`, which skips to the next stage that the part needs."""
    later_stages = READING_STAGES[READING_STAGES.index(stage) + 1 :]
    choices = [
        {
            "Variable": "$.next_stage",
            "StringEquals": later_stage.name,
            "Next": prefix + _get_state_name(later_stage),
        }
        for later_stage in later_stages
        if later_stage.kinds != STAGES[STAGES.index(later_stage) - 1].kinds
    ]
    return {"Type": "Choice", "Choices": choices, "Default": prefix + _get_state_name(RECORD_STAGE)}


def _build_reading_states(prefix: str, failure_state: str | None) -> Json:
    """Return the states of the reading stages. `prefix` makes their names unique."""
    states = {}
    for stage, next_stage in zip(READING_STAGES, STAGES[1:], strict=True):
        name, next_state = _get_state_name(stage), prefix + _get_state_name(next_stage)
        if next_stage.kinds not in ((), stage.kinds):
            next_state = f"{prefix}After{name}"
            states[next_state] = _build_choice(stage, prefix)
        states[prefix + name] = _build_task(stage, next_state, failure_state)
    return states


def _build_part_states(prefix: str) -> Json:
    """Return the Standard workflow's states for one part."""
    record_state, dead_letter_state = prefix + _get_state_name(RECORD_STAGE), f"{prefix}DeadLetter"
    return {
        **_build_reading_states(prefix, record_state),
        record_state: _build_task(RECORD_STAGE, None, dead_letter_state),
        # End the part successfully, because a failed child execution would abort the other parts.
        dead_letter_state: _build_dead_letter(None),
    }


def build_express_definition() -> Json:
    return {
        "Comment": "Written by infra/state_machine.py. The state holds item data: never log it.",
        "StartAt": _get_state_name(STAGES[0]),
        "TimeoutSeconds": EXPRESS_TIMEOUT_SECONDS,
        "States": {
            **_build_reading_states("", None),
            _get_state_name(RECORD_STAGE): _build_task(RECORD_STAGE, None, None),
        },
    }


def build_standard_definition() -> Json:
    first_state, record_state = _get_state_name(STAGES[0]), _get_state_name(RECORD_STAGE)
    map_state = {
        "Type": "Map",
        "MaxConcurrencyPath": "$.max_concurrency",
        "ItemReader": {
            "Resource": "arn:aws:states:::s3:getObject",
            "ReaderConfig": {"InputType": "JSON"},
            "Parameters": {"Bucket.$": "$.bucket", "Key.$": "$.key"},
        },
        "ItemProcessor": {
            "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"},
            "StartAt": f"Part{first_state}",
            "States": _build_part_states("Part"),
        },
        "ResultPath": None,
        "Catch": _build_catch("UploadDeadLetter"),
        "Next": record_state,
    }
    return {
        "Comment": "Written by infra/state_machine.py. The state holds only object keys.",
        "StartAt": "Split",
        "States": {
            "Split": _build_task(STAGES[0], "CountParts", record_state),
            "CountParts": {
                "Type": "Choice",
                "Choices": [{"Variable": "$.part_count", "NumericEquals": 1, "Next": first_state}],
                "Default": "EachPart",
            },
            "EachPart": map_state,
            "UploadDeadLetter": _build_dead_letter("UploadFailed"),
            "UploadFailed": {
                "Type": "Fail",
                "Error": "UploadIncomplete",
                "Cause": "The Map failed. `tellerline replay` runs the upload again.",
            },
            **_build_part_states(""),
        },
    }


DEFINITIONS = {
    Path(__file__).with_name("state_machine.asl.json"): build_standard_definition(),
    Path(__file__).with_name("express_state_machine.asl.json"): build_express_definition(),
}

if __name__ == "__main__":
    for path, definition in DEFINITIONS.items():
        path.write_text(json.dumps(definition, indent=1) + "\n")
