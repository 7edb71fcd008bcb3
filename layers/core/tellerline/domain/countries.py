"""Per-country data: currency, code line layout, languages and date formats."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from tellerline.domain.errors import UsageError
from tellerline.domain.periods import Period


@dataclass(frozen=True)
class Currency:
    """A currency's signs and words. Words are in lower case, without accents or spaces."""

    code: str
    signs: tuple[str, ...]
    """The signs that are printed beside the courtesy amount, the commonest first."""
    units: tuple[str, ...]
    """The names of the main unit, such as "dollars"."""
    subunits: tuple[str, ...]
    """The subunit's names. Empty if amounts are always whole."""
    names: tuple[str, ...] = ()
    """Other words on a check that distinguish it from a currency with the same units."""

    @property
    def unit_spellings(self) -> list[str]:
        """Each word that may name the main unit in an amount in words."""
        return sorted({*self.units, *self.names, self.code.lower()})


@dataclass(frozen=True)
class Country:
    code: str
    currency: Currency
    validity: Period
    """How long after its date a check is still paid."""
    code_line: Literal["on_us", "serial_first", "french", "brazilian", "whole"] = "whole"
    """The code line's layout. `whole` means that it is unknown, so the line is not split."""
    code_font: Literal["E-13B", "CMC-7", "OCR-A", "OCR-B"] = "E-13B"
    bank_code: str = r"\d+"
    """A regular expression for the routing number in the code line. `-` is the E-13B dash."""
    routing_weights: tuple[int, ...] = ()
    """The checksum weights: the weighted sum of the routing digits is a multiple of ten."""
    encoded_amount_length: int = 10
    foreign_transaction_code: str | None = None
    """The code at the end of the on-us field that marks a check in another currency."""
    is_account_on_face: bool = False
    """Whether the account number is printed on the face, and not in the code line."""
    languages: tuple[str, ...] = ("en",)
    has_unread_language: bool = False
    """Whether the amount in words may be in a language or script that the reader lacks."""
    date_orders: Mapping[str, float] = field(default_factory=lambda: {"dmy": 1.0, "ymd": 0.02})
    """The relative frequency of each order of day, month and year in numeric dates."""
    era_offset: int = 0
    """The offset in years of a second calendar, such as the Buddhist one."""
    has_town_in_date: bool = False
    """Whether the date line also names the place of issue."""
    decimal_marks: str = ".-="
    """The characters that may separate the cents, the most common first."""
    group_marks: str = ","
    """The thousands separators."""
    uses_lakhs: bool = False
    """Whether digits are grouped in the Indian way, as in 1,20,000."""
    whole_amount_weight: float = 0.2
    """The relative weight of a round amount that is written without cents."""
    may_omit_cents_in_words: bool = False
    """Whether the form says "cents as in figures", so the amount in words may omit the cents."""
    has_crossings: bool = True
    """Whether "not negotiable" on a check is a crossing, which leaves it payable."""
    validity_by_routing: Mapping[str, Period] = field(default_factory=dict)
    """The periods that replace `validity` for particular issuers, by routing number."""


_DOLLARS, _CENTS = ("dollars", "dollar"), ("cents", "cent", "cts")
_EUR = Currency(
    "EUR", ("€", "EUR"), ("euros", "euro", "eur"),
    (*_CENTS, "centimes", "centime", "centimos", "centimo", "centesimi", "centesimo"),
)  # fmt: skip
_HALF_YEAR, _US_TREASURY_ROUTING = Period(months=6), "000000518"
_CONTINENTAL_EUROPE_DEFAULTS = Country(
    "", _EUR, Period(days=8), decimal_marks=",.", group_marks=".", whole_amount_weight=1.0,
    has_town_in_date=True,
)  # fmt: skip
_FRANCE = replace(
    _CONTINENTAL_EUROPE_DEFAULTS,
    code="FR",
    validity=Period(months=12, days=8),
    code_line="french",
    code_font="CMC-7",
    bank_code=r"\d{12}",
    languages=("fr",),
)

