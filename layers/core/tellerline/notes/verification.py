"""Verify every region of a note that has matched a design, to reject reprints and pieced notes.

A reprint has the design's layout, but other print in some areas. A pieced note has one half that
another denomination fits better, or two pieces that are displaced from each other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tellerline.images.geometry import Floats
from tellerline.notes.aligned import (
    AlignedClassifier,
    compute_shifted_descriptors,
    mask_descriptors,
)
from tellerline.notes.designs import get_denomination
from tellerline.notes.faces import CHROMA_BLOCK_SIDE, Face
from tellerline.notes.proportions import measure_seam_offset
from tellerline.notes.regions import (
    INNER_BLOCKS,
    Region,
    RegionComparison,
    compare_regions,
    make_block_mask,
    measure_altered_area,
    measure_lettering_area,
)
from tellerline.notes.templates import BLOCKS, Template

# The left, right, top and bottom halves, in blocks. The middle, where a seam may be, is left out.
# The half opposite to `index` is `index ^ 1`.
_HALVES: tuple[Region, ...] = (np.s_[:, :14], np.s_[:, 18:], np.s_[:5, :], np.s_[7:, :])
_BLOCK_MASKS = np.stack([make_block_mask(half) for half in _HALVES])
_PIXEL_MASKS = _BLOCK_MASKS.repeat(CHROMA_BLOCK_SIDE, axis=1).repeat(CHROMA_BLOCK_SIDE, axis=2)
_ALL_BLOCKS = np.ones(BLOCKS, np.float32)
# As a fraction of the note's area.
_MAX_LETTERING_AREA = 0.085
# As a fraction of the note's length.
_MAX_SEAM_OFFSET = 1 / 32
_MIN_HALF_CORRELATION = 0.55
# A half that scores above this is not compared with any rival.
_CONCLUSIVE_SCORE = 0.9
# A rival is a design of another denomination. This many are compared with each half.
_RIVAL_COUNT = 3
# An inpainted window dominates the ranking of rivals, so more of them are tried.
_RIVAL_COUNT_WITH_WINDOWS = 8
# The design must fit a half better than each rival does, by at least this.
_MIN_RIVAL_MARGIN = 0.02
# One block's contribution is capped at this, so that a security thread or a hologram, which varies
# between notes, cannot decide the result.
_MAX_BLOCK_MARGIN = 0.1
# A half's score is its correlation minus this weight times its chroma error.
_CHROMA_ERROR_WEIGHT = 0.75
_SATURATION_RANGE = (0.6, 1.7)
# A block with a channel at this level is overexposed. If most are, a median chroma is meaningless.
_CLIPPED_LEVEL, _MAX_CLIPPED_FRACTION = 250, 0.5


def _extend_window_to_middle(mask: Floats) -> Floats:
    """Return `mask` with its window strip extended to the middle of the note.

    A seam may be hidden in the strip, so only the print beyond it identifies that half.
    """
    columns, extended = [*np.flatnonzero(mask.sum(axis=0) == 0), BLOCKS[1] // 2], mask.copy()
    extended[:, min(columns) : max(columns)] = 0
    return extended


@dataclass(frozen=True)
class _ChromaComparison:
    """A face's chroma, for comparison with templates in one half at a time."""

    chroma: Floats | None
    accepted: Template
    blocks: Floats
    """A mask of the blocks to compare: those that are neither on the border nor in a window."""
    is_clipped: NDArray[np.bool_]

    def measure_error(self, half: int, candidate: Template) -> float:
        """Return the median chroma error of `candidate` in `half`, or 0 if it is unknown.

        The light's colour and the camera's saturation are estimated from the opposite half, as a
        part of the design `accepted`. The median ignores a hologram, whose colours vary.
        """
        own_blocks, opposite_blocks = _BLOCK_MASKS[[half, half ^ 1]] * self.blocks > 0
        if (
            self.chroma is None
            or self.accepted.chroma is None
            or candidate.chroma is None
            or self.is_clipped[own_blocks].mean() > _MAX_CLIPPED_FRACTION
        ):
            return 0.0
        observed, expected = (c[:, opposite_blocks] for c in (self.chroma, self.accepted.chroma))
        variance_ratio = observed.var(axis=1).sum() / (expected.var(axis=1).sum() + 1e-9)
        saturation = np.clip(np.sqrt(variance_ratio), *_SATURATION_RANGE)
        illuminant_offset = observed.mean(axis=1) / saturation - expected.mean(axis=1)
        errors = (self.chroma / saturation - candidate.chroma)[:, own_blocks]
        return float(np.median(np.hypot(*(errors - illuminant_offset[:, None]))))


