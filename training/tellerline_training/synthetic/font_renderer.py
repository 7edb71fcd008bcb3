"""Render machine-printed text, in ordinary fonts and in code line (MICR) fonts."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tellerline.checks.lines import SEPARATOR
from tellerline_training.synthetic.assets import E13B_HEIGHT, GeneratorAssets
from tellerline_training.synthetic.cmc7 import render_cmc7_line
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import TextMask, merge_masks

_CAPITAL_HEIGHT = 40
"""The capital height, in pixels, at which text is rendered before it is resized."""
_SEPARATORS = {"CMC-7": "{|}[]", "OCR-A": "⑀⑁⑂", "OCR-B": "<>+"}
"""The characters at which each code line font has its field separator symbols."""


@cache
def _load_font(path: Path) -> ImageFont.FreeTypeFont:
    capital_height = -ImageFont.truetype(path, 100).getbbox("HT1", anchor="ls")[1]
    return ImageFont.truetype(
        path, 100 * _CAPITAL_HEIGHT / capital_height, layout_engine=ImageFont.Layout.BASIC
    )


@cache
def _render_character(path: Path, char: str) -> tuple[TextMask, float, float]:
    """Return the mask, left bearing and advance of `char`, cached because FreeType is slow."""
    font = _load_font(path)
    if char == "₹":
        # Draw the rupee sign by hand, because many fonts lack it.
        canvas = Image.new("L", (30, 44))
        curve_points = [(6, 2), (16, 5), (19, 12), (15, 20), (4, 22), (22, 42)]
        for path_points in ([(2, 2), (28, 2)], [(2, 11), (28, 11)], curve_points):
            ImageDraw.Draw(canvas).line(path_points, 255, 4)
        return TextMask(np.asarray(canvas), 42), 0, 32
    left, top, right, bottom = (int(edge) for edge in font.getbbox(char, anchor="ls"))
    canvas = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
    ImageDraw.Draw(canvas).text((-left, -top), char, 255, font, anchor="ls")
    return TextMask(np.asarray(canvas), -top), left, font.getlength(char)


class FontRenderer:
    """Renders text in one font, with a fixed letter spacing and fixed print defects."""

    def __init__(
        self, rng: RandomSampler, font: Path, dilation_size: int = 1, wear: float = 0
    ) -> None:
        """Sample a print style for `font`.

        `dilation_size` is the side of the kernel that simulates ink spread. `wear`, from 0 to 1, is
        the unevenness of an impact printer's characters.
        """
        self.font, self._dilation_kernel = font, np.ones((dilation_size, dilation_size), np.uint8)
        self._letter_spacing = rng.uniform(0, 9) if rng.bernoulli(0.15) else rng.uniform(-0.7, 1)
        self._width_scale = rng.uniform(0.8, 1.15)
        self._uses_small_capitals = rng.bernoulli(0.07)
        self._rng, self._wear = rng, wear
        self._fade_direction = rng.choice([(1, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])
        self._slash_width = rng.randint(2, 4) * (wear > 0 and rng.bernoulli(0.3))
        self._dot_pitch = rng.uniform(4.5, 6.5) if wear and rng.bernoulli(0.2) else 0

    def _add_slash(self, zero: TextMask) -> TextMask:
        """Return the glyph `zero` with a diagonal slash, as line printers print it."""
        coverage = zero.coverage.copy()
        start, end = (2, zero.height - 4), (zero.width - 3, 3)
        cv2.line(coverage, start, end, 255, self._slash_width, cv2.LINE_AA)
        return TextMask(coverage, zero.baseline)

    def _apply_wear(self, mask: TextMask) -> TextMask:
        """Fade one side of the character `mask`, to simulate a worn impact printer."""
        rng, (x_direction, y_direction) = self._rng, self._fade_direction
        fade_ramp = x_direction * np.linspace(-1, 1, mask.width, dtype=np.float32)
        fade_ramp = (
            fade_ramp + y_direction * np.linspace(-1, 1, mask.height, dtype=np.float32)[:, None]
        )
        pressure = 1 - self._wear * (rng.uniform(0, 0.5) + rng.random() * np.maximum(-fade_ramp, 0))
        coverage = (mask.coverage * pressure.clip(0, 1)).astype(np.uint8)
        return TextMask(coverage, mask.baseline + rng.gauss(0, 1.2 * self._wear))

    def write(self, text: str, size: float) -> TextMask:
        pieces, x = [], 0.0
        for previous_char, char in zip(f" {text}", text, strict=False):
            mask, bearing, advance = _render_character(self.font, char)
            if char == "0" and self._slash_width:
                mask = self._add_slash(mask)
            if self._uses_small_capitals and char.isupper() and previous_char.isalpha():
                mask, advance = mask.resize(0.82, 0.8), advance * 0.82
            pieces.append((self._apply_wear(mask) if self._wear else mask, x + bearing, 0.0))
            x += advance + self._letter_spacing * (2 if char == " " else 1)
        line_mask = merge_masks(pieces)
        line_mask = TextMask(
            np.asarray(cv2.dilate(line_mask.coverage, self._dilation_kernel)), line_mask.baseline
        )
        if self._dot_pitch:
            is_dot_row = np.arange(line_mask.height) % self._dot_pitch < 0.7 * self._dot_pitch
            line_mask = TextMask(
                line_mask.coverage * is_dot_row[:, None].astype(np.uint8), line_mask.baseline
            )
        return line_mask.trim().resize(
            size / _CAPITAL_HEIGHT * self._width_scale, size / _CAPITAL_HEIGHT
        )

    def draw_stroke(self, length: float, size: float) -> TextMask:
        return TextMask(
            np.full((max(1, round(size / 14)), max(2, round(length))), 255, np.uint8), 1
        )


def render_code_line(
    rng: RandomSampler, assets: GeneratorAssets, text: str, size: float, font: str = "E-13B"
) -> TextMask:
    """Render the code line `text`, with random print defects and sometimes a non-standard font."""
    if font != "E-13B":
        text = "".join(
            rng.choice(_SEPARATORS[font]) if symbol == SEPARATOR else symbol for symbol in text
        )
        if font == "CMC-7":
            return render_cmc7_line(rng, assets.code_fonts[font], text, size)
        dilation_size = rng.categorical({1: 3, 2: 2, 3: 1})
        font_renderer = FontRenderer(rng, assets.code_fonts[font], dilation_size)
        return font_renderer.write(text, size).resize(rng.uniform(0.85, 1.2), 1)
    digit_font = rng.choice(assets.print_fonts) if rng.bernoulli(0.07) else None
    is_proportional = digit_font is not None or rng.bernoulli(0.15)
    gap, x_scale = rng.uniform(8, 30), rng.uniform(0.72, 1.12)
    downscale = rng.uniform(0.2, 0.4) * rng.bernoulli(0.3)
    blur_sigma, threshold = rng.uniform(1, 3.2) * rng.bernoulli(0.65), rng.uniform(40, 150)
    pieces, x, y_offset, field_scale = [], 0.0, 0.0, 1.0
    erosion_kernel: tuple[int, int] | None = None
    for char in text:
        if char == " ":
            # Fields are printed in separate passes, so their offsets and sizes may differ.
            if rng.bernoulli(0.25):
                y_offset, field_scale = (
                    rng.gauss(0, 15),
                    rng.uniform(0.85 - 0.2 * rng.bernoulli(0.3), 1.1),
                )
                erosion_kernel = rng.categorical({None: 4, (3, 3): 1, (6, 2): 1, (2, 6): 1})
            x += 90 * (rng.uniform(0.7, 1.5) if is_proportional else 1)
            continue
        mask = TextMask(assets.e13b_bitmaps[char], E13B_HEIGHT)
        if erosion_kernel:
            mask = TextMask(
                np.asarray(cv2.erode(mask.coverage, np.ones(erosion_kernel, np.uint8))),
                mask.baseline,
            )
        if digit_font and char.isdigit():
            mask = _render_character(digit_font, char)[0].resize(2, 2)
        if is_proportional:
            mask = mask.trim()
        if field_scale != 1:
            mask = mask.resize(field_scale, field_scale)
        pieces.append((mask, x, y_offset))
        x += mask.width + gap * is_proportional
    line_mask = merge_masks(pieces).trim().resize(0.5, 0.5)
    coverage = np.pad(line_mask.coverage, 2)
    if downscale:
        # Simulate a low-resolution scan, which rounds corners before binarization.
        downsampled = cv2.resize(
            coverage, None, fx=downscale, fy=downscale, interpolation=cv2.INTER_AREA
        )
        coverage = np.asarray(
            cv2.resize(downsampled, coverage.shape[::-1], interpolation=cv2.INTER_CUBIC)
        )
    if blur_sigma:
        # Uneven ink density rounds corners, fills gaps and breaks strokes.
        height, width = coverage.shape
        local_threshold = threshold + rng.uniform(0, 32) * rng.smooth_noise(
            height, width, rng.log_uniform(4, 30)
        )
        blurred = cv2.GaussianBlur(coverage, (0, 0), blur_sigma)
        coverage = (blurred > np.maximum(local_threshold, 25)) * np.uint8(255)
    scale = 2 * size / E13B_HEIGHT
    line_mask = TextMask(np.asarray(coverage), line_mask.baseline + 2).trim()
    return line_mask.resize(scale * x_scale, scale)
