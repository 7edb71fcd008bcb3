"""Error handling in the Lambda functions. Logs and execution histories get no item data."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from aws_lambda_powertools import Logger
from botocore import exceptions
from pydantic import BaseModel, Field, ValidationError

from tellerline.domain.errors import ConflictError, TransientError
from tellerline.domain.failures import describe_error, list_stack_frames
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason

logger = Logger(service="tellerline")
_NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)
_TRANSIENT_CODE_SUBSTRINGS = (
    "Throttl",
    "SlowDown",
    "LimitExceeded",
    "ThroughputExceeded",
    "TooManyRequests",
    "RequestTimeout",
    "TransactionInProgress",
)


class StepFailedError(Exception):
    """An error that Step Functions must not retry. Its message is a Reason as JSON."""


def is_transient(error: Exception) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = error.response.get("Error", {}).get("Code", "")
        return (
            status >= 500
            or status == 429
            or any(substring in code for substring in _TRANSIENT_CODE_SUBSTRINGS)
        )
    return isinstance(error, (TransientError, ConflictError, *_NETWORK_ERRORS))


def log_error(error: Exception, step_name: str) -> Reason:
    """Log `error` without any item data, and return it as a reason."""
    reason = describe_error(error, step_name)
    fields = {"step": step_name, "cause": reason.message, "frames": list_stack_frames(error)}
    logger.error("step failed", extra=fields)
    return reason


def handle_stage_error(error: Exception, stage_name: str) -> Reason:
    """Raise a transient `error` for the state machine to retry. Log and return any other."""
    if is_transient(error):
        raise error
    return log_error(error, stage_name)


@contextmanager
def redact_errors(step_name: str) -> Iterator[None]:
    """Replace any error's message, which Lambda would log and the execution history would keep."""
    try:
        yield
    except Exception as error:
        error_type = TransientError if is_transient(error) else StepFailedError
        raise error_type(log_error(error, step_name).model_dump_json(exclude_none=True)) from None


class CaughtError(BaseModel):
    """The error object that a state's Catch field adds to the execution state."""

    error: str = Field(alias="Error")
    cause: str | None = Field(default=None, alias="Cause")

    def to_reason(self) -> Reason:
        try:
            return Reason.model_validate_json(json.loads(self.cause or "")["errorMessage"])
        except (ValidationError, ValueError, KeyError, TypeError):
            # An error from Lambda itself: a timeout, out of memory, or a failed initialization.
            return Reason(code=ReasonCode.STEP_FAILED, message=f"A step failed: {self.error}.")
