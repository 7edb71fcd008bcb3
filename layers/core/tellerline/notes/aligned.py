"""The "aligned" method, which is the default: rank designs coarsely, then align the best few.

A note is accepted only if its score reaches the design's limit, which is set above the best score
that any other denomination reached in training. So a design that shares its layout with others has
a higher limit, and a worn note in greyscale may not reach it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tellerline.images.alignment import Warp, displace_points
from tellerline.images.documents import Picture
from tellerline.images.filters import gaussian_blur, pad_with_zeros
from tellerline.images.finder import orient_landscape
from tellerline.images.geometry import (
    Floats,
    Quad,
    compute_homography,
    crop_quad,
    make_rectangle,
    measure_sides,
    project_points,
    rotate_corners,
)
from tellerline.notes.faces import FACE_SIZE, Face, compute_chroma
from tellerline.notes.regions import compare_regions
from tellerline.notes.templates import BLOCKS, Match, Template

_DESIGNS_PER_OUTLINE, _OUTLINE_REFINEMENTS = 3, 2
# The weight of the chroma in a descriptor similarity, where the grey part has weight 1.
_COLOUR_RANKING_WEIGHT = 0.25
# The whole image is a candidate outline if the detected outline covers this fraction of it.
_MIN_FRAME_CANDIDATE_COVERAGE = 0.5
# Above this fraction, the whole image is tried first.
_MIN_FRAME_FIRST_COVERAGE = 0.92
# The finder may mistake a pale margin for background, so outlines are padded by these fractions.
_OUTLINE_PADDINGS = ((0.035, 0.07), (0.09, 0.03))
# The finder may also include a shadow or a caption, so outlines are cropped to these (left, top,
# right, bottom) fractions.
_OUTLINE_CROPS = ((0, 0.12, 1, 1), (0, 0, 1, 0.88), (0.06, 0, 1, 1), (0, 0, 0.94, 1))
_MIN_REFINEMENT_CORRELATION = 0.4
# The moves that the corner search tries, as (mask, fraction). `corner ^ mask` is the index of the
# neighbouring corner: 1 along the length, 3 along the height. The corner moves away from it by that
# fraction of the side.
_CORNER_STEPS = ((1, 0.06), (1, -0.06), (3, 0.12), (3, -0.12))
_SEARCH_ROUNDS = 3
# The corner search raises a similar design's score too, so its result needs this much more margin.
_SEARCH_MARGIN_PENALTY = 0.04
# Block matching refines an outline at most this many times.
_REGISTRATION_ROUNDS = 4
# It stops once the correlation exceeds this.
_SUFFICIENT_CORRELATION = 0.9
# An outline search also stops when a round raises the correlation by less than this.
_MIN_CORRELATION_GAIN = 0.01
_REGISTERED_CANDIDATE_COUNT = 6
# A security thread, a foil or a clear window differs from note to note, so a vertical strip of this
# many blocks may be left out of the score.
_STRIP_BLOCKS = 7
# That is allowed only up to this hue rotation (in degrees) and hue correlation error.
_MAX_STRIP_COLOUR_ERRORS = (22, 0.5)
# The design's colour limit is then raised by this.
_STRIP_LIMIT_INCREASE = 0.19


def _standardize_rows(rows: Floats) -> Floats:
    """Return `rows` with zero mean and unit length."""
    rows = rows - rows.sum(axis=-1, keepdims=True) / rows.shape[-1]
    return np.asarray(rows / (np.sqrt((rows * rows).sum(axis=-1, keepdims=True)) + 1e-6))


def compute_descriptors(
    detail: Floats, colours: Floats | None, shifts: Sequence[tuple[int, int]]
) -> Floats:
    """Return a coarse descriptor of a face for each (y, x) in `shifts`.

    `detail` and `colours` are as in `Face`. The dot product of two descriptors is their similarity.
    """
    coarse = pad_with_zeros(gaussian_blur(detail, 3.0, 4), 2)
    height, width = coarse.shape
    rows = np.array([coarse[3 + y : height - 3 + y, 4 + x : width - 4 + x] for y, x in shifts])
    chroma = np.zeros((2, *BLOCKS), np.float32)
    chroma = gaussian_blur(chroma if colours is None else compute_chroma(colours), 1.2, 2)
    hues = _standardize_rows((chroma - 0.6 * chroma.mean(axis=(1, 2), keepdims=True)).ravel())
    return np.hstack(
        [
            _standardize_rows(rows.reshape(len(shifts), -1)),
            np.tile(hues * _COLOUR_RANKING_WEIGHT**0.5, (len(rows), 1)),
        ]
    )


_SHIFTS = [(y, x) for y in (-1, 0, 1) for x in (-2, -1, 0, 1, 2)]
_DETAIL_LENGTH = (FACE_SIZE[1] // 4 - 2) * (FACE_SIZE[0] // 4 - 4)
_CHROMA_LENGTH = math.prod(BLOCKS) // 4
_UPSIDE_DOWN_ORDER = np.r_[
    np.arange(_DETAIL_LENGTH)[::-1],
    _DETAIL_LENGTH + np.arange(2 * _CHROMA_LENGTH).reshape(2, -1)[:, ::-1].ravel(),
]
"""The order of a descriptor's entries when the note is upside down."""


