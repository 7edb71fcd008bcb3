"""Run `python -m benchmarks.speed DATA [BENCHMARK...]` on Linux, after `make build`."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import aws, commands, cost, library, peers
from benchmarks.speed.inputs import Inputs

DEFAULT_BENCHMARKS = (
    library.measure_api,
    peers.measure_peers,
    commands.measure_command,
    commands.measure_growth,
    commands.measure_cores,
    aws.measure_handlers,
    cost.measure_cost,
)
SLOW_BENCHMARKS = (commands.measure_interrupted, aws.measure_faults)


def get_benchmark_name(benchmark: Callable[[Inputs], object]) -> str:
    return benchmark.__name__.removeprefix("measure_")


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    benchmarks = {
        get_benchmark_name(benchmark): benchmark
        for benchmark in (*DEFAULT_BENCHMARKS, *SLOW_BENCHMARKS)
    }
    for name in sys.argv[2:] or map(get_benchmark_name, DEFAULT_BENCHMARKS):
        with TemporaryDirectory() as temporary_directory:
            os.environ["TELLERLINE_HOME"] = f"{temporary_directory}/home"
            for line in benchmarks[name](Inputs(Path(sys.argv[1]), Path(temporary_directory))):
                print(f"{name}: {line}", file=sys.__stdout__, flush=True)
