"""A period of validity, in calendar months and days."""

import calendar
from dataclasses import dataclass
from datetime import date

from tellerline.domain.plurals import format_count


@dataclass(frozen=True)
class Period:
    months: int = 0
    days: int = 0

    def add_to(self, start: date) -> date:
        """Return the period's last day. A month from 31 January ends on the last of February."""
        year, month_index = divmod(start.year * 12 + start.month - 1 + self.months, 12)
        if year >= date.max.year:
            return date.max
        day = min(start.day, calendar.monthrange(year, month_index + 1)[1])
        ordinal = date(year, month_index + 1, day).toordinal() + self.days
        return date.fromordinal(min(ordinal, date.max.toordinal()))

    def __str__(self) -> str:
        counts = {"month": self.months, "day": self.days}
        parts = (format_count(count, unit) for unit, count in counts.items() if count)
        return " and ".join(parts) or "0 days"
