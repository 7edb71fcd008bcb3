"""Read a file of issued checks, as accounting programs and banks export one."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import IssuedCheck, IssuedList
from tellerline.lists.name_files import NAME_HEADINGS, clean_name
from tellerline.lists.void_marks import (
    ColumnRole,
    get_column_role,
    has_void_word,
    is_issued_mark,
    is_void_mark,
    is_void_title,
    mentions_void,
)
from tellerline.tables.cells import locate_cell_errors, parse_amount, parse_digits, split_sign
from tellerline.tables.files import Row, report_skipped_rows
from tellerline.tables.reading import Table, normalize_heading, read_tables

_NUMBER = "(?:number|no|num|nbr|nr)"
_CHECK = "(?:check|cheque|chk|chq|ck)"
_REQUIRED_COLUMNS = {
    # In a check register, "Serial No" may be a row counter, so "Check No" has priority.
    "serial": [
        f"{_CHECK}(?:serial)?{_NUMBER}",
        f"(?:{_CHECK}|item)?serial{_NUMBER}?",
        _CHECK,
        f"(?:warrant|draft|instrument|item|{_CHECK}ref|refnoor{_CHECK}){_NUMBER}",
        f"(?:payment|document|doc){_NUMBER}",
        _NUMBER,
    ],
    "amount": [
        f"(?:{_CHECK}|issued?|face|warrant|item)(?:amount|amt)",
        "(?:amount|amt)(?:usd|cad|(?:in)?cents)?",
        "(?:net|payment|dollar|paid|transaction)(?:amount|amt)|amountpaid|netpay",
    ],
}
_OPTIONAL_COLUMNS = {
    "account": [
        f"(?:bank|checking)(?:account|acct){_NUMBER}",
        f"(?:account|acct|acc|ac){_NUMBER}",
        "bankaccount",
        "account|acct|acc",
        r"(?!gl|ledger|expense|vendor|payee)\w*(?:account|acct)(?!type)\w*",
    ],
    "payee": NAME_HEADINGS,
}
_NON_CHECK_SERIALS = ("eft", "ach", "wire", "debit", "dep", "atm", "transfer", "to print")
"""Values that a register has in the serial column for payments that are not checks."""
_TOTAL_LABEL = re.compile(r"(?:\w+ )?totals?:?", re.IGNORECASE)
_VOID_STATUS_ROLES = (ColumnRole.VOID_FLAG, ColumnRole.STATUS, ColumnRole.ACTION)
"""The roles of the columns that state whether a check is void, and so override free text."""


def _is_footer(table: Table, row: Row) -> bool:
    """Return whether `row` is a report's total or time stamp, and not a check."""
    cells = table.get_cells(row)
    serial, payee = cells["serial"], cells.get("payee", "")
    if any(map(_TOTAL_LABEL.fullmatch, row.cells)):
        # A memo may say "Invoice total" too, but then the row has a serial and a payee.
        return not (serial.isdigit() and payee)
    if any(map(mentions_void, row.cells)):
        return False
    return not (re.search(r"\d", serial) and (cells["amount"] or payee or serial.isdigit()))


def _select_check_rows(table: Table) -> list[Row]:
    """Return the rows of `table` that are checks, and log a warning for the others."""
    rows, other_payment_lines, footer_lines = list[Row](), list[int](), list[int]()
    for row in table.rows:
        if row.cells[table.column_indexes["serial"]].lower() in _NON_CHECK_SERIALS:
            other_payment_lines.append(row.line)
        else:
            rows.append(row)
    while rows and _is_footer(table, rows[-1]):
        footer_lines.insert(0, rows.pop().line)
    table.report_title_rows()
    report_skipped_rows(table.source, other_payment_lines, "not a payment by check")
    report_skipped_rows(table.source, footer_lines, "a total, or no check number, at the end")
    return rows


