"""The business day that an item belongs to."""

from calendar import SATURDAY
from datetime import date, datetime, timedelta

from tellerline.domain.policy import Policy


def get_business_day(received_at: datetime, policy: Policy) -> date:
    """Return the local date of `received_at`, or the next date from `cutoff_hour` on."""
    local_time = received_at.astimezone(policy.time_zone)
    day = local_time.date() + timedelta(days=local_time.hour >= policy.cutoff_hour)
    while policy.skip_weekends and day.weekday() >= SATURDAY:
        day += timedelta(days=1)
    return day
