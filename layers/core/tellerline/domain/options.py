"""The processing options of an upload."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Annotated, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator

from tellerline.domain.caller_data import (
    ENVELOPE_KEY,
    MAX_ENVELOPE_BYTES,
    CallerData,
    extract_caller_data,
)
from tellerline.domain.countries import get_country
from tellerline.domain.errors import UsageError
from tellerline.domain.lists import LIST_KINDS
from tellerline.domain.model_versions import format_model_versions, parse_model_versions

DEFAULT_SUBSTITUTION_RATE = 0.01
SCREENING_LIST_KINDS = ("payees", "watchlist", "issued")
"""The kinds of list that a check is screened against."""
_DECLARED_AMOUNT = re.compile(
    r"[$£€₹]? ?((?:[0-9]{1,12}|[0-9]{1,3}(?:,[0-9]{2,3}){0,2},[0-9]{3})(?:[.][0-9]{1,2})?)"
)
ListVersion = Annotated[str | None, Field(pattern="^[0-9a-f]{64}$")]


class Options(CallerData):
    """An upload's options. On AWS they come from its S3 metadata, with hyphens for underscores."""

    model_config = ConfigDict(frozen=True)

    country: str = "US"
    as_of: date = Field(default_factory=date.today)
    """The day of presentment, against which a check is stale or post-dated."""
    substitution_rate: float = Field(default=DEFAULT_SUBSTITUTION_RATE, gt=0, le=0.2)
    """The target fraction of accepted fields that are wrong."""
    duplex: bool = False
    """Whether every page is followed by its other side."""
    interactive: bool = False
    """Whether the caller shows the `retake` hint, and may replace the item with a new picture."""
    declared: Decimal | None = None
    """The total that the depositor states. If it is set, the run's checks form one deposit."""
    to: str | None = None
    """The account that the checks are deposited to."""
    models: str | None = None
    """Versions to use in place of those in production, such as "notes=3,reader=2"."""
    payees: ListVersion = None
    watchlist: ListVersion = None
    issued: ListVersion = None
    payers: ListVersion = None
    policy: ListVersion = None

    @field_validator("country")
    @classmethod
    def _normalize_country(cls, code: str) -> str:
        return get_country(code).code

    @field_validator("models")
    @classmethod
    def _normalize_models(cls, text: str | None) -> str | None:
        return format_model_versions(parse_model_versions(text)) if text else None

    @field_validator("as_of", mode="before")
    @classmethod
    def _parse_iso_date(cls, value: object) -> object:
        # pydantic would take a string of digits for a Unix time.
        return date.fromisoformat(value.strip()) if isinstance(value, str) else value

    @field_validator("declared", mode="before")
    @classmethod
    def _parse_declared(cls, value: object) -> Decimal | None:
        if value is None:
            return None
        match = _DECLARED_AMOUNT.fullmatch(str(value).strip())
        if not match or not (amount := Decimal(match[1].replace(",", ""))):
            raise ValueError("Give an amount above 0 with at most two decimals, such as 1250.40.")
        return amount.quantize(Decimal("0.01"))

    @field_validator("to", mode="before")
    @classmethod
    def _parse_account(cls, value: object) -> str | None:
        if value is None:
            return None
        if not re.fullmatch("[0-9]{1,18}", digits := re.sub(r"[\s-]", "", str(value))):
            raise ValueError("Give an account number of at most 18 digits.")
        return digits

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Validate a caller's `values`. None selects the default."""
        try:
            options = cls.model_validate(
                {key.replace("-", "_"): value for key, value in values.items() if value is not None}
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            name, cause = (
                str(first_error["loc"][0]).replace("_", "-"),
                first_error["msg"].removeprefix("Value error, "),
            )
            cause = "Give a date as YYYY-MM-DD." if name == "as-of" else cause
            raise UsageError(f"Bad {name}. {cause}") from None
        if len(options.encode_envelope()) > MAX_ENVELOPE_BYTES:
            raise UsageError(
                f"The reference and the metadata have more than {MAX_ENVELOPE_BYTES} bytes as JSON."
            )
        return options

    @classmethod
    def from_metadata(cls, object_metadata: Mapping[str, str]) -> Self:
        """Validate an S3 object's metadata. Keys that name no option are the caller's own."""
        caller_fields = CallerData.model_fields.keys()
        options = cls.parse(
            {key: value for key, value in object_metadata.items() if key not in caller_fields}
        )
        reserved_names = {"origin", *cls.model_fields} - caller_fields
        caller_data = extract_caller_data(object_metadata, reserved_names)
        return options.model_copy(update=caller_data.model_dump(exclude_defaults=True))

    @property
    def pinned_versions(self) -> dict[str, str]:
        return parse_model_versions(self.models) if self.models else {}

    @property
    def list_versions(self) -> dict[str, str]:
        return {kind: version for kind in LIST_KINDS if (version := getattr(self, kind))}

    def with_default_lists(self, versions: Mapping[str, str]) -> Self:
        """Return these options with a list from `versions` for each kind that has none."""
        return self.model_copy(update={**versions, **self.list_versions})

    def to_metadata(self) -> dict[str, str]:
        """Return the options that were set explicitly, as an S3 object's metadata."""
        explicit_values = self.model_dump(
            mode="json", exclude=set(CallerData.model_fields), exclude_unset=True, exclude_none=True
        )
        if self.reference or self.metadata:
            explicit_values[ENVELOPE_KEY] = self.encode_envelope()
        return {name.replace("_", "-"): str(value) for name, value in explicit_values.items()}
