"""Drift alarms, the criteria for a regression between model versions, and model lineage."""

from collections import Counter
from datetime import date
from types import SimpleNamespace

import pytest

from tellerline.domain.model_versions import parse_model_versions
from tellerline.operations.drift import DailyVersionStats, measure_drift
from tellerline_training.evaluation.comparison import Comparison, FieldComparison, FieldPrediction
from tellerline_training.lineage import compute_data_checksum, format_command

PREDICTIONS = {
    "right": FieldPrediction("1", True, False),
    "wrong": FieldPrediction("2", True, True),
    "unread": FieldPrediction("1", False, False),
}


@pytest.mark.parametrize(
    ("item_count", "read_count", "corrected_count", "expected"),
    [
        (1000, 900, 50, []),
        (1000, 820, 50, ["read_rate"]),
        (1000, 990, 100, ["correction_rate"]),
        (100_000, 88_000, 6000, []),
        (60, 50, 5, []),
        (40, 0, 40, []),
    ],
)
def test_a_drift_alarm_requires_a_large_and_statistically_significant_change(
    item_count, read_count, corrected_count, expected
):
    counts = Counter(items=item_count, read=read_count, corrected=corrected_count)
    baseline = Counter(items=10_000, read=9000, corrected=500)
    assert DailyVersionStats(date(2027, 1, 4), "reader", "2", counts, baseline).alarms == expected


def test_a_new_version_is_compared_with_the_earlier_days_of_its_predecessor():
    counters = {
        "totals#2027-01-01": {"reader_1_items": 500, "reader_1_read": 450, "notes_1_items": 900},
        "totals#2027-01-04": {"reader_2_items": 200, "reader_2_read": 120, "accept_items": 7},
    }
    stores = SimpleNamespace(rows=SimpleNamespace(read_counter=lambda key: counters.get(key, {})))
    (version_stats,) = measure_drift(stores, date(2027, 1, 4), 2)
    assert (version_stats.version, version_stats.baseline["items"], version_stats.alarms) == (
        "2",
        500,
        ["read_rate"],
    )


@pytest.mark.parametrize(
    ("transitions", "is_regression"),
    [
        ({("right", "right"): 98, ("right", "unread"): 2}, False),
        ({("right", "right"): 97, ("right", "unread"): 3}, True),
        ({("unread", "right"): 99, ("unread", "wrong"): 1}, True),
        ({("wrong", "unread"): 5}, False),
    ],
)
def test_an_extra_error_or_a_lower_recognition_rate_is_a_regression(transitions, is_regression):
    comparison = Comparison()
    for baseline, candidate in Counter(transitions).elements():
        comparison.add_field(
            FieldComparison("item", "amount", "1", PREDICTIONS[baseline], PREDICTIONS[candidate])
        )
    assert bool(list(comparison.list_regressions())) == is_regression


@pytest.mark.parametrize("text", ["reader", "reader=0", "reader=../1", "ocr=1", "notes=1,notes=2"])
def test_a_bad_model_version_is_refused(text):
    with pytest.raises(ValueError, match="Give"):
        parse_model_versions(text)


def test_lineage_depends_on_the_data_and_not_on_its_location(tmp_path):
    for name, content in (("a", "1"), ("b", "1"), ("c", "2")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "scan.png").write_text(content)
    first, moved, changed = (compute_data_checksum([tmp_path / name]) for name in "abc")
    assert first == moved != changed
    arguments = ["train", "notes", str(tmp_path / "a"), f"--out={tmp_path}/b", "s3://data/usd"]
    assert format_command(arguments) == "tellerline train notes a --out=b s3://data/usd"
