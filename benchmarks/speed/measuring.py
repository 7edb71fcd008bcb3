"""Measurement of CPU time, wall-clock time and memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from statistics import median
from typing import TypeVar

T = TypeVar("T")
COMMAND = sys.executable, "-m", "tellerline_cli"
# A child inherits its parent's peak memory, so the command is run from a small launcher.
_LAUNCHER_SOURCE = """import os, sys
usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(os.waitstatus_to_exitcode(usage[1]), usage[2].ru_maxrss, file=sys.stderr)"""


def get_cpu_seconds() -> float:
    usages = map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure_latency(operation: Callable[[T], object], inputs: Sequence[T]) -> str:
    """Time `operation` on each of `inputs` after the first, which is a warm-up."""
    operation(inputs[0])
    cpu_times, wall_times = [], []
    for argument in inputs[1:]:
        initial_cpu_seconds, started_at = get_cpu_seconds(), time.perf_counter()
        operation(argument)
        cpu_times.append(1000 * (get_cpu_seconds() - initial_cpu_seconds))
        wall_times.append(1000 * (time.perf_counter() - started_at))
    return (
        f"median {median(cpu_times):.1f} ms ({median(wall_times):.1f} by the clock), "
        f"slowest {max(cpu_times):.0f}, of {len(cpu_times)}"
    )


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    """The wall-clock time."""
    cpu_seconds: float
    megabytes: float
    """The peak memory of the largest process."""
    output: bytes

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run_command(*arguments: object, home: object = None) -> ResourceUsage:
    """Run `tellerline` with `arguments` once, and return its resource usage."""
    started_at, initial_cpu_seconds = time.perf_counter(), get_cpu_seconds()
    process = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER_SOURCE, *COMMAND, *map(str, arguments)],
        capture_output=True,
        check=True,
        env=os.environ | ({"TELLERLINE_HOME": str(home)} if home else {}),
    )
    status, kilobytes = map(int, process.stderr.split()[-2:])
    assert status == 0, process.stderr
    cpu_seconds = get_cpu_seconds() - initial_cpu_seconds
    return ResourceUsage(
        time.perf_counter() - started_at, cpu_seconds, kilobytes / 1024, process.stdout
    )
