"""Drift detection: compares each model version's daily rates with those of the preceding days."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from tellerline.ledger.indexes import get_day_counter_name
from tellerline.ledger.stores import Stores
from tellerline.ledger.version_counts import parse_version_counts

BASELINE_DAYS = 14
RECENT_DAYS = 2
"""How many of the latest days can raise an alarm. Many corrections come a day late."""
_MIN_ITEM_COUNT = 50
# An alarm needs a change of at least the minimum size, with a z-score of at least `_MIN_Z_SCORE`.
_MIN_READ_RATE_DROP, _MIN_CORRECTION_RATE_RISE, _MIN_Z_SCORE = 0.05, 0.02, 3.0


@dataclass(frozen=True)
class DailyVersionStats:
    """The counts of one model version on one business day, with their baseline."""

    day: date
    name: str
    version: str
    counts: Counter[str]
    """The count of `items`, and how many of those were `read` and `corrected`."""
    baseline: Counter[str]
    """The same counts over all versions of the model, in the preceding `BASELINE_DAYS`."""

    def get_rate(self, measure: str) -> float:
        return self.counts[measure] / self.counts["items"]

    def is_recent(self, today: date) -> bool:
        return (today - self.day).days < RECENT_DAYS

    def _has_shifted(self, measure: str, min_change: float) -> bool:
        """Return whether the rate of `measure` differs significantly from the baseline's.

        This is a two-proportion z-test. The change must also have the sign and at least the size of
        `min_change`.
        """
        item_count, baseline_count = self.counts["items"], self.baseline["items"]
        if min(item_count, baseline_count) < _MIN_ITEM_COUNT:
            return False
        change = self.get_rate(measure) - self.baseline[measure] / baseline_count
        pooled_rate = (self.counts[measure] + self.baseline[measure]) / (
            item_count + baseline_count
        )
        standard_error = math.sqrt(
            pooled_rate * (1 - pooled_rate) * (1 / item_count + 1 / baseline_count)
        )
        return change / min_change >= 1 and abs(change) >= _MIN_Z_SCORE * standard_error

    @property
    def alarms(self) -> list[str]:
        shifts = {
            "read_rate": self._has_shifted("read", -_MIN_READ_RATE_DROP),
            "correction_rate": self._has_shifted("corrected", _MIN_CORRECTION_RATE_RISE),
        }
        return [name for name, has_shifted in shifts.items() if has_shifted]


def measure_drift(stores: Stores, last_day: date, day_count: int) -> Iterator[DailyVersionStats]:
    """Yield each version's statistics for each of the `day_count` days up to `last_day`."""
    days = [
        last_day - timedelta(days=age_days)
        for age_days in reversed(range(day_count + BASELINE_DAYS))
    ]
    daily_counts = [
        parse_version_counts(stores.rows.read_counter(get_day_counter_name(day))) for day in days
    ]
    for index in range(BASELINE_DAYS, len(days)):
        for (name, version), counts in sorted(daily_counts[index].items()):
            baseline = Counter[str]()
            for earlier_counts in daily_counts[index - BASELINE_DAYS : index]:
                baseline += sum(
                    (
                        version_counts
                        for key, version_counts in earlier_counts.items()
                        if key[0] == name
                    ),
                    Counter(),
                )
            if counts["items"]:
                yield DailyVersionStats(days[index], name, version, counts, baseline)
