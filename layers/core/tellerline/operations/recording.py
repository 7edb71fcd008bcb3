"""Recording of a processed item, for its first run and for every repeat.

A `draft` is the item as this run's stages produced it, before it is merged with its record.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tellerline.domain.errors import TellerlineError
from tellerline.domain.money import to_cents
from tellerline.domain.policy import Policy
from tellerline.domain.result import Deposit
from tellerline.ledger.items import Item
from tellerline.ledger.records import ItemRecord, get_check_cents
from tellerline.ledger.stores import Stores
from tellerline.operations.reprocessing import drop_model_holds
from tellerline.operations.screening import Screener
from tellerline.rules.business_days import get_business_day
from tellerline.rules.decision import PAYMENT_KINDS, decide_item


def _should_keep_recorded_reading(previous: ItemRecord, draft: Item) -> bool:
    """Return whether the reading in `draft` must not replace the recorded one."""
    was_payment = previous.result.processed and previous.result.kind in PAYMENT_KINDS
    has_less_information = (
        draft.result.kind != previous.result.kind
        or (previous.item.layout is not None and draft.layout is None)
        or (bool(previous.item.back_outline) and not draft.back_outline)
    )
    is_confirmed_by_total = previous.item.is_amount_from_total and not draft.upload.reprocessed_by
    return (
        previous.is_reading_final or is_confirmed_by_total or (was_payment and has_less_information)
    )


def _is_waiting_for_ticket(deposit: Deposit, stores: Stores) -> bool:
    record = stores.deposits.get(deposit.id) if deposit.status == "held" else None
    return record is not None and record.is_ticket_missing


def _choose_deposit(draft: Item, previous: ItemRecord | None, stores: Stores) -> Deposit | None:
    """Return the item's deposit. A repeat does not reopen the recorded deposit.

    A repeat moves the item to another deposit only if the recorded one is held for a missing
    ticket.
    """
    recorded_deposit = previous.result.deposit if previous else None
    if previous and previous.status == "failed":
        is_payment = draft.result.kind in PAYMENT_KINDS or not draft.result.processed
        return draft.result.deposit or (recorded_deposit if is_payment else None)
    assigned_deposit = draft.result.deposit
    if (
        recorded_deposit
        and assigned_deposit
        and assigned_deposit.id != recorded_deposit.id
        and _is_waiting_for_ticket(recorded_deposit, stores)
    ):
        return assigned_deposit
    return recorded_deposit or assigned_deposit


@dataclass(frozen=True)
class Recorder:
    stores: Stores
    screener: Screener
    standing_lists: Mapping[str, str]
    """The current standing list versions by kind. The stages may have used older ones."""
    is_interrupted: Callable[[str], bool]
    """Takes a run id, and returns whether that run ended before it had output its results."""

    def _create_record(self, draft: Item) -> ItemRecord:
        upload = draft.upload
        try:
            policy = self.stores.lists.load_policy(upload.effective_options.policy)
        except TellerlineError:
            if draft.result.processed:
                raise
            policy = Policy()  # The missing policy may be why the item failed.
        return ItemRecord(
            item=draft,
            upload_id=draft.upload_id,
            received_at=upload.received_at,
            business_day=get_business_day(upload.received_at, policy),
            reporting_run_id=upload.run_id,
        )

    def _keep_remittance(self, draft: Item, previous: ItemRecord | None) -> Item:
        """Copy the previous remittance rows if `draft` has none and they sum to its amount."""
        rows = previous.result.remittance if previous else []
        matches_amount = sum(to_cents(row.amount) for row in rows) == get_check_cents(draft.result)
        if draft.result.remittance or not (previous and rows and matches_amount):
            return draft
        item = draft.with_source(stub_pages=previous.result.source.stub_pages)
        return item.with_result(remittance=rows)

    def _merge_draft(self, draft: Item, previous: ItemRecord | None) -> ItemRecord:
        run_id = draft.upload.run_id
        record = (previous or self._create_record(draft)).with_run(run_id, draft.upload.version)
        if previous and previous.status != "failed" and not draft.result.processed:
            # A failure must not replace an earlier successful result.
            return record.model_copy(update={"failed_repeat": draft.result.reasons[-1].message})
        is_first_success = draft.result.processed and not record.result.processed
        if is_first_success or self.is_interrupted(record.reporting_run_id):
            record = record.model_copy(update={"reporting_run_id": run_id})
        # List versions from earlier runs persist, unless this run overrides that list kind.
        given_lists = draft.upload.options.list_versions
        if record.result.processed:
            given_lists = record.item.upload.options.list_versions | given_lists
        keeps_reading = previous is not None and _should_keep_recorded_reading(previous, draft)
        item = record.item if keeps_reading else self._keep_remittance(draft, previous)
        item = self.screener.apply_lists(item, given_lists, self.standing_lists)
        if item.result.processed:
            item = self.screener.assign_postings(item)
        item = item.with_result(deposit=_choose_deposit(draft, previous, self.stores))
        recorded_result = previous.result if previous else None
        actor = item.upload.reprocessed_by if item.upload.run_id == run_id else None
        if recorded_result and actor and recorded_result.models != item.result.models:
            recorded_result = drop_model_holds(recorded_result)
        result = decide_item(item.result, recorded_result)
        is_repeat = record.reporting_run_id != run_id
        item = item.model_copy(update={"result": result}).with_result(repeat=is_repeat)
        record = record.model_copy(update={"failed_repeat": None})
        if actor:
            return record.with_item(item, "reprocess", actor)
        return record.with_item(item, "repeat" if is_repeat else "process")

    def record_item(self, draft: Item) -> tuple[Item, ItemRecord]:
        """Decide on `draft` and store it. Return the item to output for this run, and its record.

        The caller must publish the record after its batch of writes is committed.
        """
        record = self.stores.items.update(
            draft.result.id, lambda old: self._merge_draft(draft, old)
        )
        assert record is not None
        if draft.result.processed:
            return record.item, record
        is_repeat = record.reporting_run_id != draft.upload.run_id
        failure = decide_item(draft.result).model_copy(
            update={"repeat": is_repeat, "business_day": record.business_day}
        )
        return draft.model_copy(update={"result": failure}), record
