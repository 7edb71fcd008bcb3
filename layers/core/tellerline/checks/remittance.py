"""Parse the text of a remittance stub (a check's list of paid invoices) into rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tellerline.checks.text_lines import TextBox, group_into_rows, is_phrase
from tellerline.domain.money import format_cents, to_cents
from tellerline.domain.result import RemittanceRow

_MONEY = re.compile(r"([-(]?)[$£€₹*]*(-?)((?:\d{1,3}(?:[,.]\d{2,3})+|\d+)[.,]\d\d)(\)|-|CR)?")
"""Matches an amount. Group 3 is the number, and groups 1, 2 and 4 mark it as negative."""
_DATE = re.compile(
    r"\d{1,2}([/.-])\d{1,2}\1(?:20)?\d\d|20\d\d([/.-])\d\d\2\d\d"
    r"|\d{1,2}/\d{1,2}|\d{1,2}-?[A-Za-z]{3}-?\d{2,4}"
)
_MONTH = re.compile(
    r"(?i)\b(?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]*\.? (?:\d\d?,? )?20\d\d\b"
)
_TOTAL_ROW = re.compile(
    r"(?i)total|che(?:ck|que) ?(?:am|no|num|date|#)|net ?(?:am|pay)|amount ?(?:paid|encl)"
)
_INVOICE_HEADINGS = (
    ("invoice", "inv", "invoices", "facture"),
    ("reference", "ref", "document", "doc", "bill"),
    ("number", "no", "item", "voucher"),
)
"""Groups of invoice column headings, in order of precedence."""
_AMOUNT_HEADINGS = (
    ("paid", "payment", "net", "applied", "pay"),
    ("amount", "amt", "total", "montant", "balance"),
)
_OTHER_COLUMN_SUFFIXES = ("date", "amount", "amt", "total", "dt")
_LABELLED_INVOICE = re.compile(r"(?i)\binv(?:oice)?\.? ?(?:no|number)?[ .#:]*([A-Z]*-?\d[\w-]+)")
_AMOUNT_LABELS = ("(?i)(?:enclosed|paid|payment)", "(?i)(?:due|total|amount)")
_LABELLED_AMOUNT = r"[ :$£€*]*(\d[\d,]*\.\d\d)\b"
_MAX_LEGIBLE_UNCERTAINTY, _MIN_UNLABELLED_INVOICE_LENGTH = 0.1, 3


@dataclass(frozen=True)
class Stub:
    """The invoice rows of one remittance stub."""

    rows: list[RemittanceRow]
    is_reliable: bool
    """Whether the rows have headings and are legible, so that a sum mismatch can be trusted."""

    @property
    def cents(self) -> int:
        return sum(to_cents(row.amount) for row in self.rows)


@dataclass
class _Table:
    """A table of invoices, as it is detected in the stub's text."""

    invoice_x: float | None = None
    amount_x: float | None = None
    """`invoice_x` and `amount_x` are the center x of each column's heading, if it has one."""
    rows: list[tuple[TextBox, list[TextBox]]] = field(default_factory=list)
    """Each row's invoice number, and its amounts from left to right."""


def _get_center_x(word: TextBox) -> float:
    return (word.left + word.right) / 2


def _split_words(row: list[TextBox]) -> Iterator[TextBox]:
    """Yield a box for each word in `row`, except dates with a month name."""
    for box in row:
        text = _MONTH.sub(lambda date: " " * len(date[0]), box.text)
        character_width = (box.right - box.left) / max(len(text), 1)
        for word in re.finditer(r"[^\s#:]+", text):
            left, right = (box.left + character_width * index for index in word.span())
            yield replace(box, text=word[0], left=left, right=right)


def _parse_cents(word: TextBox) -> int | None:
    if not (match := _MONEY.fullmatch(word.text)) or _DATE.fullmatch(word.text):
        return None
    return int(re.sub(r"\D", "", match[3])) * (-1 if match[1] or match[2] or match[4] else 1)


def _parse_headings(words: list[TextBox]) -> _Table | None:
    """Return an empty table if `words` include an invoice and an amount heading, else None."""
    next_words = [*(word.text for word in words[1:]), ""]
    gaps = [*(right_word.left - left_word.right for left_word, right_word in pairwise(words)), 0]
    # Exclude the "invoice" of "invoice date" or "invoice amount", which head other columns.
    standalone_words = [
        word
        for word, next_word, gap in zip(words, next_words, gaps, strict=True)
        if not (is_phrase(next_word, *_OTHER_COLUMN_SUFFIXES) and gap < word.height)
    ]
    invoice_headings = [
        word
        for group in _INVOICE_HEADINGS
        for word in standalone_words
        if is_phrase(word.text, *group)
    ]
    amount_headings = [
        word for group in _AMOUNT_HEADINGS for word in words[::-1] if is_phrase(word.text, *group)
    ]
    if not (invoice_headings and amount_headings) or any(
        _parse_cents(word) is not None for word in words
    ):
        return None
    return _Table(_get_center_x(invoice_headings[0]), _get_center_x(amount_headings[0]))


