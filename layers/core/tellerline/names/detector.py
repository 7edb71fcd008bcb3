"""The alias detector: a multilayer perceptron that scores whether two names are one party.

The method is from section 20.3.3.2 of Gorski's chapter on bank check recognition.
"""

import io
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from tellerline.domain.errors import ModelRefusedError
from tellerline.names.features import compute_features
from tellerline.names.profiles import Arrays, NameProfile, Vocabulary
from tellerline.names.words import ParsedName, parse_name
from tellerline.registry.packages import Package

DETECTOR_FILE = "detector.npz"
_FORMAT_1_COVERAGE_FEATURES = """
    paired_weight_share paired_word_share unpaired_weight max_unpaired_weight has_unpaired_number
    has_unpaired_given_name has_unpaired_initial first_word_similarity last_word_similarity
    rarest_word_similarity log_word_count total_weight
"""
_FORMAT_1_PAIR_FEATURES = """
    link_share_same link_share_abbreviation link_share_acronym link_share_nickname
    link_share_initial link_share_truncation link_share_typo link_share_phonetic link_share_spelling
    shared_weight max_shared_weight short_close_weight_share long_close_weight_share
    log_common_prefix has_shared_bigram second_close_weight max_close_weight close_pair_count
    person_score person_close_weight pair_count short_trigram_share long_trigram_share
    phonetic_trigram_share partial_ratio first_word_jaro_winkler given_name_share
    min_pair_similarity has_two_given_names has_two_common_words is_reordered trigram_cosine indel
    sorted_word_indel phonetic_indel sorted_letter_indel jaro_winkler subsequence_share
    legal_form_agreement
"""
_FORMAT_1_FEATURES = [
    *(side + name for side in ("short_", "long_") for name in _FORMAT_1_COVERAGE_FEATURES.split()),
    *_FORMAT_1_PAIR_FEATURES.split(),
]
"""The feature names of a format 1 package, whose manifest does not list them."""


def get_feature_names(package: Package) -> list[str]:
    """Return the names of the detector's input features, in the order of its weights."""
    manifest = package.manifest
    return _FORMAT_1_FEATURES if manifest.format == 1 else list(manifest.thresholds["features"])


def compute_logits(layers: Arrays, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the perceptron's log odds for each row of `inputs`."""
    hidden = np.maximum(inputs @ layers["w0"] + layers["b0"], 0)
    return np.asarray(hidden @ layers["w1"] + layers["b1"])[:, 0]


class Detector:
    """The alias detector, loaded from the .npz file `weights`."""

    def __init__(self, weights: bytes, feature_names: Sequence[str]) -> None:
        arrays = dict(np.load(io.BytesIO(weights), allow_pickle=False))
        self.vocabulary = Vocabulary(arrays)
        self._layers = {name: arrays[name] for name in ("w0", "b0", "w1", "b1")}
        self._select_inputs = itemgetter(*feature_names)
        dummy_profile = self.make_profile(parse_name("a"))
        known_names = compute_features(dummy_profile, dummy_profile, self.vocabulary).keys()
        if unknown_names := sorted(set(feature_names) - known_names):
            raise ModelRefusedError(
                f"The names model needs the feature {unknown_names[0]!r}, which this release lacks."
            )

    def make_profile(self, name: ParsedName) -> NameProfile:
        """Return the precomputed features of `name`, which `score_profiles` compares."""
        return NameProfile(name, self.vocabulary)

    def score_profiles(self, pairs: Sequence[tuple[NameProfile, NameProfile]]) -> list[float]:
        """Return the probability that each pair names one party, or 0 if a name has no letters."""
        indexes = [index for index, (a, b) in enumerate(pairs) if a.letters and b.letters]
        probabilities = np.zeros(len(pairs))
        if indexes:
            features = (compute_features(*pairs[index], self.vocabulary) for index in indexes)
            inputs = np.array(list(map(self._select_inputs, features)), np.float32)
            probabilities[indexes] = 0.5 + 0.5 * np.tanh(compute_logits(self._layers, inputs) / 2)
        return list(probabilities.tolist())
