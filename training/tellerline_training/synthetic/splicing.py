"""Methods of pasting a patch from one check image (the donor) into another (the host)."""

from collections.abc import Callable

import cv2
import numpy as np

from tellerline.images.geometry import Floats
from tellerline_training.synthetic.text_masks import Pixels

SpliceMethod = Callable[[Floats, Floats], Floats]
"""Maps the host's region and the donor's patch, RGB arrays of one shape, to the new region."""
_INK_THRESHOLD, _FEATHER_FRACTION = 0.85, 0.12


def _estimate_paper_colour(region: Floats) -> Floats:
    return np.asarray(np.quantile(region[::2, ::2], 0.6, axis=(0, 1)) + 1e-3, np.float32)


def _find_ink_mask(region: Floats) -> Pixels:
    is_ink = (region / _estimate_paper_colour(region)).mean(axis=2) < _INK_THRESHOLD
    return np.asarray(cv2.dilate(is_ink.view(np.uint8), np.ones((3, 3), np.uint8)))


def _extract_transmittance(patch: Floats) -> Floats:
    """Return the fraction of light that the ink of `patch` transmits, and 1 for its paper."""
    transmittance = np.minimum(patch / _estimate_paper_colour(patch), 1)
    return np.where(_find_ink_mask(patch)[..., None], transmittance, 1)


def paste_opaque(region: Floats, patch: Floats) -> Floats:
    return patch


def paste_colour_matched(region: Floats, patch: Floats) -> Floats:
    """Return `patch`, scaled so that its paper has the colour of the paper in `region`."""
    return patch * (_estimate_paper_colour(region) / _estimate_paper_colour(patch))


def paste_feathered(region: Floats, patch: Floats) -> Floats:
    """Paste the colour-matched `patch`, and blend its edges into `region`."""
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in region.shape[:2])
    alpha = (np.minimum.outer(rows, columns) / (_FEATHER_FRACTION * len(rows))).clip(0, 1)
    return np.asarray(region + alpha[..., None] * (paste_colour_matched(region, patch) - region))


def paste_on_flat_fill(region: Floats, patch: Floats) -> Floats:
    """Fill `region` with its uniform paper colour, and draw the ink of `patch` on it."""
    return _estimate_paper_colour(region) * _extract_transmittance(patch)


def paste_ink_only(region: Floats, patch: Floats) -> Floats:
    """Inpaint the host's ink, and multiply its paper by the donor's ink."""
    erased = cv2.inpaint(region.astype(np.uint8), _find_ink_mask(region), 2, cv2.INPAINT_TELEA)
    return np.asarray(erased * _extract_transmittance(patch))


SPLICE_METHODS: dict[str, SpliceMethod] = {
    "opaque": paste_opaque,
    "tone matched": paste_colour_matched,
    "feathered": paste_feathered,
    "flat fill": paste_on_flat_fill,
    "ink only": paste_ink_only,
}


def splice_patch(region: Pixels, patch: Pixels, method: SpliceMethod) -> None:
    """Overwrite `region`, a view of the host's image, with `patch` pasted by `method`."""
    region[:] = method(region.astype(np.float32), patch.astype(np.float32)).round().clip(0, 255)
