"""Read a file of payers and their open invoices, as accounting programs export one."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import OpenInvoice, PayerList, normalize_invoice
from tellerline.tables.cells import (
    locate_cell_errors,
    parse_amount,
    parse_digits,
    remove_spreadsheet_quoting,
    split_sign,
)
from tellerline.tables.files import report_skipped_rows
from tellerline.tables.reading import read_tables

_NUMBER = "(?:number|no|num|nbr|nr|id)"
_PAYER = "(?:payer|payor|customer|client|debtor|remitter|tenant|company)"
_REQUIRED_COLUMNS = {
    "payer": [f"{_PAYER}(?:full)?name", _PAYER, "name|accountname|billto|contact(?:name)?"]
}
_OPTIONAL_COLUMNS = {
    "invoice": [
        f"(?:invoice|inv|bill){_NUMBER}?",
        f"(?:reference|ref|document|doc){_NUMBER}?",
        "num|number|no",
    ],
    # The open balance takes precedence over the billed amount.
    "amount": [
        "open(?:balance|amount)|(?:amount|balance|total)(?:due|open|outstanding|owed)|dueamount",
        "balance|outstanding",
        "(?:invoice)?(?:amount|amt|total)",
    ],
    "routing": [f"(?:bank)?(?:routing|aba|transit|rtn){_NUMBER}?"],
    "account": [
        f"(?:bank|checking|micr|payer|payor)(?:account|acct){_NUMBER}?",
        f"(?:account|acct){_NUMBER}?",
    ],
}
_TOTAL_LABEL = re.compile(r"(?:grand |sub)?totals?:?(?: for .*)?", re.IGNORECASE)


def _parse_row(cells: dict[str, str], source: str, line_number: int) -> OpenInvoice:
    numbers, amount = dict.fromkeys(("routing", "account"), ""), None
    for name in numbers:
        with locate_cell_errors(source, line_number, name):
            numbers[name] = parse_digits(cells[name]) if cells.get(name) else ""
    if text := cells.get("amount"):
        is_negative, unsigned = split_sign(text)
        with locate_cell_errors(source, line_number, "amount"):
            amount = parse_amount(unsigned) * (-1 if is_negative else 1)
    invoice = remove_spreadsheet_quoting(cells.get("invoice", ""))
    if re.fullmatch(r"\d\.\d+[eE]\+?\d+", invoice):
        raise UsageError(
            f"{source}, line {line_number}: a spreadsheet has rounded the invoice {invoice}."
        )
    if re.fullmatch(r"\d+\.00?|\d{1,3}(?:,\d{3})+", invoice):
        invoice = parse_digits(invoice)
    return OpenInvoice(" ".join(cells["payer"].split()), invoice, amount, **numbers)


def _read_invoices(path: Path) -> Iterator[tuple[str, OpenInvoice]]:
    """Yield (location, invoice) for each row in `path`. The location is for error messages."""
    for table in read_tables(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS):
        table.report_title_rows()
        skipped_lines = []
        for row in table.rows:
            cells = table.get_cells(row)
            is_footer = not cells.get("invoice") and (
                not cells["payer"] or any(map(_TOTAL_LABEL.fullmatch, row.cells))
            )
            if is_footer or _TOTAL_LABEL.fullmatch(cells.get("invoice", "")):
                skipped_lines.append(row.line)
            elif not cells["payer"]:
                raise UsageError(f"{table.source}, line {row.line}: the invoice has no payer.")
            else:
                yield f"{table.source}, line {row.line}", _parse_row(cells, table.source, row.line)
        report_skipped_rows(table.source, skipped_lines, "a total, or no payer and no invoice")


def read_payer_list(paths: Sequence[Path]) -> PayerList:
    """Return the payers and open invoices in `paths`. An exactly repeated row counts once.

    Raise UsageError if one payer's invoice is listed with two amounts.
    """
    rows, first_entries = list[OpenInvoice](), dict[tuple[str, str], tuple[str, OpenInvoice]]()
    for path in paths:
        for location, row in _read_invoices(path):
            number = normalize_invoice(row.invoice)
            first_location, first = first_entries.setdefault((row.payer, number), (location, row))
            if number and row.amount != first.amount:
                raise UsageError(
                    f"{location}: the invoice {row.invoice} of {row.payer} has another amount in "
                    f"{first_location}. List it once, with its open balance."
                )
            rows.append(row)
    if not rows:
        raise UsageError(f"{', '.join(map(str, paths))} has no payers in it.")
    return PayerList(rows=list(dict.fromkeys(rows)))
