"""Terminal output: tables, progress bars, warnings and JSON lines."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
_COLOURS = {"accept": "green", "review": "yellow", "reject": "red"}
# Wide enough that a table in a pipe or a file is never wrapped.
_PIPE_WIDTH = 1000


def replace_control_characters(text: str) -> str:
    """Return `text` without the terminal control codes that a file's name may hold."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        cells = (replace_control_characters(str(cell)) for cell in row)
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in cells))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as capture:
        console.print(table)
    text = "\n".join(line.rstrip() for line in capture.get().splitlines())
    print(text.encode(console.encoding, "replace").decode(console.encoding))


def print_records(records: Sequence[Mapping[str, object]], json_lines: bool) -> None:
    if json_lines:
        for record in records:
            print(json.dumps(record))
    elif records:
        print_table([key.capitalize() for key in records[0]], (list(r.values()) for r in records))


def print_warning(message: str) -> None:
    print(f"tellerline: {replace_control_characters(message)}", file=sys.stderr)


def track_progress(
    items: Iterable[T], total: int, json_lines: bool, get_step: Callable[[T], float] = lambda _: 1
) -> Iterable[T]:
    """Yield `items`, and show a progress bar if stderr is a terminal.

    No bar is shown if `json_lines` are being printed to a terminal. `get_step` returns how much of
    `total` an item completes.
    """
    if not sys.stderr.isatty() or (json_lines and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task("Reading", total=total)
        for item in items:
            yield item
            progress.advance(bar, get_step(item))
