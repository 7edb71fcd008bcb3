"""Parses the code line into routing number, account and serial."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from tellerline.checks.grammars.check_digits import (
    compute_french_key,
    compute_luhn_digit,
    is_valid_routing,
)
from tellerline.checks.lattice import Matrix, decode_beam
from tellerline.checks.lines import AMOUNT, COVERED, DASH, ON_US, SEPARATOR, TRANSIT
from tellerline.domain.countries import Country
from tellerline.domain.money import format_cents

_ASCII = str.maketrans({TRANSIT: "T", AMOUNT: "A", ON_US: "U", DASH: "-", SEPARATOR: " "})
_BEAM_WIDTH = 32
# Multiplies the probability of a reading that fails is_valid_code_line, so that a valid alternative
# ranks higher unless it is far less probable.
_FAILED_CHECKSUM_PENALTY = 0.01
# Multiplies the probability of a reading with an odd number of amount symbols, since they enclose
# the amount field in a pair.
_UNPAIRED_AMOUNT_PENALTY = 0.02
_MIN_ACCOUNT_LENGTH, _MAX_ACCOUNT_LENGTH = 4, 17
_MAX_PROCESS_CODE_LENGTH = 3
_MIN_WHOLE_LINE_DIGITS = 13


@dataclass(frozen=True)
class CodeLine:
    routing: str | None = None
    account: str | None = None
    serial: str | None = None
    cents: int | None = None
    """The encoded amount, which the first bank to handle the check may have added."""
    has_delimiters: bool = True
    """Whether the line has the country's symbols, and passes any check digits of its own."""
    is_unambiguous: bool = True
    """Whether there is only one way to separate the account from the serial."""


def _extract_digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def is_same_number(a: str | None, b: str | None) -> bool:
    return bool(a and b and a.lstrip("0") == b.lstrip("0"))


def is_valid_code_line(parts: CodeLine, country: Country) -> bool:
    """Return whether `parts` have the layout of `country`, and pass its check digits."""
    is_whole = country.code_line == "whole"
    return parts.has_delimiters and (is_whole or is_valid_routing(parts.routing or "", country))


def _split_leading_serial(field: str, printed_number: str | None) -> tuple[str, str] | None:
    """Split `field` into `printed_number`, with any leading zeros, and the remainder."""
    if not printed_number or not (
        match := re.fullmatch(rf"(0*{printed_number.lstrip('0')})(.*)", field.strip(" -"))
    ):
        return None
    return match[1], match[2]


def _parse_on_us(field: str, auxiliary: str, printed_number: str | None) -> CodeLine:
    """Parse a North American on-us `field` into the account and the serial.

    The layout varies by bank, so the serial is identified by the `auxiliary` on-us field, or by
    `printed_number`, the check number on the face.
    """
    *terminated_parts, tail = re.split("[UT]", field)
    terminated_parts = [part for part in terminated_parts if _extract_digits(part)]
    if not terminated_parts:
        groups = tail.split()
        serial = (
            groups.pop()
            if len(groups) > 1 and not auxiliary and is_same_number(groups[-1], printed_number)
            else None
        )
        return CodeLine(
            account=_extract_digits("".join(groups)),
            serial=auxiliary or serial,
            is_unambiguous=False,
        )
    account = _extract_digits(terminated_parts[-1])
    if auxiliary:
        # A first group that equals the serial is ambiguous: it may be a repeat of the serial, or
        # the start of the account.
        first_group, *other_groups = re.split("[ -]+", terminated_parts[0].strip(" -"))
        is_repeated = bool(other_groups) and is_same_number(first_group, auxiliary)
        return CodeLine(
            account=_extract_digits("".join(terminated_parts)),
            serial=auxiliary,
            is_unambiguous=len(terminated_parts) == 1 and not is_repeated,
        )
    if len(terminated_parts) > 1:
        first = _extract_digits(terminated_parts[0])
        if is_same_number(account, printed_number) or (
            len(account) < len(first) and not is_same_number(first, printed_number)
        ):
            first, account = account, first
        return CodeLine(
            account=account,
            serial=first,
            is_unambiguous=len(terminated_parts) == 2 and is_same_number(first, printed_number),
        )
    return _parse_single_symbol_on_us(terminated_parts[0], tail.strip(), printed_number)


