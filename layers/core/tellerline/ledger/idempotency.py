"""The idempotency keys that the HTTP service has seen, each with the digest of its request."""

from pydantic import BaseModel

from tellerline.domain.hashing import hash_values
from tellerline.ledger.tables import Table
from tellerline.storage import RowStore


class _IdempotencyRow(BaseModel):
    request_digest: str


def claim_idempotency_key(rows: RowStore, key: str, request_digest: str) -> bool:
    """Store `request_digest` if `key` is new. Return False if `key` has a different digest."""
    row = _IdempotencyRow(request_digest=request_digest)
    return Table(rows, "idempotency", _IdempotencyRow).get_or_create(hash_values(key), row) == row
