"""Validation and application of a reviewer's correction to a check's field."""

import re
from collections.abc import Iterator

from tellerline.checks.grammars.check_digits import is_valid_routing
from tellerline.domain.countries import get_country
from tellerline.domain.errors import UsageError
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Payee, Reading, Reason, Record, Signed
from tellerline.rules.keyed_values import parse_keyed_amount, parse_keyed_date
from tellerline.tables.cells import parse_boolean

CORRECTABLE_FIELDS = (
    "amount", "date", "payee", "routing", "account", "serial", "payer_name", "signed"
)  # fmt: skip
_MAX_TEXT_LENGTH, _MAX_DIGITS = 200, 20


def _parse_keyed_value(field: str, text: str, country_code: str) -> str:
    """Return `text` in the field's stored form. Raise ValueError if it is invalid."""
    country = get_country(country_code)
    if field == "amount":
        return parse_keyed_amount(text, country)
    if field == "date":
        return parse_keyed_date(text, country)
    if field in ("routing", "account", "serial"):
        if not re.fullmatch(f"[0-9]{{1,{_MAX_DIGITS}}}", digits := re.sub("[ -]", "", text)):
            raise ValueError("must be digits")
        pattern = country.bank_code.replace("-?", "").replace("-", "")
        if field == "routing" and not (
            re.fullmatch(pattern, digits) and is_valid_routing(digits, country)
        ):
            raise ValueError("has the wrong length, or fails its checksum")
        return digits
    if not 0 < len(text) <= _MAX_TEXT_LENGTH or not text.isprintable():
        raise ValueError(f"must be from 1 to {_MAX_TEXT_LENGTH} printable characters")
    return text


def apply_correction(check: Check, field: str, text: str) -> Check:
    """Return `check` with `text` as the accepted value of `field`. Empty `text` clears it."""
    if field not in CORRECTABLE_FIELDS:
        raise UsageError(f"Only these can be corrected: {', '.join(CORRECTABLE_FIELDS)}.")
    old_reading, text = getattr(check, field), " ".join(text.split())
    if not text:
        return check.model_copy(update={field: None})
    common_fields = {
        "confidence": 1.0,
        "accepted": True,
        "box": old_reading.box if old_reading else None,
    }
    try:
        if field == "signed":
            new_reading: Reading | Signed = Signed.model_validate(
                {"value": parse_boolean(text), **common_fields}
            )
        else:
            value = _parse_keyed_value(field, text, check.country)
            keyed_fields = {
                "value": value,
                "text": value,
                "candidates": old_reading.candidates if old_reading else [],
            }
            new_reading = (Payee if field == "payee" else Reading).model_validate(
                keyed_fields | common_fields
            )
    except ValueError as error:
        raise UsageError(f"The {field.replace('_', ' ')} {error}.") from None
    return check.model_copy(update={field: new_reading})


def list_fields_required_to_pay(check: Check) -> tuple[str, ...]:
    """Return the fields that must have a value before a reviewer can accept `check`."""
    is_split = get_country(check.country).code_line != "whole"
    return ("amount", "routing", "account") if is_split else ("amount",)


def differs_from_written_amounts(check: Check, record: Record | None) -> bool:
    """Return whether the amount matches neither the figures nor the words.

    Where neither was read, the amount in the cash letter's `record` is compared instead.
    """
    written_amounts = [
        reading.value for reading in (check.courtesy_amount, check.legal_amount) if reading
    ]
    expected_amounts = written_amounts or ([record.amount] if record and record.amount else [])
    return check.amount is not None and check.amount.value not in expected_amounts


def find_keyed_amount_conflict(check: Check) -> Iterator[Reason]:
    """Yield a reason if the amount contradicts reliably read figures and words."""
    amount, figures, words = check.amount, check.courtesy_amount, check.legal_amount
    if not (amount and figures and words and differs_from_written_amounts(check, None)):
        return
    if figures.value == words.value or figures.accepted or words.accepted:
        message = (
            f"{amount.value} was keyed, but the figures say {figures.value} "
            f"and the words say {words.value}."
        )
        yield Reason(code=ReasonCode.KEYED_AMOUNT_DIFFERS, message=message, box=figures.box)
