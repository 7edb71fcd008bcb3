"""`tellerline users`."""

from argparse import Namespace

from tellerline_cli.context import open_context
from tellerline_cli.output import print_records


def run_command(args: Namespace) -> int:
    users = open_context(args).stores.users
    if args.action == "add":
        print_records([{"name": args.name, "key": users.issue_key(args.name)}], args.json)
    elif args.action == "remove":
        users.remove(args.name)
    elif (names := users.list_names()) or args.json:
        print_records([{"name": name} for name in names], args.json)
    else:
        print("There are no users.")
    return 0
