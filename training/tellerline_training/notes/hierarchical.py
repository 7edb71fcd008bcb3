"""Train the hierarchical classifier: its observation points, its lines and their templates."""

from dataclasses import replace

import numpy as np

from tellerline.images.geometry import Floats
from tellerline.notes.cells import CELLS, GRID, NumericArray
from tellerline.notes.hierarchical import (
    LINE_COUNT,
    SEGMENT_COUNT,
    SEGMENT_LENGTH,
    Hierarchical,
    extract_segments,
)
from tellerline_training.notes.glvq import fit_glvq
from tellerline_training.notes.training_set import TrainingSet

_ROUGH_POINT_COUNT, _POINT_COUNT = 28, 120
_VIEWS_PER_IMPOSTOR = 24
# Upper bounds on the limits, as fractions of a note's mean energy at the points and on the lines.
_MAX_DETAILED_DISTANCE, _MAX_CONFIRMATION_DISTANCE = 0.9, 0.55


def select_observation_points(means: Floats, count: int, min_spacing: int) -> NumericArray:
    """Return the `count` cells where the class `means` differ most, spaced apart."""
    difference = np.abs(means[:, None] - means).sum(axis=(0, 1))
    # The chroma features follow the cells, and are exempt from the spacing.
    positions = np.array([divmod(index, CELLS[1]) for index in range(len(difference))])
    positions[CELLS[0] * CELLS[1] :] *= 100
    selected: list[int] = []
    for spacing in range(min_spacing, -1, -1):
        for point in np.argsort(-difference).tolist():
            if (
                len(selected) < count
                and (np.abs(positions[selected] - positions[point]).sum(axis=1) > spacing).all()
            ):
                selected.append(point)
    return np.array(selected)


def _select_rows(genuine: NumericArray, others: Floats) -> NumericArray:
    """Return the pixel rows that best separate `genuine` from the nearest design in `others`."""
    mean = genuine.mean(axis=0)
    separation = ((others - mean) ** 2).sum(axis=2).min(axis=0, initial=1e5)
    scores, rows = separation / (((genuine - mean) ** 2).sum(axis=2).mean(axis=0) + 1), list[int]()
    for row in np.argsort(-scores).tolist():
        if 2 <= row < GRID[0] - 2 and all(abs(row - other) > 1 for other in rows):
            rows.append(row)
    return np.sort(rows[:LINE_COUNT])


def _select_best_shifts(segments: NumericArray, pattern: Floats) -> Floats:
    """Return each segment at the shift that is nearest to `pattern`."""
    shift = ((segments - pattern[:, :, None]) ** 2).sum(axis=-1).argmin(axis=-1)
    return np.take_along_axis(segments, shift[..., None, None], axis=-2)[..., 0, :]


def _fit_pattern(genuine: NumericArray, impostors: NumericArray, rows: NumericArray) -> Floats:
    """Fit the confirmation template of one design's `rows` by GLVQ."""
    genuine_segments, impostor_segments = (
        extract_segments(lines, rows).astype(np.float32) for lines in (genuine, impostors)
    )
    pattern = genuine_segments[..., genuine_segments.shape[-2] // 2, :].mean(axis=0)
    for _ in range(2):
        pattern = _select_best_shifts(genuine_segments, pattern).mean(axis=0)
    samples = np.vstack(
        [
            _select_best_shifts(segments, pattern)
            for segments in (genuine_segments, impostor_segments)
        ]
    )
    classes = (np.arange(len(samples)) >= len(genuine)).astype(np.intp)
    templates = fit_glvq(samples.reshape(len(samples), -1), classes)[0]
    return np.asarray(templates).reshape(LINE_COUNT, SEGMENT_COUNT, SEGMENT_LENGTH)


def train_hierarchical(training_set: TrainingSet) -> Hierarchical:
    vectors, classes = training_set.build_classification_set()
    designs = range(len(training_set.design_names))
    means = np.stack([vectors[classes == index].mean(axis=0) for index in range(classes.max() + 1)])
    rough_points = select_observation_points(means, _ROUGH_POINT_COUNT, 2)
    points = select_observation_points(means, _POINT_COUNT, 1)
    mean_lines = np.stack(
        [
            training_set.lines[training_set.design_indices == design].mean(axis=0)
            for design in designs
        ]
    )
    model = Hierarchical(
        rough_points,
        fit_glvq(vectors[:, rough_points], classes),
        points,
        fit_glvq(vectors[:, points], classes),
        np.zeros((len(designs), LINE_COUNT), int),
        np.zeros((len(designs), LINE_COUNT, SEGMENT_COUNT, SEGMENT_LENGTH)),
        np.zeros(0),
    )
    energy = float((vectors[:, points] ** 2).sum(axis=1).mean())
    line_energy = (
        float((training_set.lines[::10].astype(float) ** 2).mean())
        * LINE_COUNT
        * SEGMENT_COUNT
        * SEGMENT_LENGTH
    )
    observed, limits = training_set.vectors[:, points], []
    nearest_classes = ((model.templates**2).sum(axis=1) - 2 * observed @ model.templates.T).argmin(
        axis=1
    )
    for design in designs:
        is_genuine, is_impostor = (
            training_set.design_indices == design,
            training_set.get_impostor_mask(design),
        )
        upright_class = np.array([2 * design])
        detailed_distances = model.compute_detailed_distances(training_set.vectors, upright_class)[
            :, 0
        ]
        # Only the impostors with the smallest detailed distances are likely to reach confirmation.
        is_near_impostor = is_impostor & (
            detailed_distances
            <= np.sort(detailed_distances[is_impostor])[: 4 * _VIEWS_PER_IMPOSTOR].max(initial=0)
        )
        others = mean_lines[
            np.unique(training_set.design_indices[is_impostor & (training_set.design_indices >= 0)])
        ]
        model.rows[design] = _select_rows(training_set.lines[is_genuine], others)
        model.patterns[design] = _fit_pattern(
            training_set.lines[is_genuine], training_set.lines[is_near_impostor], model.rows[design]
        )
        confirmation_distances = np.full(len(is_genuine), np.inf)
        confirmation_distances[is_genuine | is_near_impostor] = model.compute_confirmation_distance(
            training_set.lines[is_genuine | is_near_impostor], design
        )
        detailed_limit = min(
            2.5 * np.quantile(detailed_distances[is_genuine], 0.98), _MAX_DETAILED_DISTANCE * energy
        )
        max_limit = _MAX_CONFIRMATION_DISTANCE * line_energy
        limit = training_set.fit_limit(
            design, confirmation_distances, nearest_classes == 2 * design, max_limit
        )
        limits.append((detailed_limit, limit))
    return replace(model, limits=np.array(limits))
