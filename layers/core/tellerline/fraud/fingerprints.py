"""Image fingerprints, which test whether two images show the same physical check.

They compare the handwritten entries, because all of an account's checks share their stock.
"""

import base64
import io

import numpy as np
from PIL import Image
from pydantic import BaseModel

from tellerline.checks.layout import Landmarks
from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.ink_maps import (
    average_pool,
    estimate_initial_warp,
    fade_border,
    get_quad_slices,
    match_template,
    remove_rules,
)
from tellerline.images.alignment import Aligner, apply_warp
from tellerline.images.filters import gaussian_blur
from tellerline.images.geometry import Floats

_PYRAMID_LEVELS = ((4, 2.5, 4), (2, 1.2, 3))
_MAX_GREY_LEVEL = 3
# In fingerprint pixels. A patch with a lower standard deviation than _MIN_PATCH_CONTRAST is blank.
_SEARCH_RADIUS, _PATCH_WIDTH, _MIN_PATCH_CONTRAST = 2, 40, 0.05


class ImageFingerprint(BaseModel):
    """A check's ink map at half the page's width and height, in four grey levels: about 4 kB."""

    picture: str
    """A PNG file in base64."""
    landmarks: Landmarks
    """The endpoints of each field's line, from which alignment starts."""
    entries: list[tuple[int, int, int, int]]
    """The top, bottom, left and right of each entry."""

    @classmethod
    def from_view(cls, view: RecognizedCheck) -> "ImageFingerprint":
        # The square root keeps faint strokes, and the offset drops the paper's pattern.
        quantized = (np.sqrt(average_pool(view.ink_map, 2)) * (_MAX_GREY_LEVEL + 2) - 1.2).clip(
            0, _MAX_GREY_LEVEL
        )
        image, buffer = Image.fromarray(quantized.astype(np.uint8), "P"), io.BytesIO()
        image.putpalette(
            np.linspace(255, 0, _MAX_GREY_LEVEL + 1, dtype=np.uint8).repeat(3).tobytes()
        )
        image.save(buffer, "PNG", bits=2, compress_level=3)
        slices = (get_quad_slices(quad, 0, 2) for quad in view.layout.get_quads(*ENTRY_FIELDS))
        return cls(
            picture=base64.b64encode(buffer.getvalue()).decode(),
            landmarks=view.layout.get_landmarks(*Field),
            entries=[
                (int(rows.start), int(rows.stop), int(columns.start), int(columns.stop))
                for rows, columns in slices
            ],
        )

    def _decode_ink_map(self) -> Floats:
        image = Image.open(io.BytesIO(base64.b64decode(self.picture)), formats=["PNG"])
        return fade_border(np.asarray(image, np.float32) / _MAX_GREY_LEVEL)

    def measure_similarity(self, other: "ImageFingerprint") -> float:
        """Return the mean correlation of the entries' patches, over the least similar half."""
        if self.picture == other.picture:
            return 1.0
        query, reference = self._decode_ink_map(), other._decode_ink_map()
        start = estimate_initial_warp(self.landmarks, other.landmarks) / 2
        reference = apply_warp(reference, Aligner(query, _PYRAMID_LEVELS).align(reference, start))
        query, reference = (
            gaussian_blur(remove_rules(ink_map, 24), 0.7) for ink_map in (query, reference)
        )
        reference, correlations = np.pad(reference, _SEARCH_RADIUS), []
        for top, bottom, left, right in self.entries:
            edges = np.linspace(
                left, right, max(round((right - left) / _PATCH_WIDTH), 1) + 1, dtype=int
            )
            for start, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
                patch = query[top:bottom, start:end]
                if patch.size and patch.std() > _MIN_PATCH_CONTRAST:
                    search_area = reference[
                        top : bottom + 2 * _SEARCH_RADIUS, start : end + 2 * _SEARCH_RADIUS
                    ]
                    correlations.append(match_template(patch, search_area)[0])
        lower_half = sorted(correlations)[: (len(correlations) + 1) // 2]
        return sum(lower_half) / len(lower_half) if lower_half else 0.0