def _parse_single_symbol_on_us(before: str, after: str, printed_number: str | None) -> CodeLine:
    """Parse a field with one on-us symbol: usually the account is `before`, the serial `after`."""
    account, trailing_digits = _extract_digits(before), _extract_digits(after)
    if is_same_number(trailing_digits, printed_number):
        return CodeLine(account=account, serial=trailing_digits)
    process_code, _, last_group = after.rpartition(" ")
    if (
        is_same_number(last_group, printed_number)
        and len(process_code.strip()) <= _MAX_PROCESS_CODE_LENGTH
    ):
        return CodeLine(account=account, serial=last_group)
    if (split := _split_leading_serial(after, printed_number)) and len(
        _extract_digits(split[1])
    ) <= _MAX_PROCESS_CODE_LENGTH:
        # A process code with no space before it could be the end of the serial itself.
        return CodeLine(account=account, serial=split[0], is_unambiguous=not split[1][:1].isdigit())
    if is_same_number(account, printed_number) and len(trailing_digits) >= _MIN_ACCOUNT_LENGTH:
        return CodeLine(account=trailing_digits, serial=account)
    if (split := _split_leading_serial(before, printed_number)) and len(
        _extract_digits(split[1])
    ) >= _MIN_ACCOUNT_LENGTH:
        return CodeLine(
            account=_extract_digits(split[1]), serial=split[0], is_unambiguous=split[1][0] in " -"
        )
    prefix_match = re.match(r"\s*(\d{3,6})[ -](.*)", before)
    may_start_with_serial = prefix_match is not None and len(_extract_digits(prefix_match[2])) >= 6
    if len(trailing_digits) >= 3:
        group = _extract_digits(after.split()[0])
        serial = group if len(group) >= 3 else trailing_digits
        # Three digits could be a process code, after a serial and an account.
        is_ambiguous = len(serial) > len(account) or (
            may_start_with_serial and len(trailing_digits) <= _MAX_PROCESS_CODE_LENGTH
        )
        return CodeLine(account=account, serial=serial, is_unambiguous=not is_ambiguous)
    if prefix_match and may_start_with_serial and not printed_number:
        return CodeLine(
            account=_extract_digits(prefix_match[2]), serial=prefix_match[1], is_unambiguous=False
        )
    return CodeLine(account=account, is_unambiguous=False)


def _parse_french(line: str, printed_key: str | None) -> CodeLine:
    """Parse 7 serial digits, 12 interbank digits and 12 for the bank's own use."""
    digits = _extract_digits(line)
    if match := re.fullmatch(r"(\d{7})(\d{12})(\d{12})", digits):
        # Require a separator, since a code line of another layout can also have 31 digits.
        is_valid = SEPARATOR in line and printed_key in (None, compute_french_key(digits))
        return CodeLine(match[2], match[3], match[1], None, is_valid, is_valid)
    serial, routing, account = map(
        _extract_digits, [*line.translate(_ASCII).split(), "", "", ""][:3]
    )
    return CodeLine(routing, account, serial, has_delimiters=False, is_unambiguous=False)


def _parse_brazilian(line: str) -> CodeLine:
    """Parse groups of 8, 10 and 12 digits, which include three Luhn check digits."""
    pattern = r"(\d{7})(\d)(\d{3}(\d{6})\d)(\d)(\d{10})(\d)"
    if not (match := re.fullmatch(pattern, _extract_digits(line))):
        return CodeLine(has_delimiters=False, is_unambiguous=False)
    bank, middle_digit, middle, serial, bank_digit, account, account_digit = match.groups()
    expected = list(map(compute_luhn_digit, (middle, bank, account)))
    is_valid = expected == [middle_digit, bank_digit, account_digit]
    return CodeLine(bank, account, serial, None, is_valid, is_valid)


