"""Refuse to promote a candidate model version that is less accurate than the one in production."""

from collections.abc import Callable, Iterator, Mapping

from tellerline.domain.errors import ModelRefusedError
from tellerline.ledger.stores import Stores
from tellerline.notes.currencies import load_currencies
from tellerline.registry.packages import Package
from tellerline_training.evaluation.comparison import Comparison, compare_on_shadowed_items
from tellerline_training.site.validation_sets import find_line_regressions

_MAX_DESIGNS_IN_MESSAGE = 5


def _find_dropped_designs(production: Package, candidate: Package) -> Iterator[str]:
    """Yield a message for the currencies and banknote designs that only `production` has."""
    old_currencies, new_currencies = load_currencies(production), load_currencies(candidate)
    if dropped_codes := [code for code in old_currencies if code not in new_currencies]:
        yield f"it drops {', '.join(dropped_codes)}"
    for code in old_currencies.keys() & new_currencies.keys():
        if dropped_designs := sorted(
            set(old_currencies[code].designs) - set(new_currencies[code].designs)
        ):
            names = ", ".join(dropped_designs[:_MAX_DESIGNS_IN_MESSAGE])
            yield f"it drops {len(dropped_designs)} of the designs of {code}, such as {names}"


def _load_production(stores: Stores, name: str) -> Package | None:
    """Return the production package of model `name`, or None if it is missing or damaged."""
    try:
        version = stores.registry.read_pointer(name).version
        return stores.registry.load(name, version) if version else None
    except ModelRefusedError:
        return None


def check_promotion(
    stores: Stores,
    name: str,
    version: str,
    compare_on_data: Callable[[], Mapping[str, Comparison]],
    report: Callable[[str], None],
) -> None:
    """Raise ModelRefusedError if `version` of model `name` is worse than the one in production.

    The versions are compared on the live items that `version` processed in shadow, and by the
    comparisons that `compare_on_data` returns. `report` receives a progress message for each one.
    """
    candidate, production = stores.registry.load(name, version), _load_production(stores, name)
    if production is None or production == candidate:
        return
    regressions: list[str] = []
    if name == "notes":
        regressions += _find_dropped_designs(production, candidate)
    elif name == "reader":
        regressions += find_line_regressions(production, candidate, stores.models, report)
    shadowed = compare_on_shadowed_items(stores, name, version)
    comparisons = {"shadowed items": shadowed, **compare_on_data()}
    for source, comparison in comparisons.items():
        if comparison.item_count:
            report(f"Compared with production on {comparison.item_count:,} {source}.")
            regressions += (f"on {source}, {text}" for text in comparison.list_regressions())
    if regressions:
        raise ModelRefusedError(
            f"{name} version {version} reads worse, and was not promoted: "
            f"{'; '.join(regressions)}. `models promote --force` overrules this."
        )
    if not any(comparison.item_count for comparison in comparisons.values()):
        report(f"{name} version {version} has not been compared with production on whole items.")
