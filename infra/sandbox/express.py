"""StartSyncExecution, which moto lacks, on top of moto's asynchronous executions.

As on AWS, a repeated name starts another execution, and a failed one is still a response with the
status 200. moto enforces the definition's timeout and the limit on the state's size. Unlike AWS,
it also keeps the execution's history, which only the sandbox reads.
"""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from moto.core.responses import ActionResult
from moto.stepfunctions.responses import StepFunctionResponse

from infra.sandbox.functions import FunctionRunner

_POLL_INTERVAL_SECONDS = 0.01


@contextmanager
def emulate_sync_executions(functions: FunctionRunner) -> Iterator[None]:
    """Patch moto to handle StartSyncExecution, one call at a time. `functions` runs the tasks."""
    lock = threading.Lock()

    def start_sync_execution(request: Any) -> ActionResult:
        arn, name, state = map(request._get_param, ("stateMachineArn", "name", "input"))
        with lock, functions.suspend_function():
            execution = request.stepfunction_backend.start_execution(
                arn, f"{name}-{uuid.uuid4().hex}", state
            )
            while execution.status == "RUNNING":
                time.sleep(_POLL_INTERVAL_SECONDS)
        response = {"name": name, "status": execution.status, "error": execution.error}
        if execution.status == "SUCCEEDED":
            output = execution.output
            response["output"] = output if isinstance(output, str) else json.dumps(output)
        return ActionResult(response)

    with patch.object(
        StepFunctionResponse, "start_sync_execution", start_sync_execution, create=True
    ):
        yield
