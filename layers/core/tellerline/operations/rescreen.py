"""Screening of recorded items against the current lists."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain

from tellerline.ledger.indexes import get_queue_index, get_unexported_index
from tellerline.ledger.outbox import flush_outbox, publish_results
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.stores import Stores
from tellerline.operations.deposits import settle_item_deposit
from tellerline.operations.screening import Screener, rescreen_record


def rescreen_items(
    stores: Stores, screener: Screener, given: Mapping[str, str]
) -> Iterator[ItemRecord]:
    """Rescreen every held or unexported check. Yield those whose decision or reasons change."""
    flush_outbox(stores)
    standing_lists = stores.lists.read_standing().versions
    rescreen = partial(rescreen_record, screener=screener, given=given, standing=standing_lists)
    indexes = get_unexported_index("accept"), get_queue_index("review")
    for old_record in chain.from_iterable(map(stores.items.query, indexes)):
        new_record = stores.items.update_existing(old_record.result.id, rescreen)
        publish_results([new_record], stores)
        if new_record and len(new_record.decisions) > len(old_record.decisions):
            yield settle_item_deposit(new_record, stores, screener)
