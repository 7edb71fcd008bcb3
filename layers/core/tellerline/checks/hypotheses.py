"""Field hypotheses: a field's best value, with the features that predict its confidence."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from tellerline.checks.grammars.code_line import is_valid_code_line, read_code_line
from tellerline.checks.grammars.dates import read_date
from tellerline.checks.grammars.free_text import SpellingModel
from tellerline.checks.grammars.payees import read_listed_payee
from tellerline.checks.grammars.ranking import Ranking, pool_rankings
from tellerline.checks.lattice import Matrix, decode_greedily, measure_uncertainty
from tellerline.checks.lines import ALPHABET, COVERED, RAISED, Field
from tellerline.domain.countries import Country
from tellerline.images.geometry import Quad
from tellerline.names.search import NameList
from tellerline.names.words import normalize_name

CANDIDATE_COUNT = 5
MIN_PROBABILITY = 1e-7
_FREE_TEXT_BEAM_WIDTH = 24
_FILLERS = "*=-_:/, "
# Matches the end of the payee caption. "Order of" alone may begin a name, so it matches only if
# "ORDER" is in upper case and the name has lower-case letters.
_CAPTION = re.compile(
    r"^((?i:(pay ?)?to ?the ?order ?of|(r?d)?er ?of|pay ?to)|ORDER ?(?i:of)(?=.*[a-z]{3})):? +"
)
LEGAL_FORM = re.compile(r"(?i)(?<=\w)[, ]+(ltd|limited|n\.? ?a|plc|berhad|bhd)\.?$")
"""Matches a bank name's legal suffix, which its small print has and its logo omits."""
# Caps the probability of a reading, which would be 1 if the beam had pruned every alternative.
_MAX_FREE_TEXT_PROBABILITY = 0.9995
# In nats. Inserting an unrecognized character costs more than this, so "12/27" is not accepted as
# 1/2/27.
_MAX_DATE_MISFIT = 5.0
_MAX_COVERED_PROBABILITY = 0.2
_PARTIAL_LINE_LAYOUTS = ("on_us", "serial_first")
"""The layouts whose parts are validated separately, so that a partial line may be accepted."""


@dataclass(frozen=True)
class LinePosteriors:
    """The recognizers' output for the rows of one field."""

    rows: list[Matrix]
    quads: list[Quad]
    field_probability: float
    """The probability that these rows are the field."""
    second_rows: list[Matrix] | None = None
    """The other recognizer's slots for the same rows, if the first one was uncertain."""
    refine: Callable[[], "LinePosteriors"] | None = None
    """Returns these posteriors with `second_rows`, if the second recognizer was deferred."""

    @property
    def readings(self) -> list[Matrix]:
        """Each recognizer's slots for all of the rows."""
        return [np.concatenate(rows) for rows in (self.rows, self.second_rows) if rows]

    @property
    def uncertainty(self) -> float:
        return sum(map(measure_uncertainty, self.rows))

    @property
    def is_covered(self) -> bool:
        """Whether part of the line is probably occluded."""
        column = ALPHABET.index(COVERED)
        return any(slots[:, column].sum() > _MAX_COVERED_PROBABILITY for slots in self.readings)

    def get_text(self, separator: str = " ") -> str:
        return separator.join(filter(None, map(decode_greedily, self.rows))).replace(RAISED, " ")


@dataclass(frozen=True)
class FieldHypothesis:
    value: str
    text: str
    posteriors: LinePosteriors
    evidence: dict[str, float]
    candidates: dict[str, float]
    misfit: float = 0.0
    is_vetoed: bool = False
    """Whether the value is never accepted, whatever its confidence."""


def compute_log_odds(probability: float) -> float:
    return math.log(max(probability, MIN_PROBABILITY) / max(1 - probability, MIN_PROBABILITY))


def _build_evidence(
    probability: float, misfit: float, character_count: int, posteriors: LinePosteriors
) -> dict[str, float]:
    return {
        "log_odds": compute_log_odds(probability),
        "log_misfit": math.log1p(misfit),
        "log_length": math.log1p(character_count),
        "log_field_doubt": math.log(1.01 - posteriors.field_probability),
    }


def _select_candidates(probabilities: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(probabilities.items(), key=lambda pair: -pair[1])[:CANDIDATE_COUNT])


def build_hypothesis(
    posteriors: LinePosteriors, ranking: Ranking[Any], format_value: Callable[[Any], str]
) -> FieldHypothesis:
    evidence = _build_evidence(
        ranking.probabilities[ranking.best], ranking.misfit, ranking.character_count, posteriors
    ) | {
        "log_uncertainty": math.log1p(posteriors.uncertainty),
        "misfit_per_character": ranking.misfit / (ranking.character_count + 1),
    }
    candidates = {
        format_value(value): ranking.probabilities[value]
        for value in ranking.get_top_values(CANDIDATE_COUNT)
    }
    return FieldHypothesis(
        format_value(ranking.best),
        posteriors.get_text(),
        posteriors,
        evidence,
        candidates,
        ranking.misfit,
        posteriors.is_covered,
    )


