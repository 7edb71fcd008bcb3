"""Render CMC-7 code lines, with the bar patterns of ISO 1004-2.

The look-alike font supplies only each digit's silhouette, since its zero has the wrong bars.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels, TextMask, merge_masks

_WIDE_INTERVALS = dict(
    zip(
        "0123456789",
        [(2, 3), (0, 4), (1, 2), (0, 2), (0, 3), (3, 4), (2, 4), (0, 1), (1, 4), (1, 3)],
        strict=True,
    )
)
"""For each digit, the indexes of the two wide intervals among the six between its seven bars."""
_NARROW_INTERVAL, _WIDE_INTERVAL = 9, 15
"""The distances between the left edges of adjacent bars, in pixels. They are 0.3 and 0.5 mm."""
_GLYPH_HEIGHT, _FONT_SIZE = 96, 120


@cache
def _render_glyph(font_path: Path, char: str, bar_width: int) -> Pixels:
    """Return the coverage of `char`, with bars of `bar_width` pixels."""
    canvas = Image.new("L", (2 * _FONT_SIZE, 2 * _FONT_SIZE))
    ImageDraw.Draw(canvas).text((20, 20), char, 255, ImageFont.truetype(font_path, _FONT_SIZE))
    glyph = np.asarray(canvas.crop(canvas.getbbox()))
    size = 4 * _NARROW_INTERVAL + 2 * _WIDE_INTERVAL + bar_width, _GLYPH_HEIGHT
    if char not in _WIDE_INTERVALS:
        widened = cv2.dilate(glyph, np.ones((1, max(bar_width - 3, 1)), np.uint8))
        return np.asarray(cv2.resize(widened, size, interpolation=cv2.INTER_AREA))
    closed = cv2.morphologyEx(glyph, cv2.MORPH_CLOSE, np.ones((1, _WIDE_INTERVAL), np.uint8))
    silhouette = cv2.resize(closed, size, interpolation=cv2.INTER_AREA)
    intervals = [
        _WIDE_INTERVAL if index in _WIDE_INTERVALS[char] else _NARROW_INTERVAL for index in range(6)
    ]
    coverage = np.zeros(silhouette.shape, np.uint8)
    for left in np.cumsum([0, *intervals]):
        coverage[:, left : left + bar_width] = silhouette[:, left : left + bar_width]
    return coverage


def render_cmc7_line(rng: RandomSampler, font_path: Path, text: str, size: float) -> TextMask:
    """Render `text` at a height of `size` pixels, with a random pitch and ink spread."""
    bar_width, pitch = rng.randint(3, 8), rng.uniform(86, 104)
    y_deviation = rng.uniform(0, 4) * rng.bernoulli(0.25)
    pieces = [
        (
            TextMask(_render_glyph(font_path, char, bar_width), _GLYPH_HEIGHT),
            index * pitch,
            rng.gauss(0, y_deviation),
        )
        for index, char in enumerate(text)
        if char != " "
    ]
    scale = size / _GLYPH_HEIGHT
    return merge_masks(pieces).trim().resize(scale * rng.uniform(0.8, 1.2), scale)
