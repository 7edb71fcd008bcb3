"""Generate random names, addresses and dates."""

import string
from datetime import date, timedelta

from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.locales import LOCALES
from tellerline_training.synthetic.sampling import RandomSampler

_STATES = (
    "AL AK AZ AR CA CO CT DE FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM "
    "NY NC ND OH OK OR PA RI SC SD TN TX UT VT VA WA WV WI WY"
)
_STREET_SUFFIXES = (
    "Street St St. Avenue Ave Ave. Road Rd Drive Dr. Lane Blvd Circle Way Court Place Pkwy"
)
_BUSINESS_SUFFIXES = (
    "Inc Inc. LLC Co. Company Corp Ltd Services Market Shop Club Group Store Supply Insurance"
)
_BANK_NAME_TEMPLATES = (
    "{} Bank|{} Bank|Bank of {}|First {} Bank|{} National Bank|{} Savings Bank|{} Credit Union|"
    "{} Bank & Trust|{} Federal Savings|{} Bank, N.A.|First Bank of {}|{} Bank Ltd|{} State Bank"
)
_ORGANIZATION_TEMPLATES = (
    "{business}|{business}|{business} of {place}|{person} and {person}|{person} or {person}|"
    "{place} County {word} Association|The {word} Foundation of {place}|Estate of {person}|"
    "{place} {word} Insurance Company|{person} Memorial Fund|{word} & {place} Services, Inc.|"
    "Department of {word} and {place} Affairs|{place} {word} Committee|{person} Living Trust"
)
# The initial consonants and the endings of syllables, for romanized non-English names.
_SYLLABLE_ONSETS = "b bh ch d dh g h j k kr l m n p pr r s sh sr t th v y n r m k s"
_SYLLABLE_ENDINGS = "a a a a i i u e ee o an ar am al esh it in ai ya"


_TOWN_LINE_TEMPLATES = {
    "AU": "{town} NSW {digits:.4}",
    "BR": "{digits:.5}-{digits[5]}{digits[6]}{digits[7]} {town}",
    "CA": "{town}, {province} "
    "{letters[0]}{digits[5]}{letters[1]} {digits[6]}{letters[2]}{digits[7]}",
    "GB": "{town} {letters[0]}{digits[0]} {digits[1]}{letters[1]}{letters[2]}",
    "HK": "{town}, Hong Kong",
    "IE": "{town} {letters[0]}{digits:.2} {letters[1]}{letters[2]}{digits[2]}{digits[3]}",
    "IN": "{town} - {digits:.6}",
    "PT": "{digits:.4}-{digits[4]}{digits[5]}{digits[6]} {town}",
    "SG": "Singapore {digits:.6}",
    "TH": "{town} {digits:.5}",
}
"""The last line of an address, by country. The default is five digits before the town."""


def _sample_by_rank(rng: RandomSampler, names: list[str]) -> str:
    """Sample from `names`, which is sorted by frequency, favouring the frequent ones."""
    return names[int(rng.log_uniform(10, len(names) + 9)) - 10]


def _sample_pseudoword(rng: RandomSampler) -> str:
    parts = (
        rng.choice(_SYLLABLE_ONSETS.split()) + rng.choice(_SYLLABLE_ENDINGS.split())
        for _ in range(3)
    )
    return "".join(list(parts)[: rng.randint(2, 3)]).title()


