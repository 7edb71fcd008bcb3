"""The fields of a day's counter that track each model version's read and correction rates."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from tellerline.domain.reasons import ReasonCode
from tellerline.ledger.records import ItemRecord

_MODEL_BY_KIND = {"check": "reader", "note": "notes"}
_READING_CAUSES = ("process", "repeat", "reprocess", "migration")
# An item with one of these reasons does not count as `read`.
_UNREAD_CODES = frozenset(
    [
        ReasonCode.AMOUNT_MISSING,
        ReasonCode.AMOUNT_UNSURE,
        ReasonCode.AMOUNT_MISMATCH,
        ReasonCode.NOTE_NOT_RECOGNISED,
    ]
)


def compute_version_counts(record: ItemRecord) -> dict[str, int]:
    """Return what `record` adds to its day's counter, by `<model>_<version>_<measure>`.

    The measures are `items`, `read` and `corrected`, and each value is 0 or 1.
    """
    result = record.result
    model_name = _MODEL_BY_KIND.get(result.kind, "")
    has_image = result.kind == "note" or record.item.layout is not None
    if not (result.processed and has_image and model_name in result.models):
        return {}
    # Use the reasons of the latest model run, since a reviewer's correction removes them from the
    # result.
    codes = next(
        (
            entry.reason_codes
            for entry in reversed(record.decisions)
            if entry.cause in _READING_CAUSES
        ),
        [],
    )
    flags = {
        "items": True,
        "read": _UNREAD_CODES.isdisjoint(codes),
        "corrected": any(
            action.action == "correct" and action.before != action.after for action in result.review
        ),
    }
    return {
        f"{model_name}_{result.models[model_name]}_{measure}": int(flag)
        for measure, flag in flags.items()
    }


def parse_version_counts(counter: Mapping[str, int]) -> dict[tuple[str, str], Counter[str]]:
    """Return the counts in a day's `counter`, by model name and version."""
    counts = defaultdict[tuple[str, str], Counter[str]](Counter)
    for field, value in counter.items():
        if match := re.fullmatch(r"([a-z]+)_(\d+)_([a-z]+)", field):
            counts[match[1], match[2]][match[3]] = value
    return counts
