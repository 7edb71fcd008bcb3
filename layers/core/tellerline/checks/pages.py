"""A test of whether a page's image is bright and sharp enough to classify the page."""

import numpy as np
from PIL import Image, ImageOps

from tellerline.images.filters import compute_quantile

_MIN_PAPER_LEVEL = 95
_MAX_BLANK_CONTRAST, _MIN_EDGE_CONTRAST = 0.06, 0.45


def is_bright_and_sharp(image: Image.Image) -> bool:
    """Return whether `image` is bright and sharp enough for any code line to be detected."""
    grey = np.asarray(ImageOps.contain(image, (600, 600), Image.Resampling.BOX), np.float32)
    interior = grey[len(grey) // 12 :, len(grey.T) // 12 :][
        : len(grey) * 5 // 6, : len(grey.T) * 5 // 6
    ]
    if min(interior.shape) < 2:
        return False
    paper_level, darkest_level = compute_quantile(interior, 0.6), compute_quantile(interior, 0.001)
    max_gradient = max(
        compute_quantile(np.abs(np.diff(interior, axis=axis)), 0.9995) for axis in (0, 1)
    )
    is_blank = paper_level - darkest_level < _MAX_BLANK_CONTRAST * paper_level
    return paper_level > _MIN_PAPER_LEVEL and (
        is_blank or max_gradient > _MIN_EDGE_CONTRAST * (paper_level - darkest_level)
    )
