"""The stored record of a deposit.

The ticket and checks of a deposit (its members) are listed by `get_deposit_index`. The deposit's
status is stored in each member's result, not in this record.
"""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, PlainSerializer

from tellerline.domain.hashing import hash_values
from tellerline.ledger.tables import Table
from tellerline.storage import IndexEntry, IndexUpdate, RowStore

_INDEX = "deposits"


def get_deposit_id(first_item_id: str) -> str:
    return hash_values("deposit", first_item_id)


class DepositRecord(BaseModel):
    id: str
    business_day: date
    received_at: datetime
    declared: Decimal | None = None
    """The option `declared` of the run that created the deposit: the depositor's stated total."""
    account: str | None = None
    """The option `to` of that run: the account to credit."""
    size: Annotated[int | None, PlainSerializer(str, when_used="unless-none")] = None
    """The number of members, if a cash letter determines it before they are recorded."""
    is_ticket_missing: Annotated[bool, PlainSerializer(str)] = False
    """Whether the deposit has no total, because its ticket may not have been recognised."""
    closed_at: datetime | None = None
    """None until every member has been recorded."""

    @property
    def index_entries(self) -> frozenset[IndexEntry]:
        sort_key = f"{self.business_day} {self.received_at:%Y%m%d%H%M%S%f} {self.id}"
        return frozenset([IndexEntry(_INDEX, sort_key)])


class DepositRepository:
    def __init__(self, rows: RowStore) -> None:
        self._table = Table(rows, "deposit", DepositRecord)

    def get(self, deposit_id: str) -> DepositRecord | None:
        return self._table.read(deposit_id)

    def create(self, record: DepositRecord) -> None:
        """Store `record`, unless its id exists."""
        self._table.update(record.id, lambda old: old or record, IndexUpdate(record.index_entries))

    def close(self, deposit_id: str, closed_at: datetime) -> None:
        """Mark the deposit as having all its members, unless it is closed already."""
        self._table.update(
            deposit_id,
            lambda old: old and old.model_copy(update={"closed_at": old.closed_at or closed_at}),
        )

    def delete(self, deposit_id: str) -> None:
        if record := self.get(deposit_id):
            self._table.delete(deposit_id, IndexUpdate(removed=record.index_entries))

    def query_ids(self, day: date | None = None) -> Iterator[str]:
        """Yield the ids of the deposits of the business `day`, or of all, the oldest first."""
        sort_keys = self._table.rows.query_index(_INDEX, str(day or ""))
        return (sort_key.rpartition(" ")[2] for sort_key in sort_keys)
