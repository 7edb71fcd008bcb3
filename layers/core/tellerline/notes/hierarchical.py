"""The hierarchical classifier of Kagehiro, Nagayoshi and Sako (2005).

An observation point is one feature. A few points select the candidate classes, more points select
one candidate, and the pixels along a few rows confirm it.
Every template is learned by generalized learning vector quantization (GLVQ).
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tellerline.notes.cells import LINE_LENGTH, Cells, NumericArray
from tellerline.notes.designs import Classification

CANDIDATE_COUNT, LINE_COUNT, SEGMENT_COUNT, MAX_SHIFT = 4, 4, 2, 2
SEGMENT_LENGTH = (LINE_LENGTH - 2 * MAX_SHIFT) // SEGMENT_COUNT


def extract_segments(lines: NumericArray, rows: NumericArray) -> NumericArray:
    """Return the segments of `lines` at `rows`, indexed by line, segment, shift and pixel.

    The shifts are small vertical and horizontal offsets, which allow for misalignment.
    """
    nearby_rows = lines[..., rows[:, None] + np.arange(-1, 2), :]
    windows = sliding_window_view(nearby_rows, SEGMENT_LENGTH, axis=-1)
    starts = np.arange(SEGMENT_COUNT)[:, None] * SEGMENT_LENGTH + np.arange(2 * MAX_SHIFT + 1)
    segments = windows[..., starts, :].swapaxes(-4, -3)
    return np.asarray(segments.reshape(*segments.shape[:-3], -1, SEGMENT_LENGTH))


@dataclass(frozen=True)
class Hierarchical:
    """The classifier's parameters. The field names are part of the stored format."""

    rough_points: NumericArray
    """The feature indexes of the first stage, which selects CANDIDATE_COUNT classes."""
    rough_templates: NumericArray
    """The expected values at `rough_points`, by class: each design upright, then upside down."""
    points: NumericArray
    """The feature indexes of the second (detailed) stage, which selects one candidate."""
    templates: NumericArray
    """The expected values at `points`, by class."""
    rows: NumericArray
    """The indexes of each design's confirmation lines, the pixel rows that the last stage tests."""
    patterns: NumericArray
    """The expected pixels of the confirmation lines, indexed by design, line and segment."""
    limits: NumericArray
    """Each design's maximum detailed distance and maximum confirmation distance."""

    def compute_detailed_distances(
        self, vector: NumericArray, classes: NumericArray
    ) -> NumericArray:
        """Return the squared distance, at the observation points, to each of `classes`."""
        return np.asarray(((vector[..., None, self.points] - self.templates[classes]) ** 2).sum(-1))

    def compute_confirmation_distance(self, upright: NumericArray, design: int) -> NumericArray:
        """Return the squared distance of the `upright` lines to the patterns of `design`."""
        differences = (
            extract_segments(upright, self.rows[design]) - self.patterns[design][:, :, None]
        )
        return np.asarray((differences * differences).sum(axis=-1).min(axis=-1).sum(axis=(-2, -1)))

    def predict_classes(self, vector: NumericArray) -> NumericArray:
        """Return the class of one `vector`: twice the design, plus one if it is upside down."""
        rough_distances = ((vector[self.rough_points] - self.rough_templates) ** 2).sum(axis=1)
        candidates = rough_distances.argsort(kind="stable")[:CANDIDATE_COUNT]
        return np.asarray(candidates[self.compute_detailed_distances(vector, candidates).argmin()])

    def classify(self, cells: Cells) -> Classification:
        predicted_class = self.predict_classes(cells.vector)
        detailed_distances = self.compute_detailed_distances(cells.vector, predicted_class[None])
        design, is_upside_down = divmod(int(predicted_class), 2)
        confirmation = self.compute_confirmation_distance(
            cells.lines[::-1, ::-1] if is_upside_down else cells.lines, design
        )
        distances = np.array([detailed_distances.min(), confirmation])
        return Classification(
            design, bool(is_upside_down), tuple(distances), tuple(self.limits[design])
        )