class _IssuedTableParser:
    """A parser of one table's rows, with the column roles and sign convention inferred first."""

    def __init__(self, table: Table, rows: list[Row], path: Path) -> None:
        self._table = table
        indexes = table.column_indexes
        self._roles = {
            index: get_column_role(heading, {row.cells[index].lower() for row in rows})
            for index, heading in enumerate(table.headings)
            if index not in indexes.values()
        }
        self._roles |= dict.fromkeys(indexes.values(), ColumnRole.NAME)
        title_cells = (cell for row in table.title_rows for cell in row.cells)
        titles = [path.stem, table.sheet_title, *title_cells]
        self._void_title = next(filter(is_void_title, titles), None)
        self._ambiguous_title = next(filter(has_void_word, titles), None)
        self._has_statuses = any(map(self._list_statuses, rows))
        # Payments are negative in a check register, and positive in a bank's file. The majority
        # sign marks a payment, and the other sign a reversal. The first row breaks a tie.
        # Zero and empty amounts do not count. If any rows are marked as issued, only they count.
        nonzero_rows = [row for row in rows if re.search("[1-9]", row.cells[indexes["amount"]])]
        payment_rows = list(filter(self._is_marked_issued, nonzero_rows)) or nonzero_rows
        negative_flags = [self._is_negative(row) for row in payment_rows]
        self._are_payments_negative = sum(2 * negative_flags + negative_flags[:1]) > len(
            negative_flags
        )
        # An account column without digits has labels such as "Checking", and is ignored.
        self._has_account_numbers = "account" in indexes and any(
            re.search(r"\d", row.cells[indexes["account"]]) for row in rows
        )
        self._is_in_cents = "cents" in table.headings[indexes["amount"]].lower()

    def _is_negative(self, row: Row) -> bool:
        return split_sign(row.cells[self._table.column_indexes["amount"]])[0]

    def _list_statuses(self, row: Row) -> list[str]:
        """Return the non-empty cells of `row` in Void, Status and Action columns."""
        cells = (
            row.cells[index] for index, role in self._roles.items() if role in _VOID_STATUS_ROLES
        )
        return list(filter(None, cells))

    def _is_marked_issued(self, row: Row) -> bool:
        codes = (row.cells[index] for index, role in self._roles.items() if role is ColumnRole.TYPE)
        return any(map(is_issued_mark, [*self._list_statuses(row), *codes]))

    def _is_void_by_title(self, row: Row) -> bool:
        """Return whether the file name or a title voids `row`, which has no void mark itself.

        Raise UsageError if `row` contradicts a void title, or does not resolve an ambiguous one.
        """
        location, is_issued = f"{self._table.source}, line {row.line}", self._is_marked_issued(row)
        if self._void_title and is_issued:
            raise UsageError(
                f"{location}: this check is marked as issued, but the name or title "
                f"{self._void_title!r} means that every check is void or stopped. "
                "Change that name or title, or mark this check as void."
            )
        if self._void_title:
            return True
        # If other rows have a status, an empty one means issued.
        is_resolved = is_issued or (self._has_statuses and not self._list_statuses(row))
        if self._ambiguous_title and not is_resolved:
            raise UsageError(
                f"{location}: the name or title {self._ambiguous_title!r} may mean that this check "
                "is void or stopped. Add a column headed Void, with yes or no in each row."
            )
        return False

    def _get_column_label(self, index: int) -> str:
        return self._table.headings[index].lower() or f"value in column {index + 1}"

    def _is_void(self, row: Row) -> bool:
        """Return whether the check in `row` is void. Raise UsageError if that is ambiguous."""
        is_void = self._is_negative(row) != self._are_payments_negative
        non_empty_roles = {index: role for index, role in self._roles.items() if row.cells[index]}
        for index, role in non_empty_roles.items():
            try:
                is_void = is_void or is_void_mark(role, row.cells[index])
            except ValueError as error:
                location = f"{self._table.source}, line {row.line}"
                raise UsageError(
                    f"{location}: the {self._get_column_label(index)} {error}."
                ) from None
        is_void = is_void or self._is_void_by_title(row)
        if is_void or self._list_statuses(row):
            return is_void
        for index, role in non_empty_roles.items():
            if role is ColumnRole.TEXT and mentions_void(row.cells[index]):
                raise UsageError(
                    f"{self._table.source}, line {row.line}: the {self._get_column_label(index)} "
                    f"{row.cells[index]!r} may mean that the check is void or stopped. "
                    "Add a column headed Void, with yes or no in this row."
                )
        return False

    def _parse_payee(self, row: Row) -> str:
        """Return the payee in `row`, or "" if no column of the table could be the payee."""
        table = self._table
        if "payee" in table.column_indexes:
            if payee := clean_name(table.get_cells(row)["payee"], table.source, row.line):
                return payee
            raise UsageError(
                f"{table.source}, line {row.line}: the payee is empty, so it could not be verified."
            )
        for index, role in self._roles.items():
            may_be_payee = role in (ColumnRole.NAME, ColumnRole.TEXT) and not (
                index in table.column_indexes.values()
                or "date" in normalize_heading(table.headings[index])
            )
            if may_be_payee and row.cells[index]:
                raise UsageError(
                    f"{table.source} has no column headed 'payee', and column {index + 1} "
                    f"({table.headings[index]!r}) might be it. Rename or remove that column."
                )
        return ""

    def _parse_amount(self, cell: str) -> Decimal:
        amount = parse_amount(split_sign(cell)[1])
        if self._is_in_cents and amount % 1:
            raise ValueError(f"{cell!r} is unclear: its heading says cents")
        return Decimal(int(amount)).scaleb(-2) if self._is_in_cents else amount

    def parse_row(self, row: Row) -> IssuedCheck:
        source, cells = self._table.source, self._table.get_cells(row)
        with locate_cell_errors(source, row.line, "serial"):
            serial = parse_digits(cells["serial"])
        with locate_cell_errors(source, row.line, "account"):
            account = parse_digits(cells["account"]) if self._has_account_numbers else ""
        if self._is_void(row):
            return IssuedCheck(account, serial, None, "", True)
        with locate_cell_errors(source, row.line, "amount"):
            amount = self._parse_amount(cells["amount"])
        return IssuedCheck(account, serial, amount, self._parse_payee(row), False)


