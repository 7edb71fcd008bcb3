"""Detect a second note that is partly visible under the classified one."""

import numpy as np
from PIL import Image

from tellerline.images.documents import Picture
from tellerline.images.geometry import (
    Quad,
    compute_homography,
    crop_quad,
    make_rectangle,
    project_points,
    warp_quad,
)
from tellerline.notes.aligned import AlignedClassifier, Alignment, select_best_correlated
from tellerline.notes.faces import FACE_SIZE

# The note's unprinted margins (left, top, right, bottom), as fractions of its size.
_MARGINS = np.array([0.012, 0.03] * 2)
# A strip beyond a margin is tested for print only if it is at least this wide.
_MIN_STRIP_WIDTHS = np.array([0.042, 0.075] * 2)
# A strip is printed if its mean gradient exceeds this many grey levels a pixel, or this fraction of
# the note's own. A shadow's gradient is lower.
_MIN_PRINT_DENSITY, _MIN_DENSITY_FRACTION = 4.2, 0.5
# A warp that exceeds either limit, in face pixels, may have stretched the template over two
# overlapping notes. The first is for its quadratic term, and the second for its total.
_MAX_BEND = 4
_MAX_DISPLACEMENT = 9
_OUTLINE_CROPS = [(0, 0, 0.86, 1), (0.14, 0, 1, 1), (0, 0, 1, 0.82), (0, 0.18, 1, 1)]


def _measure_print_density(
    image: Image.Image, note_outline: Quad, axis: int, *bounds: float
) -> float:
    """Return the mean gradient along `axis` in the part of `note_outline` within `bounds`.

    An edge or a shadow that runs along `axis` adds nothing.
    """
    left, top, right, bottom = bounds
    size = (
        max(round((right - left) * FACE_SIZE[0]), 4),
        max(round((bottom - top) * FACE_SIZE[1]), 4),
    )
    grey = np.asarray(warp_quad(image, crop_quad(note_outline, *bounds), size), np.float32)
    return float(np.abs(np.diff(grey, axis=axis)).mean())


def _has_print_outside(image: Image.Image, alignment: Alignment, detected_outline: Quad) -> bool:
    """Return whether there is print between the note of `alignment` and `detected_outline`."""
    note_outline = alignment.refine_outline()
    # The middle of a curved note extends beyond the straight line between two of its corners.
    vertical_curvature = alignment.match.warp[1, -1] / FACE_SIZE[1]
    margins = _MARGINS + np.array([0, vertical_curvature, 0, -vertical_curvature]).clip(0)
    x, y = np.sort(
        project_points(
            compute_homography(note_outline, make_rectangle(0, 0, 1, 1)), detected_outline
        ),
        axis=0,
    ).T
    overhangs = np.array([-x[:2].mean(), -y[:2].mean(), x[2:].mean() - 1, y[2:].mean() - 1])
    for side in np.flatnonzero(overhangs > margins + _MIN_STRIP_WIDTHS).tolist():
        bounds, inner_offset, outer_offset = (
            [0.05, 0.05, 0.95, 0.95],
            margins[side],
            min(overhangs[side], 0.5),
        )
        bounds[side % 2 :: 2] = (
            (-outer_offset, -inner_offset) if side < 2 else (1 + inner_offset, 1 + outer_offset)
        )
        strip_density, note_density = (
            _measure_print_density(image, note_outline, side % 2, *part_bounds)
            for part_bounds in (bounds, (0, 0, 1, 1))
        )
        if strip_density > min(_MIN_PRINT_DENSITY, _MIN_DENSITY_FRACTION * note_density):
            return True
    return False


def overlaps_another_note(
    aligned: AlignedClassifier, picture: Picture, alignment: Alignment, detected_outline: Quad
) -> bool:
    """Return whether the finder's `detected_outline` encloses a second note."""
    warp = np.abs(alignment.match.warp)
    is_distorted = warp[0, -1] > _MAX_BEND or warp.sum(axis=1).max() > _MAX_DISPLACEMENT
    if not (is_distorted or _has_print_outside(picture.image, alignment, detected_outline)):
        return False
    # An inexact outline or a curled note also gives a large warp, but then no crop matches better.
    outlines = [
        alignment.refine_outline(),
        *(crop_quad(alignment.outline, *bounds) for bounds in _OUTLINE_CROPS),
    ]
    realignments = [aligned.realign(picture, alignment.design, outline) for outline in outlines]
    best = select_best_correlated([alignment, *realignments])
    refined = aligned.realign(picture, best.design, best.refine_outline())
    best = select_best_correlated([best, refined])
    return _has_print_outside(picture.image, best, detected_outline)
