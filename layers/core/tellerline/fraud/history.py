"""The values of an account's earlier checks, which the content detectors compare with."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Self

from tellerline.domain.result import Check

MAX_HISTORY_LENGTH = 40


@dataclass(frozen=True)
class PastCheck:
    """The values of one check. A value that was not read is None."""

    serial: int | None
    day: date | None
    amount: Decimal | None
    payee: str | None

    @classmethod
    def from_check(cls, check: Check) -> Self:
        serial = check.serial or check.number
        return cls(
            # 18 digits fit a 64-bit integer.
            int(serial.value[-18:]) if serial and serial.value.isdecimal() else None,
            date.fromisoformat(check.date.value) if check.date else None,
            Decimal(check.amount.value) if check.amount else None,
            check.payee.value if check.payee else None,
        )
