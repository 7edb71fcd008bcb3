"""Compute the alias detector's input features for a pair of names.

Of the two names, `short` has fewer letters and `long` has more. A word's weight increases with its
rarity. A "close" pair of words is equal, abbreviated, or a typo with a high similarity. A "share"
is a fraction from 0 to 1. Unbounded features are clipped with `min`. Stored models refer to the
features by name.
"""

import math
from itertools import pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel, JaroWinkler, LCSseq, Prefix

from tellerline.names.pairing import Relation, WordPair, pair_words
from tellerline.names.profiles import NameProfile, Vocabulary
from tellerline.names.transliteration import Token, TokenMatch, TokenMatcher
from tellerline.names.words import ParsedName

Features = dict[str, float]
_MIN_CLOSE_TYPO_SIMILARITY = 0.82
_MAX_COMMON_WORD_WEIGHT = 0.6
_TOP_MATCH_COUNT = 3
"""The number of top-ranked token matches that each have a set of `match_<rank>_` features."""
_EMPTY_TOKEN = Token("", "", ())
_NO_MATCH = TokenMatch(_EMPTY_TOKEN, _EMPTY_TOKEN, 0, 0)
_RELATION_FEATURE_NAMES = {relation: f"link_share_{relation.name.lower()}" for relation in Relation}
_FULL_WEIGHT_WORD_LENGTH = 5


def _add_prefix(prefix: str, features: Features) -> Features:
    return {prefix + name: value for name, value in features.items()}


def _measure_coverage(
    profile: NameProfile, similarities: dict[int, float], given_names: frozenset[str]
) -> Features:
    """Return features of how much of one name is paired. `similarities` is keyed by word index."""
    words, weights = profile.name.core_words, profile.word_weights
    unpaired = [index for index in range(len(words)) if index not in similarities]
    total_weight = sum(weights)
    return {
        "paired_weight_share": sum(
            weights[word_index] * similarity for word_index, similarity in similarities.items()
        )
        / total_weight,
        "paired_word_share": len(similarities) / len(words),
        "unpaired_weight": min(sum(weights[index] for index in unpaired), 3),
        "max_unpaired_weight": max((weights[index] for index in unpaired), default=0),
        "has_unpaired_number": any(words[index].isdigit() for index in unpaired),
        "has_unpaired_given_name": any(words[index] in given_names for index in unpaired),
        "has_unpaired_initial": any(len(words[index]) == 1 for index in unpaired),
        "first_word_similarity": similarities.get(0, 0),
        "last_word_similarity": similarities.get(len(words) - 1, 0),
        "rarest_word_similarity": similarities.get(weights.index(max(weights)), 0),
        "log_word_count": math.log(len(words)),
        "total_weight": min(total_weight, 4),
    }


def _measure_word_pairs(
    short: NameProfile, long: NameProfile, pairs: list[WordPair], given_names: frozenset[str]
) -> Features:
    """Return features of the relations, weights and order of the word `pairs`."""
    features = dict.fromkeys(_RELATION_FEATURE_NAMES.values(), 0.0)
    shared_weights, close_weights = [0.0], list[float]()
    has_two_given_names = has_two_common_words = False
    for pair in pairs:
        features[_RELATION_FEATURE_NAMES[pair.relation]] += 1 / len(pairs)
        words = short.name.core_words[pair.left[0]], long.name.core_words[pair.right[0]]
        weights = short.word_weights[pair.left[0]], long.word_weights[pair.right[0]]
        # Short words can match by chance, so their weight is reduced in proportion to length.
        weight = (
            min(weights)
            * min(*map(len, words), _FULL_WEIGHT_WORD_LENGTH)
            / _FULL_WEIGHT_WORD_LENGTH
        )
        shared_weights.append(pair.similarity**2 * weight)
        is_close_typo = (
            pair.relation is Relation.TYPO and pair.similarity > _MIN_CLOSE_TYPO_SIMILARITY
        )
        if pair.relation <= Relation.ABBREVIATION or is_close_typo:
            close_weights.append(weight)
        if pair.relation >= Relation.TRUNCATION:
            # If both words are common, they are probably different words and not a misspelling.
            has_two_given_names |= given_names.issuperset(words)
            has_two_common_words |= max(weights) < _MAX_COMMON_WORD_WEIGHT
    close_weight, person_score = sum(close_weights), short.person_score + long.person_score
    *_, second_close_weight, max_close_weight = sorted([0, 0, *close_weights])
    order = [pair.right[0] for pair in sorted(pairs, key=lambda pair: pair.left)]
    return features | {
        "shared_weight": min(sum(shared_weights), 4),
        "max_shared_weight": max(shared_weights),
        "short_close_weight_share": close_weight / sum(short.word_weights),
        "long_close_weight_share": close_weight / sum(long.word_weights),
        "second_close_weight": second_close_weight,
        "max_close_weight": max_close_weight,
        "close_pair_count": min(len(close_weights), 3),
        "person_score": person_score,
        "person_close_weight": person_score * min(close_weight, 1),
        "pair_count": min(len(pairs), 5),
        "min_pair_similarity": min((pair.similarity for pair in pairs), default=0),
        "has_two_given_names": has_two_given_names,
        "has_two_common_words": has_two_common_words,
        "is_reordered": order != sorted(order),
    }


def _measure_acronym(name: ParsedName, other: ParsedName) -> float:
    """Return a score from 0 to 6 for the longest word of `name` that is an acronym of `other`.

    The score is the acronym's squared length divided by the number of initials. The acronym may
    skip initials, and may end in the whole last word of `other`, as "VSAPAC" ends in "PAC".
    """
    initials = "".join(word[0] for word in other.words if word != "the")
    stems = (word.removesuffix(other.core_words[-1]) for word in name.core_words)
    lengths = (
        len(stem)
        for stem in stems
        if len(stem) > 2
        and stem[0] == initials[:1]
        and LCSseq.similarity(stem, initials) == len(stem)
    )
    return min(max(lengths, default=0) ** 2 / max(len(initials), 1), 6)


