"""The first owner of each file name and of each item's content, for duplicate detection.

A source claim, which is unrelated to an export's claim, is a row that maps a key to its first
owner: a file's name and checksum to an origin, or an item's content to an item id.
"""

from pydantic import BaseModel

from tellerline.domain.hashing import hash_values
from tellerline.ledger.items import Item, Upload, replace_invalid_unicode
from tellerline.ledger.tables import Table
from tellerline.storage import RowStore

_X9_IDENTITY_FIELDS = {"type", "amount", "routing", "on_us", "auxiliary_on_us", "sequence"}


class _SourceClaim(BaseModel):
    owner: str


def _get_name_key(upload: Upload, checksum: str) -> str:
    return hash_values(replace_invalid_unicode(upload.name), checksum)


def _get_content_key(item: Item) -> str:
    """Return the key of an item's content, which ignores the file's name and a letter's headers."""
    source = item.result.source
    if record := source.record:
        fields = record.model_dump(include=_X9_IDENTITY_FIELDS)
        return hash_values(sorted(fields.items()), source.item, record.test)
    return hash_values(item.checksum, source.item, source.document_index)


class SourceClaims:
    """The stored claims. Each is created by compare-and-swap, so only one writer can be first."""

    def __init__(self, rows: RowStore) -> None:
        self._origins = Table(rows, "source", _SourceClaim)
        self._contents = Table(rows, "content", _SourceClaim)

    def claim_name(self, upload: Upload, checksum: str) -> str:
        """Claim the file name and `checksum` for the upload's origin, and return the id salt.

        The salt (see `Item.id_salt`) is empty unless another origin has claimed them first.
        """
        claim = self._origins.get_or_create(
            _get_name_key(upload, checksum), _SourceClaim(owner=upload.origin)
        )
        return upload.origin if claim.owner not in ("", upload.origin) else ""

    def claim_content(self, item: Item) -> str:
        """Claim the content of `item` if it is unclaimed, and return the id of its owner."""
        return self._contents.get_or_create(
            _get_content_key(item), _SourceClaim(owner=item.result.id)
        ).owner

    def transfer_content(self, item: Item, previous_owner: str) -> str:
        """Move the claim from `previous_owner` to `item`, if unchanged. Return the owner's id."""
        own_claim = _SourceClaim(owner=item.result.id)
        claim = self._contents.update(
            _get_content_key(item),
            lambda old: own_claim if old is None or old.owner == previous_owner else old,
        )
        return (claim or own_claim).owner

    def release_content(self, item: Item) -> None:
        own_claim = _SourceClaim(owner=item.result.id)
        self._contents.update(_get_content_key(item), lambda old: None if old == own_claim else old)

    def release_name(self, item: Item) -> None:
        if not item.id_salt:
            self._origins.delete(_get_name_key(item.upload, item.checksum))
