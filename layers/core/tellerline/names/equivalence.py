"""The strict test of whether two names are interchangeable as a check's payee."""

from tellerline.names.pairing import Relation, WordPair, is_common_nickname, pair_words
from tellerline.names.profiles import Vocabulary
from tellerline.names.words import ParsedName, get_numbers

_MIN_TYPO_WORD_LENGTH = 6


def _is_equivalent_pair(
    pair: WordPair, a: ParsedName, b: ParsedName, vocabulary: Vocabulary
) -> bool:
    """Return whether the paired words differ only in a way that cannot indicate another party."""
    words = a.core_words[pair.left[0]], b.core_words[pair.right[0]]
    if pair.relation is Relation.TYPO:
        are_both_known = all(word in vocabulary.rarities for word in words)
        return max(map(len, words)) >= _MIN_TYPO_WORD_LENGTH and not are_both_known
    if (
        pair.relation is Relation.SAME
        and len(pair.left) == len(pair.right)
        and words[0] != words[1]
    ):
        # A final "s" turns a given name into a different name (Robert, Roberts). On other words it
        # is ignored (Service, Services).
        return min(words, key=len) not in vocabulary.given_names
    if pair.relation is Relation.NICKNAME:
        return is_common_nickname(*words)
    return pair.relation in (Relation.SAME, Relation.ABBREVIATION)


def _is_middle_initial(name: ParsedName, index: int, vocabulary: Vocabulary) -> bool:
    word = name.core_words[index]
    is_initial = len(word) == 1 and word.isalpha()
    return is_initial and index > 0 and name.core_words[index - 1] in vocabulary.given_names


def _has_conflict(a: ParsedName, b: ParsedName) -> bool:
    """Return whether the names differ in a title, a particle ("de"), a legal form or a number."""
    word_set_pairs = (a.titles, b.titles), (a.particles, b.particles)
    return (
        any(left and right and left != right for left, right in word_set_pairs)
        or not (a.legal_forms <= b.legal_forms or b.legal_forms <= a.legal_forms)
        or get_numbers(a) != get_numbers(b)
    )


def matches_all_tokens(a: ParsedName, b: ParsedName, vocabulary: Vocabulary) -> bool:
    """Return whether every word of each name is matched, except a middle initial in one name.

    "John Smith" does not match "John Smith Trucking", because adding a word to the payee is a
    common alteration. An acronym never matches, because many names have the same initials.
    """
    pairs = pair_words(a, b)
    unpaired_a = set(range(len(a.core_words))).difference(*(pair.left for pair in pairs))
    unpaired_b = set(range(len(b.core_words))).difference(*(pair.right for pair in pairs))
    return (
        bool(pairs)
        and not (unpaired_a and unpaired_b)
        and all(_is_middle_initial(a, index, vocabulary) for index in unpaired_a)
        and all(_is_middle_initial(b, index, vocabulary) for index in unpaired_b)
        and not _has_conflict(a, b)
        and all(_is_equivalent_pair(pair, a, b, vocabulary) for pair in pairs)
    )
