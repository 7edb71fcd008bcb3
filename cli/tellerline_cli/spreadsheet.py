"""Writing of results as CSV or xlsx, escaped so that no cell becomes a formula or is rounded."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path

from tellerline.domain.countries import get_country
from tellerline.domain.money import format_cents
from tellerline.domain.result import Result
from tellerline.ledger.items import replace_invalid_unicode
from tellerline.ledger.records import ExportEntry

Row = dict[str, object]
_FIELDS = ("amount", "date", "payee", "payer_name", "memo", "routing", "account", "serial")
_COLUMNS = (
    *("id", "source", "item", "kind", "decision", "repeat", "reasons"),
    *_FIELDS,
    *("unsure", "currency", "fraud_score"),
    *("record_type", "record_amount", "record_sequence", "return_reason", "reviewed_by"),
    *("keyed_by", "overridden", "document_index", "business_day", "received_at", "export_id"),
    "code_line",
    *("deposit_id", "deposit_account", "matched_payer", "invoice", "matched_by"),
    *("unpaid_amount", "test"),
)
# The columns with text from a user or a check. The others hold only generated values.
_FREE_TEXT_COLUMNS = {
    *("source", "payee", "payer_name", "memo", "routing", "account", "serial"),
    *("record_sequence", "return_reason", "reviewed_by", "keyed_by", "code_line"),
    *("deposit_account", "matched_payer", "invoice"),
}


def _escape_csv_text(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet could parse `text` as a formula, number or date."""
    needs_apostrophe = not text[:1].isalpha() or re.fullmatch(
        r"(?i)true|false|[a-z]{3,9}[ ./-]*\d[\d ,./-]*", text
    )
    # Where semicolons or tabs are treated as separators, a cell can start after one.
    text = re.sub(r"(?<=[;\t\r\n])(?=\s*[=+@-])", "'", text)
    return f"'{text}" if text and needs_apostrophe else text


def format_row(
    result: Result, received_at: datetime | None = None, entry: ExportEntry | None = None
) -> Row:
    """Return the cells of `result` by column name. Pass `entry` for a row of an export."""
    check = result.check
    readings = check.get_readings() if check else {}
    decision = entry.type if entry and entry.type != "failed" else result.decision
    note = result.note if decision in ("accept", "adjustment") else None
    letter_record = result.source.record
    decision_actors = [
        action.by for action in result.review if action.action in ("accept", "reject")
    ]
    actors_by_field = {
        action.field: action.by for action in result.review if action.action == "correct"
    }
    row: Row = {name: readings[name].value for name in _FIELDS if name in readings}
    amount = note.value if note else row.get("amount")
    row |= {
        "id": result.id,
        "source": replace_invalid_unicode(result.source.name),
        "item": result.source.item,
        "document_index": result.source.document_index,
        "kind": result.kind,
        "decision": decision,
        "repeat": "yes" * result.repeat,
        "reasons": " ".join(result.reason_codes),
        "overridden": " ".join(reason.code for reason in result.overridden),
        "amount": amount and Decimal(str(amount)),
        "unsure": " ".join(
            name for name in _FIELDS if name in readings and not readings[name].accepted
        ),
        "currency": get_country(check.country).currency.code if check else note and note.currency,
        "code_line": check.micr.value if check and check.micr else None,
        "fraud_score": result.fraud and Decimal(f"{result.fraud.score:.6f}"),
        "reviewed_by": decision_actors[-1] if decision_actors else None,
        "keyed_by": ", ".join(f"{field}: {actor}" for field, actor in actors_by_field.items()),
        "business_day": result.business_day and result.business_day.isoformat(),
        "received_at": received_at and received_at.isoformat(timespec="seconds"),
    }
    if result.deposit:
        row |= {"deposit_id": result.deposit.id, "deposit_account": result.deposit.account}
    if result.postings:
        row["matched_payer"] = result.postings[0].payer
    invoices = (invoice_row.invoice for invoice_row in result.postings or result.remittance)
    row["invoice"] = " ".join(filter(None, invoices))
    if letter_record:
        row |= {
            "record_type": letter_record.type,
            "record_amount": letter_record.amount and Decimal(letter_record.amount),
            "record_sequence": letter_record.sequence,
            "return_reason": letter_record.return_reason,
            "test": "yes" * letter_record.test,
        }
    if entry:
        # `repeat` is blank, since an export's row is delivered once even if its upload is repeated.
        row |= {"export_id": entry.export_id, "repeat": ""}
        if entry.selection != "accept":
            # The sum of an export's `amount` column must not include what is held or rejected.
            row |= {"amount": None, "unpaid_amount": row["amount"]}
        elif result.check:
            row["amount"] = Decimal(format_cents(entry.cents))
        elif note and entry.type == "adjustment":
            row["amount"] = -Decimal(note.value)
    return row


def split_into_postings(row: Row, result: Result) -> list[Row]:
    """Return one copy of `row` for each posting of `result`, with that posting's amount.

    `row` is returned unsplit unless the postings add up to its amount or to the negative of it, so
    that splitting never changes the file's total.
    """
    total = sum(Decimal(posting.amount) for posting in result.postings)
    if not total or row["amount"] not in (total, -total):
        return [row]
    sign = 1 if row["amount"] == total else -1
    return [
        row
        | {
            "amount": sign * Decimal(posting.amount),
            "invoice": posting.invoice,
            "matched_by": " ".join(posting.matched_by),
        }
        for posting in result.postings
    ]


@contextmanager
def _open_csv(path: Path) -> Iterator[Callable[[Row], None]]:
    # The byte order mark tells Excel that the file is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS)
        writer.writeheader()

        def write_row(row: Row) -> None:
            escaped_cells = {
                column: _escape_csv_text(str(row.get(column) or ""))
                for column in _FREE_TEXT_COLUMNS
            }
            writer.writerow(row | escaped_cells)

        yield write_row


@contextmanager
def _open_xlsx(path: Path) -> Iterator[Callable[[Row], None]]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Items")
    sheet.append(_COLUMNS)

    def build_cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("?", value))
        cell.data_type = "s"  # openpyxl would store text that starts with = as a formula.
        return cell

    yield lambda row: sheet.append([build_cell(row.get(name)) for name in _COLUMNS])
    workbook.save(path)


@contextmanager
def open_spreadsheet(path: Path, suffix: str) -> Iterator[Callable[[Row], None]]:
    """Yield a function that appends a row to `path`: as xlsx for that `suffix`, else as CSV."""
    with (_open_xlsx if suffix.lower() == ".xlsx" else _open_csv)(path) as write_row:
        yield write_row


def _read_first_rows(path: Path, row_count: int) -> list[Sequence[object]]:
    if path.suffix.lower() != ".xlsx":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(islice(csv.reader(file), row_count))
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True)) as workbook:
        return list(islice(workbook.worksheets[0].values, row_count))


def is_report_table(path: Path) -> bool:
    """Return whether `open_spreadsheet` wrote `path`, and its rows have no `export_id`."""
    try:
        header, *rows = _read_first_rows(path, 2)
    except Exception:  # openpyxl has no base class for its errors.
        return False
    export_ids = (dict(zip(header, row, strict=False)).get("export_id") for row in rows)
    return tuple(header) == _COLUMNS and not any(export_ids)
