"""The legal amount grammar. Values are in cents."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from string import ascii_lowercase, digits

import numpy as np
from numpy.typing import NDArray

from tellerline.checks.grammars.figures import get_infix_signs
from tellerline.checks.grammars.languages import INDIAN_SCALES, LANGUAGES, Language
from tellerline.checks.grammars.ranking import Ranking, rank_values, select_beam_indices
from tellerline.checks.lattice import ErrorRates, Lattice, Matrix, decode_beam, decode_greedily
from tellerline.domain.countries import Country

_ERROR_RATES = ErrorRates(substitution=2e-3, deletion=6e-3, insertion=6e-3, smoothing_exponent=0.7)
_BEAM_WIDTH = 10
_CANDIDATE_COUNT = 40
_MIN_UNCONFIRMED_CENTS_PROBABILITY = 0.96
"""If the words omit the cents, the figures' cents are used only at this probability or above."""
_WHOLE_UNITS = r"([1-9]\d{0,2}(?:[,.]? ?\d{3}){0,2})[* ]*"
_IMPRINT_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:^|[^\d,]){_WHOLE_UNITS}(?:d[a-z'&* ]+?|and ?)([\do]{{2}}) ?c",
        # These forms also end an amount in words, so they must be the whole line, with a prefix.
        rf"^(?:pay|exactly|[$*])(?:exactly|[$* ])*{_WHOLE_UNITS}"
        r"(?:and ?(\d\d)/100[* ]*(?:dollars)?|dollars)[* ]*$",
    )
]
"""The amounts that a checkwriter imprints in figures, such as "EXACTLY 1,200 dols 00 cts"."""
_OMITTED_PREFIX = re.compile(r"(\d[,. ]*|[Il]|(?i:(hundred|thousand|million)\W*(and )?))$")
"""Matches text before an imprint's figures that may be part of the amount, such as a misread 1."""
_FILLER_WEIGHT = 0.9
Beam = tuple[NDArray[np.int64], Matrix]
"""Partial amounts in whole units, and each one's forward probability at each slot."""


