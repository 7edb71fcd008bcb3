"""`tellerline find`."""

import re
from argparse import Namespace
from itertools import islice

from tellerline.domain.errors import UsageError
from tellerline.ledger.records import STATUSES, ItemRecord
from tellerline.operations.enrollment import format_source
from tellerline.operations.queries import ItemQuery, find_items
from tellerline.tables.cells import parse_amount
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json, print_table
from tellerline_cli.report import MAX_TABLE_ROWS, format_reading

_HEADINGS = ("Id", "Day", "File", "Decision", "Amount", "Account", "Serial", "Payee", "Exported in")


def _parse_digits(option: str, text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[0-9]+", text := re.sub(r"[\s-]", "", text)):
        raise UsageError(f"--{option} takes digits.")
    return text


def _parse_query(args: Namespace) -> ItemQuery:
    try:
        amount = None if args.amount is None else str(parse_amount(args.amount))
    except ValueError as error:
        raise UsageError(f"--amount {error}.") from None
    routing, account, serial = (
        _parse_digits(name, getattr(args, name)) for name in ("routing", "account", "serial")
    )
    return ItemQuery(amount, routing, account, serial, args.day, tuple(args.only or STATUSES))


def _format_table_row(record: ItemRecord) -> tuple[object, ...]:
    result = record.result
    fields = ("amount", "account", "serial", "payee")
    return (
        result.id,
        record.business_day,
        format_source(result.source),
        record.status + " (test)" * result.is_test,
        *(format_reading(getattr(result.check or result.ticket, field, None)) for field in fields),
        " ".join(entry.export_id for entry in record.exports if entry.selection == "accept"),
    )


def format_record(record: ItemRecord) -> dict[str, object]:
    """Return the result with the time it was received, its decisions and its exports."""
    history = record.model_dump(
        mode="json",
        include={
            "received_at": True,
            "decisions": True,
            "exports": {"__all__": {"export_id", "type", "cents"}},
        },
    )
    return record.result.model_dump(mode="json") | history


def run_command(args: Namespace) -> int:
    query = _parse_query(args)
    records = find_items(open_context(args).stores, query)
    if args.json:
        for record in records:
            print_json(format_record(record))
    elif rows := list(map(_format_table_row, islice(records, MAX_TABLE_ROWS))):
        print_table(_HEADINGS, rows)
        if next(records, None):
            print("... and more: see them all with --json.")
    else:
        print("No item matches.")
    return 0