def decode_date(posteriors: LinePosteriors, country: Country, as_of: date) -> FieldHypothesis:
    hypothesis = build_hypothesis(
        posteriors,
        pool_rankings([read_date(slots, country, as_of) for slots in posteriors.readings]),
        date.isoformat,
    )
    return replace(
        hypothesis, is_vetoed=hypothesis.is_vetoed or hypothesis.misfit > _MAX_DATE_MISFIT
    )


def decode_free_text(
    field: Field, posteriors: LinePosteriors, spelling: SpellingModel
) -> FieldHypothesis:
    """Decode text under no grammar. Readings that differ only in punctuation count as one."""
    separator = ", " if field in (Field.PAYER_NAME, Field.PAYER_ADDRESS) else " "
    readings = [("", 1.0)]
    rows = (
        map(spelling.read_jointly, zip(posteriors.rows, posteriors.second_rows, strict=True))
        if posteriors.second_rows
        else map(spelling.read, posteriors.rows)
    )
    for row in rows:
        extended = [
            (
                separator.join(filter(None, [prefix, text.strip(_FILLERS)])),
                prefix_probability * probability,
            )
            for text, probability in row
            for prefix, prefix_probability in readings
        ]
        readings = sorted(extended, key=lambda reading: -reading[1])[:_FREE_TEXT_BEAM_WIDTH]
    spellings: dict[str, str] = {}
    probabilities: dict[str, float] = {}
    for text, probability in readings:
        text = "".join(filter(str.isdigit, text)) if field is Field.NUMBER else text
        text = _CAPTION.sub("", text) if field is Field.PAYEE else text
        text = LEGAL_FORM.sub("", text) if field is Field.BANK_NAME else text
        canonical_text = spellings.setdefault(normalize_name(text), text)
        probabilities[canonical_text] = probabilities.get(canonical_text, 0) + probability
    candidates = _select_candidates(probabilities)
    value = next(iter(candidates))
    evidence = _build_evidence(
        min(probabilities[value], _MAX_FREE_TEXT_PROBABILITY),
        posteriors.uncertainty,
        len(value),
        posteriors,
    )
    return FieldHypothesis(value, posteriors.get_text(separator), posteriors, evidence, candidates)


def decode_face_account(posteriors: LinePosteriors, spelling: SpellingModel) -> FieldHypothesis:
    """Decode an account number that is printed on the face, and so has no check digit."""
    number = decode_free_text(Field.NUMBER, posteriors, spelling)
    is_vetoed = posteriors.is_covered
    return replace(number, evidence=number.evidence | {"is_vetoed": is_vetoed}, is_vetoed=is_vetoed)


def decode_listed_payee(posteriors: LinePosteriors, payees: NameList) -> FieldHypothesis | None:
    """Return the hypothesis of the best-fitting name in `payees`, with no misfit limit."""
    if (ranking := read_listed_payee(posteriors.readings, payees)) is None:
        return None
    return build_hypothesis(posteriors, ranking, str)


def decode_code_line(
    posteriors: LinePosteriors,
    country: Country,
    printed_number: str | None,
    printed_key: str | None = None,
) -> Iterator[tuple[str, FieldHypothesis]]:
    code_line = read_code_line(posteriors.readings, country, printed_number, printed_key)
    parts = code_line.parts
    # Occlusion does not veto the routing number, whose fixed length reveals a missing digit.
    is_unoccluded = not posteriors.is_covered
    is_well_formed = {
        "micr": is_unoccluded
        and (parts.has_delimiters or country.code_line in _PARTIAL_LINE_LAYOUTS),
        "routing": is_valid_code_line(parts, country),
        "account": is_unoccluded
        and parts.is_unambiguous
        and bool((parts.account or "").strip("0")),
        "serial": is_unoccluded and parts.is_unambiguous,
        "encoded_amount": is_unoccluded,
    }
    for name, value in code_line.values.items():
        evidence = _build_evidence(
            code_line.probabilities[name][value], posteriors.uncertainty, len(value), posteriors
        )
        candidates, is_vetoed = (
            _select_candidates(code_line.probabilities[name]),
            not is_well_formed[name],
        )
        yield (
            name,
            FieldHypothesis(
                value,
                code_line.values["micr"],
                posteriors,
                evidence | {"is_vetoed": is_vetoed},
                candidates,
                is_vetoed=is_vetoed,
            ),
        )
