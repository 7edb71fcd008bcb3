"""Align a note with a design's template, and score the match."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tellerline.images.alignment import Aligner, Warp, apply_warp
from tellerline.images.filters import gaussian_blur, iter_shifted_views
from tellerline.images.geometry import Floats
from tellerline.notes.faces import CHROMA_BLOCK_SIDE, FACE_SIZE, compute_chroma, normalize_contrast
from tellerline.notes.registration import estimate_coarse_warp

BLOCKS = (FACE_SIZE[1] // CHROMA_BLOCK_SIDE, FACE_SIZE[0] // CHROMA_BLOCK_SIDE)
"""The numbers of rows and columns of blocks in a face."""
# The aligner's pyramid: the sampling step, blur sigma and iteration count of each level.
_PYRAMID_LEVELS = ((6, 4.0, 5), (3, 1.8, 5))
# Each block is compared at these local shifts (y, x), in pixels, to allow for creases.
_SHIFTS = [
    (0, 0),
    *((y, x) for y in (-2, 0, 2) for x in (-2, 0, 2) if y or x),
    (0, 1),
    (0, -1),
    (1, 0),
    (-1, 0),
]
_BORDER_WIDTH = 4
# The weight of the block-weighted correlation in the grey score, and in the colour score.
_BLOCK_SCORE_WEIGHT, _BLOCK_SCORE_WEIGHT_IN_COLOUR = 0.4, 0.25
_MIN_COLOURFUL_CHROMA = 0.025
# The tolerated value of each of the three `Match.colour_errors`.
_COLOUR_TOLERANCES = np.array([7, 0.34, 0.7])
# The excess over each tolerance that counts as a colour error of 1.
_COLOUR_ERROR_SCALES = np.array([15, 0.35, 0.5])
_COLOUR_ERROR_PENALTY, _MAX_COLOUR_ERROR, _MAX_HUE_ROTATION = 0.135, 1.3, 60
INTERIOR_MASK = np.pad(
    np.ones((FACE_SIZE[1] - 2 * _BORDER_WIDTH, FACE_SIZE[0] - 2 * _BORDER_WIDTH), np.float32),
    _BORDER_WIDTH,
)
_ROW_SUM_MATRIX, _COLUMN_SUM_MATRIX = (
    np.eye(n, dtype=np.float32).repeat(CHROMA_BLOCK_SIDE, axis=1) for n in BLOCKS
)


def sum_blocks(planes: Floats) -> Floats:
    """Return the sum of each block of the last two axes of `planes`, which are of FACE_SIZE."""
    return _ROW_SUM_MATRIX @ planes @ _COLUMN_SUM_MATRIX.T


@dataclass(frozen=True)
class Match:
    """The result of aligning a face with a template."""

    warp: Warp
    correlation: float
    """The correlation of the two faces."""
    local_correlations: Floats
    """The correlation around each block."""
    print_density: Floats
    """The template's contrast energy in each block, relative to the mean and capped at 1."""
    colour_errors: Floats | None
    """The hue rotation in degrees, 1 minus the hue correlation, and the log saturation ratio."""

    def compute_scores(self, block_weights: Floats) -> Floats:
        """Return the grey score and the colour score, each up to 1; NaN if there is no colour.

        `block_weights` favours the blocks in which other denominations differ from this one.
        """
        weights = block_weights * self.print_density
        block_score = (weights * self.local_correlations).sum() / (weights.sum() + 1e-6)
        grey = self.correlation + _BLOCK_SCORE_WEIGHT * (block_score - self.correlation)
        if self.colour_errors is None:
            return np.array([grey, np.nan])
        colour_error = np.clip(
            ((self.colour_errors - _COLOUR_TOLERANCES) / _COLOUR_ERROR_SCALES).max(),
            0,
            _MAX_COLOUR_ERROR,
        )
        is_other_colour = self.colour_errors[0] > _MAX_HUE_ROTATION and self.colour_errors[1] < 0.45
        colour_score = self.correlation + _BLOCK_SCORE_WEIGHT_IN_COLOUR * (
            block_score - self.correlation
        )
        return np.array(
            [
                grey - 0.02 * colour_error - 0.3 * is_other_colour,
                colour_score - _COLOUR_ERROR_PENALTY * colour_error,
            ]
        )


