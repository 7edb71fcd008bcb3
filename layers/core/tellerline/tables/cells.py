"""Parse numbers and flags as they are typed into a cell. An ambiguous one raises ValueError."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from tellerline.domain.errors import UsageError

# Matches an amount: digits with an optional thousands separator (`group`), and optional cents.
_AMOUNT = re.compile(
    r"(?P<whole>[0-9]*|[1-9]\d{0,2}(?P<group>[,. '\u2019])(?:\d{2,3}(?P=group))*\d{3})"
    r"(?:(?P<point>[.,])(?P<cents>\d\d?)(?:00+)?)?"
)
_CURRENCY = re.compile(
    r"^(?:[A-Z]{0,3} ?[$£€₹]|USD|CAD|EUR|GBP|INR|RM|Rs\.?) ?| ?(?:[$£€₹]|USD|CAD|EUR|GBP|INR)$"
)
_NO_CENTS_SUFFIX = re.compile(r"(?<=\d)[.,/][-\u2013]+(?=\D*$)")
"""The dash in 1.230,- and 500/- stands for zero cents, and is not a sign."""
_NEGATIVE_SIGN = re.compile(r"[()]|(?<!\d)[-\u2212]|[-\u2212](?!\d)")
"""Matches parentheses or a minus sign. A dash between digits, as in 12-50, is not a sign."""
_TRUE_WORDS = ("true", "yes", "y", "1", "x", "t")
_FALSE_WORDS = ("false", "no", "n", "0", "f")
BOOLEAN_WORDS = frozenset(_TRUE_WORDS + _FALSE_WORDS)


@contextmanager
def locate_cell_errors(source: object, line: int, column: str) -> Iterator[None]:
    """Convert a ValueError to a UsageError that names the `source`, `line` and `column`."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{source}, line {line}: the {column} {error}.") from None


def remove_spreadsheet_quoting(cell: str) -> str:
    """Return 123 for '123 or ="123", the forms that make a spreadsheet store a number as text."""
    return re.sub(r"""^'|^="(.*)"$""", r"\1", cell)


def _normalize_number_text(cell: str) -> str:
    """Return `cell` without spreadsheet quoting, and with normalized characters and spaces."""
    return " ".join(remove_spreadsheet_quoting(unicodedata.normalize("NFKC", cell)).split())


def split_sign(cell: str) -> tuple[bool, str]:
    """Return whether the amount in `cell` is negative, and `cell` without its sign."""
    unsigned, sign_count = _NEGATIVE_SIGN.subn("", _NO_CENTS_SUFFIX.sub("", cell))
    return sign_count > 0, unsigned.strip()


def parse_amount(cell: str) -> Decimal:
    """Return the unsigned amount in `cell`, with two decimals."""
    # Scientific notation is accepted only if its digits include the cents.
    scientific = re.fullmatch(r"\d\.(?P<decimals>\d+)[eE]\+?(?P<exponent>\d\d?)", cell)
    if scientific and len(scientific["decimals"]) == int(scientific["exponent"]) + 2:
        return Decimal(cell)
    match = _AMOUNT.fullmatch(_CURRENCY.sub("", _normalize_number_text(cell)))
    # 1.234 is ambiguous: the point may be a thousands separator or a decimal point.
    if not match or not match[0] or match["group"] == (match["point"] or "."):
        raise ValueError(f"{cell!r} is unclear: write it like 1234.50")
    integer_digits = re.sub(r"\D", "", match["whole"]) or "0"
    return Decimal(f"{integer_digits}.{match['cents'] or '':0<2}")


def parse_digits(cell: str) -> str:
    """Return the account or serial number in `cell`, without spaces, dashes or leading zeros."""
    if re.search(r"\de\+?\d", cell, re.IGNORECASE):
        raise ValueError(
            f"{cell!r} is unclear: a spreadsheet has rounded it, so format the column as text"
        )
    number = re.sub(r"^#|[.,]00?$", "", _normalize_number_text(cell))
    if not re.fullmatch(r"[0-9][0-9 \u2010-\u2014-]*|[0-9]{1,3}(?:[,.'][0-9]{3})+", number):
        raise ValueError(f"{cell!r} is unclear: write the whole number, in digits")
    return re.sub(r"\D", "", number).lstrip("0") or "0"


def parse_boolean(cell: str) -> bool:
    if cell.lower() not in BOOLEAN_WORDS:
        raise ValueError(f"{cell!r} is unclear: write yes or no")
    return cell.lower() in _TRUE_WORDS
