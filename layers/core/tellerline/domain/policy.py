"""The policy: the operator's settings for sending items to review. See docs/fraud.md."""

from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tellerline.domain.countries import get_country
from tellerline.domain.lists import StoredList

AmountLimit = Annotated[Decimal | None, Field(ge=0, decimal_places=2)]
DayCount = Annotated[int | None, Field(ge=0, le=36_500, strict=True)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
NonNegativeFloat = Annotated[float, Field(ge=0, strict=True)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(_Section):
    """Limits on a check's amount, in its own currency, and on its date."""

    amount_limit: AmountLimit = None
    unreferenced_amount_limit: AmountLimit = None
    """The amount limit for an account that has no reference checks."""
    stale_days: DayCount = None
    post_dated_days: DayCount = None


class QualityLimits(_Section):
    """The minimum (`least_`) or maximum (`most_`) of each measurement in `Quality`."""

    least_brightness: Fraction = 0.24
    most_black: Fraction = 0.4
    least_contrast: Fraction = 0.2
    most_blur: NonNegativeFloat = 3.1
    most_skew: NonNegativeFloat = 5.0
    most_cut_off: Fraction = 0.04
    most_folded: Fraction = 0.12
    most_streaks: NonNegativeFloat = 0.0
    most_speckle: NonNegativeFloat = 900.0
    least_pixels: NonNegativeFloat = 550.0
    least_inches: NonNegativeFloat = 4.0
    most_inches: NonNegativeFloat = 11.0


class Policy(Limits, StoredList):
    kind = "policy"
    suspect_rate: Annotated[float, Field(ge=0.001, le=0.2, strict=True)] = 0.01
    keep_images_days: Annotated[int, Field(ge=1, le=36_500, strict=True)] = 90
    cutoff_hour: Annotated[int, Field(ge=1, le=24, strict=True)] = 24
    time_zone: ZoneInfo | None = None
    """None selects the time zone of the machine that processes the item."""
    skip_weekends: Annotated[bool, Field(strict=True)] = False
    require_mobile_endorsement: Annotated[bool, Field(strict=True)] = False
    credit_codes: list[Annotated[str, Field(pattern="^[0-9]{1,3}$")]] = []
    """The transaction codes that mark a check record (X9 type 25) as a deposit ticket."""
    countries: dict[str, Limits] = {}
    quality: QualityLimits = QualityLimits()

    @field_validator("countries")
    @classmethod
    def _normalize_countries(cls, limits_by_country: dict[str, Limits]) -> dict[str, Limits]:
        normalized = {get_country(code).code: limits for code, limits in limits_by_country.items()}
        if len(normalized) < len(limits_by_country):
            raise ValueError("two keys name the same country")
        return normalized

    def get_limits(self, country_code: str) -> Limits:
        """Return the general limits, overridden by those that are set for `country_code`."""
        values: dict[str, object] = {}
        for limits in (self, self.countries.get(country_code, Limits())):
            values |= limits.model_dump(include=set(Limits.model_fields), exclude_none=True)
        return Limits.model_validate(values)
