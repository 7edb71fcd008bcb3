"""Comparison of a check's record in a cash letter with the fields read from its image."""

import re
from collections.abc import Iterator

from tellerline.checks.grammars.code_line import is_same_number
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reading, Reason, Record
from tellerline.x9.entries import split_on_us

_MIN_CONTRADICTING_CONFIDENCE, _MIN_CANDIDATE_PROBABILITY = 0.5, 0.1
_MISMATCH_CODES = {
    "amount": ReasonCode.RECORD_AMOUNT_MISMATCH,
    "routing": ReasonCode.RECORD_ROUTING_MISMATCH,
    "account": ReasonCode.RECORD_ACCOUNT_MISMATCH,
    "serial": ReasonCode.RECORD_SERIAL_MISMATCH,
}


def _describe_mismatch(field: str, recorded_value: str, reading: Reading) -> Reason:
    message = f"The record's {field} is {recorded_value}, and the image's is {reading.value}."
    return Reason(code=_MISMATCH_CODES[field], message=message, box=reading.box)


def _contradicts_amount(reading: Reading, recorded_amount: str) -> bool:
    is_candidate = any(
        candidate.value == recorded_amount and candidate.probability > _MIN_CANDIDATE_PROBABILITY
        for candidate in reading.candidates
    )
    is_confident = reading.confidence > _MIN_CONTRADICTING_CONFIDENCE and not is_candidate
    return (reading.accepted or is_confident) and reading.value != recorded_amount


def find_record_mismatches(check: Check, record: Record) -> Iterator[Reason]:
    """Yield a reason for each confidently read field of `check` that differs from `record`."""
    if record.amount is None:
        yield Reason(code=ReasonCode.RECORD_AMOUNT_MISSING, message="The record has no amount.")
    elif check.amount and _contradicts_amount(check.amount, record.amount):
        yield _describe_mismatch("amount", record.amount, check.amount)
    code_line = split_on_us(record, check.number.value if check.number else None)
    # If the record's account and serial are ambiguous, any part of its on-us fields may match.
    parts = [record.auxiliary_on_us, record.on_us, *record.on_us.split("/"), *record.on_us.split()]
    alternatives = [] if code_line.is_unambiguous else [re.sub(r"\D", "", part) for part in parts]
    on_us_text = record.auxiliary_on_us + record.on_us
    for field, raw_text, recorded_values in (
        ("routing", record.routing, [re.sub("[ -]", "", record.routing)]),
        ("account", on_us_text, [code_line.account or "", *alternatives]),
        ("serial", on_us_text, [code_line.serial or "", *alternatives]),
    ):
        reading = getattr(check, field)
        # In an X9 record, an asterisk is a character that the bank's MICR reader could not read.
        if not (recorded_values[0] and reading and reading.accepted) or "*" in raw_text:
            continue
        if not any(is_same_number(reading.value, value) for value in recorded_values):
            yield _describe_mismatch(field, recorded_values[0], reading)


def fill_from_record(check: Check, record: Record | None) -> Check:
    """Return `check` with the value from `record` for each field that was not read or keyed."""
    filled_readings = {
        field: Reading(value=value, confidence=1, accepted=True)
        for field in _MISMATCH_CODES
        if record and (value := getattr(record, field)) and getattr(check, field) is None
    }
    return check.model_copy(update=filled_readings)
