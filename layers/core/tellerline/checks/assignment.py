"""Assignment of a check's lines to its fields."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tellerline.checks.lines import Field, Line
from tellerline.images.geometry import Floats

_MAX_ROW_COUNTS = {
    Field.LEGAL_AMOUNT: 3,
    Field.PAYEE: 2,
    Field.PAYER_NAME: 2,
    Field.PAYER_ADDRESS: 4,
}
_MAX_ROW_DISTANCE = 3.2
"""The maximum distance between the centers of two rows of one field, in line heights."""
_MIN_HEIGHT_RATIO = 0.55
"""The minimum height ratio of two rows of one field. It excludes small print between the rows."""
_CENTS = re.compile(r"[.,&+ ]*(and )?(\d\d|no|xx) ?(/ ?(100|xx)?)?", re.IGNORECASE)
_SUFFIXES = {
    Field.LEGAL_AMOUNT: (re.compile(".*"), _CENTS),
    Field.DATE: (re.compile(r".*\b(19|20)\W*"), re.compile(r"\W*\d{2,4}\W*")),
}
"""For each field, a pattern for a row that may be incomplete, and one for its missing end."""
_SPLIT_FIELDS = (Field.LEGAL_AMOUNT, Field.COURTESY_AMOUNT, Field.DATE, Field.PAYEE, Field.MICR)
"""The fields that may contain gaps, which the detector splits into several lines."""
_MIN_PROBABILITY = 0.2
_PROBABILITY_FLOOR = 2e-3
"""Added to each network's probabilities, so that a 0 from one cannot cancel the other."""


@dataclass(frozen=True)
class Row:
    line: Line
    probability: float
    indexes: tuple[int, ...]
    """The indexes of the detected lines that form this row."""


def combine_probabilities(image_probabilities: Floats, text_probabilities: Floats) -> Floats:
    """Return the normalized geometric mean of two tables of probabilities (field, line)."""
    product = np.sqrt(
        (image_probabilities + _PROBABILITY_FLOOR) * (text_probabilities + _PROBABILITY_FLOOR)
    )
    product = np.maximum(product - _PROBABILITY_FLOOR, 1e-9)
    return np.asarray(product / product.sum(axis=0))


def _measure_row_distance(a: Line, b: Line) -> float:
    """Return the vertical distance in mean line heights, at the greater of the two left ends."""
    x = max(a.left, b.left)
    return abs(a.interpolate_y(x) - b.interpolate_y(x)) / ((a.height + b.height) / 2)


def _measure_overlap(a: Line, b: Line) -> float:
    """Return the horizontal overlap of `a` and `b`, as a fraction of the shorter one's length."""
    overlap_width = min(a.right, b.right) - max(a.left, b.left)
    return overlap_width / min(a.right - a.left, b.right - b.left)


def _has_similar_height(a: Line, b: Line) -> bool:
    return _MIN_HEIGHT_RATIO < a.height / b.height < 1 / _MIN_HEIGHT_RATIO


def are_overlapping(a: Line, b: Line) -> bool:
    return _measure_overlap(a, b) > 0.5 and _measure_row_distance(a, b) < 0.45


def is_same_row(a: Line, b: Line) -> bool:
    return _measure_row_distance(a, b) < 0.6


def is_next_row(a: Line, b: Line) -> bool:
    """Return whether `a` and `b` are neighbouring rows of one block."""
    return _measure_overlap(a, b) > 0 and 0.6 < _measure_row_distance(a, b) < _MAX_ROW_DISTANCE


def _join_lines(a: Line, b: Line) -> Line:
    """Return the line that covers `a` and `b`, with the slope of the longer one."""
    longer, shorter = sorted((a, b), key=lambda line: line.left - line.right)
    left, right = min(a.left, b.left), max(a.right, b.right)
    x = (shorter.left + shorter.right) / 2
    offset = shorter.interpolate_y(x) - longer.interpolate_y(x)
    top = min(-longer.height / 2, offset - shorter.height / 2)
    bottom = max(longer.height / 2, offset + shorter.height / 2)
    left_y, right_y = (longer.interpolate_y(end) + (top + bottom) / 2 for end in (left, right))
    return Line(longer.field, left, right, left_y, right_y, bottom - top)


