"""Rendered text (`TextMask`), and a markup for superscript cents, fractions and filler strokes.

In the markup, `^` starts a superscript, `{45/100}` is a fraction, and `~` is a horizontal filler
stroke. Before cents with no decimal point, `|` is a gap and `_` is an asterisk.
"""

import re
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from tellerline.checks.lines import RAISED
from tellerline_training.synthetic.sampling import RandomSampler

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class TextMask:
    """Rendered text: a tightly cropped alpha mask from 0 to 255, and the y of its baseline."""

    coverage: Pixels
    baseline: float

    @property
    def width(self) -> int:
        return int(self.coverage.shape[1])

    @property
    def height(self) -> int:
        return int(self.coverage.shape[0])

    def trim(self) -> "TextMask":
        """Return a copy that is cropped to the bounding box of the visible pixels."""
        x, y, width, height = cv2.boundingRect((self.coverage > 40).view(np.uint8))
        if not width:
            return self
        return TextMask(self.coverage[y : y + height, x : x + width], self.baseline - y)

    def resize(self, x_scale: float, y_scale: float) -> "TextMask":
        size = (max(1, round(self.width * x_scale)), max(1, round(self.height * y_scale)))
        coverage = cv2.resize(self.coverage, size, interpolation=cv2.INTER_AREA)
        return TextMask(np.asarray(coverage), self.baseline * y_scale)


class TextRenderer(Protocol):
    """A renderer of handwritten or printed text. `size` is the height of a capital in pixels."""

    def write(self, text: str, size: float) -> TextMask: ...

    def draw_stroke(self, length: float, size: float) -> TextMask: ...


def merge_masks(pieces: list[tuple[TextMask, float, float]]) -> TextMask:
    """Merge `pieces` into one `TextMask`. Each is (mask, left x, upward offset of its baseline)."""
    placements = [
        (mask, round(x), round(-y_offset - mask.baseline)) for mask, x, y_offset in pieces
    ]
    left, top = min(x for _, x, _ in placements), min(y for _, _, y in placements)
    width = max(x + mask.width for mask, x, _ in placements) - left
    coverage = np.zeros((max(y + mask.height for mask, _, y in placements) - top, width), np.uint8)
    for mask, x, y in placements:
        window = coverage[y - top : y - top + mask.height, x - left : x - left + mask.width]
        np.maximum(window, mask.coverage, out=window)
    return TextMask(coverage, -top)


def _render_fraction(
    rng: RandomSampler, renderer: TextRenderer, text: str, size: float
) -> TextMask:
    """Render `text`, such as "45/100", as an inline, diagonal or stacked fraction."""
    style = rng.categorical({"inline": 2, "diagonal": 4, "stacked": 3})
    if style == "inline":
        return renderer.write(text.replace("/", rng.choice(["/", "/", " /", " / "])), size)
    small_size = size * rng.uniform(0.5, 0.85)
    numerator, denominator = (renderer.write(part, small_size) for part in text.split("/"))
    if style == "diagonal":
        slash = renderer.write("/", size * rng.uniform(0.9, 1.3))
        slash_x = numerator.width - slash.width * rng.uniform(0, 0.45)
        denominator_x = slash_x + slash.width * rng.uniform(0.55, 1)
        numerator_y_offset, denominator_y_offset = (
            size * rng.uniform(0.35, 0.8),
            size * rng.uniform(-0.3, 0.05),
        )
        return merge_masks(
            [
                (numerator, 0, numerator_y_offset),
                (slash, slash_x, 0),
                (denominator, denominator_x, denominator_y_offset),
            ]
        )
    width = max(numerator.width, denominator.width) * rng.uniform(0.9, 1.3)
    bar_y_offset = size * rng.uniform(0.15, 0.65)
    return merge_masks(
        [
            (
                numerator,
                (width - numerator.width) * rng.uniform(0.2, 0.7),
                bar_y_offset + small_size * 0.2,
            ),
            (renderer.draw_stroke(width, size), 0, bar_y_offset),
            (
                denominator,
                (width - denominator.width) / 2,
                bar_y_offset - small_size * rng.uniform(1.1, 1.3),
            ),
        ]
    )


def _render_superscript(
    rng: RandomSampler, renderer: TextRenderer, text: str, size: float
) -> TextMask:
    if text.startswith("{"):
        return merge_masks(
            [(_render_fraction(rng, renderer, text[1:-1], size * 0.8), 0, size * 0.2)]
        )
    small_size = size * rng.uniform(0.45, 0.72)
    cents, y_offset = renderer.write(text, small_size), (size - small_size) * rng.uniform(0.85, 1.5)
    pieces = [(cents, 0.0, y_offset)]
    if rng.bernoulli(0.5):
        bar = renderer.draw_stroke(cents.width * rng.uniform(0.9, 1.3), size)
        pieces.append((bar, 0, y_offset - size * rng.uniform(0.1, 0.2)))
    return merge_masks(pieces)


def render_markup(rng: RandomSampler, renderer: TextRenderer, markup: str, size: float) -> TextMask:
    """Render `markup` with `renderer`, at a capital height of `size` pixels."""
    pieces: list[tuple[TextMask, float, float]] = []
    x = 0.0
    markup = markup.replace("|", "  ").replace("_", "*")
    for segment in re.findall(r"\^[^€]*|\{.*?\}|~|[^^{~]+", markup):
        if segment.startswith(" "):
            x += size * rng.uniform(0.3, 0.9)
        if not segment.strip():
            continue
        y_offset = 0.0
        if segment == "~":
            mask = renderer.draw_stroke(size * rng.log_uniform(1.2, 7), size)
            y_offset = size * rng.uniform(0.15, 0.6)
        elif segment.startswith(RAISED):
            mask = _render_superscript(rng, renderer, segment[1:], size)
        elif segment.startswith("{"):
            mask = _render_fraction(rng, renderer, segment[1:-1], size)
        else:
            mask = renderer.write(segment.strip(), size)
        pieces.append((mask, x, y_offset))
        x += mask.width + size * (rng.uniform(0.3, 0.9) if segment.endswith(" ") else 0.15)
    return merge_masks(pieces)


def markup_to_label(markup: str) -> str:
    """Return the ground-truth text for `markup`.

    A run of filler characters becomes one asterisk.
    """
    text = re.sub(r"[|_]", RAISED, re.sub(r"[{}]", "", markup)).replace("~", " ")
    return " ".join(re.sub(r"\*+|X{4,}|-{3,}|={3,}", "*", text).split())
