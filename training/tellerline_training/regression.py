"""Logistic regression with sign constraints on the weights."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from tellerline.confidence import Evidence
from tellerline.images.geometry import Floats

_BOUNDS = {"+": (0, None), "-": (None, 0), " ": (None, None)}


def fit_logistic_regression(evidence: Floats, is_correct: NDArray[np.bool_], signs: str) -> Floats:
    """Return the weights, then the bias. `signs` constrains each weight: "+", "-" or " " (free)."""
    inputs = np.column_stack([evidence, np.ones(len(evidence))])
    # Add one wrong and one correct pseudo-sample, so the confidence is below 1 even without errors.
    inputs, labels = np.vstack([inputs, *[inputs.mean(axis=0)] * 2]), np.append(is_correct, [1, 0])

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        logits, penalized_weights = inputs @ weights, np.append(weights[:-1], 0)
        loss = (
            np.logaddexp(0, logits) - labels * logits
        ).sum() + penalized_weights @ penalized_weights
        return loss, inputs.T @ (expit(logits) - labels) + 2 * penalized_weights

    bounds = [_BOUNDS[sign] for sign in signs.ljust(inputs.shape[1])]
    return np.asarray(minimize(compute_loss, np.zeros(inputs.shape[1]), jac=True, bounds=bounds).x)


def fit_named_weights(
    evidence: Sequence[Evidence], is_correct: Sequence[bool], signs: Mapping[str, str]
) -> tuple[dict[str, float], float]:
    """Return the weights by feature name, and the bias.

    A feature not in `signs` is unconstrained.
    """
    names = list(evidence[0])
    inputs = np.array([[sample[name] for name in names] for sample in evidence], float)
    constraints = "".join(signs.get(name, " ") for name in names)
    *weights, bias = fit_logistic_regression(inputs, np.array(is_correct), constraints).round(4)
    return dict(zip(names, map(float, weights), strict=True)), float(bias)
