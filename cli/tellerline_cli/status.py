"""`tellerline status`."""

from argparse import Namespace
from collections.abc import Iterator
from datetime import date, timedelta

from tellerline.domain.totals import Total
from tellerline.ledger.indexes import get_queue_index
from tellerline.ledger.stores import Stores
from tellerline.operations.queries import count_by_status, get_day_totals
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json, print_records, print_table

Json = dict[str, object]
_MAX_LISTED_FAILURES = 20
# The days to show, relative to today. With a cut-off hour and skipped weekends, an item's business
# day can be up to four days ahead.
_DAY_OFFSETS = range(-6, 5)
_LABELS = {"accept": "accepted", "review": "waiting for review", "reject": "rejected"}


def _list_day_totals(stores: Stores, day: date | None) -> Iterator[tuple[date, dict[str, Total]]]:
    """Yield the totals of `day` or, for None, of each recent day that has items."""
    for listed_day in (
        [day] if day else [date.today() + timedelta(days=offset) for offset in _DAY_OFFSETS]
    ):
        totals = get_day_totals(stores, listed_day)
        if day or totals["received"].item_count:
            yield listed_day, totals


def _format_total(total: Total) -> str:
    return f"{total.item_count:,}" + f" for {total.format_amounts()}" * bool(total.cents)


def _format_day(day: date, totals: dict[str, Total], as_json: bool) -> Json:
    return {"day": day.isoformat()} | {
        name: total.to_json() if as_json else _format_total(total) for name, total in totals.items()
    }


def _list_exports(stores: Stores, as_json: bool) -> Iterator[Json]:
    state = stores.exports.read()[0]
    for index, export in enumerate(state.recent):
        yield {
            "id": export.id,
            "kind": export.kind,
            "at": export.at.isoformat(timespec="seconds"),
            "by": export.by,
            "file": export.path,
            **(export.total.to_json("rows") if as_json else {"rows": _format_total(export.total)}),
            "finished": index > 0 or state.phase == "confirmed",
        }


def _list_failures(stores: Stores) -> Iterator[Json]:
    for record in stores.items.query(get_queue_index("failed"), _MAX_LISTED_FAILURES):
        source, cause = record.result.source, record.result.reasons[-1].message
        yield {"id": record.result.id, "name": source.name, "item": source.item, "cause": cause}


def run_command(args: Namespace) -> int:
    context = open_context(args)
    stores = context.stores
    counts = count_by_status(stores)
    if args.stack:
        from tellerline.aws.maintenance import count_backlog

        counts |= count_backlog(context.settings)
    days = [_format_day(*day, args.json) for day in _list_day_totals(stores, args.day)]
    unfinished: list[Json] = [
        {"name": upload.name, "items": int(upload.items)}
        for upload in stores.summaries.list_unfinished()
    ]
    exports, failures = list(_list_exports(stores, args.json)), list(_list_failures(stores))
    if args.json:
        details = {"days": days, "exports": exports, "unfinished": unfinished, "failures": failures}
        print_json({**counts, **details})
        return 0
    rows = (
        (_LABELS.get(name, name.replace("_", " ")), f"{count:,}") for name, count in counts.items()
    )
    print_table(("What", "Count"), rows)
    for records, title in (
        (days, "Items and the amounts of checks, by business day:"),
        (exports, "The latest exports:"),
        (unfinished, "These are running, or were interrupted:"),
        (failures, "`tellerline replay` tries these again:"),
    ):
        if records:
            print(f"\n{title}")
            print_records(records, False)
    return 0
