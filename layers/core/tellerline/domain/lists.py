"""The stored form of each kind of list."""

import re
from decimal import Decimal
from typing import Annotated, ClassVar, Literal, NamedTuple, get_args

from pydantic import BaseModel, BeforeValidator, field_serializer

ListKind = Literal["payees", "watchlist", "issued", "payers", "policy"]
LIST_KINDS: tuple[ListKind, ...] = get_args(ListKind)


class StoredList(BaseModel):
    kind: ClassVar[ListKind]
    format: Literal[1] = 1

    @property
    def size(self) -> int:
        return len(getattr(self, "rows", ()))


class PayeeList(StoredList):
    kind = "payees"
    rows: list[str]


class WatchListEntry(NamedTuple):
    name: str
    entry: str = ""
    """The publisher's label for the listed party, such as its OFAC id and programs."""


class WatchList(StoredList):
    kind = "watchlist"
    rows: list[WatchListEntry]


class IssuedCheck(NamedTuple):
    """A row of an issued file. Numbers have no leading zeros, and an empty account matches any."""

    account: str
    serial: str
    amount: Annotated[Decimal | None, BeforeValidator(lambda text: None if text == "" else text)]
    """None for a void check, which is stored as an empty string."""
    payee: str
    void: bool


class IssuedList(StoredList):
    kind = "issued"
    rows: list[IssuedCheck]

    @field_serializer("rows")
    def _serialize_rows(self, rows: list[IssuedCheck]) -> list[tuple[str, str, str, str, bool]]:
        return [
            (account, serial, "" if amount is None else str(amount), payee, void)
            for account, serial, amount, payee, void in rows
        ]


def normalize_invoice(number: str) -> str:
    """Return `number` without case, punctuation, a prefix such as "INV", or leading zeros."""
    return re.sub(r"^(?:inv(?:oice)?s?(?:no)?)?0*", "", re.sub(r"[\W_]", "", number.casefold()))


class OpenInvoice(NamedTuple):
    """A row of a payers file. All but `payer` may be empty. Numbers have no leading zeros."""

    payer: str
    invoice: str
    amount: Decimal | None
    routing: str
    account: str


class PayerList(StoredList):
    kind = "payers"
    rows: list[OpenInvoice]
