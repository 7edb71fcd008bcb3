"""Parsing of dates. A ranking's `misfit` is high when the grammar cannot produce the text."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellerline.checks.grammars.dates import read_date
from tellerline.domain.countries import COUNTRIES
from tests.specimens import build_slots

TODAY = date(2027, 1, 4)
DATE_FORMATS = [
    ("US", "%m/%d/%Y"),
    ("US", "%m-%d-%y"),
    ("US", "%B %d, %Y"),
    ("US", "%b. %d %Y"),
    ("GB", "%d.%m.%Y"),
    ("GB", "%d %b %y"),
    ("IN", "%d%m%Y"),
    ("SG", "%d%m%y"),
    ("CA", "%Y-%m-%d"),
]


def rank_dates(text, country_code="US"):
    return read_date(build_slots(text), COUNTRIES[country_code], TODAY)


@given(st.dates(date(1998, 1, 1), date(2028, 12, 31)), st.sampled_from(DATE_FORMATS))
def test_dates_round_trip(day, date_format):
    country_code, pattern = date_format
    ranking = rank_dates(day.strftime(pattern), country_code)
    assert ranking.best == day
    assert ranking.probabilities[day] > 0.9


@pytest.mark.parametrize(
    ("country_code", "text", "day"),
    [
        ("US", "Sept 3rd, 2026", "2026-09-03"),
        ("US", "1/2/27", "2027-01-02"),
        ("FR", "1er août 2026", "2026-08-01"),
        ("US", "June 12, 1958", "1958-06-12"),
        ("US", "3/4/2035", "2035-03-04"),
    ],
)
def test_informal_dates_are_parsed(country_code, text, day):
    assert rank_dates(text, country_code).best.isoformat() == day


@pytest.mark.parametrize(
    ("country_code", "text"),
    [
        ("US", "Tuesday, March 5, 2024"),
        ("US", "the 5th day of March, 2024"),
        ("US", "2024-MAR-05"),
        ("US", "3 5 2024"),
        ("US", "CHECK DATE 03/05/24"),
        ("US", "March 5 2024 Date"),
        ("US", "March 5 2024 20"),
        ("US", "March 5 19 2024"),
        ("GB", "5 3 24"),
        ("FR", "Paris le 05/03/2024"),
        ("FR", "Paris 05/03/24"),
        ("DE", "Berlin den 5.3.24"),
        ("US", "Mar 5 '24"),
        ("BR", "05 de 03 de 2024"),
        ("MX", "México, D.F. a 5 de marzo de 2024"),
    ],
)
def test_captions_places_and_spaces_keep_the_misfit_low(country_code, text):
    ranking = rank_dates(text, country_code)
    assert ranking.probabilities[date(2024, 3, 5)] > 0.8
    assert ranking.misfit < 5


def test_a_numeric_canadian_date_has_an_ambiguous_day_and_month():
    probabilities = rank_dates("03/04/2026", "CA").probabilities
    assert probabilities[date(2026, 3, 4)] == pytest.approx(0.5, abs=0.02)
    assert probabilities[date(2026, 4, 3)] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "02/30/2026",
        "25/12/2026",
        "12/27",
        "11/27",
        "December 2026",
        "Springfield",
        "Void after, Dec 5, 2026",
    ],
)
def test_an_invalid_date_has_a_high_misfit(text):
    assert rank_dates(text).misfit > 5


def test_the_gaps_of_a_boxed_date_with_a_missing_digit_are_not_separators():
    assert rank_dates("1 5 1 2 0 2 6", "IN").misfit > 5


@pytest.mark.parametrize("last_part", ["27", "2027"])
@pytest.mark.parametrize("separator", [" ", "/"])
def test_a_faint_separator_does_not_complete_a_date_of_two_parts(separator, last_part):
    slots = build_slots("1", {separator: 0.05, "": 0.95}, f"2/{last_part}")
    ranking = read_date(slots, COUNTRIES["US"], TODAY)
    assert ranking.probabilities[ranking.best] < 0.75