def split_code_line(
    line: str, country: Country, printed_number: str | None = None, printed_key: str | None = None
) -> CodeLine:
    """Parse `line`. `printed_number` and `printed_key` are from the face, if they were read."""
    if country.code_line == "whole":
        symbols = {TRANSIT, ON_US} if country.code_font == "E-13B" else {SEPARATOR}
        is_complete = len(_extract_digits(line)) >= _MIN_WHOLE_LINE_DIGITS
        return CodeLine(has_delimiters=is_complete and not symbols.isdisjoint(line))
    if country.code_line == "french":
        return _parse_french(line, printed_key)
    if country.code_line == "brazilian":
        return _parse_brazilian(line)
    text, cents = line.translate(_ASCII), None
    if amount := re.search(rf"A ?(\d{{10,{country.encoded_amount_length}}}) ?A?\s*$", text):
        text, cents = text[: amount.start()], int(amount[1])
    # The recognizer may insert a space anywhere, so allow one after each digit or dash.
    routing_pattern = re.sub(r"\\d", r"(?:\\d ?)", country.bank_code).replace("-?", "(?:- ?)?")
    start_symbol = "T" if country.code_line == "on_us" else "[UT]"
    match = re.search(rf"{start_symbol} ?({routing_pattern})T", text)
    has_delimiters = match is not None
    match = (
        match
        or re.search(rf"(?<!\d)({routing_pattern}) ?T", text)
        or re.search(rf"T ?({routing_pattern})", text)
        or re.search(r"T([\d -]{5,})T", text)
    )
    if not match:
        return CodeLine(cents=cents, has_delimiters=False, is_unambiguous=False)
    before, after = text[: match.start(1)].rstrip("T "), text[match.end(1) :].lstrip("T ")
    # A lone digit just left of the routing number is the external processing code.
    auxiliary = _extract_digits(re.sub(r"U ?\d$", "", before))
    if country.code_line == "on_us":
        parts = _parse_on_us(after, auxiliary if len(auxiliary) > 1 else "", printed_number)
    else:
        account, symbol, remainder = after.partition("U")
        serial = max(map(_extract_digits, before.split("U")), key=len)
        # Digits that end in a second on-us symbol may be the rest of the account.
        is_unambiguous = bool(symbol) and not re.search(r"\d ?U", remainder)
        parts = CodeLine(
            account=_extract_digits(account), serial=serial, is_unambiguous=is_unambiguous
        )
    is_valid = _MIN_ACCOUNT_LENGTH <= len(parts.account or "") <= _MAX_ACCOUNT_LENGTH
    return replace(
        parts,
        routing=_extract_digits(match[1]),
        cents=cents,
        has_delimiters=has_delimiters,
        is_unambiguous=parts.is_unambiguous and is_valid and has_delimiters,
    )


@dataclass(frozen=True)
class CodeLineReading:
    parts: CodeLine
    values: dict[str, str]
    """The likeliest line and its parts, by the result's field names."""
    probabilities: dict[str, dict[str, float]]
    """For each of those fields, the probability of each value."""


def get_field_values(text: str, parts: CodeLine) -> dict[str, str]:
    values = {
        "micr": text,
        "routing": parts.routing,
        "account": parts.account,
        "serial": parts.serial,
        "encoded_amount": format_cents(parts.cents) if parts.cents else None,
    }
    return {name: value for name, value in values.items() if value}


def read_code_line(
    crop_slots: list[Matrix],
    country: Country,
    printed_number: str | None,
    printed_key: str | None = None,
) -> CodeLineReading:
    probabilities: Counter[str] = Counter()
    for slots in crop_slots:
        probabilities.update(
            {
                text: text_probability / len(crop_slots)
                for text, text_probability in decode_beam(slots, _BEAM_WIDTH)
            }
        )
    readings, texts = [], probabilities.most_common()
    for raw_text, probability in texts:
        text = " ".join(
            re.sub(rf"[^\d {TRANSIT}-{DASH}{SEPARATOR}{COVERED}]", "", raw_text).split()
        )
        parts = split_code_line(text, country, printed_number, printed_key)
        is_valid = is_valid_code_line(parts, country)
        penalty_factor = (
            1 if is_valid else _FAILED_CHECKSUM_PENALTY
        ) * _UNPAIRED_AMOUNT_PENALTY ** (text.count(AMOUNT) % 2)
        readings.append((probability * penalty_factor, text, parts))
    readings.sort(key=lambda reading: -reading[0])
    # Dividing by a root of `beam_probability` reserves probability for the pruned readings.
    beam_probability = sum(probability for _, probability in texts)
    total = sum(reading[0] for reading in readings) / beam_probability**0.25
    value_probabilities: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    canonical_texts: dict[str, str] = {}
    for weight, text, parts in readings:
        for name, value in get_field_values(
            canonical_texts.setdefault(text.replace(" ", ""), text), parts
        ).items():
            value_probabilities[name][value] += weight / total
    likeliest_text = max(
        value_probabilities["micr"], key=value_probabilities["micr"].__getitem__, default=""
    )
    text, parts = next(
        ((text, parts) for _, text, parts in readings if text == likeliest_text), readings[0][1:]
    )
    return CodeLineReading(parts, get_field_values(text, parts), value_probabilities)