def sample_person_name(rng: RandomSampler, assets: GeneratorAssets) -> str:
    initial = rng.choice(string.ascii_uppercase)
    if rng.bernoulli(0.55):
        local_names = assets.local_names[rng.categorical({"IN": 8, "FR": 1, "GB": 1})]
        name_sources = (
            assets.world_names,
            assets.first_names,
            assets.surnames,
            *[local_names] * 4,
        )
        parts = [
            rng.choice(rng.choice(name_sources)) if rng.bernoulli(0.75) else _sample_pseudoword(rng)
            for _ in range(rng.randint(1, 3))
        ]
        return rng.categorical({"": 5, f"{initial}. ": 4, f"{initial}.": 1}) + " ".join(parts)
    first_name, surname = (
        _sample_by_rank(rng, assets.first_names),
        _sample_by_rank(rng, assets.surnames),
    )
    title = rng.categorical({"": 20, "Mr. ": 1, "Mrs ": 0.5, "Ms. ": 0.5, "Dr. ": 0.3, "M. ": 0.3})
    middle_initial = rng.categorical({"": 8, f"{initial}. ": 2, f"{initial} ": 1})
    return f"{title}{first_name} {middle_initial}{surname}"


def sample_phrase(rng: RandomSampler, assets: GeneratorAssets) -> str:
    text = " ".join(rng.choices(assets.words, k=rng.randint(1, 3)))
    text = rng.choice([text.title(), text.title(), text.capitalize(), text])
    return text + rng.categorical({"": 9, f" {rng.randint(1, 999)}": 1, f" #{rng.digits(4)}": 0.4})


def sample_party_name(
    rng: RandomSampler, assets: GeneratorAssets, uppercase_probability: float
) -> str:
    """Return a random name for a payee or a payer: a person or a business."""
    kind = rng.categorical({"person": 45, "business": 22, "shop": 13, "phrase": 20})
    if kind == "person":
        name = sample_person_name(rng, assets)
    elif kind == "business":
        name = rng.choice(assets.business_names)
        name = string.capwords(name) if name.isupper() or name.islower() else name
    elif kind == "shop":
        name = f"{rng.choice(assets.words).title()} {rng.choice(_BUSINESS_SUFFIXES.split())}"
    else:
        name = sample_phrase(rng, assets)
    return " ".join(
        (
            name.upper().replace("È", "E").replace("Û", "U")
            if rng.bernoulli(uppercase_probability)
            else name
        ).split()
    )


def sample_organization(rng: RandomSampler, assets: GeneratorAssets) -> str:
    """Return a name that is long enough to wrap onto a second row."""
    names = {
        "person": sample_person_name(rng, assets),
        "word": rng.choice(assets.words).title(),
    }
    names |= {
        "place": _sample_place_name(rng, assets),
        "business": rng.choice(assets.business_names),
    }
    return " ".join(rng.choice(_ORGANIZATION_TEMPLATES.split("|")).format(**names).split())


def sample_printed_date(rng: RandomSampler, issue_date: date, month_first: bool) -> str:
    """Return `issue_date` in a format that only software prints."""
    patterns = ["%d-%b-%Y", "%d-%b-%y", "%d%b%y", "%d %b %Y", "%Y/%m/%d", "%b %d %Y", "%b. %d, %Y"]
    numeric_patterns = ["%m/%d/%y", "%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m %d %y", "%m %d %Y"]
    patterns += numeric_patterns * 2 if month_first else ["%d/%m/%Y", "%d.%m.%Y", "%d %m %y"]
    text = issue_date.strftime(rng.choice(patterns))
    return text.upper() if rng.bernoulli(0.6) else text


def _sample_place_name(rng: RandomSampler, assets: GeneratorAssets) -> str:
    name = _sample_by_rank(rng, assets.surnames) if rng.bernoulli(0.5) else rng.choice(assets.words)
    return rng.categorical({"": 12, "San ": 1, "New ": 1, "North ": 0.5}) + name.title()


def sample_bank_name(rng: RandomSampler, assets: GeneratorAssets) -> str:
    letters = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(3, 5)))
    name = rng.choice(_BANK_NAME_TEMPLATES.split("|")).format(
        letters if rng.bernoulli(0.15) else _sample_place_name(rng, assets)
    )
    return name.upper() if rng.bernoulli(0.45) else name


