"""Generalised learning vector quantization (Sato and Yamada), with one template per class."""

import numpy as np
from numpy.typing import NDArray

from tellerline.images.geometry import Floats

_EPOCH_COUNT, _LEARNING_RATE, _STEEPNESS = 15, 0.15, 4.0


def fit_glvq(samples: Floats, classes: NDArray[np.intp]) -> Floats:
    """Return a template for each class, by gradient descent on f(mu).

    mu = (d1 - d2) / (d1 + d2), where d1 is a sample's squared distance from its own template and
    d2 from the nearest other.
    """
    x, one_hot = samples.astype(np.float32), np.eye(classes.max() + 1, dtype=np.float32)[classes]
    counts = one_hot.sum(axis=0)[:, None]
    templates = one_hot.T @ x / counts
    for _ in range(_EPOCH_COUNT * (len(templates) > 1)):
        distances = (x * x).sum(axis=1)[:, None] - 2 * x @ templates.T + (templates**2).sum(axis=1)
        nearest_other = np.eye(len(templates), dtype=np.float32)[
            (distances + 1e12 * one_hot).argmin(axis=1)
        ]
        d1, d2 = (distances * one_hot).sum(axis=1), (distances * nearest_other).sum(axis=1)
        f = 1 / (1 + np.exp(-_STEEPNESS * (d1 - d2) / (d1 + d2 + 1e-6)))
        gain = 4 * f * (1 - f) / (d1 + d2 + 1e-6)
        step_weights = one_hot * (gain * d2)[:, None] - nearest_other * (gain * d1)[:, None]
        templates += (
            _LEARNING_RATE
            * (step_weights.T @ x - step_weights.sum(axis=0)[:, None] * templates)
            / counts
        )
    return np.asarray(templates.clip(-127, 127))
