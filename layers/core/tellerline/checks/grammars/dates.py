"""The date grammar."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date
from string import ascii_lowercase, digits

import numpy as np

from tellerline.checks.grammars.languages import LANGUAGES
from tellerline.checks.grammars.ranking import Ranking, rank_values
from tellerline.checks.lattice import ErrorRates, Lattice, Matrix, decode_greedily
from tellerline.domain.countries import Country

_ERROR_RATES = ErrorRates(substitution=3e-4, deletion=3e-4, insertion=6e-4, smoothing_exponent=0.75)
_YEARS_BACK, _YEARS_AHEAD = 89, 10
_CANDIDATE_COUNT = 30
# The prior odds of a date in the last _RECENT_MONTHS. They are far below the empirical odds, which
# would cause stale dates to be decoded as recent ones.
_RECENT_MONTHS, _RECENT_ODDS = 6, 4
_REMOTE_YEAR_ODDS, _MAX_AMBIGUOUS_AGE = 0.01, 30
_CAPTIONS = ("date", "ate", "date.", "ate.", "le")
"""The captions that a date's crop may begin with. The crop can cut off the first letter."""
_TOWN_LETTER_WEIGHT, _TOWN_TERMINATORS = 0.9, (",", "le", ",den", ",li", ",a", ".a", ",em")
_SPACE_WEIGHT, _MAX_SPACED_GROUP_COUNT = 0.3, 4
"""A space may separate a date's parts. More groups of digits than this are single boxed digits."""
_CENTURIES, _UNUSED_CENTURY_WEIGHT = ("19", "20"), 0.05
"""A form may preprint one of these centuries, and the writer may write the whole year beside it."""
_INCOMPLETE_DATE_WEIGHT = 0.2
"""The weight of a text with only two of the three parts, such as "12/27", which is no date."""


def _match_town(lattice: Lattice) -> Matrix:
    """Return the forward vector after a place name, such as "Paris, le"."""
    letter = _TOWN_LETTER_WEIGHT * lattice.match_any(*ascii_lowercase, *".,-")
    town = lattice.start @ lattice.match_repeated(letter)
    # One or two letters before a space may be misread digits of the day.
    long_town = town @ letter @ letter @ letter
    return town @ lattice.match_any(*_TOWN_TERMINATORS) + _SPACE_WEIGHT * long_town @ lattice[" "]


def _compute_order_likelihoods(
    order: str, part_operators: dict[str, Matrix], separator: Matrix, start: Matrix, end: Matrix
) -> Matrix:
    """Return the likelihood of every (year, month, day), written in `order`, such as "mdy".

    `part_operators` has the lattice operators of every value of "y", "m" and "d".
    """
    first, second, third = (part_operators[letter] for letter in order)
    date_likelihoods = (start @ first @ separator) @ second @ (third @ end @ separator.T).T
    return np.asarray(np.einsum(f"{order[1]}{order[0]}{order[2]}->ymd", date_likelihoods))


