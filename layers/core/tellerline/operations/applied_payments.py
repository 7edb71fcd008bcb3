"""The amounts that recorded checks have already posted to a payer's open invoices."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from tellerline.domain.money import to_cents
from tellerline.domain.result import Result
from tellerline.ledger.indexes import get_invoice_index
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.repository import ItemRepository


def _takes_precedence(other: ItemRecord, result: Result) -> bool:
    """Return whether the postings of `other` reduce the invoice balances available to `result`.

    A paid `other` counts only if it was paid under the payers list version of `result`, since any
    other version is assumed to include that payment already. An accepted `other` always counts. A
    held `other` counts only if `result` is not accepted.
    """
    if payment := next((entry for entry in other.exports if entry.type == "accept"), None):
        return payment.payers_version == result.lists.get("payers")
    return other.status == "accept" or result.decision != "accept"


def sum_applied_cents(
    items: ItemRepository, result: Result, payer: str, invoices: Iterable[str]
) -> Counter[str]:
    """Return the cents that items other than `result` post to `invoices` of `payer`, by invoice."""
    indexes = (get_invoice_index(payer, invoice) for invoice in (*invoices, None))
    item_ids = set(chain.from_iterable(map(items.query_ids, indexes))) - {result.id}
    applied_cents = Counter[str]()
    for other in items.get_many(item_ids):
        for posting in other.result.postings if _takes_precedence(other, result) else ():
            if posting.invoice:
                applied_cents[posting.invoice] += to_cents(posting.amount)
    return applied_cents
