"""Fixtures and settings that every test shares."""

import json
import os
import sys

import pytest
from hypothesis import settings

from tellerline_cli.main import main
from tests.specimens import REAL_DATA_SKIP_REASON

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    SAM_CLI_TELEMETRY="0",
    ORT_DISABLE_TELEMETRY="1",
)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A temporary TELLERLINE_HOME, the directory that holds a local installation's data."""
    monkeypatch.setenv("TELLERLINE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TELLERLINE_COUNTRY", raising=False)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def restore_denormal_floats():
    """Undo the process-wide flush-to-zero mode that training sets, which Hypothesis rejects."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture
def command(capsys):
    """A function that runs `tellerline ...` and returns (exit status, stdout, stderr).

    With --json, stdout is parsed into a list.
    """

    def run_command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit_error:
            status = exit_error.code
        stdout, stderr = capsys.readouterr()
        return (
            status,
            [json.loads(line) for line in stdout.splitlines()] if "--json" in arguments else stdout,
            stderr,
        )

    return run_command


@pytest.fixture
def save_image(tmp_path):
    """A function that saves a PIL image in `tmp_path`, and returns the file's path."""

    def save_to_file(image, name="check.png"):
        image.save(tmp_path / name)
        return tmp_path / name

    return save_to_file


def pytest_terminal_summary(terminalreporter):
    """Print a warning if the accuracy tests were skipped, because the run passes without them."""
    skipped_reports = [
        report
        for report in terminalreporter.stats.get("skipped", [])
        if REAL_DATA_SKIP_REASON in str(report.longrepr)
    ]
    if skipped_reports:
        message = f"ACCURACY WAS NOT MEASURED: {len(skipped_reports)} tests need the real data."
        terminalreporter.write_line(message, yellow=True, bold=True)
