"""Detect a seam at which a note has been shortened or lengthened.

A note from which a strip has been cut, or into which one has been inserted, matches its design on
both sides of the seam, but at different displacements. A fold or a curl changes the displacement
gradually instead.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tellerline.images.alignment import apply_warp
from tellerline.images.geometry import Floats
from tellerline.notes.faces import FACE_SIZE, Face
from tellerline.notes.templates import INTERIOR_MASK, Template

# The width of each separately matched column, and its maximum displacement, in face pixels.
_COLUMN_WIDTH, _MAX_DISPLACEMENT = 12, 16
_MIN_COLUMNS_PER_PIECE = 3
# A column that correlates less than this is ignored, such as a security thread or a blank area.
_MIN_COLUMN_CORRELATION = 0.6
# The largest RMS distance, in pixels, of a piece's displacements from a straight line.
_MAX_FIT_ERROR = 0.7
# The columns that fit worst are left out, such as the one that contains the seam.
_OUTLIER_COUNT = 1
# Displacements that span no more than this many pixels need no fit.
_MAX_NOISE_DISPLACEMENT = 3


def _match_columns(detail: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Return the horizontal displacement of each column of `reference`, and its correlation."""
    padded = np.pad(detail, ((0, 0), (_MAX_DISPLACEMENT, _MAX_DISPLACEMENT)))
    shifted = sliding_window_view(padded, FACE_SIZE[0], axis=1)
    products, energy, reference_energy = (
        sums.reshape(*sums.shape[:-1], -1, _COLUMN_WIDTH).sum(axis=-1)
        for sums in (
            np.einsum("ysx,yx->sx", shifted, reference),
            sliding_window_view((padded * padded).sum(axis=0), FACE_SIZE[0]),
            (reference * reference).sum(axis=0),
        )
    )
    correlations = products / np.sqrt(energy * reference_energy + 1e-6)
    return correlations.argmax(axis=0) - _MAX_DISPLACEMENT, correlations.max(axis=0)


def _fit_seam(columns: NDArray[np.intp], displacements: Floats, split: int) -> tuple[float, float]:
    """Fit a line to each side of the index `split`. Return the RMS error, and the lines' offset."""
    is_right = np.arange(len(columns)) >= split
    inputs = np.stack([np.ones(len(columns)), columns, is_right, is_right * columns], axis=1)
    inliers = np.arange(len(columns))
    for _ in range(_OUTLIER_COUNT + 1):
        weights = np.linalg.lstsq(inputs[inliers], displacements[inliers])[0]
        errors = (inputs[inliers] @ weights - displacements[inliers]) ** 2
        fitted, inliers = inliers, np.delete(inliers, errors.argmax())
    left, right = fitted[fitted < split], fitted[fitted >= split]
    if min(len(left), len(right)) < _MIN_COLUMNS_PER_PIECE:
        return np.inf, 0.0
    # The seam is between the two pieces. Lines that cross there are a fold.
    offsets = weights[2] + weights[3] * columns[[left[-1], right[0]]]
    return float(np.sqrt(errors.mean())), float(np.abs(offsets).min() * (offsets.prod() > 0))


def measure_seam_offset(template: Template, face: Face) -> float:
    """Return the displacement between two rigid pieces of `face`, as a fraction of its length.

    It is 0 if no two straight lines, one on each side of a seam, fit the columns' displacements.
    """
    detail = apply_warp(face.detail * INTERIOR_MASK, template.estimate_warp(face.detail))
    displacements, correlations = _match_columns(detail, template.details[0])
    columns = np.flatnonzero(correlations >= _MIN_COLUMN_CORRELATION)
    if (
        len(columns) < 2 * _MIN_COLUMNS_PER_PIECE
        or np.ptp(displacements[columns]) <= _MAX_NOISE_DISPLACEMENT
    ):
        return 0.0
    splits = range(_MIN_COLUMNS_PER_PIECE, len(columns) - _MIN_COLUMNS_PER_PIECE + 1)
    error, offset = min(_fit_seam(columns, displacements[columns], split) for split in splits)
    return offset / FACE_SIZE[0] if error <= _MAX_FIT_ERROR else 0.0
