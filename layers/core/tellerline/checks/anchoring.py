"""Anchoring a check's outline on its code line, where the paper shows no edges."""

import math

import numpy as np
from PIL import Image

from tellerline.checks.check_detector import contains_points
from tellerline.checks.layout import OUTLINE_DECIMALS, PAGE_SIZE, project_to_picture
from tellerline.checks.line_detector import Detection
from tellerline.checks.lines import Field, Line
from tellerline.checks.transcription import Transcriber
from tellerline.images.geometry import Quad, crop_quad, measure_sides, rotate_corners

_SEARCH_BOUNDS = 0.0, 0.0, 1.0, 1.3
"""The left, top, right and bottom of the code line's search area, as fractions of the outline."""
_OUTLINE_HEIGHT_IN_SEARCH = PAGE_SIZE[1] / _SEARCH_BOUNDS[3]
"""The outline's height in page pixels, when the search area is resized to PAGE_SIZE."""
_CODE_LINE_Y, _Y_TOLERANCE = 0.91, 0.07
"""The code line's expected y position and its tolerance, as fractions of the check's height."""
_MAX_ASPECT = 2.6
_MIN_PAPER_ASPECT, _MAX_PAPER_ASPECT = 1.8, 3.0
_MAX_FRAME_DISTANCE, _MAX_PAPER_DISTANCE = 0.25, 0.55
"""The maximum corner distances between two outlines of one check, as fractions of its height."""
_MIN_FRAME_AREA_SHARE = 0.9
_MIN_CODE_LINE_WIDTH_SHARE = 0.4
_SINGLE_LINE_FIELDS = (Field.MICR, Field.COURTESY_AMOUNT, Field.DATE, Field.PAYEE)


def fills_frame(paper_outline: Quad, image: Image.Image) -> bool:
    return math.prod(measure_sides(paper_outline)) > _MIN_FRAME_AREA_SHARE * math.prod(image.size)


def contains_outlines(paper_outline: Quad, outlines: list[Quad]) -> bool:
    """Return whether the center of each of `outlines` is inside `paper_outline`."""
    centers = np.reshape(outlines, (-1, 4, 2)).mean(axis=1)
    return bool(contains_points(paper_outline, centers.T).all())


def match_single_check(
    transcriber: Transcriber, image: Image.Image, paper_outline: Quad
) -> Quad | None:
    """Return `paper_outline`, rotated upright, if it holds exactly one check, or else None.

    Such paper has a check's aspect ratio and one confidently detected line for each of
    _SINGLE_LINE_FIELDS, with the code line along its bottom.
    """
    width, height = measure_sides(paper_outline)
    if not _MIN_PAPER_ASPECT < width / height < _MAX_ASPECT:
        return None
    # Items store their outline with this rounding, so reading the item reuses this detection.
    detection = transcriber.detect_lines(image, paper_outline.round(OUTLINE_DECIMALS))
    hints = [detected.hint for detected in detection.lines]
    if not all(
        hints.count(field) == 1 and field in detection.confident_fields
        for field in _SINGLE_LINE_FIELDS
    ):
        return None
    code_line = detection.lines[hints.index(Field.MICR)].line
    is_at_bottom = abs(code_line.left_y / PAGE_SIZE[1] - _CODE_LINE_Y) < _Y_TOLERANCE
    is_wide = code_line.right - code_line.left > _MIN_CODE_LINE_WIDTH_SHARE * PAGE_SIZE[0]
    return detection.outline if is_at_bottom and is_wide else None


def match_outline(paper_outline: Quad, outline: Quad, image: Image.Image) -> Quad | None:
    """Return `paper_outline`, rotated upright, if it has about the corners of `outline`, or None.

    `outline` is the check detector's, whose corners are inexact at oblique angles. So check-shaped
    paper on a background only has to contain it.
    """
    (width, height), outline_height = measure_sides(paper_outline), measure_sides(outline)[1]
    distances = [
        np.hypot(*(rotate_corners(paper_outline, quarter_turns) - outline).T).max()
        for quarter_turns in range(4)
    ]
    is_frame, is_check_shaped = (
        fills_frame(paper_outline, image),
        _MIN_PAPER_ASPECT < width / height < _MAX_PAPER_ASPECT,
    )
    if is_check_shaped and not is_frame and contains_outlines(paper_outline, [outline]):
        return rotate_corners(paper_outline, 2 * int(distances[2] < distances[0]))
    if (
        min(distances)
        >= (_MAX_FRAME_DISTANCE if is_frame else _MAX_PAPER_DISTANCE) * outline_height
    ):
        return None
    return rotate_corners(paper_outline, int(np.argmin(distances)))