class _BeamSearch:
    """A beam search over amounts in words, from the largest scale down."""

    def __init__(
        self,
        lattice: Lattice,
        language: Language,
        country: Country,
        required_cents: Collection[int],
        omitted_cents_prior: Matrix,
    ) -> None:
        """`omitted_cents_prior` has the probability of each cents value, if the words omit it."""
        self._lattice, self._language, self._country = lattice, language, country
        self._required_cents, self._omitted_cents_prior = required_cents, omitted_cents_prior
        self._scales = INDIAN_SCALES if country.uses_lakhs else language.scales
        numbers = {n: lattice.match_any(*spellings) for n, spellings in language.numbers.items()}
        self._hundred, self._conjunction = (
            lattice.match_any(*language.hundred),
            lattice.match_any(*language.conjunctions),
        )
        self._hundreds = {n: lattice.match_any(*words) for n, words in language.hundreds.items()}
        any_word = (
            sum((*numbers.values(), *self._hundreds.values())) + self._hundred + self._conjunction
        )
        compound_conjunction = lattice.match_optional(*language.compound_conjunctions)
        firsts = {first for first, _ in language.compounds.values()}
        leading = {first: numbers[first] @ compound_conjunction for first in firsts}
        for n, (first, second) in language.compounds.items():
            numbers[n] = leading[first] @ numbers[second]
        self._numbers = np.stack([numbers[n] for n in range(1, 100)])
        currency = country.currency
        self._unit = lattice.match_any(*currency.unit_spellings, *get_infix_signs(country))
        self._subunit = lattice.match_any(*currency.subunits)
        self._filler = lattice.match_repeated(_FILLER_WEIGHT * lattice["x"])
        # The preprinted currency unit, such as "dollars", may follow the written one.
        end = self._filler @ (lattice.end + 0.1 * self._unit @ lattice.end)
        self._line_end = lattice.match_optional(*language.suffixes) @ end
        self._endings = self._compute_ending_probabilities()
        any_word = any_word + sum(
            lattice.match_any(*spellings) for spellings in self._scales.values()
        )
        self._suffix_estimate = lattice.match_repeated(0.3 * any_word) @ self._endings.max(axis=0)

    def _compute_ending_probabilities(self) -> Matrix:
        """Return, per cents value and slot, the probability that the line ends in those cents."""
        lattice, language, country = self._lattice, self._language, self._country
        unit, subunit, line_end = self._unit, self._subunit, self._line_end
        optional_unit, optional_conjunction = (
            lattice.identity + unit,
            lattice.identity + self._conjunction,
        )
        denominator = lattice.match_any("/100", "/xx") + 0.05 * lattice.match_any("100", "/00", "/")
        cents_suffix = (denominator @ (optional_unit + subunit) + subunit) @ line_end
        digit_operators = lattice.stack_operators(list(digits))

        def match_digit_pairs(suffix: Matrix) -> Matrix:
            """Return the backward vectors of 00 to 99, each followed by `suffix`."""
            pairs = digit_operators @ (digit_operators @ suffix).T
            return pairs.transpose(0, 2, 1).reshape(100, -1)

        endings = match_digit_pairs(cents_suffix + 0.3 * optional_unit @ line_end)
        endings[:10] += np.array([[1.0]] + [[0.2]] * 9) * (digit_operators @ cents_suffix)
        endings[0] += lattice.match_any(*language.zero) @ cents_suffix
        if language.has_cents_after_slash:
            endings += match_digit_pairs(optional_unit @ line_end) @ lattice["/"].T
        # Allow a redundant "zero", as in "six hundred and zero 45/100".
        endings = (
            endings
            @ (optional_unit @ optional_conjunction @ (lattice.identity + 0.02 * lattice["zero"])).T
        )
        cents_in_words = (
            self._numbers
            @ (subunit @ line_end)
            @ (unit @ optional_conjunction + self._conjunction).T
        )
        cents_in_words += self._numbers @ line_end @ (unit @ optional_conjunction).T * 0.3
        # The subunit may come first, as in "and paise 25 only".
        subunit_first = 0.3 * (optional_unit @ optional_conjunction @ subunit).T
        endings[1:] += cents_in_words + self._numbers @ line_end @ subunit_first
        endings += match_digit_pairs(line_end) @ subunit_first
        no_cents = optional_unit @ (lattice.identity + 0.05 * self._conjunction) @ line_end
        endings += np.outer(self._omitted_cents_prior, no_cents)
        endings[1:] *= bool(country.currency.subunits)
        return endings

    def _prune(self, beams: list[Beam], place_value: int) -> Beam:
        values, vectors = (np.concatenate(part) for part in zip(*beams, strict=True))
        required_values = {
            cents // 100 // place_value * place_value for cents in self._required_cents
        }
        kept = select_beam_indices(
            values, vectors @ self._suffix_estimate, _BEAM_WIDTH, required_values
        )
        return values[kept], vectors[kept]

    def _append_numbers(self, beam: Beam, place_value: int, max_number: int) -> Beam:
        """Extend each amount in `beam` by `place_value` times each number up to `max_number`."""
        values, vectors = beam
        extended = (vectors @ self._numbers[:max_number]).reshape(-1, vectors.shape[1])
        return (np.arange(1, max_number + 1)[:, None] * place_value + values).ravel(), extended

    def _append_conjunction(self, beam: Beam) -> Beam:
        return beam[0], beam[1] + (beam[0] > 0)[:, None] * (beam[1] @ self._conjunction)

    def _append_group(self, beam: Beam, place_value: int, limit: int) -> Beam:
        """Extend each amount in `beam` by `place_value` times each number under `limit`."""
        with_conjunction, hundreds = self._append_conjunction(beam), []
        if limit > 100:
            values, vectors = self._append_numbers(with_conjunction, 100 * place_value, 9)
            hundreds += [(values, vectors @ self._hundred)]
            hundreds += [
                (
                    beam[0] + 100 * place_value,
                    self._language.bare_scale_weight * with_conjunction[1] @ self._hundred,
                )
            ]
            hundreds += [
                (beam[0] + n * place_value, with_conjunction[1] @ operator)
                for n, operator in self._hundreds.items()
            ]
            if place_value == 1:
                # "Twelve hundred" is valid only at the start.
                is_empty = beam[0] == 0
                values, vectors = self._append_numbers(
                    (beam[0][is_empty], beam[1][is_empty]), 100, 99
                )
                hundreds += [(values[values > 1000], vectors[values > 1000] @ self._hundred)]
            hundreds = [self._prune(hundreds, 100 * place_value)]
        remainders = [
            self._append_numbers(part, place_value, 99)
            for part in (with_conjunction, *map(self._append_conjunction, hundreds))
        ]
        return self._prune(hundreds + remainders, place_value)

    def compute_likelihoods(self) -> Counter[int]:
        lattice, language = self._lattice, self._language
        start = lattice.advance_optionally(lattice.start @ self._filler, language.prefixes)
        start = start + 0.5 * start @ self._unit
        beam: Beam = (np.zeros(1, np.int64), start[None])
        previous_place_value = 1000 * max(self._scales)
        for place_value, spellings in self._scales.items():
            scale = lattice.match_any(*spellings)
            values, vectors = self._append_group(
                beam, place_value, previous_place_value // place_value
            )
            bare_scale_beam = (
                beam[0] + place_value,
                language.bare_scale_weight * self._append_conjunction(beam)[1] @ scale,
            )
            scaled_beam = self._prune([(values, vectors @ scale), bare_scale_beam], place_value)
            beam, previous_place_value = (
                (
                    np.concatenate([beam[0], scaled_beam[0]]),
                    np.concatenate([beam[1], scaled_beam[1]]),
                ),
                place_value,
            )
        zero = np.zeros(1, np.int64), (start @ lattice.match_any(*language.zero))[None]
        nonzero_beam = beam[0][beam[0] > 0], beam[1][beam[0] > 0]
        whole_units, vectors = self._prune(
            [nonzero_beam, self._append_group(beam, 1, 1000), zero], 1
        )
        amounts = (whole_units[:, None] * 100 + np.arange(100)).ravel()
        likelihoods = (vectors @ self._endings.T).ravel() * (amounts > 0)
        # "Eighty-five cents" has no whole units at all.
        cents_alone = start @ self._numbers @ self._subunit @ self._line_end
        amounts, likelihoods = (
            np.append(amounts, np.arange(1, 100)),
            np.append(likelihoods, cents_alone),
        )
        amount_likelihoods: Counter[int] = Counter()
        for index in select_beam_indices(
            amounts, likelihoods, _CANDIDATE_COUNT, self._required_cents
        ):
            amount_likelihoods[int(amounts[index])] += likelihoods[index]
        return amount_likelihoods