COUNTRIES = {
    country.code: country
    for country in (
        Country(
            "US",
            Currency(
                "USD",
                ("$", "USD", "US$", "$US"),
                (*_DOLLARS, "usdollars"),
                _CENTS,
                ("usfunds", "unitedstatesdollars"),
            ),
            _HALF_YEAR,
            "on_us",
            bank_code=r"\d{9}",
            routing_weights=(3, 7, 1) * 3,
            date_orders={"mdy": 1.0, "ymd": 0.02},
            decimal_marks=".",
            has_crossings=False,
            validity_by_routing={_US_TREASURY_ROUTING: Period(months=12)},
        ),
        Country(
            "CA",
            Currency("CAD", ("$", "CAD", "CDN"), _DOLLARS, (*_CENTS, "sous"), ("canadiandollars",)),
            _HALF_YEAR,
            "on_us",
            bank_code=r"\d{5}-\d{3}",
            foreign_transaction_code="45",
            languages=("en", "fr"),
            date_orders={"mdy": 0.5, "dmy": 0.5, "ymd": 0.5},
            decimal_marks=".,",
            has_crossings=False,
        ),
        Country(
            "GB",
            Currency("GBP", ("£", "GBP"), ("pounds", "pound"), ("pence", "p"), ("poundssterling",)),
            _HALF_YEAR,
            "serial_first",
            bank_code=r"\d{2}-?\d{4}",
            encoded_amount_length=11,
        ),
        Country("IE", _EUR, _HALF_YEAR, "serial_first", bank_code=r"\d{2}-?\d{4}"),
        Country(
            "AU",
            Currency("AUD", ("$", "A$", "AUD"), _DOLLARS, _CENTS, ("australiandollars",)),
            Period(months=15),
            "serial_first",
            bank_code=r"\d{3}-?\d{3}",
        ),
        Country(
            "SG",
            Currency("SGD", ("$", "S$", "SGD"), _DOLLARS, _CENTS, ("singaporedollars",)),
            _HALF_YEAR,
            "serial_first",
            bank_code=r"\d{4}-?\d{3}",
        ),
        Country(
            "MY",
            Currency("MYR", ("RM",), ("ringgit",), ("sen", *_CENTS), ("ringgitmalaysia",)),
            _HALF_YEAR,
            "serial_first",
            bank_code=r"\d{2}-?\d{5}",
            has_unread_language=True,
        ),
        Country(
            "IN",
            Currency(
                "INR",
                ("₹", "Rs", "Rs."),
                ("rupees", "rupee", "rs"),
                ("paise", "paisa"),
                ("indianrupees",),
            ),
            Period(months=3),
            "serial_first",
            bank_code=r"\d{9}",
            encoded_amount_length=13,
            is_account_on_face=True,
            decimal_marks=".=-",
            uses_lakhs=True,
            whole_amount_weight=1.0,
        ),
        _FRANCE,
        replace(
            _FRANCE,
            code="NC",
            currency=Currency(
                "XPF",
                ("F", "XPF", "CFP", "FCFP"),
                ("francs", "francscfp", "fcfp", "xpf", "frs"),
                (),
                ("francspacifique",),
            ),
            code_line="whole",
        ),
        replace(
            _CONTINENTAL_EUROPE_DEFAULTS,
            code="BE",
            code_font="OCR-B",
            languages=("fr_BE", "de"),
            has_unread_language=True,
        ),
        replace(
            _CONTINENTAL_EUROPE_DEFAULTS,
            code="DE",
            code_font="OCR-A",
            languages=("de",),
            may_omit_cents_in_words=True,
        ),
        replace(
            _CONTINENTAL_EUROPE_DEFAULTS,
            code="IT",
            validity=Period(days=15),
            code_font="CMC-7",
            languages=("it",),
        ),
        replace(
            _CONTINENTAL_EUROPE_DEFAULTS,
            code="PT",
            code_font="OCR-B",
            languages=("pt",),
            date_orders={"ymd": 1.0, "dmy": 1.0},
        ),
        replace(
            _CONTINENTAL_EUROPE_DEFAULTS,
            code="BR",
            currency=Currency("BRL", ("R$",), ("reais", "real"), ("centavos", "centavo")),
            validity=Period(days=60),
            code_line="brazilian",
            code_font="CMC-7",
            bank_code=r"\d{7}",
            languages=("pt",),
            may_omit_cents_in_words=True,
        ),
        Country(
            "MX",
            Currency("MXN", ("$", "MXN"), ("pesos", "peso"), ("centavos", "centavo")),
            Period(months=1),
            languages=("es",),
            has_town_in_date=True,
            decimal_marks=".",
        ),
        Country(
            "HK",
            Currency(
                "HKD", ("HK$", "$", "HKD"), (*_DOLLARS, "hkdollars"), _CENTS, ("hongkongdollars",)
            ),
            _HALF_YEAR,
            has_unread_language=True,
        ),
        Country(
            "TH",
            Currency("THB", ("THB",), ("baht",), ("satang", "satangs")),
            _HALF_YEAR,
            has_unread_language=True,
            era_offset=543,
        ),
    )
}


def get_country(code: str) -> Country:
    normalized_code = code.strip().upper()
    try:
        return COUNTRIES["GB" if normalized_code == "UK" else normalized_code]
    except KeyError:
        known_codes = ", ".join(COUNTRIES)
        raise UsageError(
            f"Unknown country {code[:8]!r}. The known ones are {known_codes}."
        ) from None
