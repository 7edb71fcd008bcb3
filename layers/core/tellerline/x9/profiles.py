"""A receiving bank's requirements for a cash letter. docs/sending.md describes each setting."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from tellerline.checks.grammars.check_digits import is_valid_routing
from tellerline.domain.countries import COUNTRIES

INVALID_CHARACTER = re.compile("[^ -_a-~]")
"""Matches what no text field of a letter may hold: a backtick, or anything but printable ASCII."""


def _parse_digits(value: object, pattern: str, description: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(pattern, digits := re.sub("[ -]", "", value)):
        raise ValueError(f"must be a string of {description}")
    return digits


def parse_routing(value: object) -> str:
    """Return `value` as nine digits. Raise ValueError unless it is a valid US routing number."""
    routing = _parse_digits(value, "[0-9]{9}", "nine digits")
    if not is_valid_routing(routing, COUNTRIES["US"]):
        raise ValueError("fails the routing number's checksum")
    return routing


def _parse_credit_routing(value: object) -> str:
    return _parse_digits(
        value, "(?!0{8})[0-9]{9}", "nine digits, of which the first eight are not all 0"
    )


def _require_ascii(text: str) -> str:
    if INVALID_CHARACTER.search(text):
        raise ValueError("must be printable ASCII, without accents or backticks")
    return text


Routing = Annotated[str, BeforeValidator(parse_routing)]
Account = Annotated[
    str, BeforeValidator(lambda value: _parse_digits(value, "[0-9]{1,18}", "1 to 18 digits"))
]
Name = Annotated[str, AfterValidator(_require_ascii)]


class BankProfile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    origin: Routing | None = None
    destination: Routing | None = None
    origin_name: Name = Field(default="", max_length=18)
    destination_name: Name = Field(default="", max_length=18)
    contact_name: Name = Field(default="", max_length=14)
    contact_phone: Annotated[
        str, BeforeValidator(lambda value: _parse_digits(value, "[0-9]{10}", "ten digits"))
    ] = ""
    encoding: Literal["ebcdic", "ascii"] = "ebcdic"
    standard_level: Literal["03", "30", "35"] = "35"
    bundle_size: int = Field(default=300, ge=1, le=4999, strict=True)
    """The checks per bundle. At most 4999, so that with a credit each the count has four digits."""
    credit_record: Literal[61, 62] | None = None
    credit_routing: Annotated[str, BeforeValidator(_parse_credit_routing)] | None = None
    """A bank's internal number for deposit tickets, which need not have a checksum."""
    credit_account: Account | None = None
    credits_in_totals: bool = Field(default=False, strict=True)
    require_back: bool = Field(default=True, strict=True)
