"""The stage that searches for duplicates, decides on each item, and records and publishes it."""

from tellerline.ledger.deposits import DepositRecord
from tellerline.ledger.items import Item
from tellerline.ledger.outbox import publish_results
from tellerline.ledger.records import ItemRecord
from tellerline.operations.deposits import settle_item_deposit
from tellerline.operations.recording import Recorder
from tellerline.operations.retakes import RetakeMatcher
from tellerline.operations.returns import ReturnMatcher
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.stages import Part, apply_to_item


def _list_new_deposits(part: Part, records: list[ItemRecord]) -> list[DepositRecord]:
    """Return a record for each deposit that an item of `part` has just joined."""
    deposits: dict[str, DepositRecord] = {}
    for item, item_record in zip(part, records, strict=True):
        deposit, options = item_record.result.deposit, item.upload.options
        if deposit and deposit == item.result.deposit and deposit.id not in deposits:
            deposits[deposit.id] = DepositRecord(
                id=deposit.id,
                business_day=item_record.business_day,
                received_at=item_record.received_at,
                declared=options.declared,
                account=options.to,
                size=item.deposit_size,
                is_ticket_missing=item.is_ticket_missing,
            )
    return list(deposits.values())


def record(part: Part, context: PipelineContext) -> Part:
    """Record and publish `part`, idempotently. Return its items with this run's results."""
    stores = context.stores
    return_matcher, retake_matcher = ReturnMatcher(stores), RetakeMatcher(stores)

    def match_earlier_items(item: Item) -> Item:
        return retake_matcher.register_item(return_matcher.mark_original(item))

    # Do not read the lists if every item failed: damaged lists may be the cause, and the failures
    # must still be recorded.
    has_processed_items = any(item.result.processed for item in part)
    standing_lists = stores.lists.read_standing().versions if has_processed_items else {}
    recorder = Recorder(stores, context.screener, standing_lists, context.is_interrupted)
    with stores.rows.batch_writes():
        outcomes = [
            recorder.record_item(apply_to_item(match_earlier_items, item, "record", context))
            for item in part
        ]
        records = [item_record for _, item_record in outcomes]
        for deposit in _list_new_deposits(part, records):
            stores.deposits.create(deposit)
    # A member of an open deposit is published when the deposit is settled.
    publish_results((r for r in records if not r.decisions[-1].is_provisional), stores)
    publish_results(return_matcher.marked_records, stores)
    publish_results(retake_matcher.replaced_records, stores)
    for replaced in retake_matcher.replaced_records:
        settle_item_deposit(replaced, stores, context.screener)
    return [item for item, _ in outcomes]