def _parse_imprint(text: str) -> int | None:
    """Return the cents in `text` if it matches one of _IMPRINT_PATTERNS."""
    if match := next(filter(None, (pattern.search(text) for pattern in _IMPRINT_PATTERNS)), None):
        if _OMITTED_PREFIX.search(text[: match.start(1)]):
            return None
        return int(re.sub(r"\D", "", match[1]) + (match[2] or "00").lower().replace("o", "0"))
    return None


def read_legal_amount(
    slots: Matrix,
    country: Country,
    required_cents: Collection[int] = (),
    figures: Mapping[int, float] | None = None,
) -> Ranking[int]:
    """Rank the amounts that `slots` may spell. `required_cents` are always scored.

    `figures` has each courtesy amount's probability, for countries whose words may omit cents.
    """
    omitted_cents_prior = np.eye(100)[0]
    if figures and country.may_omit_cents_in_words:
        cents_probabilities = np.bincount(
            np.array(list(figures)) % 100, list(figures.values()), 100
        )
        is_confident = cents_probabilities.max() >= _MIN_UNCONFIRMED_CENTS_PROBABILITY
        omitted_cents_prior = (
            np.eye(100)[cents_probabilities.argmax()] if is_confident else np.full(100, 0.01)
        )
    lattice = Lattice(
        slots, f"{ascii_lowercase}{digits}/&+{get_infix_signs(country)}", _ERROR_RATES
    )
    likelihoods: Counter[int] = Counter()
    for language in country.languages:
        search = _BeamSearch(
            lattice, LANGUAGES[language], country, required_cents, omitted_cents_prior
        )
        likelihoods.update(search.compute_likelihoods())
    if _parse_imprint(decode_greedily(slots)):
        for text, probability in decode_beam(slots, 16):
            if cents := _parse_imprint(text):
                likelihoods[cents] += probability  # type: ignore[assignment]
    return rank_values(lattice, likelihoods)