def _find_invoice(words: list[TextBox], table: _Table) -> TextBox | None:
    """Return the word that is the row's invoice number, by its column or its label, or None."""
    numbers = [
        word
        for word in words
        if sum(map(str.isdigit, word.text)) > 1
        and _parse_cents(word) is None
        and not _DATE.fullmatch(word.text)
    ]
    if (x := table.invoice_x) is not None:
        return min(numbers, key=lambda word: abs(_get_center_x(word) - x), default=None)
    labelled = (
        word
        for label, word in pairwise(words)
        if word in numbers
        and is_phrase(label.text, *(heading for group in _INVOICE_HEADINGS for heading in group))
    )
    return next(labelled, None) or next(
        (word for word in numbers if len(word.text) >= _MIN_UNLABELLED_INVOICE_LENGTH), None
    )


def _list_tables(boxes: list[TextBox]) -> list[_Table]:
    tables = [_Table()]
    for row in group_into_rows(boxes):
        if not (words := list(_split_words(row))):
            continue
        amounts = [word for word in words if _parse_cents(word) is not None]
        is_total_row = _TOTAL_ROW.search(" ".join(box.text for box in row))
        if table := _parse_headings(words):
            tables.append(table)
        elif amounts and not is_total_row and (invoice := _find_invoice(words, tables[-1])):
            tables[-1].rows.append((invoice, amounts))
    return [table for table in tables if table.rows]


def _list_candidate_stubs(table: _Table) -> Iterator[Stub]:
    """Yield one stub per choice of amount column, the column under the amount heading first."""
    x = table.amount_x
    heading_matches = [
        min(row, key=lambda word: abs(_get_center_x(word) - x)) if x else row[-1]
        for _, row in table.rows
    ]
    column_count = min(len(amounts) for _, amounts in table.rows)
    other_columns = (
        [amounts[-index] for _, amounts in table.rows] for index in range(1, column_count + 1)
    )
    for column in (heading_matches, *other_columns):
        invoice_amount_pairs = list(
            zip((invoice for invoice, _ in table.rows), column, strict=True)
        )
        rows = [
            RemittanceRow(
                invoice=invoice.text.strip(".,"), amount=format_cents(_parse_cents(amount) or 0)
            )
            for invoice, amount in invoice_amount_pairs
        ]
        is_legible = all(
            word.uncertainty < _MAX_LEGIBLE_UNCERTAINTY
            for pair in invoice_amount_pairs
            for word in pair
        )
        yield Stub(rows, x is not None and is_legible)


def _parse_coupon(boxes: list[TextBox]) -> Stub | None:
    """Parse a payment coupon, which has one labelled invoice number and amount, and no table."""
    rows = [" ".join(box.text for box in row) for row in group_into_rows(boxes)]
    invoices = {match[1] for row in rows for match in _LABELLED_INVOICE.finditer(row)}
    for label in _AMOUNT_LABELS:
        amounts = [match[1] for row in rows if (match := re.search(label + _LABELLED_AMOUNT, row))]
        if len(invoices) == 1 and amounts:
            amount = format_cents(int(re.sub(r"\D", "", amounts[0])))
            return Stub([RemittanceRow(invoice=invoices.pop(), amount=amount)], is_reliable=False)
    return None


def parse_stub(boxes: list[TextBox], cents: int | None) -> Stub | None:
    """Return the rows in `boxes` whose sum is `cents`, or else the longest table with headings.

    Trailing rows may be dropped to match `cents`, because a stub may be printed twice on a page, or
    end in a row that is not an invoice.
    """
    tables = _list_tables(boxes)
    for candidate in (candidate for table in tables for candidate in _list_candidate_stubs(table)):
        for row_count in range(len(candidate.rows), 0, -1):
            if (stub := replace(candidate, rows=candidate.rows[:row_count])).cents == cents:
                return stub
    heading_matches = [
        next(_list_candidate_stubs(table)) for table in tables if table.invoice_x is not None
    ]
    longest = max(
        heading_matches, key=lambda stub: (len(stub.rows), stub.is_reliable), default=None
    )
    return longest or _parse_coupon(boxes)
