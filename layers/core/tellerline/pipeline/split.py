"""Splitting of an upload into parts, with the model and list versions that they will use."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import BinaryIO

from tellerline.domain.errors import UnreadableFileError
from tellerline.domain.money import format_cents
from tellerline.domain.options import Options
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Deposit, Reason
from tellerline.ledger.deposits import get_deposit_id
from tellerline.ledger.items import Item, Upload
from tellerline.ledger.summaries import Summary, Tally
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.stages import Part
from tellerline.pipeline.ticket_codes import TicketDetector
from tellerline.registry.versions import Registry
from tellerline.x9.controls import DepositSpan, Reconciliation, reconcile_letter
from tellerline.x9.entries import Entry, parse_letter

ITEMS_PER_PART = 20
# A replay of at most this many items has one item per part, so that an item that crashes its worker
# fails alone.
_MAX_ISOLATED_ITEMS = 200


@dataclass(frozen=True)
class UploadPlan:
    parts: Iterator[Part]
    summary: Summary | None = None
    """The summary with only `expected` filled in. None for an upload of one page."""
    is_letter: bool = False

    @property
    def page_count(self) -> int:
        return 0 if self.is_letter else self.summary.expected.items if self.summary else 1


def _group_into_parts(items: Iterable[Item], item_numbers: list[int] | None) -> Iterator[Part]:
    part_size, remaining_items = ITEMS_PER_PART, iter(items)
    if item_numbers is not None:
        selected_numbers = set(item_numbers)
        remaining_items = (item for item in items if item.result.source.item in selected_numbers)
        part_size = 1 if len(selected_numbers) <= _MAX_ISOLATED_ITEMS else part_size
    return iter(lambda: list(islice(remaining_items, part_size)), [])


def _assign_to_deposit(item: Item, spans: list[DepositSpan]) -> Item:
    """Assign a cash letter's `item` to the deposit whose span contains it. `spans` is sorted."""
    number, record = item.result.source.item, item.result.source.record
    index = bisect_right(spans, number, key=lambda span: span.first_item) - 1
    if index < 0 or number > spans[index].last_item or not (record and record.is_presentment):
        return item
    deposit_id = get_deposit_id(item.at_position(spans[index].first_item).result.id)
    sized_item = item.model_copy(update={"deposit_size": spans[index].size})
    return sized_item.with_result(deposit=Deposit(id=deposit_id))


def _build_entry_item(base_item: Item, entry: Entry, reconciliation: Reconciliation) -> Item:
    problems = reconciliation.problems.get(entry.number, [])
    item = base_item.at_position(entry.number).with_result(*problems)
    if entry.record is None:
        return item.with_failure(Reason(code=ReasonCode.UNREADABLE_FILE, message=entry.damage))
    update = {"spans": entry.images, "transit": entry.transit}
    item = item.model_copy(update=update).with_source(record=entry.record)
    return item.with_result(kind="credit" if entry.record.type == "credit" else "check")


def _split_letter(
    base_item: Item, stream: BinaryIO, context: PipelineContext
) -> tuple[Iterable[Item], Summary]:
    """Return a copy of `base_item` for each entry of the cash letter, and the letter's summary."""
    is_ticket, options = TicketDetector(base_item, context).is_ticket, base_item.upload.options
    reconciliation = reconcile_letter(stream, is_ticket)
    is_one_deposit = bool(options.declared or options.to)
    spans = sorted(reconciliation.deposits + reconciliation.uncredited * is_one_deposit)
    if not reconciliation.item_count:
        problems = (
            reason.message for reasons in reconciliation.problems.values() for reason in reasons
        )
        raise UnreadableFileError(" ".join(["The cash letter holds no items.", *problems]))
    summary = Summary(
        id=base_item.upload_id,
        name=base_item.result.source.name,
        consistent=reconciliation.is_consistent,
        expected=Tally(
            items=reconciliation.item_count,
            amount=Decimal(format_cents(reconciliation.forward_cents)),
        ),
    )
    entries = (entry for entry in parse_letter(stream, is_ticket) if isinstance(entry, Entry))
    items = (_build_entry_item(base_item, entry, reconciliation) for entry in entries)
    return (_assign_to_deposit(item, spans) for item in items), summary


def _split_pages(base_item: Item, page_count: int) -> tuple[Iterable[Item], Summary | None]:
    name, expected = base_item.result.source.name, Tally(items=page_count)
    summary = Summary(id=base_item.upload_id, name=name, expected=expected)
    return map(base_item.at_position, range(1, page_count + 1)), summary if page_count > 1 else None


def _assign_versions(base_item: Item, registry: Registry) -> Item:
    """Return `base_item` with the model versions that will read it and shadow it."""
    pinned_versions = base_item.upload.options.pinned_versions
    # A candidate is compared with production, so an item with pinned versions is not shadowed.
    shadowed_item = base_item.model_copy(
        update={"shadow_versions": {} if pinned_versions else registry.get_shadow_versions()}
    )
    return shadowed_item.with_result(models=registry.get_production_versions() | pinned_versions)


def split_upload(
    upload: Upload, context: PipelineContext, mark_unfinished: bool = True
) -> UploadPlan:
    """Split `upload` into parts. On an error, the plan has one failed item for the whole upload.

    `base_item` is the item that each page's or entry's item is copied from. Its id is computed as
    early as possible, so that an item that fails here has the same id when it is processed again.
    """
    stores, item_numbers = context.stores, upload.item_numbers
    upload = upload.model_copy(update={"item_numbers": None, "is_replay": item_numbers is not None})
    base_item = Item.from_upload(upload)
    try:
        if letter_stream := context.loader.open_letter(upload):
            checksum = hashlib.file_digest(letter_stream, "sha256").hexdigest()  # type: ignore[call-overload]
        else:
            checksum = context.loader.open_document(upload).checksum
        base_item = Item.from_upload(upload, checksum)
        metadata = context.read_metadata(upload)
        upload = upload.model_copy(update={"origin": metadata.get("origin", upload.origin)})
        id_salt = "" if context.is_preview else stores.sources.claim_name(upload, checksum)
        base_item = Item.from_upload(upload, checksum, id_salt)
        if metadata:
            pinned_models = upload.options.models if upload.reprocessed_by else None
            pinned_option = {"models": pinned_models} if pinned_models else {}
            options = Options.from_metadata(
                {**upload.options.to_metadata(), **metadata, **pinned_option}
            )
            upload = upload.model_copy(update={"options": options})
        base_item = base_item.with_upload(
            upload.with_lists({}, stores.lists.read_standing().versions)
        )
        versioned_item = _assign_versions(base_item, stores.registry)
        items, summary = (
            _split_letter(versioned_item, letter_stream, context)
            if letter_stream
            else _split_pages(versioned_item, context.loader.open_document(upload).page_count)
        )
    except Exception as error:
        return UploadPlan(iter([[base_item.with_failure(context.handle_error(error, "intake"))]]))
    if summary:
        summary.is_partial_run = item_numbers is not None
        if mark_unfinished and not context.is_preview:
            stores.summaries.mark_unfinished(summary.id, summary.name, summary.expected.items)
    return UploadPlan(_group_into_parts(items, item_numbers), summary, letter_stream is not None)
