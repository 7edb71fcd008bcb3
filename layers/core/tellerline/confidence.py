"""Map a field's evidence to a calibrated confidence, and give its acceptance threshold."""

import math
from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

Evidence = Mapping[str, float]
"""Feature values, keyed by feature name."""


class DecisionModel(BaseModel):
    """A logistic regression that predicts whether a field was read correctly."""

    weights: dict[str, float]
    """The regression weights, keyed by feature name."""
    bias: float
    thresholds: list[tuple[float, float]] = []
    """(substitution rate, minimum confidence) pairs, by ascending rate.

    The substitution rate is the fraction of accepted values that are wrong.
    """

    def compute_log_odds(self, evidence: Evidence) -> float:
        return self.bias + sum(weight * evidence[name] for name, weight in self.weights.items())

    def predict_confidence(self, evidence: Evidence) -> float:
        return 0.5 + 0.5 * math.tanh(self.compute_log_odds(evidence) / 2)

    def get_threshold(self, substitution_rate: float) -> float:
        """Return the minimum confidence for `substitution_rate`, by linear interpolation.

        A rate of 0 corresponds to a confidence of 1.
        """
        rates, confidences = zip((0.0, 1.0), *self.thresholds, strict=True)
        return float(np.interp(substitution_rate, rates, confidences))
