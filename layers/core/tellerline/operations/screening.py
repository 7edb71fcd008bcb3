"""Screening of an item against the lists that apply to it."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeVar

from tellerline.domain.lists import IssuedList, PayeeList, PayerList, StoredList, WatchList
from tellerline.domain.money import to_cents
from tellerline.domain.options import Options
from tellerline.domain.reasons import ReasonStage
from tellerline.ledger.items import Item
from tellerline.ledger.records import ItemRecord, get_check_cents
from tellerline.ledger.stores import Stores
from tellerline.names.model import NamesModel
from tellerline.names.screening import WatchListScreen
from tellerline.names.search import NameList
from tellerline.operations.applied_payments import sum_applied_cents
from tellerline.registry.cache import ModelCache
from tellerline.rules.letter_records import fill_from_record
from tellerline.rules.positive_pay import PositivePay
from tellerline.rules.postings import PayerDirectory
from tellerline.rules.screening import ScreeningLists, screen_check

SearchIndex = TypeVar("SearchIndex")
_MAX_ALIASES = 5


def add_aliases(item: Item, model_cache: ModelCache) -> Item:
    """Return `item` with the likeliest other spellings of its payee."""
    if (check := item.result.check) is None or check.payee is None:
        return item
    model = model_cache.load(NamesModel, "names", item.result.models)
    aliases = [alias for alias, _ in model.generate_aliases(check.payee.value, _MAX_ALIASES)]
    payee = check.payee.model_copy(update={"aliases": aliases})
    return item.with_result(check=check.model_copy(update={"payee": payee}))


def _build_payee_search(payee_list: PayeeList, model: NamesModel) -> NameList:
    return NameList(payee_list.rows, model)


class Screener:
    """Screens items, and caches the search index of each list version."""

    def __init__(self, stores: Stores, model_cache: ModelCache) -> None:
        self._items, self._model_cache, lists = stores.items, model_cache, stores.lists
        self._get_or_build = lru_cache(maxsize=8)(
            lambda build, list_type, version, model: build(lists.load(list_type, version), model)
        )

    def _load_search_index(
        self,
        build: Callable[[Any, NamesModel], SearchIndex],
        list_type: type[StoredList],
        version: str | None,
        model_versions: Mapping[str, str] | None,
    ) -> SearchIndex | None:
        if version is None:
            return None
        model = self._model_cache.load(NamesModel, "names", model_versions)
        search_index: SearchIndex = self._get_or_build(build, list_type, version, model)
        return search_index

    def get_payee_lookup(
        self, options: Options, model_versions: Mapping[str, str] | None = None
    ) -> Callable[[str, str], NameList | None]:
        """Return a function from an account and a serial to the payees that the check may name."""
        issued = self._load_search_index(PositivePay, IssuedList, options.issued, model_versions)
        payees = self._load_search_index(
            _build_payee_search, PayeeList, options.payees, model_versions
        )
        return lambda account, serial: (
            (issued.get_expected_payees(account, serial) if issued else None) or payees
        )

    def _load_lists(self, item: Item) -> ScreeningLists:
        versions, models = item.result.lists, item.result.models
        watch_lists = (
            self._load_search_index(WatchListScreen, WatchList, versions.get(name), models)
            for name in ("watchlist", "standing_watchlist")
        )
        return ScreeningLists(
            self._load_search_index(_build_payee_search, PayeeList, versions.get("payees"), models),
            [watch_list for watch_list in watch_lists if watch_list],
            self._load_search_index(PositivePay, IssuedList, versions.get("issued"), models),
            self._load_search_index(
                PositivePay, IssuedList, versions.get("standing_issued"), models
            ),
        )

    def screen_item(self, item: Item, read_ledger: bool = True) -> Item:
        """Return `item` screened against the list versions in `item.result.lists`.

        The new screening reasons replace the earlier ones. `read_ledger` is passed to
        `assign_postings`.
        """
        check, letter_record = item.result.check, item.result.source.record
        if check is None or not (check.get_readings() or letter_record):
            return item
        # If no image was read, the cash letter's record supplies the fields that were not keyed.
        screened_check = check if item.layout else fill_from_record(check, letter_record)
        listed_name, findings = screen_check(screened_check, self._load_lists(item), letter_record)
        if check.payee:
            payee = check.payee.model_copy(update={"listed": listed_name})
            check = check.model_copy(update={"payee": payee})
        other_reasons = [
            reason
            for reason in item.result.reasons
            if reason.code.stage is not ReasonStage.SCREENING
        ]
        screened = item.with_result(reasons=[*other_reasons, *findings], check=check)
        return self.assign_postings(screened, read_ledger)

    def assign_postings(self, item: Item, read_ledger: bool = True) -> Item:
        """Return `item` with its amount allocated to a payer and invoices of the payers list.

        With `read_ledger`, other checks' postings reduce the open balances, and a paid check keeps
        its postings unless its amount has changed.
        """
        result = item.result
        payer_directory = self._load_search_index(
            PayerDirectory, PayerList, result.lists.get("payers"), result.models
        )
        if payer_directory is None or result.check is None:
            return item.with_result(postings=[])
        if read_ledger and (record := self._items.get(result.id)) and record.is_paid:
            paid_postings = record.result.postings
            if sum(to_cents(posting.amount) for posting in paid_postings) == get_check_cents(
                result
            ):
                return item.with_result(postings=paid_postings)
        get_applied_cents = partial(sum_applied_cents, self._items, result) if read_ledger else None
        postings = payer_directory.match_payment(result.check, result.remittance, get_applied_cents)
        return item.with_result(postings=postings)

    def apply_lists(
        self, item: Item, given: Mapping[str, str], standing: Mapping[str, str]
    ) -> Item:
        """Return `item` with new list versions, screened again if any version has changed.

        `given` and `standing` map a list kind to the caller's version and to the standing version.
        The item keeps its earlier version of the standing policy.
        """
        standing_lists = {
            kind: version
            for kind, version in item.upload.standing_lists.items()
            if kind == "policy"
        }
        standing_lists |= {kind: version for kind, version in standing.items() if kind != "policy"}
        updated = item.with_upload(item.upload.with_lists(given, standing_lists))
        if updated.result.lists == item.result.lists or not item.result.processed:
            return updated
        return self.screen_item(updated)


def rescreen_record(
    record: ItemRecord, screener: Screener, given: Mapping[str, str], standing: Mapping[str, str]
) -> ItemRecord:
    """Return `record` screened and decided again, with list versions as for `apply_lists`."""
    if record.result.check is None or record.status not in ("accept", "review"):
        return record
    item = screener.assign_postings(screener.apply_lists(record.item, given, standing))
    if (item.result.lists, item.result.postings) == (record.result.lists, record.result.postings):
        return record
    return record.with_decision(item, "rescreen")