def sample_address(rng: RandomSampler, assets: GeneratorAssets, country: str) -> list[str]:
    """Return the lines of a random postal address for `country`."""
    number, town = (
        int(rng.log_uniform(1, 30_000)),
        _sample_place_name(rng, assets) + rng.categorical({"": 6, "ville": 1, " City": 1}),
    )
    street = f"{number} {_sample_place_name(rng, assets)} {rng.choice(_STREET_SUFFIXES.split())}"
    unit = f"{rng.choice(['Apt.', 'Apt', 'Suite', 'Unit'])} {rng.randint(1, 400)}"
    lines = rng.categorical(
        {(street,): 14, (f"{street}, {unit}",): 2, (street, unit): 1, (f"P.O. Box {number}",): 1}
    )
    comma, state = rng.categorical({",": 5, "": 1}), rng.choice(_STATES.split())
    zip_code = rng.digits(5)
    town_line = f"{town}{comma} {state} {zip_code}"
    town_line += f"-{rng.digits(4)}" * rng.bernoulli(0.15)
    if country in ("FR", "BE", "NC"):
        lines, town_line = (
            (f"{number % 300} rue {_sample_place_name(rng, assets)}",),
            f"{rng.digits(5)} {town}",
        )
    elif country != "US":
        town_line = _TOWN_LINE_TEMPLATES.get(country, "{digits:.5} {town}").format(
            town=town,
            letters=rng.choices(string.ascii_uppercase, k=3),
            digits=zip_code + rng.digits(3),
            province=rng.choice(["ON", "QC", "BC", "AB", "Ontario"]),
        )
    is_uppercase = rng.bernoulli(0.5)
    return [line.upper() if is_uppercase else line for line in (*lines, town_line)]


def sample_date(rng: RandomSampler) -> date:
    first_year = rng.categorical({1960: 4, 2000: 7})
    return date(first_year, 1, 1) + timedelta(days=rng.randint(0, 40 * 365))


def format_date(rng: RandomSampler, issue_date: date, month_first: bool, language: str) -> str:
    """Return `issue_date` in a random handwritten format of `language`."""
    year = str(issue_date.year)[rng.categorical({0: 3, 2: 2}) :]
    if rng.bernoulli(0.4 if language in ("pt", "es") else 0.65):
        parts = [
            f"{value:0{width}}"
            for width in [rng.randint(1, 2)]
            for value in (issue_date.day, issue_date.month)
        ]
        if rng.bernoulli(0.06):
            return issue_date.isoformat()
        separator = rng.categorical({"/": 12, "-": 5, ".": 2, " / ": 1, " - ": 1})
        return separator.join([*(parts[::-1] if month_first else parts), year])
    if locale := LOCALES.get(language):
        text = rng.choice(locale.long_dates.split("|")).format(
            day=issue_date.day, month=locale.months.split()[issue_date.month - 1], year=year
        )
        return rng.categorical({text: 4, text.upper(): 1})
    month = f"{issue_date:%B}"
    if rng.bernoulli(0.45):
        month = month[
            : 4 if issue_date.month == 9 and rng.bernoulli(0.5) else 3
        ] + "." * rng.bernoulli(0.4)
    month = month.upper() if rng.bernoulli(0.2) else month
    ordinal_suffix = (
        "th"
        if 3 < issue_date.day < 21
        else {1: "st", 2: "nd", 3: "rd"}.get(issue_date.day % 10, "th")
    )
    day_text = f"{issue_date.day:0{rng.categorical({1: 4, 2: 1})}}" + ordinal_suffix * (
        rng.bernoulli(0.12)
    )
    year = year if rng.bernoulli(0.3) else str(issue_date.year)
    if month_first:
        return f"{month} {day_text}{rng.categorical({', ': 7, ' ': 2, ',': 1})}{year}"
    return rng.categorical({" ": 6, "-": 1}).join([day_text, month, year])


def sample_devanagari(rng: RandomSampler) -> str:
    """Return random letters that resemble a Hindi caption."""
    return "".join(rng.choices("अदकरपयधलखतसमबन ", k=rng.randint(3, 6))).strip() or "र"