def _measure_strings(
    short: NameProfile, long: NameProfile, given_names: frozenset[str]
) -> Features:
    """Return the string similarity features of the two whole names."""
    a, b, words = short.letters, long.letters, short.name.core_words + long.name.core_words
    shared_trigrams = [
        (weight, long.trigram_weights[trigram])
        for trigram, weight in short.trigram_weights.items()
        if trigram in long.trigram_weights
    ]
    phonetic_trigrams = short.phonetic_trigrams, long.phonetic_trigrams
    legal_forms = short.name.legal_forms, long.name.legal_forms
    return {
        "log_common_prefix": math.log1p(Prefix.similarity(a, b)),
        "has_shared_bigram": bool(
            set(pairwise(short.name.core_words)) & set(pairwise(long.name.core_words))
        ),
        "short_trigram_share": sum(weight * weight for weight, _ in shared_trigrams),
        "long_trigram_share": sum(weight * weight for _, weight in shared_trigrams),
        "trigram_cosine": sum(left * right for left, right in shared_trigrams),
        "phonetic_trigram_share": len(phonetic_trigrams[0] & phonetic_trigrams[1])
        / (min(map(len, phonetic_trigrams)) + 2),
        "partial_ratio": fuzz.partial_ratio(a, b) / 100 * min(len(a) / 8, 1),
        "first_word_jaro_winkler": JaroWinkler.similarity(
            short.name.core_words[0], long.name.core_words[0]
        ),
        "given_name_share": sum(word in given_names for word in words) / len(words),
        "indel": Indel.normalized_similarity(a, b),
        "sorted_word_indel": Indel.normalized_similarity(short.sorted_words, long.sorted_words),
        "phonetic_indel": Indel.normalized_similarity(
            short.sorted_phonetic_keys, long.sorted_phonetic_keys
        ),
        "sorted_letter_indel": Indel.normalized_similarity(sorted(a), sorted(b)),
        "jaro_winkler": JaroWinkler.similarity(a, b),
        "subsequence_share": LCSseq.similarity(a, b) / len(a),
        "acronym_length": max(
            _measure_acronym(short.name, long.name), _measure_acronym(long.name, short.name)
        ),
        "legal_form_agreement": all(legal_forms) * (1 if legal_forms[0] & legal_forms[1] else -1),
    }


def _measure_transliteration(
    short: NameProfile, long: NameProfile, matcher: TokenMatcher
) -> Features:
    """Return features of the best token matches, which ignore differences of romanization.

    They are scaled by `person_weight`, which is 0 for the names of organisations.
    """
    person_weight = min(max((short.person_score + long.person_score + 1) / 2, 0), 1)
    matches = matcher.match_tokens(short.tokens, long.tokens) if person_weight else []
    evidence = sum(match.evidence for match in matches)
    features = {"token_evidence": min(evidence, 3)}
    for prefix, profile, is_left in (("short", short, True), ("long", long, False)):
        letter_count = sum(
            len(token.spelling) for token in profile.tokens if len(token.word_indexes) == 1
        )
        matched_count = sum(
            len((match.left if is_left else match.right).spelling) * match.similarity**2
            for match in matches
        )
        features[f"{prefix}_matched_letter_share"] = matched_count / max(letter_count, 1)
    padded_matches = (matches + [_NO_MATCH] * _TOP_MATCH_COUNT)[:_TOP_MATCH_COUNT]
    for rank, (left, right, similarity, surprisal) in enumerate(padded_matches, 1):
        surname_flags = [
            token.word_indexes[0] < profile.name.surname_word_count
            for token, profile in ((left, short), (right, long))
            if token.word_indexes and profile.name.surname_word_count
        ]
        strength = max(similarity - 0.5, 0) * 2
        match_features = {
            "similarity": similarity,
            "surprisal": surprisal,
            "evidence": surprisal * similarity**3,
            "length": min(len(left.spelling), len(right.spelling), 10) * strength,
            "same_spelling": left.spelling == right.spelling != "",
            "same_skeleton": left.skeleton == right.skeleton != "",
            "same_initial": left.skeleton[:1] == right.skeleton[:1] != "",
            "in_both_surnames": (surname_flags == [True, True]) * strength,
            "in_one_surname": (len(set(surname_flags)) == 2) * strength,
            "is_joined": len(left.word_indexes + right.word_indexes) > 2,
        }
        features |= _add_prefix(f"match_{rank}_", match_features)
    return {name: value * person_weight for name, value in features.items()}


def compute_features(a: NameProfile, b: NameProfile, vocabulary: Vocabulary) -> Features:
    """Return the features of two non-empty names. The result is symmetric in `a` and `b`."""
    short, long = sorted(
        (a, b),
        key=lambda profile: (
            len(profile.letters),
            profile.name.words,
            profile.name.surname_word_count,
        ),
    )
    pairs, given_names = pair_words(short.name, long.name), vocabulary.given_names
    left_similarities = {index: pair.similarity for pair in pairs for index in pair.left}
    right_similarities = {index: pair.similarity for pair in pairs for index in pair.right}
    features = _add_prefix("short_", _measure_coverage(short, left_similarities, given_names))
    features |= _add_prefix("long_", _measure_coverage(long, right_similarities, given_names))
    features |= _measure_word_pairs(short, long, pairs, given_names)
    features |= _measure_strings(short, long, given_names)
    if vocabulary.token_matcher:
        features |= _measure_transliteration(short, long, vocabulary.token_matcher)
    return features
