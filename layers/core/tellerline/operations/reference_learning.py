"""`accounts learn`: adds cleared (paid and not returned) checks to their accounts' references."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from tellerline.domain.errors import TellerlineError
from tellerline.domain.reasons import ReasonStage
from tellerline.ledger.image_archive import load_pictures
from tellerline.ledger.indexes import get_day_index
from tellerline.ledger.records import SYSTEM_ACTOR, ItemRecord
from tellerline.ledger.references import ReferenceCheck
from tellerline.ledger.stores import Stores
from tellerline.operations.enrollment import enroll_item
from tellerline.operations.purge import find_derived_references, remove_derived_references
from tellerline.registry.cache import ModelCache
from tellerline.rules.business_days import get_business_day

TARGET_REFERENCE_COUNT = 3
"""Once an account has this many references, further checks are added only to its history."""


def is_eligible_for_enrollment(record: ItemRecord) -> bool:
    """Return whether the check is paid and accepted, with only recognition holds overridden."""
    has_other_overrides = any(
        reason.code.stage is not ReasonStage.RECOGNITION for reason in record.result.overridden
    )
    is_still_accepted = record.status == "accept" and record.returned_by is None
    return (
        record.result.kind == "check"
        and record.is_paid
        and is_still_accepted
        and not has_other_overrides
    )


def _enroll_or_add_to_history(
    record: ItemRecord, stores: Stores, model_cache: ModelCache
) -> ReferenceCheck | None:
    """Enroll the check as a reference if its account needs one, or else add it to the history."""
    check = record.result.check
    assert check is not None
    if len(stores.references.list_for_check(check)) < TARGET_REFERENCE_COUNT:
        front = load_pictures(stores.results, record.item).get("front")
        # An expired or poor image, or an unread account, gives no reference.
        with suppress(TellerlineError):
            reference = enroll_item(
                record.item, front, stores.references, model_cache, SYSTEM_ACTOR
            )
            stores.references.remove_from_history(record.result.id, check)
            return reference
    stores.references.add_to_history(record.result.id, record.business_day, check)
    return None


def _enroll_checks_of_day(
    day: date, stores: Stores, model_cache: ModelCache
) -> Iterator[ReferenceCheck]:
    for record in filter(is_eligible_for_enrollment, stores.items.query(get_day_index(day))):
        if any(find_derived_references(record, stores)):
            continue
        reference = _enroll_or_add_to_history(record, stores, model_cache)
        # A return that arrived meanwhile may have missed the new reference, so remove it here.
        if not (
            (current := stores.items.get(record.result.id)) and is_eligible_for_enrollment(current)
        ):
            remove_derived_references(record, stores)
        elif reference:
            yield reference


def enroll_cleared_checks(
    stores: Stores, model_cache: ModelCache, clearing_days: int, day_count: int
) -> Iterator[ReferenceCheck]:
    """Enroll the cleared checks of a range of business days, and yield the new references.

    The range has `day_count` days and ends `clearing_days` ago, which allows time for a return or a
    report of fraud.
    """
    today = get_business_day(datetime.now(UTC), stores.lists.load_standing_policy())
    for age_days in range(clearing_days, clearing_days + day_count):
        yield from _enroll_checks_of_day(today - timedelta(age_days), stores, model_cache)
