"""Detection of deposit tickets among a cash letter's check detail records (type 25)."""

from dataclasses import replace

from tellerline.checks.reader import CheckReader
from tellerline.checks.tickets import is_ticket_image
from tellerline.domain.errors import UnreadableFileError
from tellerline.images.finder import orient_landscape
from tellerline.images.geometry import make_rectangle
from tellerline.ledger.items import Item
from tellerline.pipeline.context import PipelineContext
from tellerline.x9.entries import Entry

_MAX_INSPECTED_IMAGES = 1000


class TicketDetector:
    """Decides whether an entry of one cash letter is a deposit ticket, by its transaction code.

    The code is at the end of the on-us field, where a personal check has its serial, and each bank
    has its own codes. A code means a ticket if the policy's `credit_codes` lists it, or if the
    first entry with that code and routing number has the image of a ticket.
    """

    def __init__(self, base_item: Item, context: PipelineContext) -> None:
        self._base_item, self._context = base_item, context
        policy = context.stores.lists.load_policy(base_item.upload.effective_options.policy)
        self._listed_codes = {int(code) for code in policy.credit_codes}
        self._is_ticket_by_code: dict[tuple[str, str], bool] = {}

    def _has_ticket_image(self, entry: Entry) -> bool:
        item = self._base_item.model_copy(update={"spans": entry.images})
        try:
            # `Entry.record` is cached, and its type is not known yet, so use a copy of `entry`.
            picture = self._context.loader.load_front(
                item.with_source(record=replace(entry).record)
            )
        except UnreadableFileError:
            return False
        reader = self._context.model_cache.load(CheckReader, "reader", item.result.models)
        return is_ticket_image(
            reader, picture, orient_landscape(make_rectangle(0, 0, *picture.image.size))
        )

    def is_ticket(self, entry: Entry) -> bool:
        code = entry.transaction_code or ""
        if int(code) in self._listed_codes:
            return True
        key = entry.routing, code
        if (
            key not in self._is_ticket_by_code
            and len(self._is_ticket_by_code) < _MAX_INSPECTED_IMAGES
        ):
            self._is_ticket_by_code[key] = self._has_ticket_image(entry)
        return self._is_ticket_by_code.get(key, False)
