"""Runs the output of `make build` as Lambda would, with one process for each function."""

import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from moto.server import ThreadedMotoServer

from infra.sandbox.deployment import ROOT
from infra.sandbox.stack import Sandbox

BUILD = ROOT / ".aws-sam/build"
LAYER = BUILD / "CoreLayer/python"
_RUNTIME_SCRIPT = ROOT / "infra/sandbox/runtime.py"


@dataclass(frozen=True)
class Invocation:
    event: Any
    log_bytes: int
    cpu_seconds: float
    """The CPU time. For a process's first invocation, it includes start-up and model loading."""
    megabytes: float
    """The process's peak resident memory so far."""
    requests: list[tuple[str, str, dict[str, Any]]]
    """The service, operation and parameters of each AWS request."""


@contextmanager
def use_built_functions(stack: Sandbox) -> Iterator[dict[str, list[Invocation]]]:
    """Make `stack` run the built functions, and yield their invocations by function name."""
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    functions, invocations = (
        stack.deployment.get_resources("AWS::Lambda::Function"),
        defaultdict(list),
    )
    inherited_prefixes = ("AWS_", "PYENV_", "PATH", "HOME")
    inherited_variables = {
        name: value for name, value in os.environ.items() if name.startswith(inherited_prefixes)
    }

    @cache
    def get_process(name: str) -> subprocess.Popen[str]:
        endpoint = {"AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port())}
        # No site-packages and no working directory: only the function and its layer.
        process = subprocess.Popen(
            [functions[name]["Runtime"], "-I", "-S", "-B", _RUNTIME_SCRIPT, BUILD / name, LAYER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=inherited_variables | endpoint | stack.functions.get_environment(name),
            text=True,
        )
        return cleanup.enter_context(process)

    def create_handler(name: str) -> Callable[[Any, Any], Any]:
        def invoke_process(event: Any, context: Any) -> Any:
            process = get_process(name)
            assert process.stdin and process.stdout
            print(json.dumps(event), file=process.stdin, flush=True)
            response, log, *usage = json.loads(process.stdout.readline())
            print(log, end="")
            invocations[name].append(Invocation(event, len(log.encode()), *usage))
            return response

        return invoke_process

    with ExitStack() as cleanup:
        server.start()
        cleanup.callback(server.stop)
        stack.functions.handlers = {name: create_handler(name) for name in functions}
        yield invocations
