"""Repair of earlier banks' endorsement records, so that a strict parser accepts the letter.

Each endorsement is a record's text after its type and number, as in `TransitData`.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

_ROUTING, _DATE, _SEQUENCE = slice(0, 9), slice(9, 17), slice(17, 32)
# Maps the offset of a one-character field (an indicator) to its valid values. The first valid value
# replaces an invalid one.
IndicatorValues = dict[int, str]
_TRUNCATION, _CONVERSION, _CORRECTION = "NY", " 012345678", " 01234"
_RETURN_REASON, _BANK_ROLE = " ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", " 0123"
FIRST_BANK_INDICATORS: IndicatorValues = {70: _TRUNCATION, 71: _CONVERSION, 72: _CORRECTION}
"""The indicators of the first bank's endorsement: record types 26 and 32."""
LATER_BANK_INDICATORS: IndicatorValues = {
    32: _TRUNCATION,
    33: _CONVERSION,
    34: _CORRECTION,
    35: _RETURN_REASON,
    55: _BANK_ROLE,
}
"""The indicators of a later bank's endorsement: record types 28 and 35."""


def is_valid_date(text: str) -> bool:
    """Return whether `text` is a date as YYYYMMDD. Strict parsers treat 00010101 as null."""
    with suppress(ValueError):
        return text.isdecimal() and date.fromisoformat(text) > date.min
    return False


def _repair_fields(text: str, indicators: IndicatorValues, default_date: str) -> str:
    characters = [
        character if character.isprintable() else " "
        for character in text.ljust(max(indicators) + 1)
    ]
    for offset, valid_values in indicators.items():
        if characters[offset] not in valid_values:
            characters[offset] = valid_values[0]
    if not is_valid_date(text[_DATE]):
        characters[_DATE] = default_date
    if not text[_SEQUENCE].replace(" ", "").isdecimal():
        characters[_SEQUENCE] = "0" * (_SEQUENCE.stop - _SEQUENCE.start)
    return "".join(characters)


def repair_endorsements(
    endorsements: Iterable[str], indicators: IndicatorValues, default_date: str
) -> list[str]:
    """Return `endorsements` with valid fields, without those that have no routing number."""
    return [
        _repair_fields(text, indicators, default_date)
        for text in endorsements
        if re.fullmatch("[0-9]{9}", text[_ROUTING]) and int(text[_ROUTING])
    ]
