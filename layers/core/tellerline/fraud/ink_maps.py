"""Operations on an ink map: a check's front at PAGE_SIZE, with 0 for paper and 1 for dark ink."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellerline.checks.layout import PAGE_SIZE, Landmarks
from tellerline.images.alignment import Warp, fit_warp
from tellerline.images.filters import compute_quantile, gaussian_blur
from tellerline.images.geometry import Floats, Quad

CELL_SIZE = 8
PAGE_SHAPE = PAGE_SIZE[::-1]
_MAX_RULE_THICKNESS = 7
# The contrast is at least this, so that the noise of a blank page is not amplified to ink.
_MIN_CONTRAST = 0.15


def average_pool(plane: Floats, cell_size: int = CELL_SIZE) -> Floats:
    """Return the mean of each `cell_size` x `cell_size` block of `plane`."""
    rows = plane.reshape(-1, cell_size, plane.shape[1]).sum(axis=1)
    return np.asarray(
        rows.reshape(len(rows), -1, cell_size) @ np.full(cell_size, cell_size**-2, np.float32)
    )


def estimate_paper_levels(page: Image.Image) -> Floats:
    """Return the grey level of the unprinted paper in each cell: that of its brightest block."""
    reduced = np.asarray(page.reduce(CELL_SIZE // 4))
    rows = np.maximum.reduce([reduced[offset::4] for offset in range(4)])
    return np.asarray(np.maximum.reduce([rows[:, offset::4] for offset in range(4)]), np.float32)


@cache
def _build_upsampling_matrix(cell_count: int) -> Floats:
    """Return the weights that interpolate `cell_count` cells linearly to their pixels."""
    positions = ((np.arange(cell_count * CELL_SIZE) + 0.5) / CELL_SIZE - 0.5).clip(
        0, cell_count - 1
    )
    return np.asarray((1 - abs(positions[:, None] - np.arange(cell_count))).clip(0), np.float32)


def compute_ink_map(page: Image.Image, paper_levels: Floats) -> Floats:
    """Return the ink map of `page`, with uneven lighting divided out."""
    row_weights, column_weights = map(_build_upsampling_matrix, paper_levels.shape)
    reflectance = row_weights @ (1 / (gaussian_blur(paper_levels, 1.5) + 1)) @ column_weights.T
    reflectance *= np.asarray(page)
    paper_level, darkest = (
        compute_quantile(reflectance[8:-8:3, 8:-8:5], fraction) for fraction in (0.5, 0.01)
    )
    ink_map = np.subtract(paper_level, reflectance, out=reflectance)
    ink_map *= 1 / max(paper_level - darkest, _MIN_CONTRAST)
    return np.asarray(ink_map.clip(0, 1, out=ink_map))


def dilate_rows(plane: NDArray[Any], radius: int) -> NDArray[Any]:
    """Return the maximum of `plane` within `radius` rows of each pixel."""
    dilated = plane.copy()
    for offset in range(1, radius + 1):
        np.maximum(dilated[offset:], plane[:-offset], out=dilated[offset:])
        np.maximum(dilated[:-offset], plane[offset:], out=dilated[:-offset])
    return dilated


def remove_rules(ink: Floats, length: int) -> Floats:
    """Subtract from `ink` the horizontal rules, solid or dashed, of at least `length` pixels."""
    height, width = ink.shape
    padded_ink = np.concatenate([ink, ink[:, ::-1][:, : -width % length]], axis=1)
    blocks = dilate_rows(padded_ink, 1).reshape(height, -1, length)
    # A dashed rule covers at least 80% of a block, so take the 20th percentile.
    rules = np.sort(blocks, axis=2)[:, :, length // 5]
    # Keep thin bands only: a thick band is dense handwriting, not a rule.
    padded_rules = np.zeros((height + 2 * _MAX_RULE_THICKNESS, rules.shape[1]), np.float32)
    padded_rules[_MAX_RULE_THICKNESS:-_MAX_RULE_THICKNESS] = rules
    rules = np.maximum(rules - np.maximum(padded_rules[:height], padded_rules[-height:]), 0)
    return np.asarray(np.maximum(ink - rules.repeat(length, axis=1)[:, :width], 0))


def fade_border(ink_map: Floats) -> Floats:
    """Fade out the border of `ink_map`: only some captures include it, which biases alignment."""
    row_weights, column_weights = (
        np.clip((np.minimum(np.arange(size), np.arange(size)[::-1]) / size - border) / 0.02, 0, 1)
        for size, border in zip(ink_map.shape, (0.045, 0.025), strict=True)
    )
    return ink_map * np.outer(row_weights, column_weights).astype(np.float32)


def estimate_initial_warp(query: Landmarks, reference: Landmarks) -> Warp:
    """Estimate a warp, in page pixels, from the landmarks that both checks have."""
    shared_fields = [field for field in query if field in reference]
    query_points, reference_points = (
        np.array([landmarks[field] for field in shared_fields], float).reshape(-1, 2)
        for landmarks in (query, reference)
    )
    return fit_warp(query_points, reference_points, PAGE_SHAPE)


def get_quad_slices(quad: Quad, margin: float = 0.0, downscale: int = 1) -> tuple[slice, slice]:
    """Return the row and column slices that bound `quad` in a plane `downscale` times smaller."""
    low = np.maximum((quad.min(axis=0) - margin) / downscale, 0).astype(int)
    high = np.maximum(np.ceil((quad.max(axis=0) + margin) / downscale), 0).astype(int)
    return slice(low[1], high[1]), slice(low[0], high[0])


def compute_correlation(first: Floats, second: Floats) -> float:
    """Return the Pearson correlation of two arrays, or 0 if they are empty."""
    if not first.size:
        return 0.0
    first, second = (first - first.mean()).ravel(), (second - second.mean()).ravel()
    return float(first @ second / np.sqrt((first @ first) * (second @ second) + 1e-6))


def match_template(template: Floats, search_area: Floats) -> tuple[float, int, int]:
    """Return the correlation, row and column of the best match of `template` in `search_area`."""
    template = template - template.mean()
    rows, columns = np.subtract(search_area.shape, template.shape) + 1
    spectrum = np.fft.rfft2(search_area) * np.fft.rfft2(template, search_area.shape).conj()
    cross_correlation = np.fft.irfft2(spectrum, search_area.shape)[:rows, :columns]
    row, column = divmod(int(cross_correlation.argmax()), int(columns))
    match = search_area[row : row + template.shape[0], column : column + template.shape[1]]
    return compute_correlation(template, match), row, column
