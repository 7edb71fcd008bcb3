"""`tellerline deposits`."""

from argparse import Namespace
from collections import Counter

from tellerline.domain.reasons import ReasonStage
from tellerline.operations.deposit_queries import DepositView, list_deposits, load_deposit
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json, print_records, print_table, replace_control_characters
from tellerline_cli.report import RESULT_HEADINGS, format_result_row

_TABLE_FIELDS = (
    "id",
    "business_day",
    "account",
    "checks",
    "total",
    "difference",
    "status",
    "reasons",
)


def _summarize_deposit(view: DepositView) -> dict[str, object]:
    code_counts = Counter(code for member in view.members for code in member.result.reason_codes)
    non_deposit_codes = [code for code in code_counts if code.stage is not ReasonStage.DEPOSIT]
    return view.deposit.model_dump() | {
        "business_day": view.record.business_day.isoformat(),
        "received_at": view.record.received_at.isoformat(timespec="seconds"),
        "checks": len(view.checks),
        "paid_checks": sum(check.is_paid for check in view.checks),
        "reasons": non_deposit_codes or list(code_counts),
    }


def _format_row(summary: dict[str, object]) -> dict[str, object]:
    cells = {name.replace("_", " "): summary[name] for name in _TABLE_FIELDS}
    return {
        name: " ".join(value) if isinstance(value, list) else "-" if value is None else value
        for name, value in cells.items()
    }


def _show_deposit(view: DepositView, as_json: bool) -> None:
    summary, results = _summarize_deposit(view), [member.result for member in view.members]
    if as_json:
        print_json(summary | {"items": [result.model_dump(mode="json") for result in results]})
        return
    print_records([_format_row(summary)], json_lines=False)
    print()
    print_table(("Id", *RESULT_HEADINGS), ((r.id, *format_result_row(r)) for r in results))
    for result in (result for result in results if result.id == view.deposit.suspect):
        name = replace_control_characters(format_result_row(result)[0].partition("\n")[0])
        print(f"\nLook first at {name}: it most probably explains the difference.")


def run_command(args: Namespace) -> int:
    stores = open_context(args).stores
    if args.action == "show":
        _show_deposit(load_deposit(stores, args.id), args.json)
        return 0
    views = list_deposits(stores, args.day)
    summaries = [
        _summarize_deposit(view)
        for view in views
        if view.deposit.status in (args.only or [view.deposit.status])
    ]
    print_records(summaries if args.json else list(map(_format_row, summaries)), args.json)
    if not (summaries or args.json):
        print("There are no such deposits.")
    return 0
