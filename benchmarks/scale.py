"""Time the daily commands against the size of the ledger: `python -m benchmarks.scale [ITEMS...]`.

The latest business day has 1,000 full records that are not yet exported. The earlier days' items
are short synthetic rows, each with the index entries and duplicate-search rows of a real one.
"""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import tellerline
from benchmarks.speed.measuring import run_command
from tellerline.domain.hashing import hash_values
from tellerline.domain.money import format_cents
from tellerline.domain.result import Reading
from tellerline.domain.settings import Settings
from tellerline.ledger.indexes import ALL_TIME_COUNTER, get_day_index
from tellerline.ledger.records import ItemRecord
from tellerline.pipeline.context import open_home

_EXAMPLES = Path(__file__).parent.parent / "examples"
_AS_OF = "2027-01-04"
_ITEMS_PER_DAY = 1000
_REPETITIONS = 5
_ROW_KINDS = ("content", "item", "likeness", "presentment", "source")
_INDEX_KINDS = ("account", "amount", "export", "serial", "upload")


def fill_ledger(home: Path, item_count: int) -> None:
    """Add the rows and index entries of `item_count` exported items of earlier days."""
    open_home(Settings(home=home))
    item_ids = sorted(hash_values(number) for number in range(item_count))
    day_count = item_count // _ITEMS_PER_DAY + 1
    days = [get_day_index(date.today() - timedelta(days=index + 7)) for index in range(day_count)]
    with closing(sqlite3.connect(home / "ledger.sqlite")) as database, database:
        database.execute("PRAGMA cache_size = -1000000")
        database.executemany(
            "INSERT OR IGNORE INTO ledger VALUES (?, 1, '{}')",
            ((f"{kind}#{item_id}",) for kind in _ROW_KINDS for item_id in item_ids),
        )
        insert_entry = "INSERT OR IGNORE INTO index_entries VALUES (?, ?)"
        database.executemany(
            insert_entry,
            (
                (f"{kind}#{entry_id[:16]}", entry_id)
                for kind in _INDEX_KINDS
                for entry_id in item_ids
            ),
        )
        database.executemany(
            insert_entry,
            ((days[index % day_count], entry_id) for index, entry_id in enumerate(item_ids)),
        )
        database.execute(
            "INSERT INTO counters VALUES (?, 'accept', ?)"
            " ON CONFLICT DO UPDATE SET value = value + excluded.value",
            (ALL_TIME_COUNTER, item_count),
        )


def copy_record(template: ItemRecord, number: int, old: ItemRecord | None) -> ItemRecord:
    """Return `template` as another item, with `number` as its amount in cents and its serial."""
    values = {"amount": format_cents(number), "serial": str(number)}
    readings = {
        name: Reading(value=value, confidence=1, accepted=True) for name, value in values.items()
    }
    assert template.result.check
    check = template.result.check.model_copy(update=readings)
    item = template.item.with_result(id=hash_values("copy", number), check=check)
    return template.model_copy(update={"item": item})


def _add_day(home: Path, template: ItemRecord, first_number: int) -> None:
    stores = open_home(Settings(home=home)).stores
    with stores.rows.batch_writes():
        for number in range(first_number, first_number + _ITEMS_PER_DAY):
            stores.items.update(hash_values("copy", number), partial(copy_record, template, number))


def measure_commands(item_count: int, directory: Path) -> Iterator[tuple[str, float]]:
    """Yield each command's median CPU time in seconds, including its start-up."""
    home, output = directory / "home", directory / "day.csv"
    (result,) = tellerline.process(_EXAMPLES / "specimen-printed.tif", as_of=_AS_OF, home=home)
    template = open_home(Settings(home=home)).stores.items.get(result.id)
    assert template is not None
    fill_ledger(home, item_count - _ITEMS_PER_DAY)
    _add_day(home, template, 1)
    for label, arguments in {
        "status": ("status",),
        "find --amount": ("find", "--amount", "5.00"),
        "find --account --serial": ("find", "--account", "5501234567", "--serial", "500"),
        "export --day": ("export", output, "--day", template.business_day),
    }.items():
        yield (
            label,
            median(run_command(*arguments, home=home).cpu_seconds for _ in range(_REPETITIONS)),
        )
    export_seconds, process_seconds = [], []
    for repetition in range(1, _REPETITIONS + 1):
        export_seconds.append(run_command("export", output, home=home).cpu_seconds)
        _add_day(home, template, repetition * _ITEMS_PER_DAY + 1)
        # Trailing bytes make the file a new upload, which the duplicate search then processes.
        path = directory / f"{repetition}.jpg"
        path.write_bytes((_EXAMPLES / "specimen-handwritten.jpg").read_bytes() + bytes(repetition))
        process_seconds.append(
            run_command("process", path, "--as-of", _AS_OF, home=home).cpu_seconds
        )
    yield "export of 1,000 new items", median(export_seconds)
    yield "process of one check", median(process_seconds)


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (10_000, 1_000_000)):
        with TemporaryDirectory() as temporary_directory:
            for command, seconds in measure_commands(count, Path(temporary_directory)):
                print(f"{count:,} items: {command}: {seconds:.2f} s", flush=True)
