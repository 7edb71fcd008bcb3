"""`tellerline export`."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tellerline.domain.errors import ConflictError, UsageError
from tellerline.domain.money import format_cents
from tellerline.domain.plurals import format_count
from tellerline.ledger.records import STATUSES, ExportEntry, ItemRecord, Status
from tellerline.ledger.stores import Stores
from tellerline.operations.export import Exporter, list_exported_items, require_confirmed_export
from tellerline.operations.queries import ItemQuery, find_items
from tellerline.pipeline.context import PipelineContext
from tellerline.storage.local_files import compute_checksum, replace_atomically
from tellerline.storage.locks import acquire_lock
from tellerline_cli.backups import back_up_file
from tellerline_cli.context import get_actor, open_context
from tellerline_cli.output import print_json, print_warning
from tellerline_cli.spreadsheet import format_row, open_spreadsheet, split_into_postings

Rows = Iterable[tuple[ItemRecord, ExportEntry | None]]
_LOCK_TIMEOUT_SECONDS = 3600


def _write_rows(path: Path, rows: Rows, args: Namespace, as_json: bool = False) -> int:
    row_count = 0
    with open_spreadsheet(path, args.file.suffix) as write_row:
        for record, entry in rows:
            row = format_row(record.result, record.received_at, entry)
            for output_row in split_into_postings(row, record.result) if args.postings else [row]:
                write_row(output_row)
                row_count += 1
            if as_json:
                _print_row(record, entry)
    return row_count


def _print_row(record: ItemRecord, entry: ExportEntry | None) -> None:
    fields = record.result.model_dump(mode="json")
    if entry:
        fields |= {"export_id": entry.export_id, "paid": format_cents(entry.cents), "repeat": False}
        fields |= {} if entry.type == "failed" else {"decision": entry.type}
    print_json(fields)


def _list_report_rows(args: Namespace, stores: Stores, statuses: tuple[Status, ...]) -> Rows:
    if args.id:
        require_confirmed_export(stores, args.id)
        return (row for row in list_exported_items(stores, args.id) if row[1].selection in statuses)
    query = ItemQuery(day=args.day, statuses=statuses)
    records = find_items(stores, query) if args.day else filter(query.matches, stores.items.scan())
    return ((record, None) for record in records)


@contextmanager
def lock_output_file(args: Namespace, context: PipelineContext) -> Iterator[None]:
    """Validate `args.file`, and hold the home's export lock inside the block.

    A stack has no such lock: there, a later export supersedes a running one.
    """
    path = args.file
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"{path} must be a regular file in a directory that exists.")
    lock_path = context.settings.home.expanduser() / ".export.lock"
    initial_checksum = compute_checksum(path)
    with nullcontext() if args.stack else acquire_lock(lock_path, _LOCK_TIMEOUT_SECONDS):
        if compute_checksum(path) != initial_checksum:
            raise ConflictError(f"Another export has just written {path}, which is left as it is.")
        yield


def _export_new_items(
    args: Namespace, context: PipelineContext, statuses: tuple[Status, ...]
) -> None:
    path, stores = args.file, context.stores
    screener = None if args.already_paid else context.screener
    exporter = Exporter(stores, screener, get_actor(args), print_warning)

    def write_file(temporary_path: Path, rows: Rows) -> None:
        _write_rows(temporary_path, rows, args)
        back_up_file(path)

    with lock_output_file(args, context):
        summary = exporter.export_items(path, statuses, write_file)
    if args.json:
        for record, entry in list_exported_items(stores, summary.id):
            _print_row(record, entry)
    else:
        row_text = format_count(summary.total.item_count, "new row")
        amount_text = summary.total.format_amounts()
        if summary.note_total.cents:
            amount_text += f" in checks, and {summary.note_total.format_amounts()} in notes"
        print(f"{summary.id}: {path} has {row_text}. To pay: {amount_text}.")


def run_command(args: Namespace) -> int:
    context = open_context(args)
    statuses = tuple(status for status in STATUSES if status in (args.only or STATUSES))
    if not (args.all or args.day or args.id):
        _export_new_items(args, context, statuses)
        return 0
    rows = _list_report_rows(args, context.stores, statuses)
    with replace_atomically(args.file) as temporary_path:
        row_count = _write_rows(temporary_path, rows, args, args.json)
        back_up_file(args.file)
    if not args.json:
        row_text = format_count(row_count, "row")
        print(f"{args.file} has {row_text}. It is a copy: do not pay any item twice.")
    return 0
