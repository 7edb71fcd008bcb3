"""Run `tellerline review` or `tellerline serve` for a benchmark."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

SERVICE_TOKEN = "benchmark"


@contextmanager
def start_command(home: Path, *arguments: str) -> Iterator[str]:
    """Run a command that serves on a free port, and yield the address that it prints."""
    environment = os.environ | {"TELLERLINE_HOME": str(home), "TELLERLINE_TOKEN": SERVICE_TOKEN}
    command = [sys.executable, "-m", "tellerline_cli", *arguments, "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield re.findall(r"http://[^\s,]+", process.stdout.readline())[0]
        finally:
            process.terminate()


def describe_latencies(milliseconds: Sequence[float]) -> str:
    median, percentile_95 = np.percentile(milliseconds, [50, 95])
    return f"median {median:.0f} ms, 95th percentile {percentile_95:.0f} ms, n={len(milliseconds)}"
