"""The check digits of code lines."""

from tellerline.domain.countries import Country


def is_valid_routing(routing: str, country: Country) -> bool:
    weighted_sum = sum(
        int(d) * w for d, w in zip(routing[::-1], country.routing_weights[::-1], strict=False)
    )
    return weighted_sum % 10 == 0 and bool(routing.strip("0"))


def compute_luhn_digit(digits: str) -> str:
    products = (int(digit) * (2 - index % 2) for index, digit in enumerate(digits[::-1]))
    return str(-sum(product // 10 + product % 10 for product in products) % 10)


def compute_french_key(digits: str) -> str:
    """Return the RLMC key, which a French check prints in parentheses, of its line's `digits`."""
    return f"{97 - 100 * int(digits) % 97:02}"
