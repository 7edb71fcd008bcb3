"""Simulate a design's sensor images, fit its corner model, and align genuine and pieced views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tellerline.images.alignment import apply_warp, displace_points
from tellerline.images.geometry import (
    Floats,
    Quad,
    compute_homography,
    make_rectangle,
    project_points,
)
from tellerline.notes.cells import BLOCK_GRID, CELL_COUNT, NumericArray, compute_feature_vector
from tellerline.notes.faces import FACE_SIZE
from tellerline.notes.templates import Template
from tellerline_training.edge.design_sources import DesignSource
from tellerline_training.edge.regions import (
    ALIGNMENT_ITERATIONS,
    MODE_BITS,
    OFFSET_UNIT,
    CornerModel,
)
from tellerline_training.edge.sensor import Corners, Sensor
from tellerline_training.edge.sensor_images import render_sensor_image, sample_outline
from tellerline_training.notes.augmentation import Sample, simulate_print_variation, simulate_wear
from tellerline_training.synthetic.sampling import RandomSampler

TRAINING_SENSOR = Sensor(channels=3)
FEW_IMAGES, MANY_IMAGES = 10, 40
"""Print variation is fully simulated up to FEW_IMAGES real images, and not from MANY_IMAGES."""
_FACE_CORNERS = make_rectangle(0, 0, *FACE_SIZE)
_MIN_FRAMES, _MAX_FRAMES, _FRAMES_PER_IMAGE = 90, 600, 3
_PRINT_VARIATION_PROBABILITY, _WEAR_PROBABILITY = 0.85, 0.5
# A pale frame has a paper-coloured background, which simulates a wider unprinted margin.
_PALE_FRAME_PROBABILITY = 0.4
# The (x, y) standard deviations of the print's offset from the paper's corners, as fractions of the
# note's size. The offset has a translation, a scale and an independent per-corner component.
_TRANSLATION_SIGMA = (0.007, 0.014)
_SCALE_SIGMA = (0.01, 0.018)
_CORNER_SIGMA = (0.007, 0.014)
# Each frame is sampled once more for each of these multiples of those standard deviations.
_JITTER_SCALES = (0.5, 1.0, 1.0)
_CORNER_RIDGE, _MAX_MODE_WEIGHT = 18, 8000
_PIECED_VIEW_COUNT, _SEAM_RANGE = 24, (0.42, 0.58)


@dataclass(frozen=True)
class DesignViews:
    """One design's simulated frames, its corner model, and the frames' feature vectors."""

    image_count: int
    """The number of real images that the frames were simulated from."""
    box_sums: NumericArray
    """The `Sensor.sum_boxes` of the first _PIECED_VIEW_COUNT frames that have a dark background."""
    corners: Corners
    """The detected corners of the same frames."""
    corner_model: CornerModel
    unaligned: NumericArray
    """The vectors at the detected corners and at jittered ones, which the classifier is given."""
    aligned: NumericArray
    """The vectors after `corner_model` has corrected the corners."""


def _locate_design(template: Template, sample: Sample) -> Quad:
    """Return where the corners of `template` lie in the face of `sample`."""
    detail = sample.face.detail
    warp = max(
        (template.estimate_warp(detail), template.search_warp(detail)),
        key=lambda warp: float((apply_warp(detail, warp) * template.details[0]).sum()),
    )
    # Four corners cannot express the quadratic term, so it is replaced by its mean displacement.
    warp[:, 0] += warp[:, 4] / 3
    return displace_points(warp[:, :4], _FACE_CORNERS, FACE_SIZE[::-1])


def _render_frames(
    rng: RandomSampler, template: Template, samples: Sequence[Sample]
) -> tuple[NumericArray, Corners, Floats, NDArray[np.bool_]]:
    """Simulate frames, and return four arrays that are indexed by frame.

    They are the box sums, the paper's corners, the template's corners in pixels, and whether the
    background is pale.
    """
    locations, frames = [_locate_design(template, sample) for sample in samples], []
    variation_probability = float(
        np.interp(len(samples), (FEW_IMAGES, MANY_IMAGES), (_PRINT_VARIATION_PROBABILITY, 0))
    )
    for index in range(min(max(_FRAMES_PER_IMAGE * len(samples), _MIN_FRAMES), _MAX_FRAMES)):
        pixels, outline = samples[index % len(samples)].pixels, sample_outline(rng, TRAINING_SENSOR)
        if rng.bernoulli(variation_probability):
            pixels = simulate_wear(rng, simulate_print_variation(rng, pixels))
        elif rng.bernoulli(_WEAR_PROBABILITY):
            pixels = simulate_wear(rng, pixels)
        is_pale = rng.bernoulli(_PALE_FRAME_PROBABILITY)
        image = render_sensor_image(rng, pixels, TRAINING_SENSOR, outline, is_pale)
        corners = None if is_pale else TRAINING_SENSOR.find_corners(image)
        matrix = compute_homography(_FACE_CORNERS, outline)
        frames.append(
            (
                TRAINING_SENSOR.sum_boxes(image),
                (256 * outline).astype(int) if corners is None else corners,
                project_points(matrix, locations[index % len(samples)]),
                is_pale,
            )
        )
    box_sums, paper_corners, template_corners, are_pale = map(np.stack, zip(*frames, strict=True))
    return box_sums, paper_corners, template_corners, are_pale


def _sample_jitter(generator: np.random.Generator, count: int) -> Floats:
    """Return `count` random offsets of the four corners, in 1 / OFFSET_UNIT of the note's size."""
    translation, scale = generator.normal(size=(2, count, 1, 2))
    offsets = (
        translation * _TRANSLATION_SIGMA
        + scale * _SCALE_SIGMA * make_rectangle(-1, -1, 1, 1)
        + generator.normal(size=(count, 4, 2)) * _CORNER_SIGMA
    )
    return np.asarray(OFFSET_UNIT * offsets * generator.uniform(0.3, 1.5, (count, 1, 1)))


