"""Register a face with a template by block matching, for large displacements and for folds."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tellerline.images.alignment import Warp, fit_warp
from tellerline.images.filters import gaussian_blur, sample_bilinear
from tellerline.images.geometry import Floats
from tellerline.notes.faces import resize_to_face

_TILE_SIDE = 12
# The tile searches, each as (sampling step in pixels, (y, x) search radius in steps).
_GLOBAL_SEARCH = (3, (4, 7))
_LOCAL_SEARCH = (2, (2, 3))
# Subtracted from the correlation at the largest shift, so that a blank tile does not move.
_SHIFT_PENALTY = 0.04
_FLOW_ITERATIONS, _FLOW_SIGMA, _FLOW_STEP, _FLOW_DAMPING = 2, 9.0, 6, 0.15


@cache
def _make_tile_matrix(length: int, side: int) -> Floats:
    """Return the matrix that sums each run of `side` values on an axis of `length`."""
    return np.eye(length // side, dtype=np.float32).repeat(side, axis=1)


def _match_tiles(detail: Floats, reference: Floats, step: int, radii: tuple[int, int]) -> Floats:
    """Return the x and y displacement in pixels from each tile of `reference` to `detail`."""
    source, target = gaussian_blur(np.stack([detail, reference]), 0.5 * step, step)
    windows = sliding_window_view(np.pad(source, [(r, r) for r in radii]), target.shape)
    row_sum_matrix, column_sum_matrix = (
        _make_tile_matrix(length, _TILE_SIDE // step) for length in target.shape
    )
    products, source_energy, target_energy = (
        gaussian_blur(row_sum_matrix @ planes @ column_sum_matrix.T, 1.0)
        for planes in (windows * target, source * source, target * target)
    )
    shifts = (np.indices(windows.shape[:2], np.float32).reshape(2, -1).T - radii).T
    correlations = products.reshape(-1, *target_energy.shape) / np.sqrt(
        (source_energy + 0.2 * source_energy.mean()) * target_energy + 1e-6
    )
    correlations -= _SHIFT_PENALTY * np.hypot(*(shifts.T / radii).T)[:, None, None]
    return np.asarray(step * shifts[::-1, correlations.argmax(axis=0)], np.float32)


def estimate_coarse_warp(detail: Floats, reference: Floats) -> Warp:
    """Return a perspective warp by block matching. Its range is a tenth of the note's length."""
    displacements = _match_tiles(detail, reference, *_GLOBAL_SEARCH)
    centres = (np.indices(displacements.shape[1:], np.float32)[::-1] + 0.5) * _TILE_SIDE
    points = centres.reshape(2, -1).T
    return fit_warp(points, points + displacements.reshape(2, -1).T, reference.shape, 4)


def apply_local_flow(detail: Floats, reference: Floats) -> Floats:
    """Return `detail`, which is roughly aligned, resampled along a smooth flow to `reference`."""
    grid = np.indices(detail.shape, np.float32)[::-1]
    flow = resize_to_face(gaussian_blur(_match_tiles(detail, reference, *_LOCAL_SEARCH), 0.7))
    gradient_y, gradient_x = np.gradient(reference)
    gradients = np.stack([gradient_x, gradient_y])
    energy = gaussian_blur(gradients * gradients, _FLOW_SIGMA, _FLOW_STEP)
    energy += _FLOW_DAMPING * energy.mean() + 1e-6
    for iteration in range(_FLOW_ITERATIONS + 1):
        warped = sample_bilinear(detail, (grid + flow).reshape(2, -1)).reshape(detail.shape)
        if iteration < _FLOW_ITERATIONS:
            errors = gaussian_blur(gradients * (reference - warped), _FLOW_SIGMA, _FLOW_STEP)
            flow += resize_to_face(errors / energy)
    return warped
