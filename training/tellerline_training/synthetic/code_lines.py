"""Generate the text of code lines (the MICR line at the bottom of a check) for each country."""

from functools import partial

from tellerline.checks.grammars.check_digits import compute_luhn_digit
from tellerline.checks.lines import AMOUNT, DASH, ON_US, SEPARATOR, TRANSIT
from tellerline.domain.countries import COUNTRIES
from tellerline_training.synthetic.sampling import RandomSampler


def sample_code_line_fragment(rng: RandomSampler, line: str) -> str:
    """Return a substring of `line` with random substitutions.

    Training on such fragments keeps the recognizer from predicting a symbol from its position.
    """
    start = rng.randint(0, len(line) // 2)
    chars = list(line[start : start + rng.randint(12, 30)])
    for _ in range(rng.randint(0, 4)):
        chars[rng.randrange(len(chars))] = rng.choice(f"{TRANSIT}{ON_US}{DASH}{AMOUNT} 8")
    return f"{rng.digits(1)}{''.join(chars)}".strip()


def _sample_routing_number(rng: RandomSampler) -> str:
    """Return a US routing number with a valid prefix and check digit."""
    leading_digits = f"{rng.choice([*range(13), *range(21, 33)]):02}{rng.digits(6)}"
    return leading_digits + str(
        -sum(
            int(digit) * weight
            for digit, weight in zip(leading_digits, (3, 7, 1) * 3, strict=False)
        )
        % 10
    )


def _sample_padded_digits(rng: RandomSampler, count: int) -> str:
    """Return `count` random digits, which sometimes begin with a run of zeros."""
    zero_count = rng.randint(1, count) if rng.bernoulli(0.25) else 0
    return "0" * zero_count + rng.digits(count - zero_count)


def _sample_digit_groups(rng: RandomSampler, country: str, serial: str) -> list[str]:
    """Return the digit groups of a code line in the CMC-7, OCR-A or OCR-B font."""
    sample_digits, layout = partial(_sample_padded_digits, rng), COUNTRIES[country].code_line
    if layout == "french":
        return [serial.zfill(7), sample_digits(12), sample_digits(12)]
    if layout == "brazilian":
        bank, account = rng.digits(7), sample_digits(10)
        middle = f"{rng.digits(3)}{serial[-6:].zfill(6)}{rng.digits(1)}"
        middle_check_digit, bank_check_digit, account_check_digit = map(
            compute_luhn_digit, (middle, bank, account)
        )
        return [bank + middle_check_digit, middle, bank_check_digit + account + account_check_digit]
    lengths = [rng.randint(2, 13) for _ in range(rng.randint(1, 2))] + [rng.randint(8, 12)]
    return [serial.zfill(rng.randint(7, 13)), *map(sample_digits, lengths)]


def sample_code_line(rng: RandomSampler, country: str, serial: str, cents: int) -> str:
    """Return a random code line for `serial`. Some include the amount, `cents`."""
    sample_digits = partial(_sample_padded_digits, rng)

    def sample_account() -> str:
        if rng.bernoulli(0.55):
            return sample_digits(rng.randint(6, 12))
        groups = [sample_digits(rng.randint(1, 5)) for _ in range(rng.randint(2, 3))]
        return rng.choice([DASH, " "]).join(groups)

    auxiliary_on_us, gap = (
        f"{ON_US}{serial.zfill(6)}{ON_US}",
        " " * rng.categorical({0: 4, 1: 4, 2: 3, rng.randint(3, 8): 2}),
    )
    routing = _sample_routing_number(rng) if rng.bernoulli(0.9) else sample_digits(9)
    routing_field = f"{TRANSIT}{routing}{TRANSIT}"
    if COUNTRIES[country].code_font != "E-13B":
        digit_groups = _sample_digit_groups(rng, country, serial)
        gaps = (rng.categorical({"": 1, " ": 4, f" {SEPARATOR}": 1}) for _ in digit_groups)
        body = "".join(
            f"{digit_group}{SEPARATOR}{gap}"
            for digit_group, gap in zip(digit_groups, gaps, strict=True)
        )
        return SEPARATOR * (COUNTRIES[country].code_font == "CMC-7") + body.strip()
    layouts_by_country = {
        "US": [
            *[f"{routing_field}{gap}{sample_account()}{ON_US}{gap}{serial.zfill(4)}"] * 4,
            *[f"{auxiliary_on_us} {routing_field}{gap}{sample_account()}{ON_US}"] * 3,
            f"{routing_field}{gap}{serial.zfill(4)}{rng.choice([' ', DASH, ON_US])}"
            f"{sample_account()}{ON_US}",
            f"{routing_field}{gap}{sample_account()}{ON_US}{sample_digits(2)} {serial.zfill(4)}",
            f"{ON_US}{serial.zfill(rng.randint(4, 10))}{ON_US} "
            f"{routing_field}{gap}{sample_account()}{ON_US}",
            f"{routing_field} {rng.choice([ON_US, TRANSIT])}{sample_account()}{ON_US}  "
            f"{serial} {sample_digits(2)}",
        ],
        "CA": [
            f"{ON_US}{serial}{ON_US} {TRANSIT}{sample_digits(5)}{DASH}{sample_digits(3)}{TRANSIT} "
            f"{sample_account()}{ON_US}"
        ],
        "IN": [
            f"{auxiliary_on_us} {sample_digits(9)}{TRANSIT} "
            f"{sample_digits(6)}{ON_US} {rng.digits(2)}"
        ],
        "MX": [
            f"{rng.digits(4)}{TRANSIT}{rng.digits(9)}{TRANSIT}{sample_digits(11)}{ON_US}"
            f"{serial.zfill(7)}"
        ],
        "AU": [
            f"{auxiliary_on_us} {sample_digits(3)}{DASH}{sample_digits(3)}{TRANSIT} "
            f"{sample_account()}{ON_US}"
        ],
    }
    default_layouts = [
        f"{auxiliary_on_us} {sample_digits(2)}{DASH}{sample_digits(rng.randint(4, 5))}{TRANSIT} "
        f"{sample_digits(8)}{ON_US}{gap}{sample_digits(2)}"
    ]
    line = rng.choice(layouts_by_country.get(country, default_layouts))
    amount = str(cents).zfill(COUNTRIES[country].encoded_amount_length)
    return line + f"  {AMOUNT}{amount}{AMOUNT}" * rng.bernoulli(0.15)
