"""The device's verification stage: align a note with a design, then test each region of it.

It uses only integer arithmetic, which tellerline_regions.c reproduces bit for bit.
"""

from dataclasses import dataclass

import numpy as np

from tellerline.notes.cells import CELL_COUNT, CHROMA_GRID, NumericArray

ALIGNMENT_ITERATIONS = 2
"""How many times the corners are corrected and the note is sampled again."""
OFFSET_UNIT = 4096
"""A corner offset is in 1 / OFFSET_UNIT of the note's width or height."""
MODE_BITS = 10
"""The fractional bits of CornerModel.modes."""
MAX_PROJECTION, MAX_OFFSET = 32767, 512
DEVIATION_UNIT, MAX_DEVIATION = 96, 576
"""A feature's standard deviation on genuine notes, times its gain, is about DEVIATION_UNIT."""
PRINT_SCORE_COUNT, HALF_COUNT = 2, 4
_MAX_PRINT_WEIGHT, _MISSING_PRINT_BITS = 3 * DEVIATION_UNIT, 7
_ZONE_COLUMNS, _CHROMA_ZONE_COLUMNS = (13, 4, 13), (4, 0, 4)
_ZONE_ROWS, _CHROMA_ZONE_ROWS = (5, 0, 5), (1, 1, 1)


def _make_zones(row_counts: tuple[int, ...], column_counts: tuple[int, ...]) -> NumericArray:
    zones = np.arange(9).reshape(3, 3)
    return zones.repeat(row_counts, axis=0).repeat(column_counts, axis=1).ravel()


ZONES = np.concatenate(
    [
        _make_zones(_ZONE_ROWS, _ZONE_COLUMNS),
        *[_make_zones(_CHROMA_ZONE_ROWS, _CHROMA_ZONE_COLUMNS)] * 2,
    ]
)
"""Each feature's zone in a 3 x 3 grid. The middle zones are where a seam may be."""
assert len(ZONES) == CELL_COUNT + 2 * CHROMA_GRID[0] * CHROMA_GRID[1]
REGION_MASKS = np.stack([ZONES % 3 == 0, ZONES % 3 == 2, ZONES < 3, ZONES >= 6, ZONES >= 0])
"""The features of the left, right, top and bottom halves, and of the whole note."""


@dataclass(frozen=True)
class CornerModel:
    """Each design's reduced-rank regression from the cells to the error of each corner.

    A mode is one pattern of displacement of the four corners.
    """

    weights: NumericArray
    """4-bit weights (-8 to 7), indexed by design, mode and cell."""
    biases: NumericArray
    """The bias of each projection, indexed by design and mode."""
    modes: NumericArray
    """The displacement patterns, indexed by design, corner coordinate and mode."""

    def estimate_offsets(self, upright: NumericArray, design: int) -> NumericArray:
        """Return the x and y correction of each corner of the `upright` features."""
        projections = upright[..., :CELL_COUNT] @ self.weights[design].T.astype(np.int64)
        projections = (projections + self.biases[design]).clip(-MAX_PROJECTION, MAX_PROJECTION)
        offsets = projections @ self.modes[design].T >> MODE_BITS
        return np.asarray(offsets.clip(-MAX_OFFSET, MAX_OFFSET))


@dataclass(frozen=True)
class RegionModel:
    """Each design's feature statistics on aligned genuine notes, and its score limits."""

    means: NumericArray
    gains: NumericArray
    """Each feature's inverse standard deviation, scaled to 0 to 15. It is low at a seal."""
    discriminant_weights: NumericArray
    """4-bit weights (-8 to 7) of a linear discriminant that is higher for other denominations."""
    limits: NumericArray
    """Each design's limits on the seven scores of `compute_scores`."""

    def compute_scores(self, upright: NumericArray, design: int) -> NumericArray:
        """Return seven scores along the last axis: two print scores, then five discriminants.

        The print scores are the squared distance from the mean, and the missing print: the
        deviations towards zero of the features that are reliably strong. Dirt and ink mostly add to
        a genuine note, whereas a reprint lacks some of its design. There is one discriminant for
        each region of REGION_MASKS.
        """
        means, gains = self.means[design].astype(np.int64), self.gains[design]
        differences = upright - means
        squares = np.abs(differences * gains).clip(max=MAX_DEVIATION) ** 2
        print_weights = np.abs(means * gains).clip(max=_MAX_PRINT_WEIGHT)
        missing = (squares >> _MISSING_PRINT_BITS) * print_weights * (differences * means < 0)
        weights = REGION_MASKS[:, : upright.shape[-1]] * self.discriminant_weights[design]
        print_scores = np.stack([squares.sum(axis=-1), missing.sum(axis=-1)], axis=-1)
        return np.concatenate([print_scores, differences @ weights.T], axis=-1)
