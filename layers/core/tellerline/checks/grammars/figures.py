"""The courtesy amount grammar. Values are in cents."""

from collections.abc import Collection
from string import ascii_lowercase, digits

import numpy as np

from tellerline.checks.grammars.ranking import Ranking, rank_values, select_beam_indices
from tellerline.checks.lattice import ErrorRates, Lattice, Matrix
from tellerline.checks.lines import RAISED
from tellerline.domain.countries import Country

MAX_DIGITS = 10
_ERROR_RATES = ErrorRates(substitution=3e-4, deletion=3e-4, insertion=3e-4, smoothing_exponent=0.75)
_BEAM_WIDTH, _CANDIDATE_COUNT = 24, 80
_TERMINATORS = f". , - -- .- ,- .-- ,-- / /- /= ./ ./- = {RAISED}=".split()
_ZERO_PADDING_WEIGHT, _CENTS_ALONE_WEIGHT = 0.2, 0.1


def _match_separator(lattice: Lattice, expected_marks: str, confusion_weight: float) -> Matrix:
    """Match `expected_marks`, or with `confusion_weight` a point or comma misread as the other."""
    return lattice.match_any(*expected_marks) + confusion_weight * lattice.match_any(
        *(m for m in ".," if m not in expected_marks)
    )


def get_infix_signs(country: Country) -> str:
    """Return the currency's signs that may replace the decimal mark, as in "12€50"."""
    return "€" if "€" in country.currency.signs else ""


def _get_sign_letters(country: Country) -> list[str]:
    """Return the currency's signs and code, without their symbols."""
    signs = {
        sign.lower().strip("$£€₹") for sign in (*country.currency.signs, country.currency.code)
    }
    return sorted(signs - {""})


def _compute_ending_probabilities(lattice: Lattice, country: Country) -> Matrix:
    """Return, for each cents value and slot, the probability that the line ends in those cents."""
    sign = lattice.match_optional(*_get_sign_letters(country), *country.currency.units[:1], "only")
    infix_sign = lattice.match_any(*get_infix_signs(country))
    end = sign @ lattice.match_repeated(lattice.match_any("*", ":") + infix_sign) @ lattice.end
    decimal_point = _match_separator(lattice, country.decimal_marks, 0.1) + lattice.match_any(
        RAISED, f".{RAISED}", ":"
    )
    decimal_point = decimal_point + infix_sign + infix_sign @ decimal_point
    denominator, line_end = (
        lattice.match_any("/100", "/xx"),
        lattice.match_optional("-", "/-") @ end,
    )
    digit_pairs = lattice.stack_digit_pairs()
    # The identity term allows cents with no decimal point, for superscript cents whose RAISED mark
    # the recognizer missed.
    endings = (
        digit_pairs
        @ (lattice.match_optional("/100", "/xx") @ line_end)
        @ (decimal_point + 0.004 * lattice.identity).T
    )
    endings += digit_pairs @ (denominator @ line_end) @ lattice.match_optional("and").T
    endings[::10] += (
        0.02
        * lattice.stack_operators(list(digits))
        @ line_end
        @ lattice[country.decimal_marks[0]].T
    )
    endings[0] += (
        decimal_point @ lattice.match_any("xx", "no") @ (lattice.identity + denominator) @ line_end
    )
    whole_amount_end = lattice.match_optional(*_TERMINATORS) @ end
    whole_amount_end += infix_sign @ lattice.match_any(*_TERMINATORS) @ end
    endings[0] += country.whole_amount_weight * whole_amount_end
    endings[1:] *= bool(country.currency.subunits)
    return endings


def read_courtesy_amount(
    slots: Matrix, country: Country, required_cents: Collection[int] = ()
) -> Ranking[int]:
    """Rank the amounts that `slots` may spell. `required_cents` are always scored.

    The search runs leftwards from the cents, so each digit's place value is known.
    """
    infix_signs = get_infix_signs(country)
    # "*" is a symbol and not a blank, so that it may pad the figures but not occur between digits.
    lattice = Lattice(slots, f"{digits}{ascii_lowercase}.,:/-=*{RAISED}{infix_signs}", _ERROR_RATES)
    digit_operators = lattice.stack_operators(list(digits))
    filler = lattice.match_repeated(lattice.match_any("*", "=", ":", *infix_signs))
    start = (
        lattice.start
        @ filler
        @ lattice.match_optional("amount", *_get_sign_letters(country))
        @ filler
    )
    zeros = _ZERO_PADDING_WEIGHT * start @ lattice["00"] @ lattice.match_repeated(lattice["0"])
    start = start + zeros
    group_separator = _match_separator(lattice, country.group_marks, 0.15)
    prefix_estimate = start @ lattice.match_repeated(
        0.5 * digit_operators.sum(axis=0) + group_separator
    )
    values, backward_vectors = np.arange(100), _compute_ending_probabilities(lattice, country)
    cents_alone = _CENTS_ALONE_WEIGHT * backward_vectors[1:] @ start
    candidates = []
    max_length = max(
        [lattice.character_count + 1, *(len(str(cents // 100)) for cents in required_cents)]
    )
    for digit_position in range(min(max_length, MAX_DIGITS)):
        place_value = 100 * 10**digit_position
        kept_indexes = select_beam_indices(
            values,
            backward_vectors @ prefix_estimate,
            _BEAM_WIDTH,
            {cents % place_value for cents in required_cents},
        )
        values, backward_vectors = values[kept_indexes], backward_vectors[kept_indexes]
        if digit_position:
            is_group_boundary = digit_position % 3 == 0 or (
                country.uses_lakhs and digit_position > 3 and digit_position % 2 == 1
            )
            backward_vectors = (
                backward_vectors
                @ (lattice.identity + (1 if is_group_boundary else 0.01) * group_separator).T
            )
        backward_vectors = (backward_vectors @ digit_operators.transpose(0, 2, 1)).reshape(
            -1, backward_vectors.shape[1]
        )
        values = (np.arange(10)[:, None] * place_value + values).ravel()
        has_no_leading_zero = values >= (place_value if digit_position else 1)
        candidates.append(
            (values[has_no_leading_zero], backward_vectors[has_no_leading_zero] @ start)
        )
    values, likelihoods = (np.concatenate(part) for part in zip(*candidates, strict=True))
    is_under_one_unit = values < 100
    likelihoods[is_under_one_unit] += cents_alone[values[is_under_one_unit] - 1]
    kept_indexes = select_beam_indices(values, likelihoods, _CANDIDATE_COUNT, required_cents)
    return rank_values(
        lattice,
        dict(zip(values[kept_indexes].tolist(), likelihoods[kept_indexes].tolist(), strict=True)),
    )
