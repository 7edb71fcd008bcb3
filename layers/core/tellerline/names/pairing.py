"""Pair the words of two names, and classify how each pair is related."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

from nicknames import NickNamer
from rapidfuzz.distance import OSA, Indel, LCSseq

from tellerline.names.abbreviations import IRREGULAR_NICKNAMES, LEGAL_FORMS, REGIONS, WORDS
from tellerline.names.words import ParsedName, encode_phonetic

_ABBREVIATION_PAIRS = {
    (abbreviation, word.replace(" ", ""))
    for word, abbreviations in (WORDS | REGIONS | LEGAL_FORMS).items()
    for abbreviation in abbreviations
}
_IRREGULAR_NICKNAME_PAIRS = {
    (name, nickname) for name, nicknames in IRREGULAR_NICKNAMES.items() for nickname in nicknames
}
_MIN_SPELLING_SIMILARITY = 0.62
_MAX_JOINED_WORDS = 4
_get_nicknamer = cache(NickNamer)


class Relation(IntEnum):
    """How two words are related, from the most to the least similar."""

    SAME = 0
    """Equal, except for spaces or a final s."""
    ABBREVIATION = 1
    ACRONYM = 2
    NICKNAME = 3
    INITIAL = 4
    TRUNCATION = 5
    """One word is a prefix or a contraction of the other."""
    TYPO = 6
    """One letter is inserted, deleted, replaced or transposed."""
    PHONETIC = 7
    SPELLING = 8
    """The words have a small edit distance, and no other relation applies."""


class WordPair(NamedTuple):
    """One or more words of one name, matched with one or more words of another."""

    similarity: float
    relation: Relation
    left: tuple[int, ...]
    """Indexes into the first name's core words."""
    right: tuple[int, ...]
    """Indexes into the second name's core words."""


@lru_cache(maxsize=50_000)
def get_formal_names(word: str) -> frozenset[str]:
    """Return the given names that `word` may be a nickname of."""
    return frozenset(_get_nicknamer().canonicals_of(word))


def is_common_nickname(a: str, b: str) -> bool:
    """Return whether `a` and `b`, a pair from the `nicknames` package, are in common use today.

    That package's data is genealogical, and includes rare pairs such as Robert and Bill.
    """
    return a[:2] == b[:2] or not _IRREGULAR_NICKNAME_PAIRS.isdisjoint([(a, b), (b, a)])


def get_given_name_variants(word: str) -> list[str]:
    """Return the common nicknames of `word`, and the names that it is a common nickname of."""
    variants = get_formal_names(word) | _get_nicknamer().nicknames_of(word)
    return sorted(variant for variant in variants if is_common_nickname(word, variant))


@lru_cache(maxsize=300_000)
def _compare_words(a: str, b: str) -> tuple[float, Relation] | None:
    """Return (similarity, relation) for two words, or None if they are unrelated.

    Each relation has its own range of similarities, which ranks the pairs in `pair_words`.
    """
    if a == b:
        return 0.98, Relation.SAME
    shorter, longer = (a, b) if (len(a), a) < (len(b), b) else (b, a)
    if shorter.isdigit() or longer.isdigit():
        return None
    if longer == shorter + "s" and len(shorter) > 2:
        return 0.97, Relation.SAME
    if (shorter, longer) in _ABBREVIATION_PAIRS:
        return 0.95, Relation.ABBREVIATION
    if longer in get_formal_names(shorter) or shorter in get_formal_names(longer):
        return 0.88, Relation.NICKNAME
    if len(shorter) == 1:
        return (0.65, Relation.INITIAL) if longer[0] == shorter else None
    similarity = Indel.normalized_similarity(shorter, longer)
    if len(shorter) > 2 and OSA.distance(shorter, longer, score_cutoff=1) == 1:
        return max(similarity, 1 - 1.2 / len(longer)), Relation.TYPO
    if longer.startswith(shorter):
        return max(similarity, min(0.85, 0.55 + 0.06 * len(shorter))), Relation.TRUNCATION
    phonetic_key = encode_phonetic(shorter)
    if len(phonetic_key) > 1 and phonetic_key == encode_phonetic(longer) and similarity > 0.4:
        return 0.5 + similarity / 2, Relation.PHONETIC
    is_contraction = shorter[0] == longer[0] and LCSseq.similarity(shorter, longer) == len(shorter)
    if is_contraction and 2 < len(shorter) < min(6, len(longer) - 2):
        return 0.55 + 0.04 * len(shorter), Relation.TRUNCATION
    if similarity >= _MIN_SPELLING_SIMILARITY and len(shorter) > 3:
        return similarity * 0.95, Relation.SPELLING
    return None


def _compare_joined_words(word: str, joined: str) -> tuple[float, Relation] | None:
    """Return (similarity, relation) for `word` and `joined`, a concatenation of words, or None."""
    if joined == word:
        return 0.99, Relation.SAME
    if (word, joined) in _ABBREVIATION_PAIRS:
        return 0.99, Relation.ABBREVIATION
    has_similar_length = len(word) > 5 and abs(len(word) - len(joined)) < 3
    if has_similar_length and encode_phonetic(joined) == encode_phonetic(word):
        return 0.85, Relation.PHONETIC
    return None


def _find_multiword_pairs(left: ParsedName, right: ParsedName) -> Iterator[WordPair]:
    """Yield a pair for each word of `left` that joins or abbreviates several words of `right`."""
    core_initials = "".join(word[0] for word in right.core_words)
    # An acronym may include the initials of stop words: "BOA" for Bank of America.
    all_initials = "".join(word[0] for word in right.words if word != "the")
    for index, word in enumerate(left.core_words):
        if len(word) < 2 or word.isdigit():
            continue
        for start in (start for start, initial in enumerate(core_initials) if initial == word[0]):
            for stop in range(start + 2, min(start + _MAX_JOINED_WORDS, len(core_initials)) + 1):
                if comparison := _compare_joined_words(word, "".join(right.core_words[start:stop])):
                    yield WordPair(*comparison, (index,), tuple(range(start, stop)))
            # A two-letter acronym matches most long names by chance, so it must match at the start.
            if core_initials.startswith(word, start) and (len(word) > 2 or start == 0):
                span = tuple(range(start, start + len(word)))
                yield WordPair(min(0.9, 0.55 + 0.1 * len(word)), Relation.ACRONYM, (index,), span)
        if len(word) > max(2, len(core_initials)) and all_initials.startswith(word):
            yield WordPair(0.85, Relation.ACRONYM, (index,), tuple(range(len(core_initials))))


def pair_words(a: ParsedName, b: ParsedName) -> list[WordPair]:
    """Pair the words of `a` and `b` greedily by similarity, using each word at most once."""
    candidates = [
        WordPair(*comparison, (left_index,), (right_index,))
        for left_index, left_word in enumerate(a.core_words)
        for right_index, right_word in enumerate(b.core_words)
        if (comparison := _compare_words(left_word, right_word))
    ]
    candidates += _find_multiword_pairs(a, b)
    candidates += (
        pair._replace(left=pair.right, right=pair.left) for pair in _find_multiword_pairs(b, a)
    )
    pairs, used_left, used_right = [], set[int](), set[int]()
    for pair in sorted(candidates, key=lambda pair: -pair.similarity):
        if used_left.isdisjoint(pair.left) and used_right.isdisjoint(pair.right):
            pairs.append(pair)
            used_left.update(pair.left)
            used_right.update(pair.right)
    return pairs
