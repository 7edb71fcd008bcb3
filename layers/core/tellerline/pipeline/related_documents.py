"""Reading of the documents that accompany a check: its back, its stub and its deposit ticket."""

import numpy as np

from tellerline.checks.endorsements import is_cropped_scan, read_endorsement
from tellerline.checks.grammars.code_line import is_same_number
from tellerline.checks.reader import CheckReader
from tellerline.checks.stubs import read_stub
from tellerline.checks.tickets import read_ticket
from tellerline.domain.result import Reading
from tellerline.ledger.items import Item
from tellerline.ledger.records import get_check_cents
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.page_roles import get_page_role
from tellerline.rules.endorsements import Channel, find_endorsement_faults
from tellerline.rules.remittance import attach_stub_rows


def read_as_ticket(item: Item, reader: CheckReader, context: PipelineContext) -> Item | None:
    """Return `item` as a credit, or None if it is not a deposit ticket."""
    options, picture = item.upload.effective_options, context.loader.load_front(item)
    if (ticket := read_ticket(reader, picture, np.array(item.outline), options)) is None:
        return None
    if options.to and (not ticket.account or is_same_number(ticket.account.value, options.to)):
        ticket.account = Reading(value=options.to, confidence=1, accepted=True)
    return item.with_result(kind="credit", ticket=ticket)


def read_as_stub(item: Item, context: PipelineContext) -> Item | None:
    """Return `item` with its invoice rows, or None if it is not a stub."""
    stub = get_page_role(item, context).stub
    return item.with_result(kind="unknown", remittance=stub.rows) if stub else None


def _get_channel(item: Item, context: PipelineContext) -> Channel:
    """Return whether `item` was scanned from paper or photographed, or else `unknown`.

    It is unknown for a cash letter's item, which may be a mobile deposit, and for a cropped image
    with a declared amount, which may come from a phone.
    """
    if item.result.source.record:
        return "unknown"
    front = context.loader.load_front(item)
    if front.dpi is None:
        return "photo"
    return (
        "paper" if is_cropped_scan(front.image) and not item.upload.options.declared else "unknown"
    )


def read_back(item: Item, reader: CheckReader, context: PipelineContext) -> Item:
    """Read the endorsement on the back of `item`, and return `item` with the resulting holds."""
    if (back := context.loader.load_back(item)) is None or item.result.check is None:
        return item
    text_lines = read_endorsement(reader.transcriber, back.image, np.array(item.back_outline))
    policy = context.stores.lists.load_policy(item.upload.effective_options.policy)
    return item.with_result(
        *find_endorsement_faults(
            text_lines,
            item.result.check,
            _get_channel(item, context),
            policy.require_mobile_endorsement,
        )
    )


def read_stub_on_same_page(item: Item, reader: CheckReader, context: PipelineContext) -> Item:
    """Return a check's `item` with the rows of a stub on its page, if it is the only check."""
    if item.document_count > 1 or item.layout is None:
        return item
    image, cents = context.loader.load_front(item).image, get_check_cents(item.result)
    stub = read_stub(reader.transcriber, image, item.layout.corners, cents or None)
    return item.model_copy(update={"result": attach_stub_rows(item.result, stub)}) if stub else item