def compute_shifted_descriptors(detail: Floats, colours: Floats | None) -> Floats:
    """Return a query's descriptors, at each shift of _SHIFTS, to allow for an outline's error."""
    return compute_descriptors(detail, colours, _SHIFTS)


def mask_descriptors(descriptors: Floats, mask: Floats) -> Floats:
    """Return the grey part of `descriptors` within a `mask` of the face's pixels."""
    return _standardize_rows(descriptors[:, np.flatnonzero(mask[6:-4:4, 10:-8:4])])


def _warp_outline(outline: Quad, warp: Warp) -> Quad:
    """Return `outline` with its corners displaced by `warp`, which is in face coordinates."""
    corners = make_rectangle(0, 0, *FACE_SIZE)
    warped_corners = displace_points(warp, corners, FACE_SIZE[::-1])
    return project_points(compute_homography(corners, outline), warped_corners)


@dataclass(frozen=True)
class DesignVerifier:
    """A design's template, with the block weights and score limits that decide a match."""

    template: Template
    block_weights: Floats
    limits: Floats
    """The minimum grey score and the minimum colour score. Reaching either accepts a note."""

    def compute_margin(self, match: Match) -> float:
        """Return the score of `match` minus its limit. A margin of 0 or more is accepted."""
        return float(np.nanmax(match.compute_scores(self.block_weights) - self.limits))


@dataclass(frozen=True)
class Alignment:
    """One design, aligned with the note inside one outline."""

    design: int
    outline: Quad
    """The note's corners, starting at the top left of the upright note."""
    match: Match
    margin: float

    @property
    def is_refinable(self) -> bool:
        """Whether the correlation is high enough to justify searching for a better outline."""
        return self.match.correlation > _MIN_REFINEMENT_CORRELATION

    def refine_outline(self) -> Quad:
        """Return the outline with the match's warp applied to its corners."""
        return _warp_outline(self.outline, self.match.warp)


def select_best_correlated(alignments: Sequence[Alignment]) -> Alignment:
    return max(alignments, key=lambda alignment: alignment.match.correlation)


def list_candidate_outlines(picture: Picture, outline: Quad) -> Iterator[Quad]:
    """Yield `outline`, the whole frame if the note nearly fills it, and padded outlines."""
    coverage = np.prod(measure_sides(outline)) / np.prod(picture.image.size)
    frame = orient_landscape(make_rectangle(0, 0, *picture.image.size))
    if coverage > _MIN_FRAME_FIRST_COVERAGE:
        yield from (frame, outline)
    else:
        yield from (outline, frame) if coverage > _MIN_FRAME_CANDIDATE_COVERAGE else (outline,)
    for x_padding, y_padding in _OUTLINE_PADDINGS:
        yield crop_quad(outline, -x_padding, -y_padding, 1 + x_padding, 1 + y_padding)


