"""Measurements of image quality, modelled on the image quality tests of check clearing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from PIL import Image

from tellerline.checks.layout import PAGE_SIZE
from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.domain.result import Box, Quality
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.ink_maps import PAGE_SHAPE, get_quad_slices
from tellerline.images.filters import compute_quantile
from tellerline.images.geometry import Floats, Quad, make_rectangle, measure_sides

# The range of a whole check's width over its height.
_MIN_ASPECT, _MAX_ASPECT = 1.7, 3.3
# Speckle is counted in a square of this many picture pixels.
_SPECKLE_PATCH_SIDE = 360
# Paper at this grey level is overexposed.
_CLIPPED_LEVEL = 253
# A scan's corners differ by fewer grey levels, and its perspective is a smaller part of its height.
_MAX_SCAN_BACKGROUND_RANGE, _MAX_SCAN_PERSPECTIVE = 12, 0.04
# The fraction of its row or column that a streak covers, and its thickness in page pixels.
_MIN_STREAK_COVERAGE, _MAX_STREAK_THICKNESS = 0.992, 16
# A fold is sought in a square of _FOLD_GRID_SIZE cells, each _FOLD_CELL_SIZE page pixels wide.
_FOLD_GRID_SIZE, _FOLD_CELL_SIZE = 32, 4
# A field is illegible if its strokes are fainter than this, or more of its area is dark.
_MIN_PEAK_DARKNESS, _MAX_DARK_FRACTION = 0.12, 0.55


def _measure_glare(view: RecognizedCheck) -> float:
    """Return the fraction of the paper that is clipped to white, or 0 if most of it is white."""
    clipped_fraction = float((view.paper_levels >= _CLIPPED_LEVEL).mean())
    return clipped_fraction if clipped_fraction < 0.5 else 0.0


def _measure_skew(view: RecognizedCheck) -> float:
    """Return a scan's skew in degrees, or 0 for a photograph.

    A scan has a uniform background, and the check's outline in it is a parallelogram.
    """
    corners, image = view.layout.corners, view.picture.image
    delta_x, delta_y = corners[1] - corners[0] + corners[2] - corners[3]
    skew = abs((math.degrees(math.atan2(delta_y, delta_x)) + 45) % 90 - 45)
    width, height = image.size
    image_corners = [(x, y) for x in (0, width - 4) for y in (0, height - 4)]
    background = [np.asarray(image.crop((x, y, x + 4, y + 4))) for x, y in image_corners]
    perspective = np.linalg.norm(corners[0] + corners[2] - corners[1] - corners[3])
    is_scan = (
        np.ptp(background) < _MAX_SCAN_BACKGROUND_RANGE
        and perspective < _MAX_SCAN_PERSPECTIVE * measure_sides(corners)[1]
    )
    return skew if is_scan else 0.0


def _measure_cut_off(view: RecognizedCheck) -> float:
    """Return the largest fraction of the check's width or height that is outside the picture."""
    corners, size = view.layout.corners, np.array(view.picture.image.size)
    width, height = measure_sides(corners)
    midpoints = (corners + np.roll(corners, -1, axis=0)) / 2
    overhangs = np.maximum(-midpoints, midpoints - size).max(axis=1).clip(0)
    aspect = width / height
    # If the crop's edge was taken for the check's edge, only the aspect ratio shows the loss.
    aspect_error = max(1 - aspect / _MIN_ASPECT, 1 - _MAX_ASPECT / aspect)
    side_fractions = overhangs / [height, width, height, width]
    return float(max(*side_fractions, aspect_error + 0.05 * (aspect_error > 0)))


def _measure_fold(page: Image.Image, paper_level: float) -> tuple[float, Quad]:
    """Return the largest corner triangle with no paper: its side over the height, and its box."""
    cells = np.asarray(page.reduce(_FOLD_CELL_SIZE))
    is_background = np.abs(cells - np.float32(paper_level)) > 0.35 * paper_level
    cell_indices = np.arange(_FOLD_GRID_SIZE)
    diagonal_indices, folds = np.add.outer(cell_indices, cell_indices).ravel(), []
    for row_step, column_step in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        corner = is_background[::row_step, ::column_step][:_FOLD_GRID_SIZE, :_FOLD_GRID_SIZE]
        # The fraction of background on each diagonal, counted from the corner.
        fractions = np.bincount(diagonal_indices, corner.ravel())[cell_indices] / (cell_indices + 1)
        depth = int(np.argmin(np.append(fractions > 0.7, False)))
        # A dark band or border does not end on a diagonal.
        is_fold = depth < _FOLD_GRID_SIZE - 3 and fractions[depth + 2 : depth + 5].mean() < 0.4
        side = _FOLD_CELL_SIZE * depth * bool(is_fold)
        x, y = (
            0 if step > 0 else page_length - side
            for step, page_length in zip((column_step, row_step), PAGE_SIZE, strict=True)
        )
        folds.append((side / PAGE_SHAPE[0], make_rectangle(x, y, x + side, y + side)))
    return max(folds, key=lambda fold: fold[0])