@dataclass(frozen=True)
class WholeNoteVerifier:
    """Tests a matched note for altered print, for a seam, and for a half of another design."""

    aligned: AlignedClassifier
    design_names: Sequence[str]

    @cached_property
    def _half_descriptors(self) -> list[Floats]:
        return [mask_descriptors(self.aligned.descriptors, mask) for mask in _PIXEL_MASKS]

    def rank_designs(self, detail: Floats, half: int) -> list[int]:
        """Return the designs by descending similarity to `detail` in `half`: 0 is left, 1 right."""
        queries = mask_descriptors(compute_shifted_descriptors(detail, None), _PIXEL_MASKS[half])
        similarities = (queries @ self._half_descriptors[half].T).max(axis=0)
        return list(map(int, np.argsort(-similarities)))

    def _list_rivals(self, design: int, half: int, detail: Floats, count: int) -> list[Template]:
        """Return the `count` other denominations' templates nearest to `detail` in `half`."""
        ranking = self.rank_designs(detail, half)
        denomination = get_denomination(self.design_names[design])
        rivals = [i for i in ranking if get_denomination(self.design_names[i]) != denomination]
        return [self.aligned.get_verifier(index).template for index in rivals[:count]]

    def _generate_half_margins(
        self, face: Face, design: int, comparison: RegionComparison, mask: Floats
    ) -> Iterator[float]:
        """Yield each half's correlation margin, and its margin over each rival. Negative fails."""
        is_clipped = (
            np.zeros(BLOCKS) if face.colours is None else face.colours.max(axis=2)
        ) >= _CLIPPED_LEVEL
        template, rival_count = self.aligned.get_verifier(design).template, _RIVAL_COUNT
        if has_windows := not mask.all():
            mask, rival_count = _extend_window_to_middle(mask), _RIVAL_COUNT_WITH_WINDOWS
        chroma = _ChromaComparison(comparison.chroma, template, mask * INNER_BLOCKS, is_clipped)
        for half, region in enumerate(_HALVES):
            correlation = comparison.compute_correlation(region)
            yield correlation - _MIN_HALF_CORRELATION
            error = chroma.measure_error(half, template)
            if correlation - _CHROMA_ERROR_WEIGHT * error > _CONCLUSIVE_SCORE and not has_windows:
                continue
            own_differences = comparison.compute_region_differences(region)
            for rival in self._list_rivals(design, half, comparison.detail, rival_count):
                rival_comparison = compare_regions(rival, face, _PIXEL_MASKS[half])
                block_margins = (
                    rival_comparison.compute_region_differences(region) - own_differences
                )
                block_margins = block_margins[mask[region] > 0].clip(
                    -_MAX_BLOCK_MARGIN, _MAX_BLOCK_MARGIN
                )
                # A rival that was trained in grey is compared in grey alone.
                chroma_margin = (chroma.measure_error(half, rival) or error) - error
                yield (
                    2 * float(block_margins.mean())
                    + _CHROMA_ERROR_WEIGHT * chroma_margin
                    - _MIN_RIVAL_MARGIN
                )

    def _generate_margins(self, face: Face, design: int, mask: Floats) -> Iterator[float]:
        template = self.aligned.get_verifier(design).template
        comparison, tolerance = compare_regions(template, face), template.tolerance
        excesses = (comparison.compute_differences() - tolerance.blocks) * mask[1:-1, 1:-1]
        yield tolerance.max_altered_area * float(mask.mean()) - measure_altered_area(excesses)
        yield _MAX_LETTERING_AREA - measure_lettering_area(excesses)
        yield _MAX_SEAM_OFFSET - measure_seam_offset(template, face)
        yield from self._generate_half_margins(face, design, comparison, mask)

    def find_failure_margin(
        self, face: Face, design: int, mask: Floats = _ALL_BLOCKS
    ) -> float | None:
        """Return the negative margin of the first test that the upright `face` fails, if any.

        The blocks where `mask` is 0 are left out.
        """
        margins = self._generate_margins(face, design, mask)
        return next((margin for margin in margins if margin < 0), None)