def _fit_corner_model(cells: Floats, offsets: Floats, mode_count: int) -> CornerModel:
    """Fit a ridge regression of `offsets` on `cells`, of rank `mode_count`, and quantize it."""
    centred = cells - cells.mean(axis=0)
    gram = centred.T @ centred + _CORNER_RIDGE * len(cells) * np.eye(CELL_COUNT)
    # The modes are the principal components of the offsets in pixels, not in fractions of a side.
    regression = np.linalg.solve(gram, centred.T @ offsets) * np.tile(TRAINING_SENSOR.note_size, 4)
    axes = np.linalg.svd(centred @ regression, full_matrices=False)[2][:mode_count]
    weights = quantize_to_four_bits((regression @ axes.T).T, 0.995)
    modes = np.linalg.lstsq(centred @ weights.T, offsets)[0].T
    mean_projections = np.linalg.lstsq(modes, offsets.mean(axis=0))[0]
    biases = np.round(mean_projections - weights @ cells.mean(axis=0)).astype(np.int32)
    modes = np.round(modes * 2**MODE_BITS).clip(-_MAX_MODE_WEIGHT, _MAX_MODE_WEIGHT)
    return CornerModel(weights[None], biases[None], modes.astype(np.int16)[None])


def quantize_to_four_bits(weights: Floats, quantile: float) -> NDArray[np.int8]:
    """Scale each row of `weights` to integers from -8 to 7, clipping those above `quantile`."""
    scales = 7.5 / (np.quantile(np.abs(weights), quantile, axis=-1, keepdims=True) + 1e-9)
    return np.asarray(np.round(weights * scales).clip(-8, 7), np.int8)


def _align_views(
    model: CornerModel, sample_blocks: Callable[[NumericArray], NumericArray], count: int
) -> NumericArray:
    """Return `count` aligned vectors. `sample_blocks` takes the offsets of their corners."""
    offsets = np.zeros((count, 8), int)
    for _ in range(ALIGNMENT_ITERATIONS):
        offsets += model.estimate_offsets(compute_feature_vector(sample_blocks(offsets)), 0)
    return compute_feature_vector(sample_blocks(offsets)).astype(np.int16)


def _sample_at_offsets(
    box_sums: NumericArray, corners: Corners, offsets: NumericArray
) -> NumericArray:
    return TRAINING_SENSOR.sample_blocks(box_sums, TRAINING_SENSOR.move_corners(corners, offsets))


def simulate_design(rng: RandomSampler, source: DesignSource, mode_count: int) -> DesignViews:
    """Simulate frames of a design, and align them by a corner model of `mode_count` modes."""
    samples = [sample for sample in source.samples if sample.has_colour] or source.samples
    box_sums, paper_corners, template_corners, are_pale = _render_frames(
        rng, source.template, samples
    )
    generator, count = np.random.default_rng(rng.getrandbits(32)), len(box_sums)
    corner_sets = np.stack(
        [
            TRAINING_SENSOR.move_corners(paper_corners, scale * _sample_jitter(generator, count))
            for scale in (are_pale[:, None, None], *_JITTER_SCALES)
        ]
    )
    unaligned = np.vstack([TRAINING_SENSOR.sample_features(box_sums, c) for c in corner_sets])
    if (stored := source.corner_model) is None:
        errors = (template_corners - corner_sets / 256) / TRAINING_SENSOR.note_size * OFFSET_UNIT
        model = _fit_corner_model(unaligned[:, :CELL_COUNT], errors.reshape(-1, 8), mode_count)
    else:
        modes = np.s_[:mode_count]
        model = CornerModel(
            stored.weights[:, modes], stored.biases[:, modes], stored.modes[..., modes]
        )
    aligned = [
        _align_views(model, partial(_sample_at_offsets, box_sums, corners), count)
        for corners in corner_sets[:2]
    ]
    dark_frames = np.resize(np.flatnonzero(~are_pale), _PIECED_VIEW_COUNT)
    return DesignViews(
        len(samples),
        box_sums[dark_frames],
        paper_corners[dark_frames],
        model,
        unaligned.astype(np.int16),
        np.vstack(aligned),
    )


def simulate_pieced_views(views: DesignViews, rival: DesignViews, half: int) -> NumericArray:
    """Return the aligned vectors of pieced notes: `views` with one `half` taken from `rival`.

    `half` is 0, 1, 2 or 3 for the left, right, top or bottom.
    """
    rows, columns = np.indices(BLOCK_GRID) + 0.5
    positions = columns / BLOCK_GRID[1] if half < 2 else rows / BLOCK_GRID[0]
    seams = np.linspace(*_SEAM_RANGE, _PIECED_VIEW_COUNT)[:, None, None]
    is_rival_block = (positions > seams if half % 2 else positions < seams)[..., None]

    def sample_blocks(offsets: NumericArray) -> NumericArray:
        pieces = (_sample_at_offsets(v.box_sums, v.corners, offsets) for v in (rival, views))
        return np.where(is_rival_block, *pieces)

    return _align_views(views.corner_model, sample_blocks, _PIECED_VIEW_COUNT)
