"""Detects the document in a picture, and classifies it as a check, a note or unknown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellerline.images.filters import pad_with_zeros
from tellerline.images.geometry import Floats, Quad, make_rectangle, measure_sides, rotate_corners
from tellerline.images.regions import find_regions, measure_area
from tellerline.registry.packages import Package
from tellerline.runtime import Network, softmax

FINDER_INPUT_SIZE = (160, 160)
MASK_STEP = 2
"""The side of a mask cell, in pixels of the finder's input."""
KINDS = ("check", "note", "unknown")
# Relative to the largest region's area. A smaller region beside a check is often its stub.
_MIN_DOCUMENT_AREA_RATIO = {"check": 0.25, "note": 0.06, "unknown": 0.06}
_MAX_MASK_UNCERTAINTY, _FULL_FRAME_COVERAGE = 0.16, 0.965


@dataclass(frozen=True)
class DocumentDetection:
    outline: Quad
    """The outline of the largest document, in landscape orientation."""
    document_count: int
    kind: str
    note_probability: float = 0.0


def prepare_finder_input(image: Image.Image) -> Floats:
    """Resize and standardize `image` for the finder network."""
    grey = np.asarray(
        image.resize(FINDER_INPUT_SIZE, Image.Resampling.BILINEAR, reducing_gap=2), np.float32
    )
    standardized: Floats = (grey.mean() - grey[None]) / (grey.std() + 8)
    return standardized


def depth_to_space(mask_logits: Floats) -> Floats:
    """Rearrange `mask_logits`, which has a channel per cell of an 8 x 8 block, into one mask."""
    *batch, _, rows, columns = mask_logits.shape
    side = 8 // MASK_STEP
    blocks = (
        mask_logits.reshape(*batch, side, side, rows, columns)
        .swapaxes(-4, -2)
        .swapaxes(-3, -2)
        .swapaxes(-2, -1)
    )
    return blocks.reshape(*batch, rows * side, columns * side)


def _find_boundary_points(
    region: list[tuple[int, int, int]], probabilities: Floats
) -> NDArray[np.float64]:
    """Return the boundary points of `region`, refined to sub-cell accuracy by `probabilities`."""
    region_mask = np.zeros(probabilities.shape, bool)
    for row, start, stop in region:
        region_mask[row, start:stop] = True
    points = []
    for mask, coverage, order in (
        (region_mask, probabilities, 1),
        (region_mask.T, probabilities.T, -1),
    ):
        rows = np.flatnonzero(mask.any(axis=1))
        padded_coverage = pad_with_zeros(coverage, 1)[1:]
        first, last = mask[rows].argmax(axis=1), len(mask.T) - mask[rows, ::-1].argmax(axis=1)
        for edge in (
            first + 1 - padded_coverage[rows, first] - padded_coverage[rows, first + 1],
            last - 1 + padded_coverage[rows, last] + padded_coverage[rows, last + 1],
        ):
            points.append(np.stack([edge, rows + 0.5], axis=1)[:, ::order])
    return np.concatenate(points)


def _fit_line(x: Floats, y: Floats) -> tuple[float, float]:
    mean_x = x.mean()
    slope = (x - mean_x) @ y / ((x - mean_x) @ (x - mean_x) + 1e-6)
    return slope, y.mean() - slope * mean_x


def _fit_outline(boundary: NDArray[np.float64]) -> Quad:
    """Fit the minimum-area rectangle to `boundary`, then refit each side to its nearest points."""
    angles = np.radians(np.arange(-45, 45, 1.5))
    x_axes, y_axes = (
        np.stack([np.cos(angles), np.sin(angles)]),
        np.stack([-np.sin(angles), np.cos(angles)]),
    )
    best_angle_index = (
        np.ptp(boundary @ x_axes, axis=0) * np.ptp(boundary @ y_axes, axis=0)
    ).argmin()
    axes = np.stack([x_axes[:, best_angle_index], y_axes[:, best_angle_index]], axis=1)
    origin, span = (boundary @ axes).min(axis=0), np.maximum(np.ptp(boundary @ axes, axis=0), 1)
    u, v = ((boundary @ axes - origin) / span).T
    nearest_side = np.stack([v, 1 - u, 1 - v, u]).argmin(axis=0)
    side_lines = []
    for side, (position, offset) in enumerate([(u, v), (v, u), (u, v), (v, u)]):
        is_on_side = (nearest_side == side) & (np.abs(position - 0.5) < 0.42)
        slope, intercept = (
            _fit_line(position[is_on_side], offset[is_on_side])
            if is_on_side.sum() > 3
            else (0, side in (1, 2))
        )
        side_lines.append([-slope, 1, -intercept] if side % 2 == 0 else [1, -slope, -intercept])
    corners = np.cross(np.roll(side_lines, 1, axis=0), side_lines)
    outline: Quad = (np.clip(corners[:, :2] / corners[:, 2:], -0.2, 1.2) * span + origin) @ axes.T
    return outline


def orient_landscape(outline: Quad) -> Quad:
    width, height = measure_sides(outline)
    return rotate_corners(outline, int(height > width))


class Finder:
    def __init__(self, package: Package) -> None:
        self._network = Network(package.files["finder.onnx"])

    def find(self, image: Image.Image) -> DocumentDetection:
        mask_logits, kind_logits = self._network({"picture": prepare_finder_input(image)})
        probabilities = 0.5 + 0.5 * np.tanh(depth_to_space(mask_logits) / 2)
        kind = KINDS[int(kind_logits.argmax())]
        note_probability = float(softmax(kind_logits)[KINDS.index("note")])
        # At FINDER_INPUT_SIZE a cluttered photograph can be classified as a note, but its mask is
        # more uncertain than a real note's.
        if (
            kind == "note"
            and np.minimum(probabilities, 1 - probabilities).sum()
            > _MAX_MASK_UNCERTAINTY * probabilities.sum()
        ):
            kind = "unknown"
        if (
            kind == "note"
            and np.count_nonzero(probabilities > 0.5) > _FULL_FRAME_COVERAGE * probabilities.size
        ):
            return DocumentDetection(
                orient_landscape(make_rectangle(0, 0, *image.size)), 1, kind, note_probability
            )
        regions = find_regions(probabilities > 0.5)
        if not regions or measure_area(regions[0]) < 0.01 * probabilities.size:
            return DocumentDetection(orient_landscape(make_rectangle(0, 0, *image.size)), 0, kind)
        document_count = sum(
            measure_area(region) > _MIN_DOCUMENT_AREA_RATIO[kind] * measure_area(regions[0])
            for region in regions
        )
        boundary = (
            _find_boundary_points(regions[0], probabilities)
            * image.size
            / probabilities.shape[::-1]
        )
        return DocumentDetection(
            orient_landscape(_fit_outline(boundary)), document_count, kind, note_probability
        )
