"""`tellerline retrain`, for scheduled jobs. It publishes a new version but never promotes it."""

from argparse import Namespace
from datetime import datetime

from tellerline.domain.errors import ModelRefusedError
from tellerline.domain.plurals import format_count
from tellerline.ledger.stores import Stores
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json
from tellerline_cli.promotion import publish_package
from tellerline_cli.train import train_package


def _find_last_retraining(stores: Stores) -> datetime | None:
    for version in reversed(stores.registry.list_versions("reader")):
        try:
            lineage = stores.registry.read_manifest("reader", version).lineage
        except ModelRefusedError:
            continue
        if lineage and not {"retrain", "--reviewed"}.isdisjoint(lineage.command.split()):
            return lineage.created_at
    return None


def _count_new_items(stores: Stores) -> int:
    """Return how many checks reviewers have accepted since the reader was last fine-tuned."""
    last_retrained_at = _find_last_retraining(stores)
    return sum(
        record.status == "accept"
        and (last_retrained_at is None or record.result.review[-1].at > last_retrained_at)
        for record in stores.items.scan()
        if record.result.review and record.item.layout
    )


def run_command(args: Namespace) -> int:
    context = open_context(args)
    if (new_count := _count_new_items(context.stores)) >= args.min_new:
        publish_package(context, train_package(args, context), args)
    elif args.json:
        print_json({"name": "reader", "version": None, "new_items": new_count})
    else:
        new_text = format_count(new_count, "newly reviewed check")
        print(f"Found {new_text}. Retraining needs {args.min_new:,} (--min-new).")
    return 0
