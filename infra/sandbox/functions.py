"""A substitute for Lambda that runs the real handlers in this process."""

import io
import json
import os
import runpy
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TextIO
from unittest.mock import patch

from botocore.awsrequest import AWSResponse
from botocore.response import StreamingBody

from infra.sandbox.deployment import ROOT, Deployment, Json


@contextmanager
def _set_environment(variables: dict[str, str]) -> Iterator[None]:
    """Set `variables` inside the block. Then restore their old values, or "" if they had none.

    No variable is deleted, because that raises KeyError in moto's threads that read them.
    """
    old_values = {name: os.environ.get(name, "") for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.update(old_values)


@contextmanager
def _redirect_print(log: TextIO) -> Iterator[None]:
    """Send this thread's `print` calls to `log`.

    `sys.stdout` is left alone, since other threads write to it and replace it meanwhile.
    """
    original_print, thread = print, threading.current_thread()

    def print_to_log(*values: object, **options: Any) -> None:
        is_own_thread = threading.current_thread() is thread
        original_print(*values, **({"file": log} | options if is_own_thread else options))

    with patch("builtins.print", print_to_log):
        yield


@contextmanager
def propagate_context_to_thread_pools() -> Iterator[None]:
    """Let the threads of a handler's pool see its `FunctionRunner.running_function`."""
    submit = ThreadPoolExecutor.submit

    def submit_in_context(pool: ThreadPoolExecutor, *arguments: Any, **options: Any) -> Any:
        return submit(pool, copy_context().run, *arguments, **options)

    with patch.object(ThreadPoolExecutor, "submit", submit_in_context):
        yield


class FunctionRunner:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.log = deployment, io.StringIO()
        self._running_function = ContextVar[str | None]("running_function", default=None)
        self.handlers: dict[str, Callable[[Any, Any], Any]] = {}
        self._properties = deployment.get_resources("AWS::Lambda::Function")
        # Handlers share this process's environment and standard output, so one runs at a time. This
        # is not an RLock, because `suspend_function` may release it from another thread.
        self._lock = threading.Lock()
        self._invoking_threads = set[threading.Thread]()

    @property
    def running_function(self) -> str | None:
        """The name of the function on whose behalf the calling thread runs, if any."""
        return self._running_function.get()

    def get_environment(self, name: str) -> dict[str, str]:
        variables: dict[str, str] = self.deployment.resolve(
            self._properties[name]["Environment"]["Variables"]
        )
        return variables

    def get_handler(self, name: str) -> Callable[[Any, Any], Any]:
        if name not in self.handlers:
            module, function = self._properties[name]["Handler"].split(".")
            path = ROOT / self._properties[name]["Code"]["S3Key"] / f"{module}.py"
            with _set_environment(self.get_environment(name)):
                self.handlers[name] = runpy.run_path(str(path))[function]
        return self.handlers[name]

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        """Acquire the lock, unless this thread already holds it for an outer invocation."""
        if (thread := threading.current_thread()) in self._invoking_threads:
            yield
            return
        with self._lock:
            self._invoking_threads.add(thread)
            try:
                yield
            finally:
                self._invoking_threads.remove(thread)

    def invoke(self, name: str, event: Json) -> tuple[Any, bool]:
        """Return the handler's response, and whether that is an error."""
        from tellerline.aws.failures import logger

        with (
            self._acquire_lock(),
            _set_environment(self.get_environment(name)),
            _redirect_print(self.log),
            patch.object(logger.registered_handler, "stream", self.log),
        ):
            token = self._running_function.set(name)
            try:
                return self.get_handler(name)(event, None), False
            except Exception as error:
                response = {"errorType": type(error).__name__, "errorMessage": str(error)}
                print(json.dumps(response))
                return response, True
            finally:
                self._running_function.reset(token)

    @contextmanager
    def suspend_function(self) -> Iterator[None]:
        """Let other functions run while the calling one waits for them."""
        token = self._running_function.set(None)
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            self._running_function.reset(token)

    def intercept_invocations(self, events: Any) -> None:
        """Route `lambda.Invoke` calls to this runner, through botocore's event system `events`.

        moto itself cannot run Python handlers without Docker.
        """
        names = {self.deployment.values[f"{name}.Arn"]: name for name in self._properties}

        def save_parameters(params: Json, context: Json, **_: Any) -> None:
            context["invocation"] = dict(params)

        def build_response(context: Json, **_: Any) -> tuple[AWSResponse, Json]:
            call = context["invocation"]
            result, is_error = self.invoke(names[call["FunctionName"]], json.loads(call["Payload"]))
            body = json.dumps(result).encode()
            parsed = {
                "StatusCode": 200,
                "Payload": StreamingBody(io.BytesIO(body), len(body)),
                "ResponseMetadata": {"HTTPStatusCode": 200, "HTTPHeaders": {}, "RequestId": ""},
            }
            return AWSResponse("", 200, {}, None), parsed | (
                {"FunctionError": "Unhandled"} if is_error else {}
            )

        events.register("before-parameter-build.lambda.Invoke", save_parameters)
        events.register("before-call.lambda.Invoke", build_response)
