"""Build the spelling model: word frequencies and letter n-grams, in general and per country."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from wordfreq import get_frequency_dict

from tellerline.checks.grammars.free_text import COST_UNIT, LETTERS, NGRAM_ORDER, hash_word
from tellerline.checks.lattice import fold_text
from tellerline_training.synthetic import random_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.sampling import RandomSampler

_ABSOLUTE_DISCOUNT = 0.85
# The mixture weight of a country's names, and the pseudo-count of each in its letter model.
_LOCAL_NAME_WEIGHT, _LOCAL_NAME_PSEUDO_COUNT = 0.5, 20
_SCOWL_DIRECTORY = Path("/usr/share/dict/scowl")
# Mixture weights by size class of the SCOWL word lists. Class 10 has the most common words.
_SCOWL_WEIGHTS = {10: 0.08, 20: 0.05}
# Frequencies in English text: the minimum to include a word, and the range assumed for a name.
_MIN_WORD_FREQUENCY, _MIN_NAME_FREQUENCY, _MAX_NAME_FREQUENCY = 1e-7, 3e-8, 5e-6
# A rare word counts as a country's name if its log odds, in nats, under that country's letter model
# exceed _MIN_LOCAL_LOG_ODDS.
_MIN_LOCAL_LOG_ODDS, _MAX_WORD_LENGTH = 2.0, 14
_BEARER_PAYEES = ("cash", "self")
"""Payees that are not names, but are common on checks."""


def _count_words(texts: Iterable[str]) -> Counter[str]:
    return Counter(word for text in texts for word in re.findall("[a-z]+", fold_text(text)))


def _weight_by_rank(names: list[str]) -> dict[str, float]:
    """Weight `names` by a power law of rank, flattened because payees come from many countries."""
    return {
        fold_text(name): (rank + 50) ** -0.6
        for rank, name in reversed(list(enumerate(names)))
        if name.isalpha()
    }


def _mix_distributions(*sources: tuple[float, Mapping[str, float]]) -> dict[str, float]:
    """Return the normalized mixture of `sources`, each (mixture weight, weights by word)."""
    mixed: Counter[str] = Counter()
    total_fraction = sum(fraction for fraction, _ in sources)
    for fraction, weights in sources:
        total = sum(weights.values()) * total_fraction
        mixed.update({word: fraction * weight / total for word, weight in weights.items()})
    return {word: fraction for word, fraction in mixed.items() if re.fullmatch("[a-z]+", word)}


def _estimate_word_frequencies(
    assets: GeneratorAssets, rng: RandomSampler, english_frequencies: Mapping[str, float]
) -> dict[str, float]:
    """Return word probabilities that mix names, dictionary words and English text."""
    preprinted_texts = [
        text
        for _ in range(3000)
        for text in (
            random_text.sample_bank_name(rng, assets),
            *random_text.sample_address(rng, assets, "US"),
        )
    ]
    sources: list[tuple[float, Mapping[str, float]]] = [
        (0.25, _weight_by_rank(assets.first_names)),
        (0.2, _weight_by_rank(assets.surnames)),
        (0.03, _count_words(assets.world_names)),
        (0.03, _count_words(name for names in assets.local_names.values() for name in names)),
        *(
            (
                frequency,
                _count_words(
                    (_SCOWL_DIRECTORY / f"english-words.{size_class}").read_text().split()
                ),
            )
            for size_class, frequency in _SCOWL_WEIGHTS.items()
        ),
        (0.18, {word: count**0.8 for word, count in _count_words(assets.business_names).items()}),
        # The word list has no frequencies, but short words are the common ones.
        (0.08, {word: 0.6 ** len(word) for word in _count_words(assets.words) if len(word) > 2}),
        (
            0.05,
            {word: count for word, count in _count_words(preprinted_texts).items() if count > 9},
        ),
        (0.05, dict.fromkeys(LETTERS[1:], 1)),
        (
            0.33,
            {
                word: frequency**0.75
                for word, frequency in english_frequencies.items()
                if frequency > _MIN_WORD_FREQUENCY
            },
        ),
        (0.02, dict.fromkeys(_BEARER_PAYEES, 1)),
    ]
    return _mix_distributions(*sources)


def _quantize_costs(probabilities: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Return the negative logs of `probabilities`, in units of COST_UNIT."""
    return np.minimum(-np.log(probabilities) / COST_UNIT, 255).round().astype(np.uint8)