def _move_to_code_line(outline: Quad, detection: Detection, code_line: Line) -> Quad:
    """Return `outline`, moved unless `code_line` already runs along its bottom."""
    width, height = measure_sides(outline)
    page_height = _OUTLINE_HEIGHT_IN_SEARCH * max(1, width / height / _MAX_ASPECT)
    top_left_y, top_right_y = (
        code_line.interpolate_y(x) - _CODE_LINE_Y * page_height for x in (0, PAGE_SIZE[0])
    )
    if max(abs(top_left_y), abs(top_right_y)) < _Y_TOLERANCE * page_height:
        return outline
    xs = [0, PAGE_SIZE[0], PAGE_SIZE[0], 0]
    ys = [top_left_y, top_right_y, top_right_y + page_height, top_left_y + page_height]
    return project_to_picture(detection.outline, np.column_stack([xs, ys]))


def anchor_outline(transcriber: Transcriber, image: Image.Image, outline: Quad) -> Quad | None:
    """Return `outline`, rotated and moved so that its code line runs along its bottom.

    Without a code line, return it if it has words and a signature, and otherwise None: it is a
    stub, or no document.
    """
    fallback_outline = None
    for rotated in (outline, rotate_corners(outline, 2)):
        search_area = crop_quad(rotated, *_SEARCH_BOUNDS)
        detection = transcriber.detect_lines(image, search_area, may_flip=False)
        if line := transcriber.find_code_line(
            image, detection, _CODE_LINE_Y * _OUTLINE_HEIGHT_IN_SEARCH
        ):
            moved = _move_to_code_line(rotated, detection, line)
            # The top edge is only estimated, so it is no evidence that the check is cut off.
            fallback_outline = np.vstack([moved[:2].clip(0, image.size), moved[2:]])
            # A code line in the top half may have been read upside down, so try the other rotation.
            if line.left_y > _OUTLINE_HEIGHT_IN_SEARCH / 2:
                return fallback_outline
        elif fallback_outline is None and detection.has_words_and_signature:
            fallback_outline = rotated
    return fallback_outline


def _has_code_line_at_bottom(transcriber: Transcriber, image: Image.Image, outline: Quad) -> bool:
    detection = transcriber.detect_lines(image, outline.round(OUTLINE_DECIMALS))
    line = transcriber.find_code_line(image, detection)
    return line is not None and line.left_y / PAGE_SIZE[1] > _CODE_LINE_Y - 2 * _Y_TOLERANCE


def select_outline(
    transcriber: Transcriber, image: Image.Image, paper_outline: Quad, outline: Quad
) -> Quad:
    """Return `paper_outline`, unless only the anchored `outline` has a code line at its bottom.

    On a white sheet with no visible edges, the finder can take any block of print for the paper.
    """
    if fills_frame(paper_outline, image) or _has_code_line_at_bottom(
        transcriber, image, paper_outline
    ):
        return paper_outline
    anchored = anchor_outline(transcriber, image, outline)
    if anchored is not None and _has_code_line_at_bottom(transcriber, image, anchored):
        return anchored
    return paper_outline


def drop_duplicate_outlines(outlines: list[Quad]) -> list[Quad]:
    """Return `outlines` without those whose center is close to that of an earlier one."""
    kept: list[Quad] = []
    for outline in outlines:
        distances = (np.linalg.norm((outline - other).mean(axis=0)) for other in kept)
        if min(distances, default=np.inf) > measure_sides(outline)[1] / 2:
            kept.append(outline)
    return kept
