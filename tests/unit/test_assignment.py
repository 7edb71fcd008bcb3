"""Assignment of detected text lines to a check's fields, and ordering of checks on a page."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tellerline.checks.anchoring import anchor_outline, match_outline
from tellerline.checks.assignment import (
    assign_fields,
    attach_date_prefix,
    attach_suffixes,
    combine_probabilities,
)
from tellerline.checks.documents import sort_in_reading_order
from tellerline.checks.lines import Field, Line
from tellerline.images.geometry import make_rectangle, rotate_corners


def build_probability_table(*columns):
    """Return a field-by-line array. Each of `columns` maps fields to one line's probabilities."""
    table = np.zeros((len(Field), len(columns)))
    for index, column in enumerate(columns):
        for field, probability in column.items():
            table[field.channel, index] = probability
    return table


def assign_line_extents(*lines):
    """Assign `lines`, each (left, right, y, probabilities), and return the x ranges by field."""
    geometry = [Line(Field.TEXT, left, right, y, y, 10) for left, right, y, _ in lines]
    rows = assign_fields(geometry, build_probability_table(*(column for *_, column in lines)))
    return {
        field: [(row.line.left, row.line.right) for row in field_rows]
        for field, field_rows in rows.items()
    }


def test_the_text_classifier_overrides_a_wrong_field_from_the_detector():
    detector_probabilities = build_probability_table({Field.PAYEE: 0.8, Field.LEGAL_AMOUNT: 0.2})
    classifier_probabilities = build_probability_table(
        {Field.PAYEE: 0.01, Field.LEGAL_AMOUNT: 0.99}
    )
    assert (
        combine_probabilities(detector_probabilities, classifier_probabilities).argmax()
        == Field.LEGAL_AMOUNT.channel
    )


def test_distant_cents_are_merged_into_the_legal_amount_row():
    words, cents = (
        (20, 200, 100, {Field.LEGAL_AMOUNT: 1}),
        (400, 440, 102, {Field.LEGAL_AMOUNT: 0.7}),
    )
    assert assign_line_extents(words, cents) == {Field.LEGAL_AMOUNT: [(20, 440)]}


@pytest.mark.parametrize(
    ("text", "expected_right"), [("49", 440), ("49/100", 440), ("/100 DOLLARS", 200)]
)
def test_unassigned_cents_are_attached_to_the_legal_amount(text, expected_right):
    lines = [Line(Field.TEXT, *extent, 100, 100, 10) for extent in ((20, 200), (400, 440))]
    rows = assign_fields(lines, build_probability_table({Field.LEGAL_AMOUNT: 1}, {Field.TEXT: 1}))
    attach_suffixes(rows, lines, ["Fifty", text])
    assert [row.line.right for row in rows[Field.LEGAL_AMOUNT]] == [expected_right]


@pytest.mark.parametrize(
    ("date_text", "expected_right"), [("May 2, 19", 440), ("May 2 20-", 440), ("May 2, 2019", 200)]
)
def test_the_digits_after_a_preprinted_century_are_attached_to_the_date(date_text, expected_right):
    lines = [Line(Field.TEXT, *extent, 100, 100, 10) for extent in ((20, 200), (400, 440))]
    rows = assign_fields(lines, build_probability_table({Field.DATE: 1}, {Field.TEXT: 1}))
    attach_suffixes(rows, lines, [date_text, "96"])
    assert [row.line.right for row in rows[Field.DATE]] == [expected_right]


def test_a_payee_continues_on_an_adjacent_row_but_not_on_a_distant_one():
    first, second = (20, 200, 100, {Field.PAYEE: 0.8}), (20, 60, 114, {Field.PAYEE: 0.9})
    distant = 20, 200, 200, {Field.PAYEE: 0.7}
    assert assign_line_extents(first, second, distant) == {Field.PAYEE: [(20, 200), (20, 60)]}


def test_overlapping_lines_are_not_assigned_to_both_amount_fields():
    words = 20, 300, 100, {Field.LEGAL_AMOUNT: 1}
    assert assign_line_extents(words, (240, 300, 101, {Field.COURTESY_AMOUNT: 0.9})).keys() == {
        "legal_amount"
    }


@pytest.mark.parametrize("quarter_turns", [0, 2])
def test_checks_are_sorted_in_reading_order_even_when_upside_down(quarter_turns):
    corners = [(0, 0), (300, 5), (0, 150), (300, 145)]
    outlines = [
        rotate_corners(make_rectangle(x, y, x + 280, y + 120), quarter_turns) for x, y in corners
    ]
    ordered = sort_in_reading_order([outlines[index] for index in (2, 0, 3, 1)])
    np.testing.assert_array_equal(ordered, outlines[::-1] if quarter_turns else outlines)


@pytest.mark.parametrize(
    ("fragment", "expected_left"),
    [
        (Line(Field.TEXT, 80, 110, 100, 100, 10), 80),
        (Line(Field.TEXT, 70, 101, 100, 100, 10), 100),
        (Line(Field.TEXT, 80, 110, 100, 100, 4), 100),
        (Line(Field.TEXT, 80, 110, 115, 115, 10), 100),
    ],
    ids=["overlapping", "adjacent", "small print", "another row"],
)
def test_a_line_that_overlaps_the_start_of_the_date_is_joined_to_it(fragment, expected_left):
    lines = [Line(Field.TEXT, 100, 200, 100, 100, 10), fragment]
    rows = assign_fields(lines, build_probability_table({Field.DATE: 1}, {Field.TEXT: 1}))
    attach_date_prefix(rows, lines)
    assert [row.line.left for row in rows[Field.DATE]] == [expected_left]


@pytest.mark.parametrize(("paper_height", "is_matched"), [(260, True), (420, False)])
def test_paper_edges_replace_a_detected_outline_only_if_check_shaped(paper_height, is_matched):
    edges, detected_outline = (
        make_rectangle(100, 100, 700, 100 + paper_height),
        make_rectangle(100, 100, 550, 300),
    )
    match = match_outline(rotate_corners(edges, 2), detected_outline, Image.new("L", (900, 900)))
    assert np.array_equal(match, edges) if is_matched else match is None


@pytest.mark.parametrize("quarter_turns", [0, 2])
def test_a_check_is_oriented_so_that_its_code_line_is_at_the_bottom(quarter_turns):
    upright_outline = make_rectangle(100, 400, 700, 660)

    def find_code_line(image, detection, expected_y):
        is_upright = detection.outline[0, 0] < detection.outline[1, 0]
        y = expected_y if is_upright else 18
        return Line(Field.MICR, 50, 500, y, y, 10)

    transcriber = SimpleNamespace(
        detect_lines=lambda image, area, may_flip: SimpleNamespace(outline=area),
        find_code_line=find_code_line,
    )
    detected_outline = rotate_corners(upright_outline, quarter_turns)
    assert np.array_equal(
        anchor_outline(transcriber, Image.new("L", (900, 900)), detected_outline), upright_outline
    )
