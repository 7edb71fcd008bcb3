"""Matching of a check with a payer and that payer's open invoices.

An invoice is cited if its number is on the check's stub or in its memo.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations, islice

from tellerline.domain.lists import OpenInvoice, PayerList, normalize_invoice
from tellerline.domain.money import format_cents, to_cents
from tellerline.domain.result import Check, MatchEvidence, Posting, RemittanceRow
from tellerline.names.model import NamesModel
from tellerline.names.search import NameList

# With more open invoices than this, only single invoices are matched by amount, since some
# combination would match any amount by chance.
_MAX_COMBINED_INVOICES = 10
Invoices = dict[str, OpenInvoice]
"""One payer's open invoices, by normalized number."""
AppliedCentsLookup = Callable[[str, list[str]], Counter[str]]
"""Takes a payer and invoice numbers. Returns the cents that other checks post to each invoice."""


def _get_cents(invoice: OpenInvoice) -> int | None:
    return None if invoice.amount is None else to_cents(invoice.amount)


def _list_cited_numbers(check: Check, remittance: list[RemittanceRow]) -> list[str]:
    """Return the invoice numbers in `remittance` or, if it is empty, in the check's memo."""
    memo = check.memo.value if check.memo else ""
    cited_numbers = [row.invoice for row in remittance] or re.findall(r"[\w-]*\d[\w-]*", memo)
    return list(dict.fromkeys(filter(None, map(normalize_invoice, cited_numbers))))


def _find_unique_combination(invoices: list[OpenInvoice], cents: int) -> tuple[OpenInvoice, ...]:
    """Return the subset of `invoices` that adds up to `cents`, or () unless it is unique."""
    invoices_with_amounts = [invoice for invoice in invoices if invoice.amount]
    max_size = (
        len(invoices_with_amounts) if len(invoices_with_amounts) <= _MAX_COMBINED_INVOICES else 1
    )
    subsets = (
        subset
        for size in range(1, max_size + 1)
        for subset in combinations(invoices_with_amounts, size)
    )
    matching_subsets = (
        subset for subset in subsets if sum(_get_cents(invoice) or 0 for invoice in subset) == cents
    )
    matches = list(islice(matching_subsets, 2))
    return matches[0] if len(matches) == 1 else ()


def _allocate_amount(
    cents: int, invoices: Invoices, cited_numbers: list[str], remittance: list[RemittanceRow]
) -> Iterator[tuple[OpenInvoice | None, int, MatchEvidence | None]]:
    """Split `cents` among `invoices`. Yield each part's invoice (or None), cents and evidence."""
    cited_invoices = [invoices[number] for number in cited_numbers if number in invoices]
    if remittance and sum(to_cents(row.amount) for row in remittance) == cents:
        for row in remittance:
            invoice = invoices.get(normalize_invoice(row.invoice))
            yield invoice, to_cents(row.amount), "invoice" if invoice else None
    elif len(cited_invoices) == 1 and cents <= (_get_cents(cited_invoices[0]) or cents):
        yield cited_invoices[0], cents, "invoice"
    elif paid_invoices := _find_unique_combination(
        cited_invoices or list(invoices.values()), cents
    ):
        yield from (
            (invoice, _get_cents(invoice) or 0, "invoice" if cited_invoices else "amount")
            for invoice in paid_invoices
        )
    else:
        yield None, cents, None


def _is_overpaid(invoice: OpenInvoice, applied_cents: int, cents: int) -> bool:
    """Return whether `applied_cents` plus `cents` exceeds the open balance of `invoice`.

    `applied_cents` is the sum that other checks post to `invoice`. An invoice with no stated
    balance takes one check of any amount. Absolute values are compared, since a credit note's
    balance is negative.
    """
    if (balance_cents := _get_cents(invoice)) is None:
        return applied_cents != 0
    return abs(applied_cents + cents) > abs(balance_cents)


