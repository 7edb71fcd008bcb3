"""Detect and sample a note in a validator's image, with the same integer arithmetic as the C."""

from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tellerline.domain.errors import UsageError
from tellerline.notes.cells import (
    BLOCK_GRID,
    GRID,
    NumericArray,
    compute_feature_vector,
    convert_to_grey,
)
from tellerline_training.synthetic.text_masks import Pixels

Corners = NumericArray
"""Of shape (..., 4, 2): x and y, clockwise from the top left, in 1/256 of a pixel."""
_Integers = TypeVar("_Integers", int, NumericArray)
# A probe is a scan line that runs from a side of the frame inwards, to the note's edge.
_PROBE_COUNT = 8
_MIN_PAPER_LEVEL = 24
# The maximum distance of an inlier from the fitted edge, in 1/256 of a pixel at a width of 128.
_MAX_EDGE_DEVIATION = 384
_SIZE_LIMITS = ((GRID[1], GRID[0]), (1024, 512))
"""The minimum and the maximum (width, height) of a frame."""


def _divide_truncating(dividend: _Integers, divisor: int) -> _Integers:
    """Return `dividend` / `divisor`, rounded towards zero as in C. `divisor` is positive."""
    quotient: _Integers = (dividend + (dividend < 0) * (divisor - 1)) // divisor
    return quotient


