"""The content detectors, which compare a check's values with its account's earlier ones."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from rapidfuzz import fuzz, process

from tellerline.checks.layout import Layout
from tellerline.checks.lines import Field
from tellerline.domain.result import Check
from tellerline.fraud.detectors import DetectorOutput, DetectorOutputs
from tellerline.fraud.features import CheckFeatures, get_top_probability
from tellerline.fraud.history import PastCheck
from tellerline.names.words import normalize_name

# The expected serial gap is _CHECKBOOK_SIZE, plus _CHECKS_PER_DAY for each day between two checks.
_CHECKBOOK_SIZE, _CHECKS_PER_DAY, _MIN_TREND_DAYS = 25, 0.5, 30
# The prior on the standard deviation of an account's log amounts, and its weight in checks.
_PRIOR_LOG_SIGMA, _PRIOR_CHECK_COUNT = 1.2, 4
# On the 0 to 100 scale of `fuzz.ratio`.
_SAME_PAYEE_SIMILARITY = 75


def _count_days_between(first: PastCheck, second: PastCheck) -> int:
    return abs((first.day - second.day).days) if first.day and second.day else 0


def _compare_serial(
    layout: Layout, query: PastCheck, history: Sequence[PastCheck]
) -> DetectorOutputs:
    """Measure the gap to the nearest earlier serial, relative to the days between the checks."""
    gaps = [
        (
            abs(query.serial - past.serial)
            / (_CHECKBOOK_SIZE + _CHECKS_PER_DAY * _count_days_between(query, past)),
            past.serial,
        )
        for past in history
        if query.serial is not None and past.serial is not None
    ]
    if not gaps:
        return {}
    gap, nearest = min(gaps)
    detail = f"It is {query.serial}, and the nearest is {nearest}."
    measures = {"log_gap": math.log1p(gap), "trend_error": _measure_trend_error(query, history)}
    return {
        "serial_out_of_sequence": DetectorOutput(measures, layout.get_quads(Field.MICR), detail)
    }


def _measure_trend_error(query: PastCheck, history: Sequence[PastCheck]) -> float:
    """Return how far the serial is from a Theil-Sen line through the earlier serials by date."""
    points = [(past.day.toordinal(), past.serial) for past in history if past.day and past.serial]
    if not (query.day and query.serial and points):
        return math.nan
    days, serials = (np.array(points, float) - (query.day.toordinal(), query.serial)).T
    day_gaps, serial_gaps = days[:, None] - days, serials[:, None] - serials
    if not (is_distant := day_gaps > _MIN_TREND_DAYS).any():
        return math.nan
    slope = np.median(serial_gaps[is_distant] / day_gaps[is_distant])
    tolerance = _CHECKBOOK_SIZE + abs(slope) * np.median(np.abs(days)) / 4
    return math.log1p(abs(np.median(serials - slope * days)) / tolerance)


def _compare_amount(
    layout: Layout, query: PastCheck, history: Sequence[PastCheck]
) -> DetectorOutputs:
    """Measure how far the log amount is above the mean of the earlier ones."""
    amounts = [past.amount for past in history if past.amount is not None]
    if not amounts or query.amount is None:
        return {}
    log_amounts = [math.log1p(amount) for amount in amounts]
    mean, count = fmean(log_amounts), len(amounts)
    squared_error = sum((log_amount - mean) ** 2 for log_amount in log_amounts)
    variance = (squared_error + _PRIOR_CHECK_COUNT * _PRIOR_LOG_SIGMA**2) / (
        count - 1 + _PRIOR_CHECK_COUNT
    )
    log_ratio = math.log1p(query.amount) - mean
    measures = {
        "log_ratio": log_ratio,
        "z_score": log_ratio / math.sqrt(variance * (1 + 1 / count)),
    }
    detail = f"Its highest earlier amount is {max(amounts)}."
    return {
        "amount_unusual": DetectorOutput(measures, layout.get_quads(Field.COURTESY_AMOUNT), detail)
    }


def _compare_payee(
    layout: Layout, query: PastCheck, history: Sequence[PastCheck]
) -> DetectorOutputs:
    """Measure the surprisal of a new payee, from the Good-Turing rate of new payees."""
    names = [normalize_name(past.payee) for past in history if past.payee]
    if not (names and query.payee):
        return {}
    similarities = process.cdist([normalize_name(query.payee), *names], names, scorer=fuzz.ratio)
    match_counts = (similarities >= _SAME_PAYEE_SIMILARITY).sum(axis=1)
    new_payee_rate = ((match_counts[1:] <= 1).sum() + 1) / (len(names) + 1)
    is_new = float(match_counts[0] == 0)
    measures = {"is_new": is_new, "surprisal": -is_new * math.log(new_payee_rate)}
    return {"payee_unfamiliar": DetectorOutput(measures, layout.get_quads(Field.PAYEE))}


def _compare_name(
    query: CheckFeatures, reference_checks: Sequence[Check], field: Field
) -> DetectorOutputs:
    """Measure how much the name in `field` differs from the most similar one of the references."""
    reading = getattr(query.check, field)
    names = [
        reference_name for check in reference_checks if (reference_name := getattr(check, field))
    ]
    if not reading or not names:
        return {}
    similarity, _, nearest = max(
        (
            fuzz.partial_ratio(normalize_name(reading.value), normalize_name(name.value)) / 100,
            -index,
            name,
        )
        for index, name in enumerate(names)
    )
    probability = min(map(get_top_probability, (reading, nearest)))
    detail = f'It reads "{reading.value}", and they read "{nearest.value}".'
    measures = {
        "dissimilarity": 1 - similarity,
        "confident_dissimilarity": (1 - similarity) * probability,
    }
    return {f"{field}_differs": DetectorOutput(measures, query.layout.get_quads(field), detail)}


def run_content_detectors(
    query: CheckFeatures, references: Sequence[CheckFeatures], history: Sequence[PastCheck]
) -> DetectorOutputs:
    """Compare `query` with `references` and with `history`, the account's other cleared checks."""
    if not references:
        return {}
    reference_checks = [reference.check for reference in references]
    query_values, past_checks = (
        PastCheck.from_check(query.check),
        [*map(PastCheck.from_check, reference_checks), *history],
    )
    return (
        _compare_serial(query.layout, query_values, past_checks)
        | _compare_amount(query.layout, query_values, past_checks)
        | _compare_payee(query.layout, query_values, past_checks)
        | _compare_name(query, reference_checks, Field.PAYER_NAME)
        | _compare_name(query, reference_checks, Field.BANK_NAME)
    )