class PayerDirectory:
    def __init__(self, payer_list: PayerList, model: NamesModel) -> None:
        self._invoices = defaultdict[str, Invoices](dict)
        self._by_account = defaultdict[str, list[OpenInvoice]](list)
        self._by_invoice = defaultdict[str, set[str]](set)
        for row in payer_list.rows:
            invoices = self._invoices[row.payer]
            self._by_account[row.account].append(row)
            if number := normalize_invoice(row.invoice):
                invoices[number] = row
                self._by_invoice[number].add(row.payer)
        self._names = NameList(list(self._invoices), model)

    def _match_code_line(self, check: Check) -> set[str]:
        if not (check.account and check.routing and (account := check.account.value.lstrip("0"))):
            return set()
        routings = "", check.routing.value.lstrip("0")
        return {row.payer for row in self._by_account.get(account, []) if row.routing in routings}

    def _match_name(self, check: Check) -> set[str]:
        """Return a set of at most one payer: the one that `check.payer_name` resolves to.

        If the full text does not resolve, only its first printed line (up to the first ", ") is
        tried, since later lines may be a slogan.
        """
        text = check.payer_name.value if check.payer_name else ""
        spellings = filter(None, dict.fromkeys([text, text.partition(", ")[0]]))
        return set(islice(filter(None, map(self._names.resolve_name, spellings)), 1))

    def _match_invoices(self, cited_numbers: list[str], cents: int) -> set[str]:
        """Return the payers whose invoices in `cited_numbers` add up to `cents`.

        Several payers may have the same invoice number.
        """
        payers = {payer for number in cited_numbers for payer in self._by_invoice.get(number, ())}
        return {
            payer
            for payer in payers
            if cents
            == sum(
                _get_cents(row) or 0
                for invoice_number in cited_numbers
                if (row := self._invoices[payer].get(invoice_number))
            )
        }

    def match_payment(
        self,
        check: Check,
        remittance: list[RemittanceRow],
        get_applied_cents: AppliedCentsLookup | None = None,
    ) -> list[Posting]:
        """Return postings that add up to the amount of `check`.

        The code line, the name and the cited invoices each give a set of payers. Unless the
        non-empty sets have exactly one payer in common, the whole amount is one posting with no
        payer. An allocation that would overpay its invoice, together with other checks' postings,
        is posted to the payer with no invoice.
        """
        if check.amount is None:
            return []
        cents, cited_numbers = to_cents(check.amount.value), _list_cited_numbers(check, remittance)
        payers_by_evidence: dict[MatchEvidence, set[str]] = {
            "code_line": self._match_code_line(check),
            "name": self._match_name(check),
            "invoice": self._match_invoices(cited_numbers, cents),
        }
        evidence = [name for name, payers in payers_by_evidence.items() if payers]
        payers = (
            set.intersection(*(payers_by_evidence[name] for name in evidence))
            if evidence
            else set()
        )
        if len(payers) != 1:
            return [Posting(amount=check.amount.value)]
        (payer,) = payers
        allocations = list(
            _allocate_amount(cents, self._invoices[payer], cited_numbers, remittance)
        )
        invoice_numbers = [invoice.invoice for invoice, _, _ in allocations if invoice]
        applied_cents = (
            get_applied_cents(payer, invoice_numbers)
            if get_applied_cents and invoice_numbers
            else Counter()
        )
        # A stub may have several rows for one invoice, such as its gross amount and a discount.
        cents_by_invoice = Counter[OpenInvoice | None]()
        for invoice, allocated_cents, _ in allocations:
            cents_by_invoice[invoice] += allocated_cents
        postings = []
        for invoice, allocated_cents, invoice_evidence in allocations:
            if invoice and _is_overpaid(
                invoice, applied_cents[invoice.invoice], cents_by_invoice[invoice]
            ):
                invoice, invoice_evidence = None, None
            postings.append(
                Posting(
                    payer=payer,
                    invoice=invoice.invoice if invoice else None,
                    amount=format_cents(allocated_cents),
                    matched_by=list(dict.fromkeys(filter(None, [*evidence, invoice_evidence]))),
                )
            )
        return postings
