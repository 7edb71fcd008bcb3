"""Descriptions of an exception that are safe to store and to log."""

import traceback

from tellerline.domain.errors import TellerlineError
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason


def describe_error(error: Exception, step_name: str) -> Reason:
    """Return the reason for an item that failed with `error`.

    Another library's message may quote the contents of a check, so only its type is kept, or
    AWS's error code.
    """
    if isinstance(error, TellerlineError):
        return Reason(code=error.code, message=str(error))
    cause = type(error).__name__
    if operation := getattr(error, "operation_name", None):
        aws_code = getattr(error, "response", {}).get("Error", {}).get("Code")
        cause = f"{aws_code or cause} from {operation}"
    return Reason(code=ReasonCode.STEP_FAILED, message=f"The step {step_name} failed: {cause}.")


def list_stack_frames(error: Exception) -> list[str]:
    """Return the file, line and function of each frame of `error`, without any value."""
    frames = traceback.extract_tb(error.__traceback__)
    return [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
