"""Searches and totals, each answered from an index or a counter."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import chain

from tellerline.domain.countries import Country
from tellerline.domain.errors import UsageError
from tellerline.domain.totals import Total
from tellerline.ledger.indexes import (
    ALL_TIME_COUNTER,
    decode_total,
    get_day_counter_name,
    get_day_index,
    get_field_index,
    get_field_values,
    get_payee_index,
    hash_number,
    split_search_words,
)
from tellerline.ledger.records import STATUSES, ItemRecord, Status
from tellerline.ledger.stores import Stores
from tellerline.rules.keyed_values import parse_keyed_amount, parse_keyed_date


@dataclass(frozen=True)
class ItemQuery:
    amount: str | None = None
    routing: str | None = None
    account: str | None = None
    serial: str | None = None
    day: date | None = None
    statuses: tuple[Status, ...] = STATUSES

    def matches(self, record: ItemRecord) -> bool:
        """Return whether `record` meets every criterion, by its read values or its X9 record's."""
        for field in ("amount", "routing", "account", "serial"):
            if (value := getattr(self, field)) is not None:
                indexes = {
                    get_field_index(field, item_value)
                    for item_value in get_field_values(record.result, field)
                }
                if get_field_index(field, value) not in indexes:
                    return False
        return self.day in (None, record.business_day) and record.status in self.statuses


def _query_best_index(stores: Stores, query: ItemQuery) -> Iterator[str]:
    if query.account:
        prefix = hash_number(query.serial) if query.serial else ""
        item_ids = stores.items.query_ids(get_field_index("account", query.account), prefix)
        # An item whose image and record differ in their serials has two entries.
        return iter(dict.fromkeys(item_ids))
    if query.amount:
        return stores.items.query_ids(get_field_index("amount", query.amount))
    if query.serial:
        return stores.items.query_ids(get_field_index("serial", query.serial))
    if query.day:
        return stores.items.query_ids(get_day_index(query.day))
    raise UsageError("Give at least one of --amount, --serial, --account and --day.")


def find_items(stores: Stores, query: ItemQuery) -> Iterator[ItemRecord]:
    return filter(query.matches, stores.items.get_many(_query_best_index(stores, query)))


def search_items(stores: Stores, text: str, country: Country) -> Iterator[ItemRecord]:
    """Yield the items that match `text` as an id, day, amount, serial, account or payee."""
    text, indexes = " ".join(text.split()), []
    if re.fullmatch("[0-9a-f]{32}", text):
        yield from stores.items.get_many([text])
    with suppress(ValueError):
        indexes.append(get_day_index(date.fromisoformat(parse_keyed_date(text, country))))
    with suppress(ValueError):
        indexes.append(get_field_index("amount", parse_keyed_amount(text, country)))
    if (digits := re.sub("[ -]", "", text)).isdecimal():
        indexes += [get_field_index("serial", digits), get_field_index("account", digits)]
    yield from stores.items.get_many(chain.from_iterable(map(stores.items.query_ids, indexes)))
    phrase = " ".join(split_search_words(text))
    for record in stores.items.query(get_payee_index(text)):
        payee = record.result.check.payee if record.result.check else None
        if payee and " ".join(split_search_words(payee.value)).startswith(phrase):
            yield record


def count_by_status(stores: Stores) -> dict[str, int]:
    counter = stores.rows.read_counter(ALL_TIME_COUNTER)
    return {status: counter.get(status, 0) for status in STATUSES}


def get_day_totals(stores: Stores, day: date) -> dict[str, Total]:
    """Return the totals of `day`, under each status and under `received` and `exported`.

    The amounts are those of checks only. `exported` sums the `accept` and `adjustment` rows.
    """
    counter = stores.rows.read_counter(get_day_counter_name(day))
    totals = {name: decode_total(name, counter) for name in (*STATUSES, "exported")}
    return {"received": sum((totals[status] for status in STATUSES), Total()), **totals}
