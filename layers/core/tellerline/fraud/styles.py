"""Writer style embeddings, and the odds that two handwriting samples have the same writer.

A writer is a latent point with a standard normal prior. A sample gives a Gaussian likelihood for
that point, so a short or blurred sample has low precision, and samples are pooled by addition.
Speaker recognition calls these Gaussian meta-embeddings.
"""

import math
from collections.abc import Sequence

import numpy as np

from tellerline.images.geometry import Floats

Style = Floats
"""Two rows: the likelihood's precision times its mean, and its precision."""
NETWORK_FILES = LINE_NETWORK, SIGNATURE_NETWORK, PATCH_NETWORK = (
    "style.onnx",
    "signature.onnx",
    "patches.onnx",
)


def pool_styles(*styles: Style | None) -> Style | None:
    present = [style for style in styles if style is not None]
    return sum(present[1:], present[0]) if present else None


def compute_different_writer_log_odds(first: Style | None, second: Style | None) -> float:
    """Return the log odds that `first` and `second` have different writers."""
    if first is None or second is None:
        return math.nan
    styles = np.array([first, second, first + second])
    weighted_means, precisions = styles[:, 0], styles[:, 1] + 1
    log_marginals = (weighted_means * weighted_means / precisions - np.log(precisions)).sum(axis=1)
    first_term, second_term, pooled_term = log_marginals.tolist()
    return float(first_term + second_term - pooled_term) / 2


def score_different_writer(style: Style | None, *others: Style | None) -> float:
    """Return the log odds that `style` and `others` have different writers, compressed by asinh.

    Real handwriting varies more than synthetic handwriting, so extreme odds are overconfident.
    """
    return math.asinh(compute_different_writer_log_odds(style, pool_styles(*others)) / 4)


def find_writer_style(style: Style | None, references: Sequence[Style | None]) -> Style | None:
    """Return the reference nearest to `style`, pooled with the references by the same writer."""
    candidates = [candidate for candidate in references if candidate is not None]
    if style is None or not candidates:
        return None
    nearest = min(
        candidates, key=lambda candidate: compute_different_writer_log_odds(style, candidate)
    )
    return pool_styles(
        *(
            candidate
            for candidate in candidates
            if candidate is nearest or compute_different_writer_log_odds(nearest, candidate) < 0
        )
    )
