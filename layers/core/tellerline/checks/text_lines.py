"""Text that is not on a check's face: the lines of a ticket, a stub or a back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from rapidfuzz import fuzz

from tellerline.checks.lattice import fold_text
from tellerline.checks.lines import Field
from tellerline.checks.transcription import Transcriber
from tellerline.images.geometry import Quad, make_rectangle, normalize_ink

_MIN_PHRASE_SIMILARITY, _MIN_FUZZY_LENGTH = 82, 5
_MAX_RULE_THICKNESS, _MIN_TRANSITIONS_PER_ROW, _MAX_TEXT_COLUMN_SHARE = 4, 4, 0.5
_MAX_WORD_GAP = 2
"""The maximum horizontal gap within one line, in line heights."""
_MAX_ROW_OFFSET = 0.6
"""The maximum vertical distance between the centers of two lines in one row, in line heights."""


@dataclass(frozen=True)
class TextBox:
    """A recognized line. Its coordinates are in the pixels of an upright image."""

    text: str
    left: float
    right: float
    y: float
    height: float
    uncertainty: float = 0.0
    """In nats per character."""


def read_box(transcriber: Transcriber, image: Image.Image, quad: Quad, field: Field) -> TextBox:
    """Recognize the line in `quad`, which is a crop from `Detection.get_quad`."""
    posteriors = transcriber.transcribe_line(image, quad, field)
    text, height = posteriors.get_text(), float(np.linalg.norm(quad[3] - quad[0])) / 1.24
    left, right = quad[:, 0].min() + 0.4 * height, quad[:, 0].max() - 0.4 * height
    uncertainty = posteriors.uncertainty / max(len(text), 1)
    return TextBox(text, float(left), float(right), float(quad[:, 1].mean()), height, uncertainty)


def _list_runs(mask: NDArray[np.bool_], max_gap: float = 0) -> list[tuple[int, int]]:
    """Return the start and stop of each run in `mask`, joined across gaps of up to `max_gap`."""
    indexes = np.flatnonzero(mask)
    runs = np.split(indexes, np.flatnonzero(np.diff(indexes) > max_gap + 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def find_missed_lines(image: Image.Image, quads: list[Quad], min_height: float) -> list[Quad]:
    """Return a crop for each horizontal run of ink in `image` that lies outside `quads`.

    The line detector is trained on check fronts, and misses some lines on other documents.
    """
    remainder = Image.fromarray(normalize_ink(image) > 0.5)
    for quad in quads:
        ImageDraw.Draw(remainder).polygon(quad.ravel().tolist(), fill=0)
    ink_mask = np.asarray(remainder)
    # A vertical erosion removes ruled lines, which are thinner than text strokes are tall.
    strokes = ink_mask[_MAX_RULE_THICKNESS:] & ink_mask[:-_MAX_RULE_THICKNESS]
    is_vertical_rule = strokes.sum(axis=0) > _MAX_TEXT_COLUMN_SHARE * len(strokes)
    strokes[:, is_vertical_rule] = False
    is_text_row = np.count_nonzero(np.diff(strokes, axis=1), axis=1) >= _MIN_TRANSITIONS_PER_ROW
    crops = []
    for top, stop in _list_runs(is_text_row, _MAX_RULE_THICKNESS):
        height = stop - top + _MAX_RULE_THICKNESS
        for left, right in _list_runs(strokes[top:stop].any(axis=0), _MAX_WORD_GAP * height):
            if min_height < height < 0.6 * (right - left):
                x_margin, y_margin = 0.6 * height, 0.2 * height
                crops.append(
                    make_rectangle(
                        left - x_margin, top - y_margin, right + x_margin, top + height + y_margin
                    )
                )
    return crops


def group_into_rows(boxes: Iterable[TextBox]) -> list[list[TextBox]]:
    """Group `boxes` into rows, sorted top to bottom, with each row sorted left to right."""
    rows: list[list[TextBox]] = []
    for box in sorted(boxes, key=lambda box: box.y):
        last = rows[-1][-1] if rows else None
        if last and box.y - last.y < _MAX_ROW_OFFSET * min(box.height, last.height):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [sorted(row, key=lambda box: box.left) for row in rows]


def keep_letters(text: str) -> str:
    return re.sub("[^a-z]", "", fold_text(text))


def is_phrase(text: str, *phrases: str) -> bool:
    """Return whether `text` is one of `phrases`, ignoring spaces and a misread letter."""
    letters = keep_letters(text)
    return any(
        letters == phrase
        or (
            len(phrase) >= _MIN_FUZZY_LENGTH
            and fuzz.ratio(letters, phrase) >= _MIN_PHRASE_SIMILARITY
        )
        for phrase in map(keep_letters, phrases)
    )


def has_phrase(text: str, *phrases: str) -> bool:
    """Return whether `text` contains one of `phrases`. A short one must be spelled exactly."""
    letters = keep_letters(text)
    return any(
        phrase in letters
        or (
            len(letters) >= len(phrase) - 1 > _MIN_FUZZY_LENGTH
            and fuzz.partial_ratio(phrase, letters) >= _MIN_PHRASE_SIMILARITY
        )
        for phrase in map(keep_letters, phrases)
    )
