"""Screen a check's payee and payer against a watch list."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tellerline.domain.lists import WatchList
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reading, Reason
from tellerline.names.hit_rules import HitRules
from tellerline.names.model import NamesModel
from tellerline.names.search import NameList
from tellerline.names.words import parse_name

_PARTY_SEPARATOR = re.compile(r"(?i)\b(?:or|and|fbo|d/?b/?a|c/o|estate of|attn)\b|[,/&()]")
_MIN_ALTERNATIVE_PROBABILITY = 0.02
# A shorter text can match a listed acronym by chance.
_MIN_PARTIAL_NAME_LENGTH = 5
_MAX_NGRAM_WORD_COUNT = 7
"""The maximum length, in words, of the n-grams of a name that are looked up in the list."""
_CANDIDATES_PER_SPELLING = 3
# A payer name below this confidence is too illegible to pass screening.
_MIN_LEGIBLE_CONFIDENCE = 0.1
# An illegible name resembles some entry of any long list, so its hit needs this probability.
_MIN_ILLEGIBLE_HIT_PROBABILITY = 0.99
_WordSet = tuple[str, ...]
"""A name's words in sorted order, so that their order in the name does not matter."""


class _Hit(NamedTuple):
    """A match between one `spelling` of a check's party and the watch list's row `row_index`."""

    probability: float
    row_index: int
    spelling: str


def _split_parties(text: str) -> list[str]:
    """Return each party of a joint name. "John and Anna Smith" also names John Smith."""
    parts = [" ".join(part.split()) for part in _PARTY_SEPARATOR.split(text) if part.strip()]
    return parts + [
        f"{first_party} {second_party.split()[-1]}"
        for first_party, second_party in pairwise(parts)
        if len(first_party.split()) < 3 and " " in second_party
    ]


def _list_spellings(reading: Reading) -> list[str]:
    """Return the texts to screen: the value, its alternatives, and the parties of a joint name."""
    alternatives = [
        candidate.value
        for candidate in reading.candidates
        if candidate.probability >= _MIN_ALTERNATIVE_PROBABILITY
    ]
    texts = [reading.value]
    texts += (
        text for text in (*alternatives, reading.text) if len(text) >= _MIN_PARTIAL_NAME_LENGTH
    )
    # Only the value and its first alternative are split into parties.
    parties = [party for text in texts[:2] for party in _split_parties(text) if " " in party]
    return list(dict.fromkeys([*texts, *parties]))


def _list_word_sets(listed_name: str, given_names: frozenset[str]) -> Iterator[_WordSet]:
    """Yield the sorted words of `listed_name`, and of a person's name without middle names."""
    name = parse_name(listed_name)
    variants = [name.words, name.core_words]
    surnames, first_names = (part.split() for part in listed_name.partition(",")[::2])
    if surnames and first_names and name.legal_forms.isdisjoint(name.words[-1:]):
        variants += (
            parse_name(f"{first_names[0]} {surname}").core_words
            for surname in (" ".join(surnames), surnames[0])
            if len(surname) > 1
        )
    elif len(name.core_words) == 3 and name.core_words[0] in given_names and not name.legal_forms:
        given_name, _, surname = name.core_words
        variants.append((given_name, surname))
    return (tuple(sorted(words)) for words in variants)


class WatchListScreen:
    """Searches one watch list for the parties of checks."""

    def __init__(self, watch_list: WatchList, model: NamesModel) -> None:
        self._rows, self._model = watch_list.rows, model
        self._names = NameList([row.name for row in self._rows], model)
        self._rules = HitRules(model, len(self._rows))
        self._indexes_by_word_set = {
            word_set: index
            for index, row in reversed(list(enumerate(self._rows)))
            for word_set in _list_word_sets(row.name, model.detector.vocabulary.given_names)
        }

    def _find_exact_matches(self, text: str) -> Iterator[int]:
        """Yield the index of each listed name whose words, in any order, are in `text`."""
        name = parse_name(text)
        parties = (parse_name(party).core_words for party in _split_parties(text))
        word_ngrams = (
            name.core_words[start : start + length]
            for length in range(2, _MAX_NGRAM_WORD_COUNT + 1)
            for start in range(len(name.core_words) - length + 1)
        )
        parts = (
            words
            for words in (*word_ngrams, *parties)
            if sum(map(len, words)) >= _MIN_PARTIAL_NAME_LENGTH
            and self._rules.is_distinctive(words)
        )
        for words in (name.words, name.core_words, *parts):
            if (index := self._indexes_by_word_set.get(tuple(sorted(words)))) is not None and words:
                yield index

    def _find_best_hit(self, reading: Reading) -> _Hit | None:
        spellings = _list_spellings(reading)
        hits = [
            _Hit(probability, index, text)
            for text in spellings
            for probability, index in self._names.find_matches(text)[:_CANDIDATES_PER_SPELLING]
            if self._rules.is_hit(probability, text, self._rows[index].name)
        ]
        hits += (
            _Hit(self._model.score_pairs([(text, self._rows[index].name)])[0], index, text)
            for text in spellings
            for index in self._find_exact_matches(text)
        )
        return max(hits, default=None)

    def screen_check(self, check: Check) -> Iterator[Reason]:
        """Yield a reason for each party of `check` that is listed, or too illegible to screen."""
        for role, reading in (("payee", check.payee), ("payer", check.payer_name)):
            if reading is None:
                continue
            hit = self._find_best_hit(reading)
            is_illegible = role == "payer" and reading.confidence < _MIN_LEGIBLE_CONFIDENCE
            if hit and (not is_illegible or hit.probability >= _MIN_ILLEGIBLE_HIT_PROBABILITY):
                row = self._rows[hit.row_index]
                entry = f" ({row.entry})" if row.entry else ""
                message = (
                    f'The {role}, read as "{hit.spelling}", matches "{row.name}"{entry} '
                    f"on the watch list, with probability {hit.probability:.2f}."
                )
                yield Reason(code=ReasonCode(f"watchlist_{role}"), message=message, box=reading.box)
            elif is_illegible:
                message = "The payer's name cannot be read well enough to screen it."
                yield Reason(code=ReasonCode.PAYER_UNSURE, message=message, box=reading.box)
