"""Match the words of two names regardless of romanization, word order and word boundaries."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Indel

# Maps the spellings of each sound to one spelling. It covers English, French and German
# romanizations, pinyin and Wade-Giles.
_DIGRAPHS = {
    **{"tsch": "c", "tch": "c", "sch": "x", "sh": "x", "hs": "x", "ch": "c"},
    **{"dzh": "j", "dj": "j", "zh": "j", "kh": "h", "gh": "g", "ph": "f", "th": "t", "dh": "d"},
    **{"ck": "k", "ce": "se", "ci": "si", "c": "k", "q": "k", "x": "ks", "ts": "z", "tz": "z"},
    **{"ou": "u", "oo": "u", "ee": "i", "eo": "u", "y": "i", "w": "v", "ff": "v"},
}
_DIGRAPH_PATTERN = re.compile("|".join(sorted(_DIGRAPHS, key=len, reverse=True)))
_VOWEL_CLASSES = str.maketrans("eo", "au")
_CONSONANT_CLASSES = str.maketrans("gdpfzxj", "ktbvscc", "aiu")
_ARABIC_ARTICLES = frozenset(["al", "el", "ul", "ad", "ed", "ar", "ur", "as", "at", "az", "ash"])
_JOINED_ARABIC_ARTICLE = re.compile(r"^(?:al|el)(?=[^aeiou].{3})|(?<=^abd)[aeiou]l")
_MIN_SIMILARITY = 0.55
_MAX_WORDS = 10
_MIN_JOINED_WORD_SIMILARITY = 0.8
_SIMILARITY_BIN_COUNT = 20


class Token(NamedTuple):
    """One word of a name, or two adjacent words written as one."""

    spelling: str
    """The word, normalized to one spelling for each sound."""
    skeleton: str
    """The consonants of `spelling`, with similar ones merged."""
    word_indexes: tuple[int, ...]


class TokenMatch(NamedTuple):
    """A pair of similar tokens, one from each name."""

    left: Token
    right: Token
    similarity: float
    surprisal: float
    """The negative log probability of an equally similar match by chance, scaled to 0..1."""

    @property
    def evidence(self) -> float:
        """The strength of the match, from 0 to 1: high for very similar and rare words."""
        return self.surprisal * self.similarity**3


@lru_cache(maxsize=200_000)
def normalize_romanization(word: str) -> tuple[str, str]:
    """Return the `spelling` and `skeleton` of a Token for a lower-case ASCII `word`."""
    spelling = _DIGRAPH_PATTERN.sub(
        lambda match: _DIGRAPHS[match[0]], _JOINED_ARABIC_ARTICLE.sub("", word)
    )
    spelling = re.sub(r"(.)\1+", r"\1", spelling.translate(_VOWEL_CLASSES))
    skeleton = "a" * (spelling[0] in "aiu") + spelling.translate(_CONSONANT_CLASSES)
    return spelling, skeleton


def make_tokens(words: Sequence[str]) -> list[Token]:
    """Return a token for each word except Arabic articles, and for each adjacent pair of words."""
    indexes = [
        index for index, word in enumerate(words[:_MAX_WORDS]) if word not in _ARABIC_ARTICLES
    ]
    groups = [*((index,) for index in indexes), *pairwise(indexes)]
    return [
        Token(*normalize_romanization("".join(words[i] for i in group)), group) for group in groups
    ]


def _compute_similarities(
    left: Sequence[tuple[str, str]], right: Sequence[Sequence[str]]
) -> NDArray[np.float32]:
    """Return the similarity matrix of the tokens in `left` and `right`.

    `left` is a list of (spelling, skeleton) pairs, and `right` is (spellings, skeletons).
    """
    spellings, skeletons = (
        process.cdist(queries, choices, scorer=Indel.normalized_similarity)
        for queries, choices in zip(zip(*left, strict=True), right, strict=True)
    )
    return np.asarray((spellings + skeletons) / 2)


class TokenMatcher:
    """Matches tokens, and weighs each match by the frequency of similar words in people's names."""

    def __init__(
        self, words: Sequence[str], frequencies: NDArray[np.float32], min_frequency: float
    ) -> None:
        self._lexicon = list(zip(*map(normalize_romanization, words), strict=True))
        self._frequencies, self._min_frequency = frequencies, min_frequency
        self._get_surprisals = lru_cache(maxsize=50_000)(self._compute_surprisals)

    def _compute_surprisals(self, spelling: str, skeleton: str) -> list[float]:
        """Return the surprisal of a match with this token, for each similarity bin."""
        similarities = _compute_similarities([(spelling, skeleton)], self._lexicon)[0]
        histogram = np.bincount(
            (similarities * _SIMILARITY_BIN_COUNT + 1e-3).astype(np.intp),
            self._frequencies,
            _SIMILARITY_BIN_COUNT + 1,
        )
        match_probabilities = np.minimum(histogram[::-1].cumsum()[::-1] + self._min_frequency, 1)
        return list((np.log(match_probabilities) / np.log(self._min_frequency)).tolist())

    def match_tokens(self, left: list[Token], right: list[Token]) -> list[TokenMatch]:
        """Match tokens greedily, using each word at most once, and sort the matches by evidence."""
        if not (left and right):
            return []
        columns = [token.spelling for token in right], [token.skeleton for token in right]
        similarities = _compute_similarities(
            [(token.spelling, token.skeleton) for token in left], columns
        )
        candidates = []
        for row, column in np.argwhere(similarities >= _MIN_SIMILARITY).tolist():
            tokens, similarity = (left[row], right[column]), float(similarities[row, column])
            word_count = len(tokens[0].word_indexes) + len(tokens[1].word_indexes)
            # A two-word token needs a higher similarity, since it also resembles each of its own
            # words.
            if word_count == 2 or (word_count == 3 and similarity >= _MIN_JOINED_WORD_SIMILARITY):
                bin_index = int(similarity * _SIMILARITY_BIN_COUNT + 1e-3)
                surprisal = (
                    sum(
                        self._get_surprisals(token.spelling, token.skeleton)[bin_index]
                        for token in tokens
                    )
                    / 2
                )
                candidates.append(TokenMatch(*tokens, similarity, surprisal))
        matches, used_left, used_right = [], set[int](), set[int]()
        for match in sorted(candidates, key=lambda match: -match.similarity):
            left_words, right_words = match.left.word_indexes, match.right.word_indexes
            if used_left.isdisjoint(left_words) and used_right.isdisjoint(right_words):
                matches.append(match)
                used_left.update(left_words)
                used_right.update(right_words)
        return sorted(matches, key=lambda match: -match.evidence)
