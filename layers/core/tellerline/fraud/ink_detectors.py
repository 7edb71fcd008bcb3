"""The ink detectors, which test whether the payee's or the amount's ink differs from the rest."""

import math
from statistics import median

import numpy as np

from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.fraud.detectors import DetectorOutput, DetectorOutputs
from tellerline.fraud.features import CheckFeatures, RecognizedCheck
from tellerline.fraud.line_ink import INK_FEATURES
from tellerline.images.geometry import Floats

PAYEE, LEGAL_AMOUNT, COURTESY_AMOUNT, DATE = ENTRY_FIELDS
# The long entries are measured in halves, so that one word in a second pen leaves a half unchanged.
_PART_COUNTS = {PAYEE: 2, LEGAL_AMOUNT: 2, COURTESY_AMOUNT: 1, DATE: 1}
# A typical difference between two similar pens, for each of INK_FEATURES.
_FEATURE_SCALES = np.array([0.06, 0.12, 0.1, 0.05, 0.015])
_FEATURE_GROUPS = {"stroke": slice(0, 3), "colour": slice(3, 5)}
# Added to the variation within an entry, in units of _FEATURE_SCALES, as it has few samples.
_VARIATION_OFFSET = 0.5


def _measure_gaps(first: Floats, second: Floats, prefix: str = "") -> dict[str, float]:
    """Return, for each of INK_FEATURES, the gap between the ranges of two sets of samples.

    Ranges that overlap have a gap of 0, so one word in a second pen makes no gap.
    """
    gaps = np.maximum(
        np.fmin.reduce(first) - np.fmax.reduce(second),
        np.fmin.reduce(second) - np.fmax.reduce(first),
    ).clip(0)
    return {prefix + name: gap for name, gap in zip(INK_FEATURES, gaps.tolist(), strict=True)}


def _compute_norms(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)))


def _measure_separation(query: Floats, others: Floats) -> float:
    """Return the median distance from a segment of `query` to its nearest in `others`.

    The unit is the distance between adjacent segments, so image noise does not raise the result.
    """
    if min(len(query), len(others)) < 2 or math.isnan(query[0, 0]):
        return math.nan
    distance = median(_compute_norms(query[:, None] - others).min(axis=1).tolist())
    steps = np.concatenate([query[1:] - query[:-1], others[1:] - others[:-1]])
    return float(distance / (median(_compute_norms(steps).tolist()) + _VARIATION_OFFSET))


def _measure_separations(query: Floats, others: Floats, prefix: str = "") -> dict[str, float]:
    query, others = query / _FEATURE_SCALES, others / _FEATURE_SCALES
    return {
        f"{prefix}{name}_separation": _measure_separation(query[:, columns], others[:, columns])
        for name, columns in _FEATURE_GROUPS.items()
    }


def _measure_field(view: RecognizedCheck, field: Field, part_count: int) -> tuple[Floats, Floats]:
    """Return the INK_FEATURES of `part_count` parts of `field`, and those of its segments."""
    segments = view.line_inks[field].measure_segments() if field in view.reliable_entries else None
    if segments is None or not len(segments.features):
        return np.full((1, len(INK_FEATURES)), np.nan), np.empty((0, len(INK_FEATURES)))
    return segments.average_parts(part_count), segments.features


def run_ink_detectors(view: RecognizedCheck, features: CheckFeatures) -> DetectorOutputs:
    if features.has_only_payee_handwritten:
        return {}
    (payee, words, figures, date), (payee_segments, *amount_parts, date_segments) = zip(
        *(_measure_field(view, field, count) for field, count in _PART_COUNTS.items()), strict=True
    )
    amount, amount_segments = np.vstack([words, figures]), np.vstack(amount_parts)
    payee_to_words_gaps, get_quads = _measure_gaps(payee, words, "words_"), view.layout.get_quads
    payee_measures = (
        _measure_gaps(payee, np.vstack([amount, date]))
        | payee_to_words_gaps
        | _measure_separations(payee_segments, np.vstack([amount_segments, date_segments]))
    )
    outputs = {"payee_other_ink": DetectorOutput(payee_measures, get_quads(PAYEE))}
    if not features.is_typed:
        amount_measures = (
            _measure_gaps(amount, np.vstack([payee, date]))
            | _measure_gaps(amount, payee, "payee_")
            | payee_to_words_gaps
            | _measure_separations(amount_segments, np.vstack([payee_segments, date_segments]))
            | _measure_separations(amount_segments, payee_segments, "payee_")
        )
        outputs["amount_other_ink"] = DetectorOutput(
            amount_measures, get_quads(LEGAL_AMOUNT, COURTESY_AMOUNT)
        )
    return outputs
