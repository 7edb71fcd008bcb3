"""The handwriting detectors, which test whether the account's signer wrote the whole check."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.fraud.detectors import DetectorOutput, DetectorOutputs
from tellerline.fraud.features import HALF_SPAN_INDICES, CheckFeatures
from tellerline.fraud.signatures import compute_signature_distances
from tellerline.fraud.styles import Style, find_writer_style, pool_styles, score_different_writer

PAYEE, LEGAL_AMOUNT, COURTESY_AMOUNT, DATE = ENTRY_FIELDS


def _pool_field_styles(features: CheckFeatures, *fields: Field) -> Style | None:
    return pool_styles(*(features.styles[field][0] for field in fields if field in features.styles))


def _compare_signature(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> DetectorOutputs:
    reference_signatures = [
        reference.signature for reference in references if reference.signature is not None
    ]
    if query.signature is None or not reference_signatures:
        return {}
    measures = compute_signature_distances(query.signature, reference_signatures)._asdict()
    return {"signature_differs": DetectorOutput(measures, query.layout.get_quads(Field.SIGNATURE))}


def _get_date_format(features: CheckFeatures) -> str | None:
    """Encode the date's separators, whether it names the month, and if it ends in four digits."""
    if not (date := features.check.date):
        return None
    text = re.sub(r"[a-z]{3,}", "M", date.text.lower()).rstrip(" .")
    return "".join(re.findall("[M/-]", text)) + "Y" * text[-4:].isdigit()


def _measure_date_format_mismatch(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> float:
    """Return the fraction of `references` whose date format differs from that of `query`."""
    query_format, reference_formats = (
        _get_date_format(query),
        [pattern for pattern in map(_get_date_format, references) if pattern is not None],
    )
    return (
        1 - reference_formats.count(query_format) / len(reference_formats)
        if reference_formats and query_format is not None
        else math.nan
    )


def _score_inserted_prefix(query: CheckFeatures, *other_styles: Style | None) -> float:
    """Return the highest different-writer score of a legal amount prefix, over all splits."""
    if LEGAL_AMOUNT not in query.styles:
        return math.nan
    splits = zip(*np.split(query.styles[LEGAL_AMOUNT][1:], 2), strict=True)
    return max(score_different_writer(prefix, suffix, *other_styles) for prefix, suffix in splits)


def _compare_entry_pairs(query: CheckFeatures) -> tuple[dict[str, float], dict[str, float]]:
    """Return the different-writer scores of pairs of entries: the payee's, then the amount's.

    `nearest_halves` is the lowest score between a half of the payee and a half of the words, so
    one word by a second writer does not raise it.
    """
    payee, words, figures, date = (_pool_field_styles(query, field) for field in ENTRY_FIELDS)
    halves = (
        query.styles[field][HALF_SPAN_INDICES] if field in query.styles else [None]
        for field in (PAYEE, LEGAL_AMOUNT)
    )
    shared_scores = {
        "payee_against_words": score_different_writer(payee, words),
        "payee_against_figures": score_different_writer(payee, figures),
        "nearest_halves": min(score_different_writer(*pair) for pair in product(*halves)),
    }
    amount_scores = {
        "figures_against_date": score_different_writer(figures, date),
        "words_against_date": score_different_writer(words, date),
    }
    payee_scores = {"payee_against_date": score_different_writer(payee, date)}
    return shared_scores | payee_scores, shared_scores | amount_scores


def _mask_within_check_scores(scores: dict[str, float]) -> dict[str, float]:
    """Return `scores` with NaN for each comparison between entries of the same check."""
    return {
        name: score if name.endswith("against_references") else math.nan
        for name, score in scores.items()
    }


def _compare_handwriting(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> DetectorOutputs:
    reference_styles = [_pool_field_styles(reference, *ENTRY_FIELDS) for reference in references]

    @cache
    def score_against_references(*fields: Field) -> float:
        """Score `fields` against the references' entries: all, or the same ones if they are nearer.

        An account may always print its amounts in a font of their own.
        """
        style = _pool_field_styles(query, *fields)
        same_field_styles = [_pool_field_styles(reference, *fields) for reference in references]
        scores = [
            score_different_writer(style, find_writer_style(style, styles))
            for styles in (reference_styles, same_field_styles)
        ]
        return float(np.fmin.reduce(scores))

    def score_fields(*fields: Field) -> dict[str, float]:
        """Score `fields` against the other entries, the references, and both pooled."""
        field_style = _pool_field_styles(query, *fields)
        other_fields = [field for field in ENTRY_FIELDS if field not in fields]
        other_styles = [_pool_field_styles(query, field) for field in other_fields]
        # A typed check may have several fonts, so one matching entry is enough.
        other_style = (
            find_writer_style(field_style, other_styles)
            if query.is_typed
            else pool_styles(*other_styles)
        )
        writer_style = find_writer_style(other_style, reference_styles)
        return {
            "against_entries": score_different_writer(field_style, other_style),
            "against_entries_and_writer": score_different_writer(
                field_style, other_style, writer_style
            ),
            "against_references": score_against_references(*fields),
            # A poor image, or a signer with no reference, raises the other entries' score too.
            "excess_against_references": score_against_references(*fields)
            - float(np.fmax(score_against_references(*other_fields), 0)),
        }

    # The line detector may have selected the wrong line for one entry.
    field_scores = sorted(
        score for score in map(score_against_references, ENTRY_FIELDS) if not math.isnan(score)
    )
    unaltered_style = None if query.is_typed else _pool_field_styles(query, PAYEE, DATE)
    writer_style = find_writer_style(unaltered_style, reference_styles)
    nearest_score, second_nearest_score, *_ = *field_scores, math.nan, math.nan
    get_quads, (payee_scores, amount_scores) = query.layout.get_quads, _compare_entry_pairs(query)
    amount_scores |= score_fields(LEGAL_AMOUNT, COURTESY_AMOUNT)
    payee_scores |= score_fields(PAYEE)
    payee_scores["against_typed_entries"] = (
        payee_scores["against_entries"] if query.is_typed else math.nan
    )
    if query.is_typed:
        amount_scores = _mask_within_check_scores(amount_scores)
    amount_scores |= {
        "prefix_against_entries": _score_inserted_prefix(query, unaltered_style, None),
        "prefix_against_entries_and_writer": _score_inserted_prefix(
            query, unaltered_style, writer_style
        ),
        "words_against_references": score_against_references(LEGAL_AMOUNT),
        "figures_against_references": score_against_references(COURTESY_AMOUNT),
    }
    if query.has_only_payee_handwritten:
        payee_scores, amount_scores = map(_mask_within_check_scores, (payee_scores, amount_scores))
    writing_scores = {
        "all_entries": score_against_references(*ENTRY_FIELDS),
        "nearest_entry": nearest_score,
        "second_nearest_entry": second_nearest_score,
        "date_format": _measure_date_format_mismatch(query, references),
    }
    return {
        "writing_differs": DetectorOutput(writing_scores, get_quads(*ENTRY_FIELDS)),
        "payee_other_hand": DetectorOutput(payee_scores, get_quads(PAYEE)),
        "amount_other_hand": DetectorOutput(
            amount_scores, get_quads(LEGAL_AMOUNT, COURTESY_AMOUNT)
        ),
    }


def run_handwriting_detectors(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> DetectorOutputs:
    return _compare_signature(query, references) | _compare_handwriting(query, references)