@dataclass(frozen=True)
class AlignedClassifier:
    """Classifies a note by aligning it with templates. Both fields are indexed by design."""

    descriptors: Floats
    get_verifier: Callable[[int], DesignVerifier]

    def _align_best_designs(self, picture: Picture, outline: Quad) -> Iterator[Alignment]:
        """Yield an alignment for each of the best-ranked designs and orientations."""
        face = Face.from_picture(picture, outline)
        orientations = [
            (
                face.detail[::step, ::step],
                None if face.colours is None else face.colours[::step, ::step],
            )
            for step in (1, -1)
        ]
        queries = compute_shifted_descriptors(*orientations[0])
        similarities = np.array(
            [
                (rows @ self.descriptors.T).max(axis=0)
                for rows in (queries, queries[:, _UPSIDE_DOWN_ORDER])
            ]
        )
        for index in np.argsort(-similarities, axis=None)[:_DESIGNS_PER_OUTLINE].tolist():
            half_turns, design = divmod(index, similarities.shape[1])
            verifier = self.get_verifier(design)
            match = verifier.template.match_face(*orientations[half_turns])
            yield Alignment(
                design,
                rotate_corners(outline, 2 * half_turns),
                match,
                verifier.compute_margin(match),
            )

    def realign(self, picture: Picture, design: int, outline: Quad) -> Alignment:
        """Align `design`, upright, with the note inside another `outline`."""
        face, verifier = Face.from_picture(picture, outline), self.get_verifier(design)
        match = verifier.template.match_face(face.detail, face.colours)
        return Alignment(design, outline, match, verifier.compute_margin(match))

    def register_outline(self, picture: Picture, best: Alignment) -> Alignment:
        """Improve the outline of `best` by block matching, for as long as the match improves."""
        template = self.get_verifier(best.design).template
        for _ in range(_REGISTRATION_ROUNDS):
            if (correlation := best.match.correlation) > _SUFFICIENT_CORRELATION:
                break
            warp = template.search_warp(Face.from_picture(picture, best.outline).detail)
            realignment = self.realign(picture, best.design, _warp_outline(best.outline, warp))
            best = select_best_correlated([best, realignment])
            if best.match.correlation < correlation + _MIN_CORRELATION_GAIN:
                break
        return best

    def _rescore_without_worst_strip(self, picture: Picture, alignment: Alignment) -> Alignment:
        """Return `alignment`, rescored without its worst vertical strip if that is better."""
        errors, verifier = alignment.match.colour_errors, self.get_verifier(alignment.design)
        if alignment.margin >= 0 or errors is None or (errors[:2] > _MAX_STRIP_COLOUR_ERRORS).any():
            return alignment
        face = Face.from_picture(picture, alignment.outline)
        comparison = compare_regions(verifier.template, face)
        correlation = comparison.compute_correlation_without_strip(_STRIP_BLOCKS)
        margin = correlation - float(verifier.limits[1]) - _STRIP_LIMIT_INCREASE
        return replace(alignment, margin=max(margin, alignment.margin))

    def _search_corners(self, picture: Picture, best: Alignment) -> Alignment:
        """Improve `best` by moving one corner at a time, for a curled or shadowed note."""
        for _ in range(_SEARCH_ROUNDS):
            start = best
            candidates = [best.refine_outline()]
            for corner, (neighbour, fraction) in product(range(4), _CORNER_STEPS):
                candidates.append(candidate := start.outline.copy())
                candidate[corner] += fraction * (candidate[corner] - candidate[corner ^ neighbour])
            realignments = (
                self.realign(picture, best.design, candidate) for candidate in candidates
            )
            best = select_best_correlated([start, *realignments])
            if (
                best.margin >= _SEARCH_MARGIN_PENALTY
                or best.match.correlation < start.match.correlation + _MIN_CORRELATION_GAIN
            ):
                break
        return replace(best, margin=best.margin - _SEARCH_MARGIN_PENALTY)

    def classify(self, picture: Picture, outline: Quad) -> Alignment:
        """Return the first alignment that is accepted, or else the one with the best margin."""
        alignments: list[Alignment] = []

        def generate_outlines() -> Iterator[Quad]:
            yield from list_candidate_outlines(picture, outline)
            if select_best_correlated(alignments).is_refinable:
                yield from (crop_quad(outline, *bounds) for bounds in _OUTLINE_CROPS)
            for _ in range(_OUTLINE_REFINEMENTS):
                if (best := select_best_correlated(alignments)).is_refinable:
                    yield best.refine_outline()

        for candidate in generate_outlines():
            for alignment in self._align_best_designs(picture, candidate):
                if alignment.margin >= 0:
                    return alignment
                alignments.append(alignment)
                if not alignment.is_refinable and len(alignments) > _DESIGNS_PER_OUTLINE:
                    break
        by_correlation = sorted(alignments, key=lambda alignment: alignment.match.correlation)
        best_by_design = {alignment.design: alignment for alignment in by_correlation}
        candidates = sorted(best_by_design.values(), key=lambda best: -best.match.correlation)
        for best in candidates[:_REGISTERED_CANDIDATE_COUNT]:
            registered = self._rescore_without_worst_strip(
                picture, self.register_outline(picture, best)
            )
            alignments.append(registered)
            if registered.margin >= 0:
                return registered
        if (best := select_best_correlated(alignments)).is_refinable:
            alignments.append(self._search_corners(picture, best))
        return max(alignments, key=lambda alignment: alignment.margin)
