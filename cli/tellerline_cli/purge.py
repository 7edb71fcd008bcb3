"""`tellerline purge`."""

from argparse import Namespace

from tellerline.domain.errors import UsageError
from tellerline.ledger.records import ItemRecord
from tellerline.operations.enrollment import format_source, parse_account_number
from tellerline.operations.purge import (
    PurgePlan,
    execute_purge,
    plan_account_purge,
    plan_item_purge,
)
from tellerline.pipeline.context import PipelineContext
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json, print_table, print_warning
from tellerline_training.site.validation_sets import purge_validation_items


def _purge_on_stack(plan: PurgePlan, context: PipelineContext) -> None:
    from tellerline.aws.maintenance import delete_item_copies

    remaining_uploads: dict[str, str] = {}

    def delete_copies(record: ItemRecord, is_last_item: bool) -> None:
        delete_item_copies(context.settings, record, is_last_item)
        remaining_uploads[record.upload_id] = "" if is_last_item else record.item.upload.location

    execute_purge(plan, context.stores, delete_copies)
    for location in filter(None, remaining_uploads.values()):
        print_warning(f"{location} holds other items too, and stays until it expires.")


def run_command(args: Namespace) -> int:
    context, account = open_context(args), parse_account_number(args.routing, args.account)
    stores = context.stores
    if bool(account) == bool(args.ids):
        raise UsageError("Give items' ids, or else --routing and --account.")
    plan = plan_account_purge(stores, account) if account else plan_item_purge(stores, args.ids)
    item_ids = [record.result.id for record in plan.records]
    if not args.dry_run:
        purge_validation_items(stores.models, set(item_ids))
        _purge_on_stack(plan, context) if args.stack else execute_purge(plan, stores)
    if args.json:
        print_json({"items": item_ids, "references": len(plan.references), "dry_run": args.dry_run})
        return 0
    if args.dry_run and plan.records:
        rows = ((r.result.id, format_source(r.result.source), r.status) for r in plan.records)
        print_table(("Id", "File", "Decision"), rows)
    verb = "Would purge" if args.dry_run else "Purged"
    print(f"{verb}. Items: {len(item_ids):,}. References: {len(plan.references)}.")
    return 0
