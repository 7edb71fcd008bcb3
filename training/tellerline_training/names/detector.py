"""Train the alias detector."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable
from random import Random
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from tellerline.names.detector import compute_logits
from tellerline.names.features import compute_features
from tellerline.names.index import encode_trigrams
from tellerline.names.profiles import UNSEEN_WORD_FREQUENCY, NameProfile, Vocabulary
from tellerline.names.words import parse_name
from tellerline_training.names.pairs import (
    Corpus,
    LabelledPair,
    generate_synthetic_pairs,
    sample_keyed_pairs,
)

Arrays = dict[str, NDArray[Any]]
Term = TypeVar("Term", str, int)
_SYNTHETIC_ITERATION_COUNT = 1500
_GIVEN_NAME_COUNT, _SURNAME_COUNT = 3000, 15_000
_LEXICON_CENSUS_COUNT = 300
"""The number of most frequent census names that are added to the token matcher's lexicon."""
_ENSEMBLE_SIZE = 4
# Hard negatives (similar names of different parties) are selected by shared trigrams, so the
# network underweights the trigram_cosine feature. A skip connection with this weight compensates.
# It was tuned on parties held out of the training split.
_TRIGRAM_COSINE_WEIGHT = 4.0


def _encode_words(words: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer(" ".join(words).encode(), np.uint8)


def _quantize_rarities(frequencies: list[float]) -> NDArray[np.uint8]:
    """Return the negative log of each of `frequencies`, scaled to 0..255."""
    rarities = np.log(np.array(frequencies) + UNSEEN_WORD_FREQUENCY) / math.log(
        UNSEEN_WORD_FREQUENCY
    )
    return np.asarray(np.round(255 * rarities.clip(0, 1)), np.uint8)


def _compute_frequencies(sources: Iterable[list[set[Term]]]) -> dict[Term, float]:
    """Return the fraction of parties whose names have each term, as the maximum over `sources`.

    The maximum is used because a word such as "Republican" is common in only one source. Counts are
    leave-one-out, so that a training name's words are as rare as those of an unseen name.
    """
    frequencies: dict[Term, float] = {}
    for parties in sources:
        for term, count in Counter(term for party in parties for term in party).items():
            if count > 1:
                frequencies[term] = max(frequencies.get(term, 0), (count - 1) / len(parties))
    return frequencies


def _add_census_frequencies(frequencies: dict[str, float], *ranked_lists: list[str]) -> None:
    """Raise each census name's frequency to at least an estimate from its rank, by Zipf's law."""
    for names in ranked_lists:
        for rank, name in enumerate(map(str.lower, names)):
            frequencies[name] = max(frequencies.get(name, 0), 0.2 / (rank + 15))


def _compute_person_log_odds(corpus: Corpus, trigrams: list[int]) -> NDArray[np.float16]:
    people = [*corpus.first_names[:_GIVEN_NAME_COUNT], *corpus.surnames[:_GIVEN_NAME_COUNT]]
    companies: list[str] = []
    for source, groups in corpus.alias_groups.items():
        (people if source.endswith("person") else companies).extend(group[0] for group in groups)
    counters = [
        Counter(
            trigram for name in names for trigram in encode_trigrams(parse_name(name).core_words)
        )
        for names in (people, companies)
    ]
    person_frequencies, company_frequencies = (
        np.array([counter[trigram] + 2 for trigram in trigrams]) / counter.total()
        for counter in counters
    )
    return np.asarray(np.log(person_frequencies / company_frequencies), np.float16)


def build_vocabulary_arrays(corpus: Corpus) -> Arrays:
    """Return the arrays that a Vocabulary is loaded from."""
    party_words = {
        source: [
            {word for name in group for word in parse_name(name).core_words} for group in groups
        ]
        for source, groups in corpus.alias_groups.items()
    }
    word_frequencies = _compute_frequencies(party_words.values())
    person_frequencies = _compute_frequencies(
        parties for source, parties in party_words.items() if source.endswith("person")
    )
    trigram_frequencies = _compute_frequencies(
        [{trigram for word in party for trigram in encode_trigrams([word])} for party in parties]
        for parties in party_words.values()
    )
    given_names = corpus.first_names[:_GIVEN_NAME_COUNT]
    _add_census_frequencies(word_frequencies, given_names, corpus.surnames[:_SURNAME_COUNT])
    _add_census_frequencies(
        person_frequencies,
        given_names[:_LEXICON_CENSUS_COUNT],
        corpus.surnames[:_LEXICON_CENSUS_COUNT],
    )
    words, person_words = sorted(word_frequencies), sorted(person_frequencies)
    trigrams = sorted(trigram_frequencies)
    return {
        "words": _encode_words(words),
        "word_rarities": _quantize_rarities([word_frequencies[word] for word in words]),
        "given_names": _encode_words(sorted(name.lower() for name in given_names)),
        "person_words": _encode_words(person_words),
        "person_word_shares": np.array(
            [person_frequencies[word] for word in person_words], np.float32
        ),
        "grams": np.array(trigrams, np.int32),
        "gram_rarities": _quantize_rarities([trigram_frequencies[trigram] for trigram in trigrams]),
        "gram_leanings": _compute_person_log_odds(corpus, trigrams),
    }


def compute_inputs(
    pairs: list[LabelledPair], vocabulary: Vocabulary
) -> tuple[list[str], NDArray[np.float32], NDArray[np.bool_]]:
    """Return the feature names, and the features and label of each pair of non-empty names."""
    names = {name for a, b, _ in pairs for name in (a, b)}
    profiles = {name: NameProfile(parse_name(name), vocabulary) for name in names}
    rows, labels, features = [], [], {}
    for a, b, is_alias in pairs:
        if profiles[a].letters and profiles[b].letters:
            features = compute_features(profiles[a], profiles[b], vocabulary)
            rows.append(np.fromiter(features.values(), np.float32))
            labels.append(is_alias)
    return list(features), np.array(rows), np.array(labels)


def fit_network(inputs: NDArray[np.float32], labels: NDArray[np.bool_], seed: int) -> Arrays:
    """Fit an ensemble of perceptrons, and merge them into one that averages their logits."""
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 0.05
    with warnings.catch_warnings(action="ignore"):
        models = [
            MLPClassifier(
                (32,),
                alpha=0.15,
                batch_size=512,
                learning_rate_init=2e-3,
                max_iter=12,
                random_state=seed + index,
            ).fit((inputs - mean) / scale, labels)
            for index in range(_ENSEMBLE_SIZE)
        ]
    w0 = np.hstack([model.coefs_[0] for model in models]) / scale[:, None]
    return {
        "w0": w0,
        "b0": np.hstack([model.intercepts_[0] for model in models]) - mean @ w0,
        "w1": np.vstack([model.coefs_[1] for model in models]) / _ENSEMBLE_SIZE,
        "b1": np.mean([model.intercepts_[1] for model in models], axis=0),
    }


def add_skip_connection(layers: Arrays, input_index: int, weight: float) -> Arrays:
    """Return `layers` with a unit that adds `weight` times one non-negative input to the logit."""
    return layers | {
        "w0": np.column_stack([layers["w0"], np.eye(len(layers["w0"]))[input_index]]),
        "b0": np.append(layers["b0"], 0),
        "w1": np.vstack([layers["w1"], [weight]]),
    }


def calibrate_network(
    layers: Arrays, inputs: NDArray[np.float32], labels: NDArray[np.bool_]
) -> Arrays:
    """Return `layers` in float32, with the logit scaled and shifted to fit `labels`."""
    regression = LogisticRegression().fit(compute_logits(layers, inputs)[:, None], labels)
    scale, shift = regression.coef_[0, 0], regression.intercept_[0]
    layers = layers | {"w1": layers["w1"] * scale, "b1": layers["b1"] * scale + shift}
    return {name: layer.astype(np.float32) for name, layer in layers.items()}


def train_detector(corpus: Corpus, seed: int) -> tuple[Arrays, list[str]]:
    """Return the detector's arrays, and the names of its inputs."""
    arrays, rng = build_vocabulary_arrays(corpus), Random(seed)
    pairs = [*sample_keyed_pairs(corpus, rng)]
    pairs += generate_synthetic_pairs(corpus, rng, _SYNTHETIC_ITERATION_COUNT)
    feature_names, inputs, labels = compute_inputs(pairs, Vocabulary(arrays))
    layers = add_skip_connection(
        fit_network(inputs, labels, seed),
        feature_names.index("trigram_cosine"),
        _TRIGRAM_COSINE_WEIGHT,
    )
    return arrays | calibrate_network(layers, inputs, labels), feature_names
