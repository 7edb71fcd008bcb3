"""Replacement of a held item (the original) by a new picture of the same check (the retake).

The original is rejected, so the retake is not held as its duplicate.
"""

from dataclasses import dataclass, field

from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason, Result
from tellerline.ledger.items import Item
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores
from tellerline.operations.duplicates import register_presentment
from tellerline.rules.duplicates import get_conflicting_id
from tellerline.rules.queues import FRAUD_CODES

_IRREPLACEABLE_CODES = FRAUD_CODES | {ReasonCode.MARKED_VOID, ReasonCode.ENDORSEMENT_THIRD_PARTY}
"""An item with one of these holds is never replaced: a retake could crop out the evidence."""


def _get_accepted_amount(result: Result) -> str | None:
    amount = result.check.amount if result.check else None
    return amount.value if amount and amount.accepted else None


def _is_replaceable(original: ItemRecord, retake: Item) -> bool:
    """Return whether `retake` may replace `original`.

    `original` must be an interactive upload that is in review with a retake hint, and that no
    reviewer or export has acted on. `retake` must be a new picture, not a cash letter's item. Their
    accepted amounts and deposit accounts must be equal, where both have one.
    """
    amounts = {_get_accepted_amount(result) for result in (original.result, retake.result)}
    accounts = {item.upload.options.to for item in (original.item, retake)}
    # If the back is a separate file, `checksum` covers only the front, so the back may be new.
    is_new_picture = original.item.checksum != retake.checksum or retake.result.source.back_name
    return (
        original.item.upload.options.interactive
        and original.result.retake is not None
        and original.status == "review"
        and not original.is_reading_final
        and _IRREPLACEABLE_CODES.isdisjoint(original.result.reason_codes)
        and retake.result.source.record is None
        and bool(is_new_picture)
        and len(amounts - {None}) <= 1
        and len(accounts - {None}) <= 1
    )


@dataclass(frozen=True)
class RetakeMatcher:
    stores: Stores
    replaced_records: list[ItemRecord] = field(default_factory=list)
    """The rejected originals. The caller publishes them after committing its batch of writes."""

    def _reject_original(self, original_id: str, retake: Item) -> bool:
        """Reject the item `original_id` if `retake` can replace it. Return whether it is replaced.

        The update is a compare-and-swap, so only one of several concurrent retakes succeeds.
        """
        message = f"It was replaced by a retake, item {retake.result.id}."
        reason = Reason(code=ReasonCode.RETAKEN, message=message)

        def reject_record(original: ItemRecord) -> ItemRecord:
            if not _is_replaceable(original, retake):
                return original
            rejected = original.with_decision(original.item.with_result(reason), "retake")
            return rejected.model_copy(update={"superseded_by": retake.result.id})

        original = self.stores.items.update_existing(original_id, reject_record)
        if original is None or reason not in original.result.reasons:
            return False
        self.replaced_records.append(original)
        return True

    def register_item(self, item: Item) -> Item:
        """Register `item` as presented. If it is a retake, reject and unregister the original."""
        registered, new_id = register_presentment(item, self.stores), item.result.id
        if (original_id := get_conflicting_id(registered.result)) is None:
            return registered
        # An item counts as a retake only if it has no processed record yet. Otherwise a repeat of
        # a replaced original could replace its own retake.
        existing_record = self.stores.items.get(new_id)
        is_repeat = existing_record is not None and existing_record.result.processed
        if is_repeat or not self._reject_original(original_id, item):
            return registered
        for item_id in (new_id, original_id):
            self.stores.presentments.remove(item_id)
        self.stores.sources.transfer_content(item, original_id)
        return register_presentment(item, self.stores)