def _find_streaks(view: RecognizedCheck) -> list[Quad]:
    """Return the thin dark lines that run from edge to edge, where they could hide writing.

    Lines elsewhere are ignored, because check stock has printed borders and full-width rules.
    """
    streaks, ink_mask = [], view.ink_map > 0.4
    for plane, axis_order in ((ink_mask, 1), (ink_mask.T, -1)):
        dilated = reduce(np.logical_or, (plane[row : len(plane) - 4 + row] for row in range(5)))
        is_dark = dilated[:, 2:-2].sum(axis=1, dtype=np.uint16) > _MIN_STREAK_COVERAGE * (
            plane.shape[1] - 4
        )
        runs = np.flatnonzero(np.diff(is_dark, prepend=False, append=False)).reshape(-1, 2)
        spans = _get_written_spans(view) if axis_order == 1 else [np.array([0.1, 0.9]) * len(plane)]
        streaks += [
            make_rectangle(0, start, plane.shape[1], end + 4)[:, ::axis_order]
            for start, end in runs
            if end - start < _MAX_STREAK_THICKNESS
            and any(low < (start + end) / 2 + 2 < high for low, high in spans)
        ]
    return streaks


def _get_written_spans(view: RecognizedCheck) -> list[Floats]:
    """Return two y ranges: from the first entry to the signature, and that of the code line."""
    lines, fields = view.layout.lines, (*ENTRY_FIELDS, Field.SIGNATURE)
    entry_ys = [line.left_y for field in fields for line in lines.get(field, [])]
    spans = [
        line.left_y + np.array([-0.5, 0.5]) * line.height for line in lines.get(Field.MICR, [])
    ]
    return [*spans, np.array([min(entry_ys), max(entry_ys)])] if entry_ys else spans


def _measure_speckle(view: RecognizedCheck, check_width: float) -> float:
    """Return the isolated dark pixels per square inch at the center of a six-inch check."""
    x, y = view.layout.corners.mean(axis=0)
    radius = min(_SPECKLE_PATCH_SIDE, 0.8 * measure_sides(view.layout.corners)[1]) / 2
    patch = np.asarray(view.picture.image.crop((x - radius, y - radius, x + radius, y + radius)))
    dark_mask = (patch < math.ceil(0.45 * compute_quantile(view.paper_levels, 0.5))).view(np.uint8)
    if min(dark_mask.shape) < 8:
        return 0.0
    # A pixel is isolated if its 5 x 5 window has at most four dark pixels.
    column_sums = reduce(np.add, (dark_mask[offset : offset - 4 or None] for offset in range(5)))
    window_sums = reduce(
        np.add, (column_sums[:, offset : offset - 4 or None] for offset in range(5))
    )
    isolated_count = np.count_nonzero(dark_mask[2:-2, 2:-2] & (window_sums <= 4))
    return isolated_count / dark_mask.size * (check_width / 6) ** 2


def _find_illegible_fields(view: RecognizedCheck) -> Iterator[tuple[Field, str]]:
    """Yield each illegible field with the cause. A field with an accepted reading is legible."""
    for field, line_ink in view.line_inks.items():
        reading = getattr(view.check, field)
        if reading and reading.accepted:
            continue
        region = view.ink_map[get_quad_slices(view.layout.get_quads(field)[0])]
        if line_ink.peak_darkness < _MIN_PEAK_DARKNESS:
            yield field, "too faint"
        elif region.size and (region > 0.5).mean() > _MAX_DARK_FRACTION:
            yield field, "blotted or covered"


@dataclass(frozen=True)
class QualityReport:
    quality: Quality
    fold_box: Box | None
    streak_box: Box | None
    illegible_fields: dict[Field, tuple[str, Box | None]]
    """The cause and the box of each illegible field."""


def measure_quality(view: RecognizedCheck) -> QualityReport:
    check_width, page = measure_sides(view.layout.corners)[0], np.asarray(view.page)
    ink_level, paper_level = (
        compute_quantile(page[12:-12:3, 12:-12:3].astype(np.float32), fraction)
        for fraction in (0.008, 0.7)
    )
    (fold_size, fold_quad), streaks = _measure_fold(view.page, paper_level), _find_streaks(view)
    illegible_causes, dpi = dict(_find_illegible_fields(view)), view.picture.dpi
    upload_width = check_width * view.picture.scale
    quality = Quality(
        brightness=round(paper_level / 255, 3),
        black=round(np.count_nonzero(page < math.ceil(0.4 * paper_level)) / page.size, 3),
        contrast=round(1 - ink_level / max(paper_level, 1), 3),
        blur=round(view.blur, 2),
        glare=round(_measure_glare(view), 3),
        skew=round(_measure_skew(view), 1),
        cut_off=round(_measure_cut_off(view), 3),
        folded=round(fold_size, 3),
        streaks=len(streaks),
        speckle=round(_measure_speckle(view, check_width)),
        pixels=round(upload_width),
        inches=round(upload_width / dpi, 1) if dpi else None,
        legible={
            field: field not in illegible_causes
            for field in (*ENTRY_FIELDS, Field.MICR)
            if field in view.line_inks
        },
    )
    return QualityReport(
        quality,
        view.get_box(fold_quad),
        view.get_box(*streaks),
        {
            field: (cause, view.get_box(*view.layout.get_quads(field)))
            for field, cause in illegible_causes.items()
        },
    )
