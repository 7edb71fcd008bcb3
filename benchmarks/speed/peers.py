"""Compare the command with Tesseract and RapidOCR, if installed, on the same checks.

Times are mean CPU times on one core. They include process start-up: once per country for
Tellerline, and once per image for Tesseract. The other engines are correct if the expected value
occurs anywhere in their output, and Tellerline only if it returns the value in the right field.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measuring import get_cpu_seconds, run_command
from tellerline.checks.lattice import fold_text
from tellerline.domain.result import Result
from tellerline_training.evaluation.labels import LabelledImage
from tellerline_training.evaluation.measures import Rate
from tellerline_training.evaluation.outcomes import matches_label

_SCORED_FIELDS = ("amount", "payee", "routing")
Matcher = Callable[[str, str], bool]
"""Returns whether a field's expected value was read."""
Engine = Callable[[list[LabelledImage]], Iterator[Matcher]]


def _match_anywhere(text: str) -> Matcher:
    def normalize(value: str) -> str:
        return re.sub(r"\W", "", fold_text(value))

    return lambda _, expected: normalize(expected.removesuffix(".00")) in normalize(text)


def _match_fields(result: Result) -> Matcher:
    readings = result.check.get_readings() if result.check else {}
    return lambda field, expected: (
        field in readings and matches_label(field, str(readings[field].value), expected)
    )


def _run_tellerline(checks: list[LabelledImage]) -> Iterator[Matcher]:
    for country, group in groupby(checks, lambda check: check.country or "US"):
        paths = [check.path for check in group]
        usage = run_command("process", *paths, "--country", country, "--workers", 1, "--json")
        results = map(Result.model_validate_json, reversed(usage.output.splitlines()))
        first_results = {Path(result.source.name): result for result in results}
        yield from (_match_fields(first_results[path]) for path in paths)


def _run_tesseract(checks: list[LabelledImage]) -> Iterator[Matcher]:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    for check in checks:
        command = ["tesseract", str(check.path), "-"]
        process = subprocess.run(
            command, capture_output=True, text=True, check=True, env=environment
        )
        yield _match_anywhere(process.stdout)


def _run_rapidocr(checks: list[LabelledImage]) -> Iterator[Matcher]:
    from rapidocr import RapidOCR

    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    engine = RapidOCR(params={**threads, "Global.log_level": "error"})
    for check in checks:
        yield _match_anywhere(" ".join(engine(str(check.path)).txts or ()))


def _measure_engine(engine: Engine, checks: list[LabelledImage]) -> tuple[float, str]:
    """Return the mean time in milliseconds, and a report of the accuracy."""
    start_seconds = get_cpu_seconds()
    matchers = list(engine(checks))
    milliseconds = 1000 * (get_cpu_seconds() - start_seconds) / len(checks)
    reports = []
    for field in _SCORED_FIELDS:
        outcomes = [
            matches(field, expected)
            for check, matches in zip(checks, matchers, strict=True)
            if (expected := check.truth.get(field))
        ]
        reports.append(f"{field} {Rate(sum(outcomes), len(outcomes))}")
    return milliseconds, "; ".join(reports)


def measure_peers(inputs: Inputs) -> Iterator[str]:
    checks = sorted(
        (check for check in inputs.checks if check.country in ("US", "IN")),
        key=lambda check: str(check.country),
    )
    own_milliseconds, report = _measure_engine(_run_tellerline, checks)
    yield f"Tellerline: {own_milliseconds:.0f} ms, on {len(checks)} checks; {report}"
    for name, engine, is_installed in (
        ("Tesseract", _run_tesseract, shutil.which("tesseract")),
        ("RapidOCR", _run_rapidocr, find_spec("rapidocr")),
    ):
        if is_installed:
            milliseconds, report = _measure_engine(engine, checks)
            ratio = milliseconds / own_milliseconds
            yield f"{name}: {milliseconds:.0f} ms, {ratio:.1f} times as long; {report}"
