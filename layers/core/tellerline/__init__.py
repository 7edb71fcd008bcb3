"""Tellerline reads bank checks and banknotes from images."""

import os
from typing import TYPE_CHECKING, Any

from tellerline.domain.errors import TellerlineError, UsageError

if TYPE_CHECKING:
    from tellerline.api import aliases, enroll, match_names, process, recognize
    from tellerline.domain.result import Result

__version__ = "0.1.0"
__all__ = [
    "Result",
    "TellerlineError",
    "UsageError",
    "aliases",
    "enroll",
    "match_names",
    "process",
    "recognize",
]

# Disable onnxruntime's telemetry. The variable must be set before onnxruntime is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Import the API lazily, to shorten the command's start-up and Lambda cold starts."""
    if name in __all__:
        from tellerline import api

        return getattr(api, name)
    raise AttributeError(f"module 'tellerline' has no attribute {name!r}")
