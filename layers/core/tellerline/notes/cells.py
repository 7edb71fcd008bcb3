"""Compute the features of the compact models: the hybrid and hierarchical classifiers.

The features are high-pass filtered block means. Only integer arithmetic is used, which the exported
C reproduces bit for bit.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

NumericArray = NDArray[Any]
"""Floats in a trained model, and integers in a quantized one."""
GRID = (24, 64)
"""The rows and columns of pixels at which a note is sampled."""
BLOCK_GRID = (12, 32)
"""The rows and columns of blocks. A block is the sum of 2 x 2 pixels of GRID."""
# The rows and columns of cells, which are the blocks of BLOCK_GRID without its border.
CELLS = (10, 30)
# The rows and columns of each of the two chroma planes.
CHROMA_GRID = (3, 8)
CELL_COUNT = CELLS[0] * CELLS[1]
LINE_LENGTH = GRID[1] - 4
"""The length of a row of `Cells.lines`: GRID's width without two pixels at each end."""
_MEAN_MAGNITUDE, _MAX_CELL_VALUE, _MAX_CHROMA = 24, 90, 127
# A note is blank if the mean magnitude of its cells, before normalization, is below this.
_MAX_BLANK_MAGNITUDE = 8


def shift_right(values: NumericArray, bits: int) -> NumericArray:
    """Divide `values` by 2 ** `bits`, rounding down if they are integers."""
    return values >> bits if values.dtype.kind == "i" else values / (1 << bits)


def _sum_blocks(planes: NumericArray, side: int) -> NumericArray:
    """Return the sum of each block of `side` x `side` values in the last two axes."""
    rows = reduce(np.add, (planes[..., offset::side, :] for offset in range(side)))
    return reduce(np.add, (rows[..., offset::side] for offset in range(side)))


def _normalize_magnitude(detail: NumericArray) -> NumericArray:
    """Scale the last axis of `detail` to a mean magnitude of _MEAN_MAGNITUDE."""
    count = detail.shape[-1]
    # The gain has 12 fractional bits, and adding 2048 before the shift rounds to nearest.
    gain = (_MEAN_MAGNITUDE * count << 12) // (
        np.abs(detail).sum(axis=-1, keepdims=True) + 4 * count
    )
    return np.asarray(np.clip(detail * gain + 2048 >> 12, -_MAX_CELL_VALUE, _MAX_CELL_VALUE))


def convert_to_grey(pixels: NumericArray) -> NumericArray:
    """Return (R + 2 G + B) / 4 of `pixels`, whose last axis has three channels, or its only one."""
    pixels = pixels.astype(np.int32)
    if pixels.shape[-1] == 1:
        return pixels[..., 0]
    return shift_right(pixels[..., 0] + 2 * pixels[..., 1] + pixels[..., 2] + 2, 2)


def _compute_cells(grey_blocks: NumericArray) -> NumericArray:
    """Return each inner block minus the mean of its 3 x 5 neighbourhood, normalized and flat."""
    padded = np.concatenate([grey_blocks[..., :1], grey_blocks, grey_blocks[..., -1:]], axis=-1)
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    neighbourhood = sum(rows[..., offset : offset + CELLS[1]] for offset in range(5))
    detail = (15 * padded[..., 1:-1, 2:-2] - neighbourhood >> 2).reshape(*rows.shape[:-2], -1)
    # A zero vector would resemble a low-contrast design, so blank paper gets a fixed vector that is
    # far from every design.
    is_blank = np.abs(detail).sum(axis=-1, keepdims=True) < _MAX_BLANK_MAGNITUDE * CELL_COUNT
    return np.where(
        is_blank, _MAX_CELL_VALUE - np.arange(CELL_COUNT) % 2, _normalize_magnitude(detail)
    )


def compute_feature_vector(blocks: NumericArray) -> NumericArray:
    """Return the cells of `blocks`, followed by two planes of chroma if they are in colour.

    `blocks` has the shape (..., *BLOCK_GRID, channels), and values from 0 to 1020.
    """
    cells = _compute_cells(convert_to_grey(blocks))
    if blocks.shape[-1] == 1:
        return cells
    red, green, blue = _sum_blocks(np.moveaxis(blocks, -1, 0), 4).reshape(3, *cells.shape[:-1], -1)
    # The constant damps the chroma of dark areas, which is mostly noise.
    total = red + green + blue + 1024
    # Each dividend is offset to be positive, where C and Python round the same way.
    chroma = [
        (red - green + total) * 600 // total - 600,
        (red + green - 2 * blue + 2 * total) * 300 // total - 600,
    ]
    return np.concatenate([cells, *np.clip(chroma, -_MAX_CHROMA, _MAX_CHROMA)], axis=-1)


@dataclass(frozen=True)
class Cells:
    """A note that is sampled on GRID, and its features."""

    pixels: NDArray[np.uint8]
    """The sampled image, of shape (*GRID, channels), with one or three channels."""

    @cached_property
    def grey(self) -> NumericArray:
        return convert_to_grey(self.pixels)

    @cached_property
    def grey_cells(self) -> "Cells":
        return Cells(self.grey[..., None].astype(np.uint8))

    @cached_property
    def vector(self) -> NumericArray:
        """The feature vector: the cells, followed by the chroma if the note is in colour."""
        planes = np.moveaxis(self.pixels, -1, 0).astype(np.int32)
        return compute_feature_vector(np.moveaxis(_sum_blocks(planes, 2), 0, -1))

    @cached_property
    def lines(self) -> NumericArray:
        """The high-pass filtered pixel rows: each pixel minus the mean of the five around it."""
        neighbourhood = sum(self.grey[:, offset : offset + LINE_LENGTH] for offset in range(5))
        return _normalize_magnitude(5 * self.grey[:, 2:-2] - neighbourhood)


def rotate_half_turn(vector: NumericArray) -> NumericArray:
    """Return the features, along the last axis of `vector`, of the note rotated by 180 degrees."""
    chroma_planes = np.arange(CELL_COUNT, vector.shape[-1]).reshape(-1, np.prod(CHROMA_GRID))
    return vector[..., np.append(np.arange(CELL_COUNT)[::-1], chroma_planes[:, ::-1])]