def _compute_hues(chroma: Floats) -> NDArray[np.complex64]:
    """Return `chroma` as complex numbers minus their mean, which removes the light's colour."""
    hues = (chroma[0] + 1j * chroma[1])[1:-1, 1:-1].ravel()
    return np.asarray(hues - hues.mean())


def _compute_colour_errors(
    query: NDArray[np.complex64], reference: NDArray[np.complex64]
) -> Floats:
    """Return the three `Match.colour_errors` between the hues `query` and `reference`."""
    inner_product, (query_norm, reference_norm) = (
        np.vdot(reference, query),
        np.linalg.norm([query, reference], axis=1) + 1e-6,
    )
    return np.array(
        [
            abs(np.angle(inner_product, deg=True)),
            1 - abs(inner_product) / query_norm / reference_norm,
            abs(np.log(query_norm / reference_norm)),
        ]
    )


@dataclass(frozen=True)
class PrintTolerance:
    """How far genuine notes differ from a template.

    The defaults apply to a design with too few training images to fit them.
    """

    blocks: Floats = field(default_factory=lambda: np.array(0.06, np.float32))
    """The tolerated difference of each inner block. It is high at a seal or a serial number."""
    max_altered_area: float = 0.28
    """The fraction of a note's area whose difference may exceed the tolerances in `blocks`."""


class Template:
    """A design's mean image, followed by the mean image of each print variant.

    Variants differ in details such as a seal. `grayscale_images` and `colours` are by variant.
    """

    def __init__(
        self,
        grayscale_images: Floats,
        colours: Floats | None,
        tolerance: PrintTolerance | None = None,
    ) -> None:
        self.grayscale_images, self.colours = grayscale_images, colours
        self.tolerance = tolerance or PrintTolerance()
        self.chroma = None if colours is None else compute_chroma(colours[0])
        self.details = (
            np.stack([normalize_contrast(grey) for grey in grayscale_images]) * INTERIOR_MASK
        )
        self._norms = np.linalg.norm(self.details, axis=(1, 2)) + 1e-6
        self._hues = (
            []
            if colours is None
            else [_compute_hues(compute_chroma(variant)) for variant in colours]
        )
        self.is_colourful = bool(self._hues) and bool(
            np.abs(self._hues[0]).mean() > _MIN_COLOURFUL_CHROMA
        )

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self.details[0], _PYRAMID_LEVELS)

    @cached_property
    def block_energy(self) -> Floats:
        return sum_blocks(self.details * self.details)

    def search_warp(self, detail: Floats) -> Warp:
        """Return the warp of a face that is too far out of alignment for `estimate_warp`."""
        detail = detail * INTERIOR_MASK
        return self._aligner.align(detail, estimate_coarse_warp(detail, self.details[0]), 1)

    def estimate_warp(self, detail: Floats) -> Warp:
        """Return the warp from a face's roughly aligned `detail` to the template."""
        return self._aligner.align(detail * INTERIOR_MASK)

    def match_face(self, detail: Floats, colours: Floats | None) -> Match:
        """Align a face's `detail` with the template, and compare it with the nearest variant."""
        warp = self.estimate_warp(detail)
        aligned = apply_warp(detail, warp) * INTERIOR_MASK
        nearest = int(
            (self.details.reshape(len(self._norms), -1) @ aligned.ravel() / self._norms).argmax()
        )
        reference = self.details[nearest]
        shifted_products = np.stack(
            [sum_blocks(plane * reference) for plane in iter_shifted_views(aligned, _SHIFTS)]
        )
        best_shifts = gaussian_blur(shifted_products, 2.0).argmax(axis=0)[None]
        best_products = np.take_along_axis(shifted_products, best_shifts, 0)[0]
        sums = np.stack(
            [best_products, sum_blocks(aligned * aligned), sum_blocks(reference * reference)]
        )
        (products, query_energy, reference_energy), totals = (
            gaussian_blur(sums, 0.9),
            sums.sum(axis=(1, 2)),
        )
        errors = None
        if colours is not None and self.is_colourful:
            chroma = np.stack(
                [apply_warp(plane, warp, CHROMA_BLOCK_SIDE) for plane in compute_chroma(colours)]
            )
            errors = _compute_colour_errors(_compute_hues(chroma), self._hues[nearest])
        return Match(
            warp,
            float(totals[0] / np.sqrt(totals[1] * totals[2] + 1e-6)),
            products / np.sqrt(query_energy * reference_energy + 1e-6),
            np.minimum(reference_energy / (reference_energy.mean() + 1e-6), 1),
            errors,
        )
