"""Compute the accuracy measures of check recognition.

READ (read rate) is accepted / all. SUBS (substitution rate) is wrong and accepted / accepted. REC
(recognition rate) is correct and accepted / all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tellerline.domain.result import Box

_Z_SCORE_95 = 1.96


@dataclass(frozen=True)
class Outcome:
    """The result for one field of one image."""

    path: Path
    group: str
    field: str
    truth: str | None
    value: str | None
    is_correct: bool
    confidence: float
    accepted: bool
    box: Box | None = None


@dataclass(frozen=True)
class Rate:
    """A proportion, stored as `count` out of `total`."""

    count: int
    total: int

    @property
    def fraction(self) -> float:
        return self.count / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson score interval."""
        n, p = self.total, self.fraction
        half_width = _Z_SCORE_95 * math.sqrt(n * p * (1 - p) + _Z_SCORE_95**2 / 4)
        low, high = (
            (self.count + _Z_SCORE_95**2 / 2 + sign * half_width) / (n + _Z_SCORE_95**2)
            for sign in (-1, 1)
        )
        return max(low, 0), min(high, 1)

    def __str__(self) -> str:
        return f"{self.fraction:.1%} ({self.count}/{self.total})" if self.total else "-"

    def format_with_interval(self) -> str:
        low, high = self.interval
        return f"{self} [{low:.0%}-{high:.0%}]" if self.total else "-"


@dataclass(frozen=True)
class OperatingPoint:
    """The counts that result from accepting every reading at or above `confidence`."""

    confidence: float
    read: int
    """The number of accepted values."""
    wrong: int
    """The number of accepted values that are wrong."""


def compute_curve(predictions: Sequence[tuple[float, bool]]) -> list[OperatingPoint]:
    """Return the operating points of `predictions`, which are (confidence, is correct) pairs."""
    points, read_count, error_count = [], 0, 0
    for confidence, tied_predictions in groupby(
        sorted(predictions, reverse=True), key=lambda prediction: prediction[0]
    ):
        correct_flags = [is_correct for _, is_correct in tied_predictions]
        read_count, error_count = (
            read_count + len(correct_flags),
            error_count + correct_flags.count(False),
        )
        points.append(OperatingPoint(confidence, read_count, error_count))
    return points


def find_best_point(points: Sequence[OperatingPoint], substitution_rate: float) -> OperatingPoint:
    """Return the point with the most correct values whose SUBS is at most `substitution_rate`."""
    eligible = (point for point in points if point.wrong <= substitution_rate * point.read)
    return max(
        eligible, key=lambda point: point.read - point.wrong, default=OperatingPoint(1.0, 0, 0)
    )


@dataclass(frozen=True)
class Measures:
    """The rates of one field, and its operating points by descending confidence."""

    rates: dict[str, Rate]
    """The rates by key.

    "read", "subs" and "rec" are READ, SUBS and REC. "top" is the accuracy of the most probable
    value with no threshold. "best_rec" is REC at the best threshold for the target substitution
    rate.
    """
    curve: list[OperatingPoint]


def compute_measures(outcomes: Sequence[Outcome], substitution_rate: float) -> Measures:
    """Compute the rates of `outcomes`.

    An image without the field counts only towards SUBS, and only if a value was accepted.
    """
    labelled = [outcome for outcome in outcomes if outcome.truth is not None]
    accepted = [outcome for outcome in outcomes if outcome.accepted]
    points = compute_curve(
        [
            (outcome.confidence, outcome.is_correct)
            for outcome in outcomes
            if outcome.value is not None
        ]
    )
    best = find_best_point(points, substitution_rate)
    rates = {
        "top": Rate(sum(outcome.is_correct for outcome in labelled), len(labelled)),
        "read": Rate(sum(outcome.accepted for outcome in labelled), len(labelled)),
        "subs": Rate(sum(not outcome.is_correct for outcome in accepted), len(accepted)),
        "rec": Rate(sum(outcome.is_correct for outcome in accepted), len(labelled)),
        "best_rec": Rate(best.read - best.wrong, len(labelled)),
    }
    return Measures(rates, points)


def compute_measures_by_field(
    outcomes: Sequence[Outcome], substitution_rate: float
) -> dict[tuple[str, str], Measures]:
    """Compute each field's measures overall and, if there are several groups, per group."""
    groups = list(dict.fromkeys(outcome.group for outcome in outcomes))
    measures_by_field = {}
    for field in dict.fromkeys(outcome.field for outcome in outcomes):
        field_outcomes = [outcome for outcome in outcomes if outcome.field == field]
        measures_by_field[field, "all"] = compute_measures(field_outcomes, substitution_rate)
        for group in groups if len(groups) > 1 else []:
            if group_outcomes := [outcome for outcome in field_outcomes if outcome.group == group]:
                measures_by_field[field, group] = compute_measures(
                    group_outcomes, substitution_rate
                )
    return measures_by_field


HEADINGS = ("Field", "Set", "Top reading", "READ", "SUBS", "REC", "REC, best threshold")


def format_table_rows(measures_by_field: dict[tuple[str, str], Measures]) -> list[tuple[str, ...]]:
    return [
        (
            field * (group == "all"),
            group,
            *(
                rate.format_with_interval() if name in ("subs", "rec") else str(rate)
                for name, rate in measures.rates.items()
            ),
        )
        for (field, group), measures in measures_by_field.items()
    ]
