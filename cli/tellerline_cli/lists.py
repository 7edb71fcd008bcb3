"""`tellerline lists`."""

from argparse import Namespace

from tellerline.lists.reading import read_list
from tellerline_cli.context import open_context
from tellerline_cli.output import print_records


def run_command(args: Namespace) -> int:
    lists = open_context(args).stores.lists
    if args.action != "show":
        lists.set_standing(
            args.kind, read_list(args.kind, args.files) if args.action == "set" else None
        )
    history = [change for change in lists.read_standing().history if change.kind != "policy"]
    latest = {change.kind: change for change in history}
    changes = history if args.action == "show" else history[-1:]
    records = [
        {**change.model_dump(mode="json"), "current": change is latest[change.kind]}
        for change in changes
    ]
    if not records and not args.json:
        print("No list has been set.")
    print_records(records, args.json)
    return 0