def _compute_median(values: list[int]) -> int:
    """Return the median of an even number of `values`, rounded down."""
    ordered = sorted(values)
    return ordered[len(values) // 2 - 1] + ordered[len(values) // 2] >> 1


@dataclass(frozen=True)
class _Edge:
    """A straight edge of a note. Its depth is its distance from one side of the frame.

    Depths are in 1/256 of a pixel.
    """

    centre_depth: int
    slope: int
    """The change of depth from one end of the side to the other."""
    side_length: int

    def compute_depth(self, position: int) -> int:
        """Return the edge's depth at `position`, in 1/256 of a pixel along the frame's side."""
        from_centre = _divide_truncating(position - 128 * self.side_length, self.side_length)
        return self.centre_depth + ((self.slope >> 2) * from_centre >> 6)


@dataclass(frozen=True)
class Sensor:
    """The size of a validator's images, and the image processing that depends on it."""

    width: int = 128
    height: int = 48
    channels: int = 1

    def __post_init__(self) -> None:
        (min_width, min_height), (max_width, max_height) = _SIZE_LIMITS
        if not (min_width <= self.width <= max_width and min_height <= self.height <= max_height):
            raise UsageError(
                f"The size must be from {min_width}x{min_height} to {max_width}x{max_height}."
            )
        if not self.height <= self.width <= 10 * self.height:
            raise UsageError("The size's width must be from 1 to 10 times its height.")

    @property
    def _box_side(self) -> int:
        """The side in pixels of the box that is averaged for one block."""
        return (self.width + BLOCK_GRID[1] // 2) // BLOCK_GRID[1]

    @property
    def note_size(self) -> NumericArray:
        """A note's nominal width and height in pixels: 29/32 of the frame's."""
        return np.array([self.width * 29 // 32, self.height * 29 // 32])

    def _fit_edge(self, rotated_image: Pixels, threshold: int, max_depth: int) -> _Edge | None:
        """Fit a line to the note's edge that is nearest the first row of `rotated_image`.

        Return None if the edge is not straight, or not within `max_depth` pixels of that row.
        """
        length, depths = rotated_image.shape[1], []
        for probe in range(_PROBE_COUNT):
            column = length * (2 * probe + 3) // (2 * _PROBE_COUNT + 4)
            levels = rotated_image[: max_depth + 1, column].tolist()
            depth = next((index for index, level in enumerate(levels) if level >= threshold), None)
            if depth is None:
                # The values alternate, so that failed probes never form a straight line.
                depths.append((2 + probe % 2) * 256 * max_depth)
            else:
                overshoot = (
                    256 * (levels[depth] - threshold) // (levels[depth] - levels[depth - 1])
                    if depth
                    else 128
                )
                depths.append(256 * depth + 128 - overshoot)
        depth_change = _compute_median(
            [b - a for a, b in zip(depths, depths[_PROBE_COUNT // 2 :], strict=False)]
        )
        depths = [
            depth - (depth_change * (2 * index - _PROBE_COUNT + 1) >> 3)
            for index, depth in enumerate(depths)
        ]
        edge = _Edge(_compute_median(depths), depth_change * (_PROBE_COUNT + 2) >> 2, length)
        max_deviation = _MAX_EDGE_DEVIATION * self.width // 128
        inlier_count = sum(abs(depth - edge.centre_depth) <= max_deviation for depth in depths)
        is_in_range = max(edge.centre_depth, abs(edge.slope)) < 256 * max_depth
        return edge if is_in_range and inlier_count > _PROBE_COUNT // 2 else None

    def find_corners(self, image: Pixels) -> Corners | None:
        """Return the note's corners in `image` (rows, columns, channels), or None for no note."""
        grey, width, height = convert_to_grey(image), self.width, self.height
        inner_points = np.ix_(height * np.arange(2, 6) // 7, width * np.arange(2, 10) // 11)
        background_level = int(grey[:: height - 1, :: width - 1].min())
        paper_level = int(grey[inner_points].sum()) >> 5  # The mean of the 32 points.
        if paper_level < _MIN_PAPER_LEVEL:
            return None
        if 2 * background_level > paper_level:
            background_level = 0  # The note covers all four corners of the frame.
        threshold = background_level + ((paper_level - background_level) * 3 >> 3) + 1
        top, bottom = (self._fit_edge(side, threshold, height // 3) for side in (grey, grey[::-1]))
        left, right = (
            self._fit_edge(side, threshold, width // 5) for side in (grey.T, grey.T[::-1])
        )
        if not (top and bottom and left and right):
            return None
        corners = []
        for is_right, is_bottom in ((False, False), (True, False), (True, True), (False, True)):
            # Two fixed-point iterations find where the two edges intersect.
            y = 128 * height
            for _ in range(2):
                x = 256 * width - right.compute_depth(y) if is_right else left.compute_depth(y)
                y = 256 * height - bottom.compute_depth(x) if is_bottom else top.compute_depth(x)
            corners.append((x, y))
        return np.array(corners)

    def move_corners(self, corners: Corners, corner_offsets: NumericArray) -> Corners:
        """Return `corners` plus `corner_offsets`, which are in 1/4096 of `note_size`."""
        moves = corner_offsets.astype(int).reshape(corners.shape) * self.note_size >> 4
        return np.asarray(corners + moves)

    def _locate_boxes(self, coordinates: NumericArray, size: int) -> NumericArray:
        """Return the first pixel of each block's box on one image axis, of length `size`.

        `coordinates` has the four corners' coordinates on that axis, along its last dimension.
        """
        row_count, column_count = BLOCK_GRID
        bottom_weights = 2 * np.arange(row_count) + 1
        start, end = (
            _divide_truncating(
                coordinates[..., top, None] * (2 * row_count - bottom_weights)
                + coordinates[..., bottom, None] * bottom_weights,
                2 * row_count,
            )
            for top, bottom in ((0, 3), (1, 2))
        )
        half_step, offset = end - start >> 6, 128 - 128 * self._box_side
        first, last = np.clip(
            [start + half_step + offset, end - half_step + offset],
            0,
            256 * (size - self._box_side) + 255,
        )[..., None]
        # Positions along a row are in 1/32768 of a pixel.
        steps = _divide_truncating((last - first) * 128, column_count - 1)
        return np.asarray(first * 128 + steps * np.arange(column_count) >> 15)

    def sum_boxes(self, images: Pixels) -> NumericArray:
        """Return four times the mean of the box that starts at each pixel of `images`."""
        sums = images.astype(np.uint16 if self._box_side <= 8 else np.uint32)
        for axis in (-3, -2):
            windows = sliding_window_view(sums, self._box_side, axis)
            sums = reduce(np.add, np.moveaxis(windows, -1, 0))
        return np.asarray(4 * sums // self._box_side**2, np.uint16)

    def sample_blocks(self, box_sums: NumericArray, corners: Corners) -> NumericArray:
        """Return the blocks within `corners`, from the `box_sums` of one image or of a batch."""
        x = self._locate_boxes(corners[..., 0], self.width)
        y = self._locate_boxes(corners[..., 1], self.height)
        *batch_shape, row_count, column_count, channel_count = box_sums.shape
        image_indexes = np.arange(np.prod(batch_shape, dtype=int)).reshape(*batch_shape, 1, 1)
        indexes = (image_indexes * row_count + y) * column_count + x
        return np.asarray(box_sums.reshape(-1, channel_count).take(indexes, axis=0), np.int32)

    def sample_features(self, box_sums: NumericArray, corners: Corners) -> NumericArray:
        """Return the feature vector of the blocks that `sample_blocks` returns."""
        return compute_feature_vector(self.sample_blocks(box_sums, corners))