def _index_ngrams(words: Iterable[str]) -> NDArray[np.intp]:
    """Return the table index of each letter with its context, and 0 past the end of a word."""
    text = "".join(word[:_MAX_WORD_LENGTH].ljust(_MAX_WORD_LENGTH + 1) for word in words).encode()
    letters = np.frombuffer(text, np.uint8).reshape(-1, _MAX_WORD_LENGTH + 1).astype(np.intp)
    letters = (letters - ord("a") + 1).clip(0)
    padded = np.pad(letters, ((0, 0), (NGRAM_ORDER - 1, 0)))
    ngrams = (
        sliding_window_view(padded, NGRAM_ORDER, axis=1)
        @ len(LETTERS) ** np.arange(NGRAM_ORDER)[::-1]
    )
    return np.asarray(ngrams * ((letters > 0) | (padded[:, NGRAM_ORDER - 2 : -1] > 0)))


def _estimate_letter_probabilities(words: Mapping[str, int]) -> NDArray[np.float64]:
    """Estimate n-gram probabilities from word counts, with absolute discounting and backoff."""
    alphabet_size, ngrams = len(LETTERS), _index_ngrams(words)
    weights = np.array(list(words.values()))[:, None] * (ngrams > 0)
    counts = np.bincount(ngrams.ravel(), weights.ravel(), alphabet_size**NGRAM_ORDER).reshape(
        -1, alphabet_size
    )
    probabilities = np.full((1, alphabet_size), 1 / alphabet_size)
    for length in range(NGRAM_ORDER):
        context_counts = counts.reshape(-1, alphabet_size**length, alphabet_size).sum(axis=0)
        backoff = np.tile(probabilities, (len(context_counts) // len(probabilities), 1))
        backoff_mass = (
            _ABSOLUTE_DISCOUNT * np.count_nonzero(context_counts, axis=1, keepdims=True) + 1e-3
        )
        probabilities = np.maximum(context_counts - _ABSOLUTE_DISCOUNT, 0) + backoff_mass * backoff
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _estimate_local_names(
    listed_names: Counter[str], base_counts: Counter[str], english_frequencies: Mapping[str, float]
) -> tuple[dict[str, float], Counter[str]]:
    """Return the frequencies of a country's names, and their counts for its letter model."""
    local_probabilities = _estimate_letter_probabilities(
        base_counts + Counter(dict.fromkeys(listed_names, 3 * _LOCAL_NAME_PSEUDO_COUNT))
    )
    log_odds = np.log(local_probabilities / _estimate_letter_probabilities(base_counts)).ravel()
    rare_words = [
        word
        for word, frequency in english_frequencies.items()
        if frequency < _MAX_NAME_FREQUENCY and word not in listed_names
    ]
    ngrams = _index_ngrams(rare_words)
    similar_words = list(
        compress(rare_words, (log_odds[ngrams] * (ngrams > 0)).sum(axis=1) > _MIN_LOCAL_LOG_ODDS)
    )
    # A name that occurs in several lists is assumed to be more common.
    list_counts = dict.fromkeys(similar_words, 0.5) | dict(listed_names)
    word_frequencies = {
        name: list_count
        * (min(english_frequencies.get(name, 0), _MAX_NAME_FREQUENCY) + _MIN_NAME_FREQUENCY) ** 0.8
        for name, list_count in list_counts.items()
    }
    return word_frequencies, Counter(
        {
            name: _LOCAL_NAME_PSEUDO_COUNT // (1 if name in listed_names else 4)
            for name in list_counts
        }
    )


def build_spelling_model(assets: GeneratorAssets, seed: int) -> bytes:
    """Return spelling.npz: the quantized word and letter costs, in general and per country."""
    english_frequencies = {
        word: frequency
        for word, frequency in get_frequency_dict("en").items()
        if word.isascii() and word.isalpha()
    }
    general_frequencies = _estimate_word_frequencies(
        assets, RandomSampler(seed), english_frequencies
    )
    base_counts = Counter(general_frequencies.keys())
    frequencies, spelling_counts = {"": general_frequencies}, {"": base_counts}
    for country, names in assets.local_names.items():
        word_frequencies, counts = _estimate_local_names(
            _count_words(names), base_counts, english_frequencies
        )
        frequencies[f"_{country}"] = _mix_distributions(
            (1 - _LOCAL_NAME_WEIGHT, general_frequencies), (_LOCAL_NAME_WEIGHT, word_frequencies)
        )
        spelling_counts[f"_{country}"] = base_counts + counts
    words = sorted(
        set[str]().union(*frequencies.values()), key=lambda word: (hash_word(word), word)
    )
    tables: dict[str, NDArray[np.unsignedinteger]] = {
        "hash_steps": np.diff(list(map(hash_word, words)), prepend=0).astype(np.uint32)
    }
    for suffix, word_frequencies in frequencies.items():
        tables[f"word_costs{suffix}"] = _quantize_costs(
            np.array([word_frequencies.get(word, 1e-12) for word in words])
        )
        tables[f"letter_costs{suffix}"] = _quantize_costs(
            _estimate_letter_probabilities(spelling_counts[suffix])
        )
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **tables)
    return buffer.getvalue()
