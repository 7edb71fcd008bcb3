"""Features for detecting a blank required field and a missing endorsement."""

import math
from statistics import median

import numpy as np
from PIL import Image

from tellerline.checks.lines import ENTRY_FIELDS, Field, Line
from tellerline.confidence import Evidence
from tellerline.fraud.features import RecognizedCheck, get_top_probability, score_detection
from tellerline.fraud.ink_maps import remove_rules
from tellerline.images.geometry import (
    Floats,
    Quad,
    make_rectangle,
    measure_sides,
    normalize_ink,
    warp_quad,
)

REQUIRED_FIELDS = (*ENTRY_FIELDS, Field.SIGNATURE)
_MIN_CHECK_ASPECT_RATIO, _MIN_DATE_DIGITS = 1.8, 3
# For a blank field, the field whose line the line detector may select instead.
_CONFUSABLE_FIELDS = {Field.PAYEE: Field.LEGAL_AMOUNT, Field.LEGAL_AMOUNT: Field.BANK_NAME}
ENDORSED = "endorsed"
"""The name of the regression for an endorsement, in the model's manifest."""
# The back at 100 dpi, rotated so that an endorsement across its end is horizontal.
_BACK_SIZE, _ENDORSEMENT_ROWS = (272, 600), 190


def measure_field_presence(view: RecognizedCheck, field: Field) -> Evidence:
    """Return features that increase with the probability that `field` is filled in.

    On a blank field the line detector may select a caption or a stamp, which scores low on the
    remaining features.
    """
    layout, reading = view.layout, getattr(view.check, field, None)
    text = "".join(filter(str.isalnum, reading.text)) if reading else ""
    lines = layout.lines.get(field, [])
    heights = [layout.lines[other][0].height for other in REQUIRED_FIELDS if other in layout.lines]
    line_ink = view.line_inks.get(field)
    return {
        "is_detected": bool(lines),
        "log_mass": math.log1p(layout.field_masses[field]),
        "detection": score_detection(layout, field),
        "log_length": math.log1p(min(len(text), 8)),
        "top_probability": math.sqrt(get_top_probability(reading)),
        "relative_height": min(lines[0].height / median(heights), 1) if lines else 0.0,
        "darkness": min(line_ink.peak_darkness, 0.5) if line_ink else 0.0,
        "other_count": len(heights) - bool(lines),
    }


def _do_lines_overlap(first: Line, second: Line) -> bool:
    left, right = max(first.left, second.left), min(first.right, second.right)
    x, min_width = (left + right) / 2, min(first.right - first.left, second.right - second.left)
    y_distance = abs(first.interpolate_y(x) - second.interpolate_y(x))
    return right - left > min_width / 2 and y_distance < 0.45 * min(first.height, second.height)


def is_false_detection(view: RecognizedCheck, field: Field) -> bool:
    """Return whether the line detected for `field` is the caption DDMMYYYY or another field's."""
    lines, check = view.layout.lines, view.check
    if field is Field.DATE and (date := check.date):
        return not date.accepted and sum(map(str.isdigit, date.text)) < _MIN_DATE_DIGITS
    if field not in _CONFUSABLE_FIELDS or not (getattr(check, field) and field in lines):
        return False
    if field is Field.LEGAL_AMOUNT and check.amount and check.amount.accepted:
        return False
    return any(
        _do_lines_overlap(lines[field][0], line)
        for line in lines.get(_CONFUSABLE_FIELDS[field], [])
    )


def _measure_strokes(darkness: Floats) -> Evidence:
    """Return the log pixel counts of vertical strokes (6 and 10 pixels tall) and of all ink.

    Small print can be as dark as handwriting, but its strokes are shorter and less solid.
    """
    ink_mask = remove_rules(remove_rules(darkness, 60).T, 60).T[5:, 10:-10] > 0.35
    dilated = ink_mask[:, 1:] | ink_mask[:, :-1]
    vertical_runs = [
        np.logical_and.reduce(
            [dilated[offset : offset - run_length or None] for offset in range(1, run_length + 1)]
        )
        for run_length in (6, 10)
    ]
    return {
        "log_short_strokes": math.log1p(vertical_runs[0].sum()),
        "log_tall_strokes": math.log1p(vertical_runs[1].sum()),
        "log_ink": math.log1p(ink_mask.sum()),
    }


def measure_endorsement(back: Image.Image, outline: Quad) -> Evidence:
    """Return features of handwriting or a stamp at either end of `back`.

    The preprinted form has only small captions there.
    """
    # The finder detects no edges in a nearly blank scan, so a check-shaped image is used whole.
    if max(back.size) > _MIN_CHECK_ASPECT_RATIO * min(back.size):
        outline = make_rectangle(0, 0, *back.size)
    width, height = measure_sides(outline)
    upright = np.roll(outline, int(width > height), axis=0)
    darkness = normalize_ink(warp_quad(back, upright, _BACK_SIZE)).clip(0, 1)
    ends = (_measure_strokes(end[:_ENDORSEMENT_ROWS]) for end in (darkness, darkness[::-1]))
    return max(ends, key=lambda evidence: evidence["log_short_strokes"])
