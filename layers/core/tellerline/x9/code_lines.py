"""The code line fields of an outgoing detail record."""

import re
from dataclasses import dataclass, replace

from tellerline.checks.grammars.code_line import is_same_number, split_code_line
from tellerline.checks.lines import AMOUNT, DASH, ON_US, TRANSIT
from tellerline.domain.countries import COUNTRIES
from tellerline.domain.errors import UnsendableItemError
from tellerline.domain.result import Check, Record, Result

ON_US_LENGTH, _AUXILIARY_LENGTH = 20, 15
_RECORD_SYMBOLS = str.maketrans({ON_US: "/", DASH: "-"})
_PRINTED_LINE = re.compile(
    rf"(?:/(?P<auxiliary>[\d -]+)/)? ?(?P<code>\d?) ?{TRANSIT}[\d -]+{TRANSIT}"
    rf"(?P<on_us>[\d /-]+)(?:{AMOUNT}.*)?"
)


@dataclass(frozen=True)
class CodeLineFields:
    routing: str
    on_us: str
    auxiliary_on_us: str = ""
    processing_code: str = ""
    """The external processing code, which is 4 on a substitute check."""
    is_repaired: bool = False
    """Whether the on-us fields were rebuilt from account and serial rather than copied."""

    @classmethod
    def from_record(cls, record: Record, processing_code: str) -> "CodeLineFields":
        return cls(record.routing, record.on_us, record.auxiliary_on_us, processing_code)


def has_routing_number(fields: CodeLineFields) -> bool:
    """Return whether the routing field is filled, and is not zero before its check digit."""
    return re.fullmatch(r"(?!0{8})\S{9}", fields.routing) is not None


def fit_on_us_field(text: str, length: int) -> str:
    """Return `text` in at most `length` characters, dropping spaces if that is needed."""
    if len(text := text.strip()) > length and len(text := text.replace(" ", "")) > length:
        raise UnsendableItemError(
            f"An on-us field is longer than the record's {length} characters."
        )
    return text


def _parse_printed_line(check: Check) -> CodeLineFields:
    """Return the fields of the code line that was read from the image, without `routing`.

    `on_us` is empty unless it matches the check's `account` and `serial`.
    """
    line = check.micr.value if check.micr else ""
    if (match := _PRINTED_LINE.fullmatch(line.translate(_RECORD_SYMBOLS))) is None:
        return CodeLineFields("", "")
    number = check.number or check.serial
    parts = split_code_line(line, COUNTRIES["US"], number.value if number else None)
    account = check.account.value if check.account else None
    is_consistent = is_same_number(parts.account, account) and (
        check.serial is None or is_same_number(parts.serial, check.serial.value)
    )
    on_us = match["on_us"] if is_consistent else ""
    return CodeLineFields("", on_us, match["auxiliary"] or "", match["code"])


def _rebuild_on_us(fields: CodeLineFields, check: Check) -> CodeLineFields:
    if check.account is None:
        raise UnsendableItemError("It has no account number.")
    account, serial = check.account.value, check.serial.value if check.serial else ""
    if fields.auxiliary_on_us or len(account) + len(serial) >= ON_US_LENGTH:
        auxiliary = serial or fields.auxiliary_on_us
        return replace(fields, on_us=f"{account}/", auxiliary_on_us=auxiliary, is_repaired=True)
    return replace(fields, on_us=f"{account}/{serial}", is_repaired=True)


def build_code_line_fields(result: Result, processing_code: str = "") -> CodeLineFields:
    """Return the code line of the check in `result`, as its record or its image has it.

    Keyed fields take precedence. `processing_code` is that of the incoming record.
    """
    check, record = result.check, result.source.record
    assert check is not None
    keyed_fields = {action.field for action in result.review}
    if record:
        fields = CodeLineFields.from_record(record, processing_code)
    else:
        fields = _parse_printed_line(check)
    is_routing_usable = (
        has_routing_number(fields) and fields.routing.isdecimal() and "routing" not in keyed_fields
    )
    if check.routing and not is_routing_usable:
        fields = replace(fields, routing=check.routing.value)
    is_keyed = record is not None and not keyed_fields.isdisjoint({"account", "serial"})
    if is_keyed or not fields.on_us or "*" in fields.on_us + fields.auxiliary_on_us:
        fields = _rebuild_on_us(fields, check)
    if not re.fullmatch("[0-9]{9}", fields.routing):
        raise UnsendableItemError("Its routing number does not have nine digits.")
    return replace(
        fields,
        on_us=fit_on_us_field(fields.on_us, ON_US_LENGTH),
        auxiliary_on_us=fit_on_us_field(fields.auxiliary_on_us, _AUXILIARY_LENGTH),
    )
