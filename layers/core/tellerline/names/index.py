"""An inverted trigram index that selects candidate names for the alias detector to score."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tellerline.names.abbreviations import REGIONS, WORDS
from tellerline.names.pairing import get_formal_names
from tellerline.names.words import ParsedName

TRIGRAM_CODE_COUNT = 1 << 18
"""The number of possible trigram codes. Each packs three 6-bit symbol codes."""
_SYMBOLS = " 0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_SYMBOL_CODES = bytes(max(_SYMBOLS.find(chr(byte)), 0) for byte in range(256))
"""A `bytes.translate` table from ASCII to indexes in _SYMBOLS. Other bytes become spaces."""
_EXPANSIONS = {
    abbreviation: word
    for word, abbreviations in (REGIONS | WORDS).items()
    for abbreviation in abbreviations
}
_IDF_SMOOTHING = 20
"""Added to the name count in the inverse document frequency, to keep it positive."""
_MIN_FRACTION_OF_BEST_SCORE = 0.3


def encode_trigrams(words: Iterable[str]) -> set[int]:
    """Return the character trigrams of `words`, as integers below TRIGRAM_CODE_COUNT."""
    codes = f" {' '.join(words)} ".encode().translate(_SYMBOL_CODES)
    return {a << 12 | b << 6 | c for a, b, c in zip(codes, codes[1:], codes[2:], strict=False) if b}


def _get_search_terms(name: ParsedName) -> list[str]:
    """Return the words of `name`, their expansions, its acronym and its phonetic keys."""
    acronym = "".join(word[0] for word in name.core_words) * (len(name.core_words) > 2)
    expansions = [_EXPANSIONS[word] for word in name.core_words if word in _EXPANSIONS]
    return [*name.core_words, *expansions, acronym, *(key.upper() for key in name.phonetic_keys)]


class NameIndex:
    """Ranks names by the cosine similarity of their trigrams, with inverse-frequency weights."""

    def __init__(self, names: Sequence[ParsedName]) -> None:
        texts = [f" {' '.join(_get_search_terms(name))} " for name in names]
        codes = np.frombuffer("".join(texts).encode().translate(_SYMBOL_CODES), np.uint8).astype(
            np.int64
        )
        name_indexes = np.repeat(np.arange(len(names)), np.fromiter(map(len, texts), int))[1:-1]
        trigrams = codes[:-2] << 12 | codes[1:-1] << 6 | codes[2:]
        # A posting is a trigram code in the high 32 bits and a name index in the low 32 bits.
        postings = np.sort((trigrams << 32 | name_indexes)[codes[1:-1] > 0])
        postings = postings[np.diff(postings, prepend=-1) > 0]
        trigrams, self._name_indexes = postings >> 32, (postings & 0xFFFFFFFF).astype(np.int32)
        counts = np.bincount(trigrams, minlength=TRIGRAM_CODE_COUNT)
        self._posting_offsets = np.concatenate([[0], counts.cumsum()])
        self._weights = np.log((len(names) + _IDF_SMOOTHING) / (counts + 1)) ** 2
        self._norms = np.sqrt(
            np.bincount(self._name_indexes, self._weights[trigrams], len(names)) + 1e-9
        )

    def find_nearest(
        self, name: ParsedName, count: int, min_score: float = 0.1
    ) -> NDArray[np.intp]:
        """Return the indexes of up to `count` names, the most similar first."""
        terms = _get_search_terms(name) + [
            formal for word in name.core_words[:1] for formal in sorted(get_formal_names(word))[:2]
        ]
        trigrams = np.fromiter(encode_trigrams(terms), np.intp)
        if not len(trigrams):
            return trigrams
        starts, stops, weights = (
            self._posting_offsets[trigrams],
            self._posting_offsets[trigrams + 1],
            self._weights[trigrams],
        )
        name_indexes = np.concatenate(
            [
                self._name_indexes[start:stop]
                for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
            ]
        )
        scores = np.bincount(name_indexes, np.repeat(weights, stops - starts), len(self._norms))
        scores = scores / self._norms
        indexes = np.flatnonzero(
            scores
            > max(
                min_score * np.sqrt(weights.sum()),
                _MIN_FRACTION_OF_BEST_SCORE * scores.max(initial=0),
            )
        )
        if len(indexes) > count:
            indexes = indexes[np.argpartition(-scores[indexes], count)[:count]]
        return indexes[np.argsort(-scores[indexes], kind="stable")]
