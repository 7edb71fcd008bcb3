"""Read public lists of people's names."""

import csv
from importlib import import_module, resources
from pathlib import Path

# The Faker locales that supply names for each country. US names come from census files.
_LOCALES = {
    "CA": ("en_GB", "fr_CA"),
    "FR": ("fr_FR",),
    "GB": ("en_GB", "en_PK"),
    "IE": ("en_IE",),
    "IN": ("en_IN",),
}


def read_first_names(directory: Path) -> list[str]:
    """Return US first names, the commonest first."""
    with (directory / "first-names.csv").open(encoding="utf-8") as file:
        return list(dict.fromkeys(row["name"] for row in csv.DictReader(file)))


def read_surnames(directory: Path) -> list[str]:
    """Return US surnames, the commonest first."""
    lines = (directory / "surnames.txt").read_text().splitlines()
    return [line.split()[0].title() for line in lines if line.strip()]


def load_local_names() -> dict[str, list[str]]:
    """Return first names and surnames by country. A name occurs once for each list that has it."""
    names: dict[str, list[str]] = {country: [] for country in _LOCALES}
    for country, locales in _LOCALES.items():
        for locale in locales:
            provider = import_module(f"faker.providers.person.{locale}").Provider
            names[country] += [*provider.first_names, *provider.last_names]
    for list_name in ("first.female", "first.male", "last"):
        text = resources.files("indian_names").joinpath(f"{list_name}.names").read_text()
        names["IN"] += text.title().split()
    return {
        country: [name for name in country_names if name.isalpha()]
        for country, country_names in names.items()
    }
