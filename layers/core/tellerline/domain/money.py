"""Money as integer cents, and as the two-decimal strings that results hold."""

from decimal import Decimal


def format_cents(cents: int) -> str:
    """Return `cents` with two decimals: -5 is "-0.05"."""
    return f"{'-' * (cents < 0)}{abs(cents) // 100}.{abs(cents) % 100:02}"


def to_cents(amount: str | Decimal) -> int:
    """Return `amount`, which has at most two decimals, in cents."""
    return int(Decimal(amount) * 100)
