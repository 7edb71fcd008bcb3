"""Deletion of all stored data of an item or of an account."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product

from pydantic import BaseModel

from tellerline.domain.errors import UsageError
from tellerline.domain.hashing import hash_values
from tellerline.ledger.image_archive import get_archive_key
from tellerline.ledger.indexes import get_deposit_index, get_upload_index
from tellerline.ledger.outbox import get_result_key
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.references import ReferenceCheck
from tellerline.ledger.stores import Stores
from tellerline.ledger.tables import Table
from tellerline.operations.deposits import settle_deposit
from tellerline.operations.enrollment import AccountNumber, format_source
from tellerline.operations.queries import ItemQuery, find_items

CopyDeleter = Callable[[ItemRecord, bool], None]
"""Deletes an item's copies outside the stores, and its upload if the second argument is true."""


class _Tombstone(BaseModel):
    """An empty row keyed by a purged id's hash, so that purging that id again is not an error."""


@dataclass(frozen=True)
class PurgePlan:
    records: list[ItemRecord]
    references: list[ReferenceCheck]


def _get_tombstones(stores: Stores) -> Table[_Tombstone]:
    return Table(stores.rows, "purged", _Tombstone)


def find_derived_references(record: ItemRecord, stores: Stores) -> Iterator[ReferenceCheck]:
    """Yield the references that were enrolled from this item at the desk, or from its file."""
    result = record.result
    enrolled_ids = {action.after for action in result.review if action.action == "enroll"}
    # A correction may have changed the account since the enrollment.
    routings, accounts = (
        {action.before for action in result.review if action.field == field and action.before}
        for field in ("routing", "account")
    )
    if check := result.check:
        routings |= {check.routing.value} if check.routing else set()
        accounts |= set(check.get_account_numbers())
    reference_lists = (
        stores.references.list_for_account(*pair) for pair in product(routings, accounts)
    )
    for reference in chain.from_iterable(reference_lists):
        if reference.id in enrolled_ids or reference.source == format_source(result.source):
            yield reference


def remove_derived_references(record: ItemRecord, stores: Stores) -> None:
    """Remove the item from its account's references and history."""
    stores.references.remove_from_history(record.result.id, record.result.check)
    for reference in list(find_derived_references(record, stores)):
        stores.references.remove(reference)


def _build_plan(
    stores: Stores, records: list[ItemRecord], *extra_references: ReferenceCheck
) -> PurgePlan:
    derived_references = (
        reference for record in records for reference in find_derived_references(record, stores)
    )
    return PurgePlan(
        records,
        list(
            {
                reference.id: reference for reference in (*extra_references, *derived_references)
            }.values()
        ),
    )


def plan_item_purge(stores: Stores, item_ids: Sequence[str]) -> PurgePlan:
    """Return what a purge of `item_ids` would delete. Raise UsageError for an unknown id."""
    records = {record.result.id: record for record in stores.items.get_many(item_ids)}
    tombstones = _get_tombstones(stores)
    if unknown_ids := [
        item_id
        for item_id in item_ids
        if item_id not in records and not tombstones.read(hash_values(item_id))
    ]:
        raise UsageError(f"There is no item {', '.join(unknown_ids)}. Nothing was purged.")
    return _build_plan(stores, list(records.values()))


def plan_account_purge(stores: Stores, account_number: AccountNumber) -> PurgePlan:
    records = list(
        find_items(
            stores, ItemQuery(routing=account_number.routing, account=account_number.account)
        )
    )
    return _build_plan(stores, records, *stores.references.list_for_account(*account_number))


def purge_item(
    record: ItemRecord, stores: Stores, delete_copies: CopyDeleter | None = None
) -> None:
    """Delete all stored data of the item in `record`.

    The record is deleted last, so that an interrupted purge can still find the item.
    """
    item_id, upload_id = record.result.id, record.upload_id
    upload_item_ids = list(islice(stores.items.query_ids(get_upload_index(upload_id)), 2))
    # An unfinished upload may hold items that are not recorded yet.
    is_last_item = upload_item_ids == [item_id] and not stores.summaries.is_unfinished(upload_id)
    if delete_copies:
        delete_copies(record, is_last_item)
    if is_last_item and record.item.upload.spool_path:
        record.item.upload.path.unlink(missing_ok=True)
    for key in (get_archive_key(item_id), get_result_key(item_id)):
        stores.results.delete(key)
    with stores.rows.batch_writes():
        if is_last_item:
            stores.summaries.delete(upload_id)
            stores.sources.release_name(record.item)
        stores.leases.delete(item_id)
        stores.presentments.remove(item_id)
        stores.references.remove_from_history(item_id, record.result.check)
        stores.shadows.delete(item_id)
        stores.sources.release_content(record.item)
        _get_tombstones(stores).get_or_create(hash_values(item_id), _Tombstone())
        stores.items.update(item_id, lambda _: None)
    if deposit := record.result.deposit:
        if next(stores.items.query_ids(get_deposit_index(deposit.id)), None) is None:
            stores.deposits.delete(deposit.id)
        settle_deposit(stores, deposit.id)


def execute_purge(
    plan: PurgePlan, stores: Stores, delete_copies: CopyDeleter | None = None
) -> None:
    for reference in plan.references:
        stores.references.remove(reference)
    for record in plan.records:
        purge_item(record, stores, delete_copies)
