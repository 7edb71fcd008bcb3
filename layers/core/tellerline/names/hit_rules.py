"""Decide whether a name that resembles a watch list's entry is a hit.

The thresholds rise with the list's size, since a longer list has more chance matches.
"""

from collections.abc import Sequence

from rapidfuzz.distance import Indel

from tellerline.names.model import NamesModel
from tellerline.names.pairing import Relation, pair_words
from tellerline.names.transliteration import normalize_romanization
from tellerline.names.words import ParsedName

# The minimum odds of a hit are list_size / _LIST_SIZE_DIVISOR, clipped to this range.
_MIN_HIT_ODDS, _MAX_HIT_ODDS = 4, 50
_LIST_SIZE_DIVISOR = 300
_MIN_LONG_LIST_SIZE = 1000
# On a list of _MIN_LONG_LIST_SIZE names or more, an acronym or word below these lengths matches
# some entry by chance.
_MIN_LONG_LIST_ACRONYM_LENGTH, _MIN_LONG_LIST_WORD_LENGTH = 5, 7
_MIN_DISTINCTIVE_RARITY = 0.8
# A phonetic match needs a minimum detector probability too, to exclude pairs such as John and Jane.
_MIN_PHONETIC_PROBABILITY, _MIN_PHONETIC_SIMILARITY = 0.3, 0.8


def compute_hit_threshold(list_size: int) -> float:
    """Return the minimum detector probability of a hit on a list of `list_size` names."""
    odds = min(max(list_size / _LIST_SIZE_DIVISOR, _MIN_HIT_ODDS), _MAX_HIT_ODDS)
    return odds / (1 + odds)


def _is_respelling(a: ParsedName, b: ParsedName) -> bool:
    """Return whether two names of several words have the same consonants and similar vowels."""
    if len(a.core_words) < 2 or sorted(a.phonetic_keys) != sorted(b.phonetic_keys):
        return False
    spellings = (
        [
            normalize_romanization(word)[0]
            for _, word in sorted(zip(name.phonetic_keys, name.core_words, strict=True))
        ]
        for name in (a, b)
    )
    return Indel.normalized_similarity(*map("".join, spellings)) >= _MIN_PHONETIC_SIMILARITY


class HitRules:
    """The criteria for a hit on a watch list of `list_size` names."""

    def __init__(self, model: NamesModel, list_size: int) -> None:
        self._model, self._vocabulary = model, model.detector.vocabulary
        self._threshold = compute_hit_threshold(list_size)
        self._is_long_list = list_size >= _MIN_LONG_LIST_SIZE

    def is_distinctive(self, words: Sequence[str]) -> bool:
        """Return whether `words`, part of a longer name, are rare enough to identify a party."""
        rarities, given_names = self._vocabulary.rarities, self._vocabulary.given_names
        return (
            not self._is_long_list
            or any(rarities.get(word, 1) >= _MIN_DISTINCTIVE_RARITY for word in words)
            or (len(words) > 1 and not given_names.isdisjoint(words))
        )

    def _is_chance_match(self, query: ParsedName, listed: ParsedName) -> bool:
        """Return whether the names share only initials or, on a long list, one common word."""
        pairs = pair_words(query, listed)
        word_pairs = [
            pair for pair in pairs if pair.relation not in (Relation.ACRONYM, Relation.INITIAL)
        ]
        is_single_word = min(len(query.core_words), len(listed.core_words)) == 1
        if pairs and not word_pairs:
            length = max(len(pairs[0].left), len(pairs[0].right))
            is_too_short = self._is_long_list and length < _MIN_LONG_LIST_ACRONYM_LENGTH
            return is_too_short or not is_single_word
        if not self._is_long_list or len(word_pairs) != 1:
            return False
        (pair,) = word_pairs
        if len(pair.left) == len(query.core_words) and len(pair.right) == len(listed.core_words):
            return pair.relation > Relation.ABBREVIATION and (
                max(len("".join(name.core_words)) for name in (query, listed))
                < _MIN_LONG_LIST_WORD_LENGTH
            )
        if len(pair.left) != len(pair.right) and not is_single_word:
            return False
        word = listed.core_words[pair.right[0]]
        is_rare = word not in self._vocabulary.rarities and len(word) > 5
        has_initial = any(pair.relation is Relation.INITIAL for pair in pairs)
        return not (has_initial or (is_single_word and is_rare and pair.relation is Relation.SAME))

    def is_hit(self, probability: float, text: str, listed_name: str) -> bool:
        """Return whether `text` is a hit for `listed_name`, given the detector's `probability`."""
        query, listed = (self._model.get_profile(name).name for name in (text, listed_name))
        if (group := self._model.find_alias_group(text)) and group is self._model.find_alias_group(
            listed_name
        ):
            return True
        is_similar = (
            probability >= self._threshold
            or (probability >= _MIN_PHONETIC_PROBABILITY and _is_respelling(query, listed))
            or self._model.is_same_party(text, listed_name)
        )
        return is_similar and not self._is_chance_match(query, listed)