def read_date(slots: Matrix, country: Country, as_of: date) -> Ranking[date]:
    """Rank the dates that `slots` may spell.

    `as_of` determines the century of a two-digit year. Years more than one after `as_of.year` are
    weighted by _REMOTE_YEAR_ODDS.
    """
    lattice = Lattice(slots, f"{digits}{ascii_lowercase}/-., ", _ERROR_RATES)
    years = np.arange(as_of.year - _YEARS_BACK, as_of.year + _YEARS_AHEAD + 1)
    digit_pairs = lattice.stack_digit_pairs()
    calendar_years = [years + offset for offset in {0, country.era_offset}]
    short_years, zero_padded = (
        np.sum([digit_pairs[era_years % 100] for era_years in calendar_years], axis=0),
        digit_pairs[1:32],
    )
    long_years = np.sum(
        [
            digit_pairs[era_years // 100 % 100] @ digit_pairs[era_years % 100]
            for era_years in calendar_years
        ],
        axis=0,
    )
    century = _UNUSED_CENTURY_WEIGHT * lattice.match_any(*_CENTURIES)
    final_long_years = long_years + century @ long_years + long_years @ century
    optionally_padded = zero_padded.copy()
    optionally_padded[:9] += lattice.stack_operators(list(digits[1:]))
    languages = [LANGUAGES[name] for name in country.languages]
    prefixes = [prefix for language in languages for prefix in language.date_prefixes]
    start = lattice.start + lattice.advance(
        lattice.start, [*_CAPTIONS, *prefixes]
    ) @ lattice.match_optional(",")
    if country.has_town_in_date:
        start = start + _match_town(lattice)
    end = lattice.match_optional(".", "date") @ lattice.end
    connectors = [word for language in languages for word in language.date_connectors]
    group_count = len(re.findall(r"\d+", decode_greedily(slots)))
    separator = (
        lattice.match_any("/", "-", ".", *connectors)
        + _SPACE_WEIGHT * (group_count <= _MAX_SPACED_GROUP_COUNT) * lattice[" "]
        + 0.1 * lattice[","]
        + 0.02 * lattice["1"]
        + 0.002 * lattice.identity
    )
    date_likelihoods = np.zeros((len(years), 12, 31))
    for order, prior in country.date_orders.items():
        is_year_first = order == "ymd"
        short_year_weight = 0.02 if is_year_first else 1
        any_years = (
            long_years if is_year_first else final_long_years
        ) + short_year_weight * short_years
        date_likelihoods += prior * _compute_order_likelihoods(
            order,
            {"y": any_years, "m": optionally_padded[:12], "d": optionally_padded},
            separator,
            start,
            end,
        )
        boxed_parts = {
            "y": long_years + 0.1 * short_year_weight * short_years,
            "m": zero_padded[:12],
            "d": zero_padded,
        }
        date_likelihoods += prior * _compute_order_likelihoods(
            order, boxed_parts, lattice.identity, start, end
        )
    # After a day, a two-digit year needs a separator, or "May 2026" would be 20 May '26.
    years_by_order = {
        "mdy": final_long_years + 0.3 * lattice.match_any(*" .,-/") @ short_years,
        "dmy": final_long_years + 0.3 * short_years,
        "ymd": long_years,
    }
    for language in languages:
        month_name_parts = {
            "m": np.stack([lattice.match_any(*spellings) for spellings in language.months]),
            "d": optionally_padded @ lattice.match_optional(*language.ordinals),
        }
        for order, any_years in years_by_order.items():
            date_likelihoods += _compute_order_likelihoods(
                order,
                month_name_parts | {"y": any_years},
                lattice.match_optional(".", ",", "-", "/", ".,", *language.date_connectors),
                start,
                end,
            )
    age_in_years = as_of.year - years
    # With a nonzero `era_offset`, a two-digit year has two interpretations that are decades apart,
    # so one that is older than _MAX_AMBIGUOUS_AGE is penalized too.
    is_remote = (age_in_years < -1) | (
        (age_in_years > _MAX_AMBIGUOUS_AGE) & bool(country.era_offset)
    )
    date_likelihoods *= np.where(is_remote, _REMOTE_YEAR_ODDS, 1)[:, None, None]
    months_ago = 12 * age_in_years[:, None] + as_of.month - np.arange(1, 13)
    recency_odds = np.where((months_ago >= 0) & (months_ago <= _RECENT_MONTHS), _RECENT_ODDS, 1)
    date_likelihoods *= recency_odds[..., None]
    likelihoods = {}
    for index in np.argpartition(-date_likelihoods.ravel(), _CANDIDATE_COUNT)[
        :_CANDIDATE_COUNT
    ].tolist():
        with suppress(ValueError):  # An invalid date, such as 30 February.
            day = date(int(years[index // 372]), index // 31 % 12 + 1, index % 31 + 1)
            likelihoods[day] = float(date_likelihoods.flat[index])
    any_day = optionally_padded.sum(axis=0)
    last_part = lattice.match_any(*digits) + short_years.sum(axis=0) + long_years.sum(axis=0)
    incomplete_likelihood = float(start @ any_day @ lattice.match_any(*"/-.") @ last_part @ end)
    ranking = rank_values(
        lattice, likelihoods or {as_of: 0.0}, _INCOMPLETE_DATE_WEIGHT * incomplete_likelihood
    )
    # The recency prior affects the ranking, but must not reduce the misfit.
    best = ranking.best
    unweighted_likelihood = (
        likelihoods.get(best, 0.0) / recency_odds[best.year - years[0], best.month - 1]
    )
    return replace(ranking, misfit=lattice.compute_misfit(float(unweighted_likelihood)))
