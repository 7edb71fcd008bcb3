"""The accuracy measures: read rate, substitution rate and recognition rate."""

from pathlib import Path

import pytest

from tellerline_training.evaluation.measures import Outcome, Rate, compute_measures


def make_outcome(true_value, value, confidence, accepted):
    return Outcome(
        Path(), "set", "amount", true_value, value, true_value == value, confidence, accepted
    )


def test_compute_measures_returns_the_read_substitution_and_recognition_rates():
    rates = compute_measures(
        [
            make_outcome("1", "1", 0.99, True),
            make_outcome("2", "2", 0.95, True),
            make_outcome("3", "8", 0.90, True),
            make_outcome("4", "4", 0.50, False),
            make_outcome("5", None, 0.0, False),
            make_outcome(None, "6", 0.92, True),
        ],
        0.01,
    ).rates
    assert rates == {
        "top": Rate(3, 5),
        "read": Rate(3, 5),
        "subs": Rate(2, 4),
        "rec": Rate(2, 5),
        "best_rec": Rate(2, 5),
    }


def test_a_threshold_cannot_separate_equal_confidences():
    tied = [make_outcome("1", "1", 0.9, True), make_outcome("2", "7", 0.9, True)]
    assert compute_measures(tied, 0.01).rates["best_rec"] == Rate(0, 2)


def test_the_interval_is_the_wilson_score_interval():
    assert Rate(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
