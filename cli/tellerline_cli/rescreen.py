"""`tellerline rescreen`."""

from argparse import Namespace

from tellerline.operations.rescreen import rescreen_items
from tellerline_cli.context import import_lists, open_context
from tellerline_cli.output import print_json, print_table
from tellerline_cli.report import MAX_TABLE_ROWS, RESULT_HEADINGS, format_result_row


def run_command(args: Namespace) -> int:
    context, rows, changed_count = open_context(args), list[tuple[str, ...]](), 0
    for record in rescreen_items(context.stores, context.screener, import_lists(args, context)):
        changed_count += 1
        if args.json:
            print_json(record.result.model_dump(mode="json"))
        elif len(rows) < MAX_TABLE_ROWS:
            rows.append(format_result_row(record.result))
    if rows:
        print_table(RESULT_HEADINGS, rows)
    if not args.json:
        print(f"Items whose decision or reasons changed: {changed_count:,}.")
    return 0
