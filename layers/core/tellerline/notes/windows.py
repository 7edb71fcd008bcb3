"""Detect the clear windows of a polymer note, which show the background that the note lies on.

A design may have one window strip, which spans its height, and one smaller window.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from tellerline.images.geometry import Floats
from tellerline.notes.faces import CHROMA_BLOCK_SIDE, Face, resize_to_face
from tellerline.notes.regions import INNER_BLOCKS, Region
from tellerline.notes.templates import BLOCKS, Template

# The rows and columns of blocks of the strip, and of the smaller window.
_STRIP_SHAPE, _SMALL_WINDOW_SHAPE = (BLOCKS[0], 8), (5, 5)
# A block's residual is its colour difference from the template. Nearly every row of a window strip
# has at least this residual.
_MIN_STRIP_RESIDUAL = 1.0
# That residual is also at least this multiple of any other column's median residual. Another
# denomination's print differs less, or extends beyond the strip.
_MIN_RESIDUAL_RATIO = 3.5
# Outside the windows, no column's residual may exceed ratio * (the 80th percentile of the blocks'
# residuals) + offset. The columns beyond a seam would exceed it.
_MAX_COLUMN_RATIO, _COLUMN_RESIDUAL_OFFSET = 1.5, 0.06
# The design must be visible in this many columns of blocks on each side of the strip.
_MIN_SIDE_COLUMNS = 3
# In the template, a window and its hologram have at least this multiple of the mean contrast
# energy. This keeps tape across ordinary print from being taken for a window.
_MIN_STRIP_ENERGY_RATIO = 1.35


def _compute_log_ratios(colours: Floats, reference: Floats) -> Floats:
    """Return the log ratio of each block's channels. The offset damps the noise of dark blocks."""
    return np.asarray(np.log((colours + 24) / (reference + 24)))


def _locate_maximum(values: Floats, shape: tuple[int, int]) -> Region:
    """Return the region of `shape` in which the sum of `values` is largest."""
    sums = sliding_window_view(values, shape).sum(axis=(2, 3))
    row, column = divmod(int(sums.argmax()), sums.shape[1])
    return np.s_[row : row + shape[0], column : column + shape[1]]


def detect_windows(template: Template, face: Face) -> Floats | None:
    """Return a block mask that is 0 in the windows, if `face` shows another background there."""
    if template.colours is None or face.colours is None or not template.is_colourful:
        return None
    ratios = _compute_log_ratios(face.colours, template.colours[0])
    residuals = np.linalg.norm(ratios - np.median(ratios, axis=(0, 1)), axis=2) * INNER_BLOCKS
    excess, mask = (residuals - np.median(residuals)).clip(0) ** 2, np.ones(BLOCKS, np.float32)
    mask[strip := _locate_maximum(excess, _STRIP_SHAPE)] = 0
    left_count, right_count = strip[1].start, BLOCKS[1] - strip[1].stop
    # The small window is in the other half, so that it never widens the strip.
    is_other_half = (np.arange(BLOCKS[1]) < BLOCKS[1] // 2) == (left_count > right_count)
    mask[_locate_maximum(excess * is_other_half, _SMALL_WINDOW_SHAPE)] = 0
    strip_residual = np.quantile(residuals[strip][1:-1].max(axis=1), 0.2)
    column_residual = np.median((residuals * mask)[1:-1], axis=0).max()
    usual_residual, energy = np.quantile(residuals[mask > 0], 0.8), template.block_energy[0]
    is_window = (
        strip_residual >= max(_MIN_STRIP_RESIDUAL, _MIN_RESIDUAL_RATIO * column_residual)
        and column_residual <= _MAX_COLUMN_RATIO * usual_residual + _COLUMN_RESIDUAL_OFFSET
        and min(left_count, right_count) >= _MIN_SIDE_COLUMNS
        and energy[strip].mean() >= _MIN_STRIP_ENERGY_RATIO * energy.mean()
    )
    return mask if is_window else None


def inpaint_windows(template: Template, face: Face, mask: Floats) -> Face:
    """Return `face` with the blocks where `mask` is 0 copied from `template`, at its exposure."""
    assert template.colours is not None
    assert face.colours is not None
    colours = template.colours[0]
    gains = np.exp(np.median(_compute_log_ratios(face.colours, colours)[mask > 0], axis=0))
    tints = resize_to_face(
        (colours / (colours @ [0.299, 0.587, 0.114] + 1)[..., None]).transpose(2, 0, 1)
    )
    template_pixels = ((tints * template.grayscale_images[0]).transpose(1, 2, 0) + 24) * gains - 24
    is_kept = mask.repeat(CHROMA_BLOCK_SIDE, axis=0).repeat(CHROMA_BLOCK_SIDE, axis=1) > 0
    pixels = np.where(is_kept[..., None], np.asarray(face.image), template_pixels.clip(0, 255))
    return Face(Image.fromarray(pixels.astype(np.uint8)))
