"""Tellerline's exception classes.

Their messages reach logs and execution history, so they never quote the contents of a check.
"""

from tellerline.domain.reasons import ReasonCode


class TellerlineError(Exception):
    code = ReasonCode.STEP_FAILED


class UsageError(TellerlineError, ValueError):
    """An argument is invalid: an unknown country, an unreadable list or a missing version."""

    code = ReasonCode.BAD_REQUEST


class UnreadableFileError(TellerlineError):
    """The upload is empty, damaged, larger than a limit or of an unknown format."""

    code = ReasonCode.UNREADABLE_FILE


class SourceChangedError(TellerlineError):
    """A local file was changed or removed while it was being processed."""


class UnknownFormatError(TellerlineError):
    """Stored data has a format version that this release does not know."""


class ModelRefusedError(TellerlineError):
    """A model version is missing, damaged or of an unknown format."""

    code = ReasonCode.MODEL_REFUSED


class ConflictError(TellerlineError):
    """Another writer changed the same object or row first."""

    code = ReasonCode.CONFLICT


class StaleItemError(TellerlineError):
    """A reviewer acted on an item that another reviewer or a rescreening has changed."""


class UnsendableItemError(TellerlineError):
    """An item cannot be written to a cash letter. The message gives the cause."""


class TransientError(TellerlineError):
    """A retry may succeed. The state machine matches this class by its name."""
