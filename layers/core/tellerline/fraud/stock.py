"""Detectors that compare a check's stock, its preprinted form, with an aligned reference's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean

import numpy as np
from PIL import Image

from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.fraud.detectors import DetectorOutput, DetectorOutputs
from tellerline.fraud.features import CheckFeatures
from tellerline.fraud.ink_maps import (
    CELL_SIZE,
    PAGE_SHAPE,
    average_pool,
    compute_correlation,
    estimate_initial_warp,
    fade_border,
    get_quad_slices,
    match_template,
)
from tellerline.images.alignment import Aligner, Warp, apply_warp, displace_points, fit_warp
from tellerline.images.filters import gaussian_blur, iter_shifted_views, pad_with_zeros
from tellerline.images.geometry import Floats, Quad, make_rectangle

_PYRAMID_LEVELS = ((8, 6.0, 5), (4, 2.5, 4), (2, 1.0, 4))
"""The alignment levels for ink maps at half the page size."""
# The ignored margin in page pixels, and the number of basis functions of a warp.
_BORDER_WIDTH, _WARP_BASIS_COUNT = 12, 6
_HANDWRITTEN_FIELDS = (*ENTRY_FIELDS, Field.MEMO, Field.SIGNATURE)
_PAYER_FIELDS = (Field.PAYER_NAME, Field.PAYER_ADDRESS)
_PRINTED_FIELDS = (Field.PAYER_NAME, Field.BANK_NAME, Field.NUMBER)
# Paper curls, so a region may be offset from the global warp by these (y, x) pixels.
_SHIFTS = ((0, 0), (0, 2), (0, -2), (1, 1), (-1, 1), (1, -1), (-1, -1))
# The energy (mean squared high-pass ink) of a cell that contains clear print.
_PRINT_ENERGY = 0.006
# No further reference is aligned once one has this similarity.
_EARLY_EXIT_SIMILARITY = 0.84
# The patch size and the search radius for patch matching, at half the page size.
_PATCH_SIZE, _PATCH_SEARCH_RADIUS = 32, 14
_MIN_PATCH_CONTRAST, _MIN_PATCH_SIMILARITY = 0.04, 0.6
# The vertical and the horizontal radius, in page pixels.
_CODE_LINE_SEARCH_RADII = (8, 28)
# Row offsets in cells from a line's centre: three above, two on it and three below.
_TONE_ROW_OFFSETS = np.array([-6, -5, -4, -1, 0, 3, 4, 5])


def _build_stock_mask(features: CheckFeatures) -> Floats:
    """Return a mask that is 1 where the content is the same on every check of the checkbook."""
    mask = np.zeros(PAGE_SHAPE, np.float32)
    mask[_BORDER_WIDTH:-_BORDER_WIDTH, _BORDER_WIDTH + 6 : -_BORDER_WIDTH - 6] = 1
    # A printed border or the dark background may extend beyond _BORDER_WIDTH.
    for plane, mask_view in ((features.ink_map, mask), (features.ink_map.T, mask.T)):
        depth = len(plane) // 12
        for direction in (1, -1):
            solid_rows = np.flatnonzero((plane[::direction][:depth, ::4] > 0.5).mean(axis=1) > 0.25)
            mask_view[::direction][: int(solid_rows.max(initial=0)) + 5] = 0
    for quad in features.layout.get_quads(*_HANDWRITTEN_FIELDS, Field.NUMBER, Field.MICR):
        mask[get_quad_slices(quad, 2)] = 0
    return mask


def _make_stock_thumbnail(features: CheckFeatures) -> Floats:
    """Return the stock at half size. Handwriting is attenuated, not masked, as rules cross it."""
    downsampled, attenuation = (
        fade_border(average_pool(features.ink_map, 2)),
        np.ones((PAGE_SHAPE[0] // 2, PAGE_SHAPE[1] // 2), np.float32),
    )
    for quad in features.layout.get_quads(*_HANDWRITTEN_FIELDS):
        attenuation[get_quad_slices(quad, 2, 2)] = 0.1
    downsampled *= attenuation
    # The square root gives faint print a weight near that of dark print.
    return np.asarray(np.sqrt((downsampled - 0.1).clip(0) + 0.04) - np.float32(0.2))


def _compute_log_dissimilarity(similarity: float) -> float:
    return math.log(1.02 - min(similarity, 1))


def _measure_tone_step(tone_change: Floats, line: Quad) -> float:
    """Return how much the tone along `line` differs from both the rows above and those below.

    Uneven illumination gives differences of opposite signs, which return 0.
    """
    rows, columns = get_quad_slices(line, 0, CELL_SIZE)
    strip = tone_change[:, max(columns.start - 6, 0) : columns.stop + 6]
    if not strip.size:
        return math.nan
    sampled_rows = strip.take(
        (rows.start + rows.stop) // 2 + _TONE_ROW_OFFSETS, axis=0, mode="clip"
    )
    inside = sampled_rows[3:5].mean(axis=0)
    above, below = (np.median(inside - side) for side in (sampled_rows[:3], sampled_rows[5:]))
    return float(min(abs(above), abs(below)) * (above * below > 0))


@dataclass(frozen=True)
class _AlignedReference:
    """A reference aligned with the query check."""

    query: CheckFeatures
    reference: CheckFeatures
    warp: Warp
    ink_map: Floats
    """The reference's ink map, warped onto the query."""
    energies: Floats
    """The local print energy of the query and of the reference, per cell."""
    agreement: Floats
    """The local correlation of the query and the reference, from 0 to 1, per cell."""

    @classmethod
    def build(
        cls, query: CheckFeatures, mask: Floats, reference: CheckFeatures, warp: Warp
    ) -> "_AlignedReference":
        ink_map = apply_warp(reference.ink_map, warp)
        mask = (
            mask
            * apply_warp(average_pool(_build_stock_mask(reference), 4), warp, 4)
            .repeat(4, 0)
            .repeat(4, 1)
            .round()
        )
        # High-pass filter, since a bitonal scan keeps only the edges of a grey block.
        smoothed = gaussian_blur(np.stack([query.ink_map, ink_map]), 1.0)
        query_detail, reference_detail = (
            (plane - _apply_low_pass(plane)) * mask for plane in smoothed
        )
        products = [
            query_detail * query_detail,
            reference_detail * reference_detail,
            *(query_detail * plane for plane in iter_shifted_views(reference_detail, _SHIFTS)),
        ]
        pooled = gaussian_blur(np.stack([average_pool(product) for product in products]), 1.2)
        agreement = pooled[2:].max(axis=0) / np.sqrt(pooled[0] * pooled[1] + 1e-8)
        return cls(query, reference, warp, ink_map, pooled[:2], agreement.clip(0, 1))

    def measure_similarity(self) -> float:
        """Return the mean agreement, weighted by print that is in both images or strong in one."""
        energies = np.minimum(self.energies / _PRINT_ENERGY, 1)
        weight = energies.prod(axis=0) ** 0.5 + 0.3 * energies.max(axis=0) ** 2
        return float((weight * self.agreement).sum() / (weight.sum() + 1e-6))

    def get_reference_quads(self, *fields: Field) -> list[Quad]:
        return [
            displace_points(-self.warp, quad, PAGE_SHAPE)
            for quad in self.reference.layout.get_quads(*fields)
        ]

    def _compare_print(self) -> DetectorOutput:
        """Measure the largest local mismatch of print: changed, lost and added."""
        strength = np.minimum(self.energies / _PRINT_ENERGY, 1)
        changed, lost, added = (
            gaussian_blur(weight * (1 - self.agreement), 1.0)
            for weight in (strength.min(axis=0), strength[1], strength[0])
        )
        row, column = divmod(int((changed + lost).argmax()), lost.shape[1])
        quad = make_rectangle(column - 4, row - 3, column + 5, row + 4) * CELL_SIZE
        planes = {"changed": changed, "lost": lost, "added": added}
        peaks = {name: math.log(float(plane.max()) + 0.02) for name, plane in planes.items()}
        return DetectorOutput(peaks, [quad])

    def _compare_code_line(self) -> DetectorOutputs:
        """Measure the offset and the dissimilarity of the reference's code line in the query."""
        reference_quads = self.get_reference_quads(Field.MICR)
        if not reference_quads or not (quads := self.query.layout.get_quads(Field.MICR)):
            return {}
        rows, columns = get_quad_slices(reference_quads[0])
        patch = self.ink_map[rows, columns]
        if min(patch.shape) < 4:
            return {}
        radius_y, radius_x = _CODE_LINE_SEARCH_RADII
        search_area = np.pad(self.query.ink_map, ((radius_y, radius_y), (radius_x, radius_x)))[
            rows.start : rows.start + patch.shape[0] + 2 * radius_y,
            columns.start : columns.start + patch.shape[1] + 2 * radius_x,
        ]
        similarity, row, column = match_template(patch, search_area)
        match = search_area[row : row + patch.shape[0], column : column + patch.shape[1]]
        # The serial differs on every check, so use only the best-matching segments.
        parts = zip(np.array_split(patch, 6, 1), np.array_split(match, 6, 1), strict=True)
        best_correlations = sorted(compute_correlation(*pair) for pair in parts)[2:]
        offset = math.hypot(row - radius_y, (column - radius_x) / 1.5)
        measures = {
            "offset": math.log(1 + offset),
            "line_dissimilarity": _compute_log_dissimilarity(similarity),
            "segment_dissimilarity": _compute_log_dissimilarity(fmean(best_correlations)),
        }
        return {"code_line_differs": DetectorOutput(measures, quads)}

    def _detect_washing(self) -> DetectorOutputs:
        """Measure tone changes along the payee and legal amount. Bitonal pictures have no tone."""
        layout = self.query.layout
        if not (
            self.query.capture_quality.has_grey_levels
            and self.reference.capture_quality.has_grey_levels
        ):
            return {}
        reference_paper = apply_warp(self.reference.paper_levels, self.warp, CELL_SIZE)
        tone_change = np.log((self.query.paper_levels + 8) / (reference_paper + 8))
        field_quads = [layout.get_quads(field)[:1] for field in (Field.PAYEE, Field.LEGAL_AMOUNT)]
        tone_steps = np.array(
            [
                _measure_tone_step(tone_change, *quads) if quads else math.nan
                for quads in field_quads
            ]
        )
        worst_quads = field_quads[int(np.nan_to_num(tone_steps).argmax())]
        payee_step, words_step = np.log(tone_steps + 0.005)
        measures = {"payee_tone_step": payee_step, "words_tone_step": words_step}
        return {"paper_washed": DetectorOutput(measures, worst_quads)}

    def run_detectors(self) -> DetectorOutputs:
        return (
            {"print_differs": self._compare_print()}
            | self._compare_code_line()
            | self._detect_washing()
        )


