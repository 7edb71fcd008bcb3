"""Ink features of a handwritten line: darkness, stroke width and colour."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellerline.checks.lines import LINE_HEIGHT
from tellerline.fraud.ink_maps import remove_rules
from tellerline.fraud.resampling import resample_quad, sample_quad
from tellerline.images.documents import Picture
from tellerline.images.filters import compute_quantile
from tellerline.images.geometry import Floats, Quad, measure_sides

INK_FEATURES = "darkness", "density", "width", "blueness", "greenness"
"""Density is the ink per unit of stroke length. The first three are logarithms."""
# In crop pixels. A segment is a few characters long.
_MAX_CROP_WIDTH, _MIN_RULE_LENGTH, _SEGMENT_WIDTH, _MIN_STROKE_LENGTH = 640, 32, 48, 12
# The paper level is this quantile of a crop's levels.
_PAPER_QUANTILE = 0.7
# Maps the absorption of red, green and blue to blueness and greenness.
_COLOUR_AXES = np.array([[1, 0, -1], [0.8, -1, 0.2]])


@dataclass(frozen=True)
class InkSegments:
    """The ink of a line's equal segments, from left to right. Those with no strokes are omitted."""

    features: Floats
    """INK_FEATURES, one row for each segment."""
    stroke_lengths: Floats

    def average_parts(self, part_count: int) -> Floats:
        """Return the mean features of up to `part_count` consecutive parts of equal ink."""
        centres = np.cumsum(self.stroke_lengths) - self.stroke_lengths / 2
        part_indices = (centres * part_count / self.stroke_lengths.sum()).astype(int)
        weights = (part_indices == np.unique(part_indices)[:, None]) * self.stroke_lengths
        return np.asarray(weights @ self.features / weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class LineInk:
    """The crop of one line, and its ink maps."""

    picture: Picture
    quad: Quad
    """The crop's outline in `picture`. It is a parallelogram, so that all crops of it align."""

    @cached_property
    def image(self) -> Image.Image:
        width, height = measure_sides(self.quad)
        crop_width = min(max(width / max(height, 1) * LINE_HEIGHT, LINE_HEIGHT), _MAX_CROP_WIDTH)
        size = round(crop_width / 4) * 4, LINE_HEIGHT
        return resample_quad(self.picture.image, self.quad, size)

    @property
    def scale(self) -> float:
        """Picture pixels per crop pixel."""
        return math.sqrt(math.prod(measure_sides(self.quad)) / math.prod(self.image.size))

    @cached_property
    def darkness(self) -> Floats:
        """The fraction of the paper's brightness that is absorbed, with rules removed."""
        levels = np.asarray(self.image).astype(np.float32)
        paper_level = compute_quantile(levels[::2, ::3], _PAPER_QUANTILE) + 1
        return remove_rules(np.maximum(1 - levels / paper_level, 0), _MIN_RULE_LENGTH)

    @cached_property
    def peak_darkness(self) -> float:
        """The darkness of the darkest strokes."""
        return compute_quantile(self.darkness[::2, ::2], 0.985)

    def _sample_segments(self, count: int) -> Floats:
        """Return the picture's own levels, indexed by channel, segment and pixel."""
        source = self.picture.colour or self.picture.image
        bands = sample_quad(source, self.quad, self.image.size).split()
        return _split_into_segments(np.stack([np.asarray(band) for band in bands]), count)

    def measure_segments(self) -> InkSegments:
        count = max(self.image.width // _SEGMENT_WIDTH, 1)
        (darkness,) = _split_into_segments(self.darkness[None], count)
        peaks = np.maximum(_compute_row_quantiles(darkness[:, ::2], 0.97), 0.05)
        # A stroke's core is its part with over half the peak darkness. Its perimeter is twice its
        # length.
        is_core = darkness > peaks / 2
        is_edge = np.hstack(
            [is_core[:, step:] != is_core[:, :-step] for step in (1, self.image.width // count)]
        )
        stroke_lengths = is_edge.sum(axis=1, dtype=np.uint16) / 2
        core_weights, pixels = is_core.astype(np.float32), self._sample_segments(count)
        core_areas = core_weights.sum(axis=1)
        paper = _compute_row_quantiles(pixels[..., ::7], _PAPER_QUANTILE) + 1
        # The 80th percentile of the core's pixels, which sort after the zeros of all others.
        core_levels = np.sort((1 - pixels.sum(axis=0) / paper.sum(axis=0)) * core_weights)
        core_darkness = np.maximum(
            core_levels[range(count), -1 - core_areas.astype(int) // 5], 0.02
        )
        total_ink = np.vecdot(darkness, darkness > peaks / 4) * self.scale + 1e-3
        density = total_ink / np.maximum(stroke_lengths, 1)
        colour = np.full((2, count), np.nan)
        if len(pixels) == 3:
            absorption = core_areas - np.vecdot(pixels, core_weights) / paper[..., 0]
            colour = _COLOUR_AXES @ absorption / (np.vecdot(darkness, core_weights) + 1e-3)
        features = np.vstack([np.log([core_darkness, density, density / core_darkness]), colour])
        has_strokes = stroke_lengths >= _MIN_STROKE_LENGTH
        return InkSegments(features.T[has_strokes], stroke_lengths[has_strokes])


def _split_into_segments(planes: NDArray[Any], count: int) -> Floats:
    """Rearrange `planes` (channel, row, column) by channel, segment, and the segment's pixels."""
    channel_count, height, width = planes.shape
    segments = planes[..., : width - width % count].reshape(channel_count, height, count, -1)
    segments = np.ascontiguousarray(segments.swapaxes(1, 2), np.float32)
    return segments.reshape(channel_count, count, -1)


def _compute_row_quantiles(values: Floats, fraction: float) -> Floats:
    """Return the nearest-rank quantile along the last axis, which keeps a length of 1."""
    rank = round(fraction * (values.shape[-1] - 1))
    return np.partition(values, rank)[..., rank : rank + 1]