def _read_checks(path: Path) -> Iterator[tuple[str, IssuedCheck]]:
    """Yield (location, check) for each check in `path`. The location is for error messages."""
    tables = read_tables(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS)
    selected = [(table, rows) for table in tables if (rows := _select_check_rows(table))]
    if not selected:
        raise UsageError(f"{path} has no checks in it.")
    for table, rows in selected:
        parser = _IssuedTableParser(table, rows, path)
        for row in rows:
            yield f"{table.source}, line {row.line}", parser.parse_row(row)


def read_issued_list(paths: Sequence[Path]) -> IssuedList:
    """Read the issued files in `paths`. A check that is listed twice is void if either row is."""
    checks: dict[tuple[str, str], tuple[str, IssuedCheck]] = {}
    for path in paths:
        for location, check in _read_checks(path):
            key = check.account, check.serial
            first_location, first_check = checks.setdefault(key, (location, check))
            if check.void:
                checks[key] = location, check
            elif check != first_check and not first_check.void:
                raise UsageError(
                    f"{location}: this check has another amount or payee in {first_location}."
                )
    # A stop payment without an account number voids that serial in every account.
    stopped_serials = {
        serial for (account, serial), (_, check) in checks.items() if check.void and not account
    }
    return IssuedList(
        rows=[
            IssuedCheck(account, serial, None, "", True) if serial in stopped_serials else check
            for (account, serial), (_, check) in checks.items()
        ]
    )
