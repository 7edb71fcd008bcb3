"""A number of items with their amounts. Amounts in different currencies are never added."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tellerline.domain.money import format_cents


@dataclass(frozen=True)
class Total:
    item_count: int = 0
    cents: Mapping[str, int] = field(default_factory=dict)
    """The amounts by currency code, sorted by code. Zero amounts are omitted."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "cents", {code: cents for code, cents in sorted(self.cents.items()) if cents}
        )

    def __add__(self, other: "Total") -> "Total":
        currencies = {*self.cents, *other.cents}
        cents = {code: self.cents.get(code, 0) + other.cents.get(code, 0) for code in currencies}
        return Total(self.item_count + other.item_count, cents)

    def __sub__(self, other: "Total") -> "Total":
        return self + Total(
            -other.item_count, {code: -cents for code, cents in other.cents.items()}
        )

    def format_amounts(self) -> str:
        """Return text such as "500.00 INR, 142.75 USD", or "0.00" for no amount."""
        return (
            ", ".join(f"{format_cents(cents)} {code}" for code, cents in self.cents.items())
            or "0.00"
        )

    def to_json(self, count_key: str = "items") -> dict[str, object]:
        """Return the count, `amounts` by currency, and `amount` (None if currencies are mixed)."""
        amounts = {code: format_cents(cents) for code, cents in self.cents.items()}
        amount = None if len(amounts) > 1 else next(iter(amounts.values()), "0.00")
        return {count_key: self.item_count, "amount": amount, "amounts": amounts}
