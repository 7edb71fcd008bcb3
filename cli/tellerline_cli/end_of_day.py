"""`tellerline end-of-day`."""

from argparse import Namespace
from collections.abc import Iterator
from datetime import UTC, datetime

from tellerline.domain.totals import Total
from tellerline.operations.day_report import LINES_BY_SECTION, DayReport, build_day_report
from tellerline.rules.business_days import get_business_day
from tellerline_cli.context import open_context
from tellerline_cli.output import print_json, print_table


def _build_json_report(report: DayReport) -> dict[str, object]:
    return {
        "day": report.day.isoformat(),
        "received": report.received.to_json(),
        **{
            section: report.get_section(section).to_json()
            | {line: report.lines[line].to_json() for line in lines}
            for section, lines in LINES_BY_SECTION.items()
        },
        "files": {name: total.to_json() for name, total in report.files.items()},
        "adjustments": report.adjustments.to_json(),
        "difference": report.difference.to_json(),
        "reconciled": report.difference == Total(),
    }


def _list_rows(report: DayReport) -> Iterator[tuple[str, Total]]:
    yield "received", report.received
    for section, lines in LINES_BY_SECTION.items():
        if section == "other":
            yield "difference", report.difference
        yield section, report.get_section(section)
        for line in lines:
            if report.lines[line].item_count:
                yield f"  {line.replace('_', ' ')}", report.lines[line]
    yield from report.files.items()


def run_command(args: Namespace) -> int:
    stores = open_context(args).stores
    day = args.day or get_business_day(datetime.now(UTC), stores.lists.load_standing_policy())
    report = build_day_report(stores, day)
    is_reconciled = report.difference == Total()
    if args.json:
        print_json(_build_json_report(report))
        return int(not is_reconciled)
    rows = (
        (name, f"{total.item_count:,}", total.format_amounts())
        for name, total in _list_rows(report)
    )
    print_table((str(day), "Items", "Amount"), rows)
    if report.adjustments.cents:
        print(f"\nAdjustments after delivery total {report.adjustments.format_amounts()}.")
    outcome = "reconciles" if is_reconciled else "does not reconcile"
    print(f"\nThe day {outcome}: received = sent + held + rejected.")
    return int(not is_reconciled)
