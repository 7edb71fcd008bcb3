"""The trained model that combines the detectors' measures.

A mixture's odds of fraud are a sum over fraud kinds. Each kind's log odds are a sum of increasing,
piecewise linear functions of the measures, so stronger evidence never lowers a score, and each
detector's contribution can be reported.
"""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellerline.confidence import DecisionModel
from tellerline.fraud.detectors import GROUPS, INPUT_QUALITY, DetectorOutputs
from tellerline.fraud.migration import migrate_fraud_model
from tellerline.fraud.styles import NETWORK_FILES
from tellerline.images.geometry import Floats
from tellerline.registry.packages import Package
from tellerline.runtime import Networks

JOINT = "all"
"""The name of the mixture of all detectors. Each group of detectors has a mixture too."""
UNREFERENCED_SUFFIX = "_unreferenced"
"""The name suffix of the mixtures for accounts with no references."""


def load_weight_arrays(package: Package) -> dict[str, NDArray[Any]]:
    return dict(np.load(io.BytesIO(package.files["weights.npz"]), allow_pickle=False))


def flatten_measures(outputs: DetectorOutputs, columns: Sequence[str]) -> Floats:
    """Return `outputs` as a vector. Each of `columns` is named `detector.measure`."""
    return np.array(
        [
            outputs[detector].measures[measure] if detector in outputs else math.nan
            for detector, measure in (column.split(".") for column in columns)
        ]
    )


def encode_ramps(measures: Floats, knots: Floats) -> Floats:
    """Encode each measure as ramps, its clipped position in each knot interval, and a NaN flag.

    The encoding is zero at the second knot, which is the typical value for a genuine check.
    """
    positions = (measures[..., None] - knots[:, :-1]) / np.maximum(np.diff(knots), 1e-3)
    positions = np.clip(positions, 0, 1) - (np.arange(knots.shape[1] - 1) == 0)
    return np.concatenate([np.nan_to_num(positions), np.isnan(measures)[..., None]], axis=-1)


@dataclass(frozen=True)
class Mixture:
    """One additive model of the log odds for each fraud kind."""

    weights: Floats
    """Indexed by fraud kind, measure and ramp."""
    biases: Floats

    def compute_log_odds(self, inputs: Floats) -> Floats:
        """Return the log odds of each fraud kind."""
        return np.asarray(np.einsum("...mr,kmr->...k", inputs, self.weights) + self.biases)

    def predict_probability(self, inputs: Floats) -> Floats:
        total_log_odds = np.logaddexp.reduce(self.compute_log_odds(inputs), axis=-1)
        return np.asarray(0.5 + 0.5 * np.tanh(total_log_odds / 2))


@dataclass(frozen=True)
class FraudPrediction:
    scores: Mapping[str, float]
    """The probability for JOINT and for each group that has inputs."""
    contributions: dict[str, float]
    """Each detector's contribution to the log odds of the likeliest kind, largest first."""


class FraudModel:
    """A loaded fraud package: its networks, its mixtures and its thresholds."""

    def __init__(self, package: Package) -> None:
        package = migrate_fraud_model(package)
        self.checksum = " ".join(package.manifest.files[name] for name in NETWORK_FILES)
        """The networks' checksums. Styles from different networks are not comparable."""
        self.networks = Networks(package.files)
        self._weight_arrays = load_weight_arrays(package)
        self._columns: list[str] = self._weight_arrays["columns"].tolist()
        self.decision_models = {
            name: DecisionModel.model_validate(model)
            for name, model in package.manifest.thresholds.items()
        }
        """The regressions for blank fields and the endorsement, and the JOINT thresholds."""

    def get_threshold(self, suspect_rate: float, has_references: bool) -> float:
        name = JOINT + UNREFERENCED_SUFFIX * (not has_references)
        return self.decision_models[name].get_threshold(suspect_rate)

    def predict(self, outputs: DetectorOutputs, has_references: bool) -> FraudPrediction:
        inputs = encode_ramps(
            flatten_measures(outputs, self._columns), self._weight_arrays["knots"]
        )
        suffix = UNREFERENCED_SUFFIX * (not has_references)
        mixtures = {
            name: Mixture(self._weight_arrays[key], self._weight_arrays[f"{key}_biases"])
            for name in (JOINT, *GROUPS)
            if (key := name + suffix) in self._weight_arrays
        }
        joint = mixtures[JOINT]
        column_contributions = (
            joint.weights[joint.compute_log_odds(inputs).argmax()] * inputs
        ).sum(axis=1)
        contributions = dict.fromkeys(outputs.keys() - {INPUT_QUALITY}, 0.0)
        for column, contribution in zip(self._columns, column_contributions.tolist(), strict=True):
            if (name := column.partition(".")[0]) in contributions:
                contributions[name] += contribution
        return FraudPrediction(
            {
                name: float(mixture.predict_probability(inputs))
                for name, mixture in mixtures.items()
            },
            dict(sorted(contributions.items(), key=lambda entry: (-entry[1], entry[0]))),
        )
