"""Glyphs as pen paths, traced from fonts or real handwriting, or defined in allographs.txt.

An allograph is one way to write a character. Unlike a bitmap, a path can be distorted, joined and
rendered with any stroke width.
"""

import csv
import gzip
import io
import string
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.interpolate import make_interp_spline
from skimage.morphology import skeletonize

from tellerline.images.geometry import Floats

X_HEIGHT = 0.6
"""The height of a lower-case "x", as a fraction of a capital's height."""
_TRACED_CHARACTERS = string.ascii_letters + string.digits + "/&#*+():$£€éèûÉ"
_UPPERCASE_ONLY_FONT_PREFIXES = ("rock-salt", "permanent-marker", "BecauseWe")
_MAX_SAMPLES_PER_DIGIT = 4


@dataclass(frozen=True)
class Glyph:
    """One character as pen strokes. The y axis points up, from 0 (baseline) to 1 (capital top)."""

    points: Floats
    """The (x, y) points of all strokes, concatenated."""
    stroke_point_counts: tuple[int, ...]
    """The number of points in each stroke."""
    advance: float
    """The horizontal distance to the next glyph."""


Glyphs = dict[str, list[Glyph]]
"""The alternative glyphs of each character."""


def _make_glyph(strokes: list[Floats], advance: float) -> Glyph:
    return Glyph(np.concatenate(strokes).astype(np.float32), tuple(map(len, strokes)), advance)


