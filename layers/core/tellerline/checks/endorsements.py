"""Read the endorsement: the handwriting or stamp across either short end of a check's back."""

import math
import re

import numpy as np
from PIL import Image, ImageOps

from tellerline.checks.lines import Field
from tellerline.checks.text_lines import (
    TextBox,
    find_missed_lines,
    group_into_rows,
    has_phrase,
    keep_letters,
    read_box,
)
from tellerline.checks.transcription import Transcriber
from tellerline.images.filters import compute_quantile
from tellerline.images.finder import Finder, orient_landscape
from tellerline.images.geometry import (
    Quad,
    crop_quad,
    make_rectangle,
    measure_sides,
    normalize_ink,
    rotate_corners,
    warp_quad,
)
from tellerline.images.regions import find_regions, measure_area

_MIN_SCAN_ASPECT_RATIO = 1.8
_THUMBNAIL_SIZE, _MIN_PAPER_CONTRAST, _MIN_FILLED_FRACTION = 200, 30, 0.85
_END_WIDTH, _END_HEIGHT, _PADDED_WIDTH = 550, 400, 900
"""The size in pixels of an upright crop of one end, and its width after padding.

The padding gives the crop the aspect ratio and text size that the line detector expects.
"""
_MIN_INK_FRACTION = 0.001
_MAX_ENDORSEMENT_LINE_ASPECT, _MIN_ENDORSEMENT_LINE_HEIGHT = 30, 18
"""Lines that are more elongated, or fewer pixels high, are preprinted small text."""
_MAX_UPRIGHT_UNCERTAINTY = 0.25
"""A line with a higher uncertainty is read again as handwriting, and also upside down."""
_PREPRINTED_PHRASES = (
    *("endorse here", "endorse check here", "check here", "check box", "sign here", "do not write"),
    *("below this line", "reserved for", "financial institution", "original document"),
    *("security features", "federal reserve board", "endossement"),
)
_PREPRINTED_CHECKBOX_LABEL = re.compile("(?:if|after|when)(?:mobile|remote|deposited)")


def is_cropped_scan(image: Image.Image) -> bool:
    """Return whether `image` has a check's aspect ratio, and so shows no background."""
    return max(image.size) > _MIN_SCAN_ASPECT_RATIO * min(image.size)


def _find_bright_paper_outline(image: Image.Image) -> Quad | None:
    """Return the outline of paper that is much brighter than all the edges of `image`."""
    thumbnail = ImageOps.contain(image, (_THUMBNAIL_SIZE, _THUMBNAIL_SIZE), Image.Resampling.BOX)
    levels = np.asarray(thumbnail, np.float32)
    border_pixels = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
    background_level, paper_level = (
        compute_quantile(border_pixels, 0.9),
        compute_quantile(levels, 0.9),
    )
    if paper_level - background_level < _MIN_PAPER_CONTRAST:
        return None
    # The threshold is closer to the background level, because the paper may be in shadow.
    region = find_regions(levels > 0.6 * background_level + 0.4 * paper_level)[0]
    points = np.array([(x, row + 0.5) for row, *ends in region for x in ends])
    centered = points - points.mean(axis=0)
    major_axis = np.linalg.eigh(np.cov(centered.T) + 1e-6 * np.eye(2))[1][:, 1]
    u, v = centered @ major_axis, centered @ (major_axis[::-1] * [-1, 1])
    corners = points[[score.argmax() for score in (-u - v, u - v, u + v, v - u)]]
    outline: Quad = corners * image.size / thumbnail.size
    width, height = measure_sides(outline)
    is_filled = measure_area(region) > _MIN_FILLED_FRACTION * math.prod(measure_sides(corners))
    return (
        outline if is_filled and 0 < _MIN_SCAN_ASPECT_RATIO * height < width < 4 * height else None
    )


def find_paper_outline(image: Image.Image) -> Quad | None:
    """Return the outline of a check-shaped sheet that fills `image` or lies on a dark surface."""
    if (
        min(image.size) > _THUMBNAIL_SIZE
        and (outline := _find_bright_paper_outline(image)) is not None
    ):
        return outline
    return orient_landscape(make_rectangle(0, 0, *image.size)) if is_cropped_scan(image) else None


def find_back_outline(image: Image.Image, finder: Finder) -> Quad:
    """Return the outline of the check's back in `image`.

    `finder` is only the fallback: it was trained on fronts, and may outline just the endorsement.
    """
    outline = find_paper_outline(image)
    return finder.find(image).outline if outline is None else outline


def is_end_of_paper(outline: Quad, paper: Quad) -> bool:
    """Return whether `outline` is perpendicular to `paper` and covers under half of its length."""
    direction, paper_direction = outline[1] - outline[0], paper[1] - paper[0]
    is_perpendicular = abs(direction @ paper_direction) < 0.5 * np.linalg.norm(
        direction
    ) * np.linalg.norm(paper_direction)
    return bool(is_perpendicular) and measure_sides(outline)[1] < 0.5 * measure_sides(paper)[0]


def _read_end(transcriber: Transcriber, image: Image.Image, upright_outline: Quad) -> list[TextBox]:
    """Return the text boxes at the top end of `upright_outline`, or [] if it has no endorsement."""
    width, height = measure_sides(upright_outline)
    length_fraction = min(_END_HEIGHT / _END_WIDTH * width / height, 1)
    end_image = warp_quad(
        image, crop_quad(upright_outline, 0, 0, 1, length_fraction), (_END_WIDTH, _END_HEIGHT)
    )
    if (normalize_ink(end_image) > 0.5).mean() < _MIN_INK_FRACTION:
        return []
    padded = Image.new(
        "L", (_PADDED_WIDTH, _END_HEIGHT), end_image.reduce(end_image.size).getpixel((0, 0))
    )
    padded.paste(end_image, ((_PADDED_WIDTH - _END_WIDTH) // 2, 0))
    detection = transcriber.detect_lines(padded, make_rectangle(0, 0, *padded.size), may_flip=False)
    quads = [
        detection.get_quad(detected.line)
        for detected in detection.lines
        if detected.line.aspect < _MAX_ENDORSEMENT_LINE_ASPECT
    ]
    quads += find_missed_lines(padded, quads, 0.7 * _MIN_ENDORSEMENT_LINE_HEIGHT)
    if all(measure_sides(quad)[1] < _MIN_ENDORSEMENT_LINE_HEIGHT for quad in quads):
        return []
    boxes = []
    for quad in quads:
        readings = [read_box(transcriber, padded, quad, Field.TEXT)]
        if readings[0].uncertainty > _MAX_UPRIGHT_UNCERTAINTY:
            readings.append(read_box(transcriber, padded, quad, Field.PAYEE))
            readings.append(read_box(transcriber, padded, rotate_corners(quad, 2), Field.PAYEE))
        boxes.append(min(readings, key=lambda box: box.uncertainty))
    return boxes


def read_endorsement(transcriber: Transcriber, image: Image.Image, outline: Quad) -> list[str]:
    """Return the text rows at both ends of the back in `outline`, except preprinted captions."""
    landscape = orient_landscape(outline)
    return [
        " ".join(box.text for box in row)
        for quarter_turns in (1, 3)
        for row in group_into_rows(
            box
            for box in _read_end(transcriber, image, rotate_corners(landscape, quarter_turns))
            if not has_phrase(box.text, *_PREPRINTED_PHRASES)
            and not _PREPRINTED_CHECKBOX_LABEL.search(keep_letters(box.text))
        )
    ]