def _add_to_field(rows: list[Row], new_row: Row) -> bool:
    """Add `new_row` to the `rows` of its field if it continues them, and return whether it did."""
    field = new_row.line.field
    for index, row in enumerate(rows):
        if field in _SPLIT_FIELDS and is_same_row(row.line, new_row.line):
            rows[index] = Row(
                _join_lines(row.line, new_row.line), row.probability, row.indexes + new_row.indexes
            )
            return True
    # The legal amount may continue on a second line that starts at the left margin.
    is_adjacent = any(
        _measure_row_distance(row.line, new_row.line) < _MAX_ROW_DISTANCE
        if field is Field.LEGAL_AMOUNT
        else is_next_row(row.line, new_row.line)
        for row in rows
    )
    has_similar_height = _has_similar_height(new_row.line, rows[0].line)
    if is_adjacent and has_similar_height and len(rows) < _MAX_ROW_COUNTS.get(field, 1):
        rows.append(new_row)
        return True
    return False


def score_assignment(rows: list[Row], probabilities: Floats) -> float:
    """Return the probability that a field consists of exactly `rows`.

    `probabilities` has each detected line's probability of belonging to that field.
    """
    other_probabilities = np.delete(probabilities, [index for row in rows for index in row.indexes])
    return min(row.probability for row in rows) * (1 - float(other_probabilities.max(initial=0)))


def _get_assigned_indexes(assigned: dict[Field, list[Row]]) -> set[int]:
    return {index for rows in assigned.values() for row in rows for index in row.indexes}


def attach_suffixes(
    assigned: dict[Field, list[Row]], lines: Sequence[Line], texts: Sequence[str]
) -> None:
    """Append to a field any unassigned line at the right of its last row that matches _SUFFIXES.

    Without its cents, a legal amount would decode as a whole amount and could match wrong figures.
    Without its last digits, a preprinted century would decode as a two-digit year.
    """
    for field, (row_pattern, suffix_pattern) in _SUFFIXES.items():
        rows = assigned.get(field)
        if not rows or not any(row_pattern.fullmatch(texts[index]) for index in rows[-1].indexes):
            continue
        assigned_indexes = _get_assigned_indexes(assigned)
        for index, (line, text) in enumerate(zip(lines, texts, strict=True)):
            is_in_row = line.right > rows[-1].line.right and is_same_row(rows[-1].line, line)
            if index not in assigned_indexes and is_in_row and suffix_pattern.fullmatch(text):
                _add_to_field(rows, Row(replace(line, field=field), 1.0, (index,)))


def attach_date_prefix(assigned: dict[Field, list[Row]], lines: Sequence[Line]) -> None:
    """Prepend to the date any unassigned line that shares a character with its left end.

    The detector sometimes cuts a line inside a word. The rest of "Aug. 7" or "12/7" can be read as
    another valid date, whereas a caption that is joined by mistake is allowed by the grammar.
    """
    if not (rows := assigned.get(Field.DATE)):
        return
    date_line, assigned_indexes = rows[0].line, _get_assigned_indexes(assigned)
    for index, line in enumerate(lines):
        if (
            index not in assigned_indexes
            and line.left < date_line.left < line.right - date_line.height / 2
            and is_same_row(date_line, line)
            and _has_similar_height(line, date_line)
        ):
            _add_to_field(rows, Row(replace(line, field=Field.DATE), 1.0, (index,)))


def assign_fields(lines: Sequence[Line], probabilities: Floats) -> dict[Field, list[Row]]:
    """Return each field's rows, top to bottom, given `probabilities` (field, line).

    Assignment is greedy by probability. Overlapping lines are not assigned to two fields, except
    the signature, so one text cannot be both the courtesy amount and the legal amount.
    """
    fields, assigned = list(Field), dict[Field, list[Row]]()
    candidates = np.argwhere(probabilities[: Field.TEXT.channel] >= _MIN_PROBABILITY).tolist()
    candidates.sort(key=lambda pair: -probabilities[pair[0], pair[1]])
    deferred: list[Row] = []

    def is_assigned(row: Row) -> bool:
        return any(
            row.indexes[0] in other.indexes
            or (
                field is not row.line.field
                and Field.SIGNATURE not in (field, row.line.field)
                and are_overlapping(row.line, other.line)
            )
            for field, rows in assigned.items()
            for other in rows
        )

    for channel, index in candidates:
        field = fields[channel]
        row = Row(
            replace(lines[index], field=field), float(probabilities[channel, index]), (index,)
        )
        if field not in assigned and not is_assigned(row):
            assigned[field] = [row]
        elif field in assigned and row.probability > 0.5 and not is_assigned(row):
            deferred += [] if _add_to_field(assigned[field], row) else [row]
    # Retry the deferred rows: a row's only neighbour may have been assigned after it.
    for row in deferred:
        if not is_assigned(row):
            _add_to_field(assigned[row.line.field], row)
    return {
        field: sorted(rows, key=lambda row: row.line.left_y + row.line.right_y)
        for field, rows in assigned.items()
    }
