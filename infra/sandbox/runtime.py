"""A minimal Lambda runtime: reads one JSON event per input line, and prints one JSON report."""

import io
import json
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

sys.path[:0] = sys.argv[1:]
log, output, start_seconds = io.StringIO(), sys.stdout, 0.0
sys.stdout = log
requests: list[tuple[str, str, dict[str, Any]]] = []


def record_request(params: dict[str, Any], model: Any, **_: Any) -> None:
    requests.append((model.service_model.service_name, model.name, params | {"Body": None}))


boto3 = import_module("boto3")
boto3.setup_default_session()
boto3.DEFAULT_SESSION.events.register("provide-client-params", record_request)
app = import_module("app")
for line in sys.stdin:
    response = app.handler(json.loads(line), None)
    cpu_seconds = time.process_time() - start_seconds
    # getrusage would include the parent's memory at the time of the fork.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    report = [response, log.getvalue(), cpu_seconds, int(kilobytes) / 1024, requests]
    # Only the length of a binary value is reported.
    print(json.dumps(report, default=len), file=output, flush=True)
    log.truncate(log.seek(0))
    requests.clear()
    start_seconds = time.process_time()
