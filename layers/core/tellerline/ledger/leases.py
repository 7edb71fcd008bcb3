"""Leases, which lock an item in review for one browser window at a time."""

import time
from dataclasses import dataclass

from pydantic import BaseModel

from tellerline.ledger.tables import Table
from tellerline.storage import RowStore

LEASE_SECONDS = 150


@dataclass(frozen=True)
class LeaseHolder:
    reviewer: str
    window_id: str


class Lease(BaseModel):
    reviewer: str
    window_id: str
    expires_at: str
    """Seconds since the epoch."""
    state: str
    """`open` while the item is on screen, and `prefetched` while it is only preloaded."""

    def is_held_by(self, holder: LeaseHolder) -> bool:
        return (self.reviewer, self.window_id) == (holder.reviewer, holder.window_id)

    def blocks(self, holder: LeaseHolder, preempt: bool = True) -> bool:
        """Return whether this lease prevents `holder` from acquiring the item.

        If `preempt` is true, a lease in the state `prefetched` does not.
        """
        is_unexpired = float(self.expires_at) > time.time()
        return (
            is_unexpired and not self.is_held_by(holder) and (self.state == "open" or not preempt)
        )


class LeaseRepository:
    def __init__(self, rows: RowStore) -> None:
        self._leases = Table(rows, "lease", Lease)

    def acquire(
        self, item_id: str, holder: LeaseHolder, is_prefetch: bool = False, preempt: bool = True
    ) -> Lease:
        """Take or renew the lease for `holder` if possible. Return the current lease."""
        new_lease = Lease(
            reviewer=holder.reviewer,
            window_id=holder.window_id,
            expires_at=str(time.time() + LEASE_SECONDS),
            state="prefetched" if is_prefetch else "open",
        )
        lease = self._leases.update(
            item_id, lambda old: old if old and old.blocks(holder, preempt) else new_lease
        )
        return lease or new_lease

    def get_blocking_reviewer(self, item_id: str, holder: LeaseHolder) -> str | None:
        """Return the reviewer whose lease blocks `holder` from the item, or None."""
        lease = self._leases.read(item_id)
        return lease.reviewer if lease and lease.blocks(holder) else None

    def release(self, item_id: str, holder: LeaseHolder) -> None:
        self._leases.update(item_id, lambda old: None if old and old.is_held_by(holder) else old)

    def delete(self, item_id: str) -> None:
        self._leases.delete(item_id)
