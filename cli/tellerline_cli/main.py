"""Parses the command line, and loads only the command that is called."""

import atexit
import gc
import os
import sys
from importlib import import_module

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline_cli.parser import build_parser

_INTERRUPTED_STATUS = 130
_GC_THRESHOLD = 50_000
"""The allocations between garbage collections. The default of 700 slows imports by a tenth."""


def main(arguments: list[str] | None = None) -> int:
    """Return 0 when every input was processed, 1 when one was not, 2 for a usage error."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # Skips the interpreter's final collections.
    args = build_parser().parse_args(arguments)
    args.arguments = sys.argv[1:] if arguments is None else arguments
    # Use one BLAS thread: the matrices are small, and files are processed in parallel instead.
    if args.command not in ("train", "retrain"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status: int = import_module(f"tellerline_cli.{args.command.replace('-', '_')}").run_command(
            args
        )
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    except Exception as error:
        # pydantic wraps an interrupt that arrives inside a serializer.
        if isinstance(error.__cause__, KeyboardInterrupt):
            return _INTERRUPTED_STATUS
        is_storage_error = type(error).__module__.startswith(("botocore", "sqlite3"))
        if not is_storage_error and not isinstance(error, TellerlineError | OSError):
            raise
        print(f"tellerline: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    return status