def _apply_low_pass(ink_map: Floats) -> Floats:
    downsampled = Image.fromarray(gaussian_blur(average_pool(ink_map, 4), 0.7))
    return np.asarray(downsampled.resize(ink_map.shape[::-1], Image.Resampling.BILINEAR))


def _estimate_warp_from_patches(thumbnail: Floats, reference: Floats, start: Warp) -> Warp:
    """Estimate an initial warp by patch matching, for a crop too poor for the landmark estimate."""
    padded_reference, query_points, reference_points = (
        pad_with_zeros(apply_warp(reference, start), _PATCH_SEARCH_RADIUS),
        [],
        [],
    )
    for top, left in product(*(range(0, side, _PATCH_SIZE) for side in thumbnail.shape)):
        patch = thumbnail[top : top + _PATCH_SIZE, left : left + _PATCH_SIZE]
        if patch.std() > _MIN_PATCH_CONTRAST:
            search_area = padded_reference[top:, left:][
                : _PATCH_SIZE + 2 * _PATCH_SEARCH_RADIUS, : _PATCH_SIZE + 2 * _PATCH_SEARCH_RADIUS
            ]
            similarity, row, column = match_template(patch, search_area)
            if similarity > _MIN_PATCH_SIMILARITY:
                query_points.append([left + _PATCH_SIZE / 2, top + _PATCH_SIZE / 2])
                reference_points.append(
                    np.add(
                        query_points[-1],
                        [column - _PATCH_SEARCH_RADIUS, row - _PATCH_SEARCH_RADIUS],
                    )
                )
    point_pairs = (
        np.reshape(query_points, (-1, 2)),
        displace_points(start, np.reshape(reference_points, (-1, 2)), thumbnail.shape),
    )
    return fit_warp(*point_pairs, thumbnail.shape, _WARP_BASIS_COUNT)


