"""Wall-clock benchmarks of the `tellerline` command, including its start-up."""

import json
import subprocess
from collections.abc import Iterator
from itertools import islice

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measuring import COMMAND, ResourceUsage, run_command

_TYPICAL_LETTER_ITEM_COUNT, _LONG_LETTER_ITEM_COUNT = 100, 10_000


def _measure_fastest(*arguments: object) -> ResourceUsage:
    return min((run_command(*arguments) for _ in range(3)), key=lambda usage: usage.seconds)


def measure_command(inputs: Inputs) -> Iterator[str]:
    check = inputs.checks[-1].path
    yield f"--help: {_measure_fastest('--help')}"
    yield f"a first result, in a new home: {run_command('process', check)}"
    yield f"one check: {_measure_fastest('process', check)}"
    yield f"one note: {_measure_fastest('process', inputs.notes[0].path)}"
    yield f"two names: {_measure_fastest('names', 'match', 'California Gas', 'CA Gas')}"


def measure_growth(inputs: Inputs) -> Iterator[str]:
    """Measure each kind of input at its typical size and at ten times that, on one core."""
    check = inputs.checks[0]
    for name, typical_count, arguments in (
        ("pages of a PDF", 10, lambda count: [inputs.write_pdf(count)]),
        (
            "checks of a cash letter",
            _TYPICAL_LETTER_ITEM_COUNT,
            lambda count: [inputs.write_letter(count)],
        ),
        ("payees", 10_000, lambda count: [check.path, "--payees", inputs.write_payees(count)]),
        (
            "megapixels",
            12,
            lambda count: [
                inputs.write_photo(check, (int(1154 * count**0.5), int(866 * count**0.5))).path
            ],
        ),
    ):
        for count in (typical_count, 10 * typical_count):
            home = inputs.temporary_directory / f"{name}-{count}"
            usage = run_command("process", *arguments(count), "--json", "--workers", 1, home=home)
            yield f"{count:,} {name}: {usage}"


def measure_cores(inputs: Inputs) -> Iterator[str]:
    path = inputs.write_letter(1000)
    serial, parallel = (
        run_command(
            "process",
            path,
            "--json",
            "--workers",
            count,
            home=inputs.temporary_directory / str(count),
        )
        for count in (1, 2)
    )
    speedup = serial.seconds / parallel.seconds
    yield f"1,000 checks: one worker {serial}; two {parallel}; {speedup:.2f} times"


def measure_interrupted(inputs: Inputs) -> Iterator[str]:
    """Kill the processing of a long cash letter halfway, and measure the second run."""
    arguments = (
        "process",
        str(inputs.write_letter(_LONG_LETTER_ITEM_COUNT)),
        "--json",
        "--workers",
        "2",
    )
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE) as first_run:
        result_count_at_kill = sum(
            1 for _ in islice(first_run.stdout or (), _LONG_LETTER_ITEM_COUNT // 2)
        )
        first_run.kill()
    usage = run_command(*arguments)
    results = [json.loads(line) for line in usage.output.splitlines()]
    is_in_order = [result["source"]["item"] for result in results] == [
        *range(1, _LONG_LETTER_ITEM_COUNT + 1)
    ]
    yield f"killed after {result_count_at_kill:,}; the second run took {usage}"
    yield f"each item once, in order: {is_in_order}; repeats: {sum(r['repeat'] for r in results)}"
    yield f"status: {run_command('status', '--json').output.decode().strip()}"
