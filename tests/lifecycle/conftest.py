import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from infra.sandbox.stack import start_sandbox
from tellerline.domain.settings import Settings
from tellerline.pipeline.context import open_home
from tests.operations import open_desk, read_csv
from tests.specimens import AS_OF


@dataclass
class Installation:
    """A home or a sandbox stack, operated through the command-line interface."""

    command: object
    """The `command` fixture, which runs the CLI and returns its status, output and errors."""
    context: object
    stack: object
    directory: Path

    def __post_init__(self):
        self.stores, self.desk = self.context.stores, open_desk(self.context)
        self._file_numbers = count()

    def run(self, *arguments, expected_status=0):
        """Run a command with `--json`, assert its exit status, and return the parsed lines."""
        stack_option = ["--stack", self.stack.name] if self.stack else []
        status, lines, errors = self.command(*arguments, *stack_option, "--json")
        assert status == expected_status, errors
        return lines

    def process(self, path, *options, expected_status=0):
        arguments = "process", path, "--as-of", AS_OF, *options
        return self.run(*arguments, expected_status=expected_status)

    def export(self, *options):
        """Export to a new CSV file, and return its rows."""
        path = self.directory / f"export-{next(self._file_numbers)}.csv"
        self.run("export", path, *options)
        return read_csv(path)

    def write_file(self, name, content):
        """Create a file from bytes, text or another file."""
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_issued_file(self, name, is_stopped):
        """Write a positive pay file that lists the `PRINTED` check, stopped if `is_stopped`."""
        csv_line = f"1044,2318.40,Northern Gas Company,{'yes' if is_stopped else 'no'}"
        return self.write_file(name, f"Serial,Amount,Payee,Stop\n{csv_line}\n")


@pytest.fixture(params=["home", "stack"])
def installation(request, command, tmp_path):
    with ExitStack() as cleanup:
        stack = None
        if request.param == "stack":
            stack = cleanup.enter_context(start_sandbox())
            cleanup.enter_context(stack.deliver_in_background())
        context = stack.context if stack else open_home(Settings.from_environment())
        yield Installation(command, context, stack, tmp_path)
