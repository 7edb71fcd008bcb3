"""The alias detector's corpus statistics (`Vocabulary`) and per-name features (`NameProfile`)."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellerline.names.index import TRIGRAM_CODE_COUNT, encode_trigrams
from tellerline.names.transliteration import Token, TokenMatcher, make_tokens
from tellerline.names.words import ParsedName

UNSEEN_WORD_FREQUENCY = 2e-4
"""The relative frequency that is assumed for a word that is absent from the training data."""
_UNSEEN_RARITY = 1.0
Arrays = Mapping[str, NDArray[Any]]


def _decode_words(array: NDArray[np.uint8]) -> list[str]:
    return bytes(array).decode().split()


class Vocabulary:
    """The rarity of each word and trigram, from 0 to 1, and the set of given names."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        words = _decode_words(arrays["words"])
        self.rarities = dict(zip(words, (arrays["word_rarities"] / 255).tolist(), strict=True))
        self.given_names = frozenset(_decode_words(arrays["given_names"]))
        self.trigram_rarities = np.ones(TRIGRAM_CODE_COUNT, np.float32)
        self.trigram_rarities[arrays["grams"]] = arrays["gram_rarities"] / 255
        self.person_log_odds = np.zeros(TRIGRAM_CODE_COUNT, np.float32)
        """The log odds that each trigram is from a person's name and not an organisation's."""
        # "grams" and "gram_leanings" are the stored names of the trigram codes and their log odds.
        self.person_log_odds[arrays["grams"]] = arrays["gram_leanings"]

    @cached_property
    def token_matcher(self) -> TokenMatcher | None:
        """The token matcher, or None for a format 1 model, which has no list of name words."""
        if "person_words" not in self._arrays:
            return None
        words = _decode_words(self._arrays["person_words"])
        return TokenMatcher(words, self._arrays["person_word_shares"], UNSEEN_WORD_FREQUENCY)


class NameProfile:
    """A name's precomputed features, which are reused for every comparison."""

    def __init__(self, name: ParsedName, vocabulary: Vocabulary) -> None:
        self.name, self.letters = name, "".join(name.core_words)
        self.sorted_words = " ".join(sorted(name.core_words))
        self.sorted_phonetic_keys = " ".join(sorted(name.phonetic_keys))
        self.word_weights = [
            vocabulary.rarities.get(word, _UNSEEN_RARITY) ** 1.5 + 0.02 for word in name.core_words
        ]
        self.phonetic_trigrams = encode_trigrams(name.phonetic_keys)
        trigrams = list(encode_trigrams(name.core_words))
        rarities = vocabulary.trigram_rarities[trigrams] + 0.1
        weights = rarities / math.sqrt(rarities @ rarities + 1e-9)
        self.trigram_weights: dict[int, float] = dict(zip(trigrams, weights.tolist(), strict=True))
        # This score runs from -1 (an organisation) to 1 (a person). A partial match is stronger
        # evidence for a person, because unrelated companies often share a word.
        self.person_score = math.tanh(vocabulary.person_log_odds[trigrams].sum() / 12)

    @cached_property
    def tokens(self) -> list[Token]:
        return make_tokens(self.name.core_words)
