"""The features of a single check, for comparison with other checks."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from tellerline.checks.layout import PAGE_SIZE, Layout, get_line_crop_quad, project_to_picture
from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.domain.result import Box, Check, Reading
from tellerline.fraud.ink_maps import compute_ink_map, estimate_paper_levels
from tellerline.fraud.line_ink import LineInk
from tellerline.fraud.resampling import fit_parallelogram, resample_quad
from tellerline.fraud.signatures import Signature, extract_signature, extract_stroke_mask
from tellerline.fraud.styles import LINE_NETWORK
from tellerline.images.documents import Picture
from tellerline.images.filters import compute_quantile
from tellerline.images.geometry import Floats, Quad, measure_sides, normalize_ink
from tellerline.runtime import Networks

_MIN_DETECTION_PROBABILITY = 0.8
# Only the paper of a bitonal picture is this white.
_BITONAL_PAPER_LEVEL = 254.5
# Fractions of the legal amount's width at which a forged prefix may end. A span is the part
# of a line between two such fractions.
_SPLIT_FRACTIONS = (0.2, 0.28, 0.37, 0.48)
_SPANS = np.array(
    [
        (0, 1),
        *((0, split) for split in _SPLIT_FRACTIONS),
        *((split, 1) for split in _SPLIT_FRACTIONS),
    ],
    np.float32,
)
HALF_SPAN_INDICES = [len(_SPLIT_FRACTIONS), 2 * len(_SPLIT_FRACTIONS)]
"""The indices of the styles of a line's first half and second half."""


def score_detection(layout: Layout, field: Field) -> float:
    """Return the negative log probability that the line of `field` is wrong, at most about 4."""
    return -math.log(1.02 - layout.detection_scores.get(field, 0.0))


def get_top_probability(reading: Reading | None) -> float:
    """Return the probability of the best candidate of `reading`: 1 if keyed, and 0 if absent.

    Unlike the confidence, it does not change when the reader's decision models are refitted.
    """
    if reading is None:
        return 0.0
    return max((candidate.probability for candidate in reading.candidates), default=1.0)


class CaptureQuality(NamedTuple):
    has_grey_levels: float
    """0 for a bitonal picture, and 1 for any other."""
    sharpness: float
    """The negative log of `RecognizedCheck.blur`."""


@dataclass(frozen=True)
class CheckFeatures:
    """What the detectors compare: a query check's features, or a reference check's."""

    check: Check
    layout: Layout
    ink_map: Floats
    """The front at PAGE_SIZE, with 0 for paper and 1 for dark ink."""
    paper_levels: Floats
    """The grey level of the unprinted paper in each cell."""
    signature: Signature | None
    styles: dict[Field, Floats]
    """The style of the whole line, then of each prefix and each suffix at _SPLIT_FRACTIONS."""
    capture_quality: CaptureQuality

    def score_handwriting(self, field: Field, span_index: int = 0) -> float:
        """Return a score that is positive if `field` is handwritten, and negative if typed."""
        if field not in self.styles:
            return math.nan
        weighted_mean, precision = self.styles[field][span_index, :, 0]
        return float(weighted_mean / (1 + precision))

    @property
    def _has_typed_words(self) -> bool:
        """Whether any span of the words is typed. Asterisks at either end can score as writing."""
        span_indices = range(len(self.styles.get(Field.LEGAL_AMOUNT, ())))
        return any(self.score_handwriting(Field.LEGAL_AMOUNT, index) < 0 for index in span_indices)

    @property
    def is_typed(self) -> bool:
        """Whether the words and any payee are typed. A genuine amount may then differ in font."""
        return self._has_typed_words and not self.score_handwriting(Field.PAYEE) >= 0

    @property
    def has_only_payee_handwritten(self) -> bool:
        """Whether the payee is handwritten and the other entries are typed, as on a money order."""
        # A short entry's score is unreliable, so the scores are summed.
        other_entries_score = sum(map(self.score_handwriting, self.styles.keys() - {Field.PAYEE}))
        return self.score_handwriting(Field.PAYEE) > 0 > other_entries_score


@dataclass(frozen=True)
class RecognizedCheck:
    """A check, its picture, and the cached intermediates that several detectors share."""

    picture: Picture
    check: Check
    layout: Layout

    @cached_property
    def page(self) -> Image.Image:
        """The upright check, in grey, at PAGE_SIZE."""
        return resample_quad(self.picture.image, self.layout.corners, PAGE_SIZE)

    @cached_property
    def paper_levels(self) -> Floats:
        return estimate_paper_levels(self.page)

    @cached_property
    def ink_map(self) -> Floats:
        return compute_ink_map(self.page, self.paper_levels)

    @cached_property
    def reliable_entries(self) -> list[Field]:
        """The entries whose lines are reliably detected. Any other may be a caption."""
        return [
            field
            for field in ENTRY_FIELDS
            if field in self.layout.lines
            and self.layout.detection_scores.get(field, 1) >= _MIN_DETECTION_PROBABILITY
        ]

    @cached_property
    def line_inks(self) -> dict[Field, LineInk]:
        """The ink of each entry's first line and of the code line."""
        corners, lines = self.layout.corners, self.layout.lines
        return {
            field: LineInk(
                self.picture, fit_parallelogram(get_line_crop_quad(corners, lines[field][0]))
            )
            for field in (*ENTRY_FIELDS, Field.MICR)
            if field in lines
        }

    @cached_property
    def blur(self) -> float:
        """The edge width of the sharpest line, in thousandths of the check's width."""
        edge_widths = []
        for line_ink in self.line_inks.values():
            gradient = np.abs(np.diff(line_ink.darkness[4:-4:2], axis=1))
            edge_widths.append(
                line_ink.peak_darkness * line_ink.scale / (compute_quantile(gradient, 0.985) + 1e-3)
            )
        return 1000 * min(edge_widths, default=0.0) / measure_sides(self.layout.corners)[0]

    def get_box(self, *quads: Quad) -> Box | None:
        """Return the bounding box, in upload pixels, of `quads`, which are in page pixels."""
        corners = self.layout.corners
        return (
            self.picture.get_box(*(project_to_picture(corners, quad) for quad in quads))
            if quads
            else None
        )

    def _extract_signature(self, networks: Networks) -> Signature | None:
        if Field.SIGNATURE not in self.layout.lines:
            return None
        line = self.layout.lines[Field.SIGNATURE][0]
        quad = project_to_picture(self.layout.corners, line.to_quad(0.06, 0.06, 0.06, 0.04))
        strokes = extract_stroke_mask(self.picture.image, quad)
        pixel_width, pixel_height = (
            np.divide(measure_sides(quad), strokes.shape[::-1])
            / measure_sides(self.layout.corners)[0]
        )
        return extract_signature(strokes, networks, (pixel_width, pixel_height))

    def extract_features(self, networks: Networks, include_signature: bool = True) -> CheckFeatures:
        """Compute the check's features. The signature is None unless `include_signature` is set."""
        styles = {
            field: networks[LINE_NETWORK](
                {"ink": normalize_ink(self.line_inks[field].image)[None], "spans": _SPANS}
            )[0]
            for field in self.reliable_entries
        }
        has_grey_levels = compute_quantile(self.paper_levels, 0.5) < _BITONAL_PAPER_LEVEL
        quality = CaptureQuality(float(has_grey_levels), -math.log(self.blur + 0.5))
        signature = self._extract_signature(networks) if include_signature else None
        return CheckFeatures(
            self.check, self.layout, self.ink_map, self.paper_levels, signature, styles, quality
        )