def _align_references(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> Iterator[_AlignedReference]:
    """Yield `references` aligned with `query`, the most likely match first."""
    mask, thumbnail = _build_stock_mask(query), _make_stock_thumbnail(query)
    aligner, coarse_thumbnail = (
        Aligner(thumbnail, _PYRAMID_LEVELS, _WARP_BASIS_COUNT),
        gaussian_blur(thumbnail, 3, 4),
    )
    thumbnails = [(reference, _make_stock_thumbnail(reference)) for reference in references]
    thumbnails.sort(
        key=lambda entry: -compute_correlation(coarse_thumbnail, gaussian_blur(entry[1], 3, 4))
    )
    attempts = []
    for reference, reference_thumbnail in thumbnails[:2]:
        landmarks = (
            features.layout.get_landmarks(*_PRINTED_FIELDS, *_PAYER_FIELDS, Field.MICR)
            for features in (query, reference)
        )
        warp = aligner.align(reference_thumbnail, estimate_initial_warp(*landmarks) / 2)
        yield (alignment := _AlignedReference.build(query, mask, reference, 2 * warp))
        attempts.append((alignment, reference_thumbnail))
    best, reference_thumbnail = max(attempts, key=lambda entry: entry[0].measure_similarity())
    start = _estimate_warp_from_patches(thumbnail, reference_thumbnail, best.warp / 2)
    yield _AlignedReference.build(
        query,
        mask,
        best.reference,
        2 * aligner.align(reference_thumbnail, start, finest_level_count=2),
    )


def run_stock_detectors(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> DetectorOutputs:
    """Compare `query` with its best-matching reference, as an account may have several stocks."""
    if not references:
        return {}
    alignments = []
    for alignment in _align_references(query, references):
        alignments.append(alignment)
        if alignment.measure_similarity() > _EARLY_EXIT_SIMILARITY:
            break
    return max(alignments, key=_AlignedReference.measure_similarity).run_detectors()