def _trace_skeleton(mask: NDArray[np.bool_]) -> list[Floats]:
    """Return the centre line of each connected stroke in `mask`.

    Each is the contour of the stroke's skeleton, so it traverses every branch twice.
    """
    skeleton = np.pad(skeletonize(mask), 1).astype(np.uint8)
    strokes = []
    for contour in cv2.findContours(skeleton, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        path = contour[:, 0].astype(np.float32) - 1
        path = np.mean([np.roll(path, shift, axis=0) for shift in range(-2, 3)], axis=0)[::3]
        strokes.append(np.concatenate([path, path[:1]]))
    return strokes


def _normalize_glyph(strokes: list[Floats], char: str) -> Glyph:
    """Return the `strokes` of `char`, scaled and shifted to its usual height and baseline."""
    bottom = -0.4 if char in "gjpqy" else 0.0
    top = X_HEIGHT if char in "acegmnopqrsuvwxyz" else 0.85 if char in "ij" else 1.0
    min_corner, max_corner = (
        np.concatenate(strokes).min(axis=0),
        np.concatenate(strokes).max(axis=0),
    )
    scale = (top - bottom) / max(max_corner[1] - min_corner[1], 1)
    origin = np.array([min_corner[0], max_corner[1]])
    normalized = [(stroke - origin) * [scale, -scale] + [0, bottom] for stroke in strokes]
    return _make_glyph(normalized, float((max_corner[0] - min_corner[0]) * scale) + 0.14)


def trace_font(path: Path) -> Glyphs:
    """Return the glyphs of the font at `path`, in common proportions so fonts can be mixed."""
    reference_font = ImageFont.truetype(path, 100)
    font = ImageFont.truetype(path, 100 * 56 / -reference_font.getbbox("HTE", anchor="ls")[1])
    missing_glyph_mask = bytes(font.getmask("\uffff"))
    strokes_by_character: dict[str, list[Floats]] = {}
    for char in _TRACED_CHARACTERS:
        if char.islower() and path.stem.startswith(_UPPERCASE_ONLY_FONT_PREFIXES):
            continue
        canvas = Image.new("L", (220, 200))
        ImageDraw.Draw(canvas).text((60, 120), char, 255, font, anchor="ls")
        if bytes(font.getmask(char)) != missing_glyph_mask and (
            strokes := _trace_skeleton(np.asarray(canvas) > 90)
        ):
            strokes_by_character[char] = [(stroke - [60, 120]) * [1, -1] for stroke in strokes]

    def measure_median_y(chars: str, reduce_y: Any) -> float:
        return float(
            np.median(
                [reduce_y(np.concatenate(strokes_by_character[letter])[:, 1]) for letter in chars]
            )
        )

    baseline_y, capital_top_y = measure_median_y("EHLT", np.min), measure_median_y("EHLT", np.max)
    font_y_levels, capital_height = (
        [baseline_y - 100, baseline_y, capital_top_y],
        capital_top_y - baseline_y,
    )
    normalized_y_levels, lowercase_x_divisor = [-100 / capital_height, 0.0, 1.0], capital_height
    if "a" in strokes_by_character:
        baseline_y, x_height_level = (
            measure_median_y("aemnou", np.min),
            measure_median_y("aemnou", np.max),
        )
        ascender_level = max(measure_median_y("bdhkl", np.max), x_height_level + 4)
        lowercase_x_divisor = float(np.mean([font.getlength(letter) for letter in "aehnou"])) / 0.58
        font_y_levels = [
            min(measure_median_y("gpy", np.min), baseline_y - 4),
            baseline_y,
            x_height_level,
            ascender_level,
        ]
        normalized_y_levels = [-0.42, 0.0, X_HEIGHT, 1.0]
    glyphs: Glyphs = {}
    for char, strokes in strokes_by_character.items():
        if char.isdigit():
            glyphs[char] = [_normalize_glyph([stroke * [1, -1] for stroke in strokes], char)]
        elif char.islower():
            paths = [
                np.stack(
                    [
                        stroke[:, 0] / lowercase_x_divisor,
                        np.interp(stroke[:, 1], font_y_levels, normalized_y_levels),
                    ],
                    axis=1,
                )
                for stroke in strokes
            ]
            glyphs[char] = [_make_glyph(paths, font.getlength(char) / lowercase_x_divisor)]
        else:
            paths = [(stroke - [0, baseline_y]) / capital_height for stroke in strokes]
            glyphs[char] = [_make_glyph(paths, font.getlength(char) / capital_height)]
    return glyphs


def trace_mnist_writers(directory: Path) -> list[Glyphs]:
    """Return the digit glyphs of each MNIST writer who has samples of all ten digits."""
    pixels = gzip.decompress((directory / "train-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    writers: dict[str, Glyphs] = defaultdict(lambda: defaultdict(list))
    with (directory / "labels.tsv").open() as labels:
        for image, row in zip(images, csv.DictReader(labels, delimiter="\t"), strict=True):
            digit_samples = writers[row["writer"]][row["text"]]
            if len(digit_samples) < _MAX_SAMPLES_PER_DIGIT:
                upscaled = cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
                if strokes := _trace_skeleton(upscaled > 120):
                    digit_samples.append(_normalize_glyph(strokes, row["text"]))
    return [
        dict(writer_glyphs)
        for writer_glyphs in writers.values()
        if all(writer_glyphs[digit] for digit in string.digits)
    ]


def read_zipped_files(path: Path) -> Iterator[tuple[bytes, dict[str, str]]]:
    """Yield the image files of a zip of cropped fields, each with its row of labels.tsv."""
    with zipfile.ZipFile(path) as archive:
        labels = io.StringIO(archive.read("labels.tsv").decode())
        for row in csv.DictReader(labels, delimiter="\t", quoting=csv.QUOTE_NONE):
            yield archive.read(row["file"]), row


def decode_grey(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data)).convert("L")


def read_zipped_samples(path: Path) -> Iterator[tuple[Image.Image, dict[str, str]]]:
    """Yield the grey images of a zip of cropped fields, each with its row of labels.tsv."""
    return ((decode_grey(data), row) for data, row in read_zipped_files(path))


def trace_pen_characters(path: Path) -> Glyphs:
    """Trace photographed characters, except any that are fragmented or touch the border."""
    glyphs: Glyphs = defaultdict(list)
    for image, row in read_zipped_samples(path):
        size = (round(96 * image.width / image.height), 96)
        grey = cv2.GaussianBlur(np.asarray(image.resize(size, Image.Resampling.BICUBIC)), (5, 5), 0)
        mask = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
        component_count = cv2.connectedComponents(mask)[0] - 1
        char = row["text"]
        if component_count == (2 if char in "ij" else 1) and mask[2:-2, 2:-2].sum() == mask.sum():
            glyph = _normalize_glyph(_trace_skeleton(mask > 0), char)
            if glyph.advance < 1.4:
                glyphs[char].append(glyph)
    return dict(glyphs)


def _interpolate_spline(knots: Floats) -> Floats:
    parameters = np.concatenate(
        [[0], np.cumsum(np.linalg.norm(np.diff(knots, axis=0), axis=1) ** 0.5)]
    )
    spline = make_interp_spline(parameters, knots, k=min(2, len(knots) - 1))
    return np.asarray(spline(np.linspace(0, parameters[-1], 4 * len(knots))))


def parse_allographs(definitions: str, is_cursive: bool, variant_count: int = 12) -> Glyphs:
    """Parse `definitions`, the text of allographs.txt, into `variant_count` jittered glyphs each.

    With `is_cursive`, a character's cursive forms replace its block forms.
    """
    rng = np.random.default_rng(0)
    glyphs_by_cursive_flag: dict[bool, Glyphs] = {True: defaultdict(list), False: defaultdict(list)}
    for line in definitions.splitlines():
        if line.startswith(";"):
            continue
        name, path = line.split(" ", 1)
        for _ in range(variant_count):
            strokes = []
            for stroke in path.split("|"):
                parts: list[Floats] = []
                for part in stroke.split("/"):
                    knots = np.array([point.split(",") for point in part.split()], np.float32) / 10
                    knots += rng.normal(0, 0.028 if name[-1].isalnum() else 0.012, knots.shape)
                    parts.append(
                        _interpolate_spline(
                            np.concatenate([parts[-1][-1:], knots]) if parts else knots
                        )
                    )
                strokes.append(np.concatenate(parts))
            is_cursive_form = len(name) == 2
            advance = float(max(points[:, 0].max() for points in strokes)) + (
                0.02 if is_cursive_form else 0.14
            )
            glyphs_by_cursive_flag[is_cursive_form][name[-1]].append(_make_glyph(strokes, advance))
    return {**glyphs_by_cursive_flag[False], **(glyphs_by_cursive_flag[True] if is_cursive else {})}
