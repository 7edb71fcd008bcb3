"""Detection of the marks that affect whether a check may be paid, and of its validity period."""

from collections.abc import Iterator
from datetime import date
from itertools import chain

from tellerline.checks import notices
from tellerline.checks.assignment import is_next_row
from tellerline.checks.coloured_stamps import find_coloured_stamps
from tellerline.checks.lattice import Matrix, decode_greedily, measure_uncertainty
from tellerline.checks.layout import HEADING_SHARE, PAGE_SIZE
from tellerline.checks.line_detector import DetectedStamp
from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.checks.transcription import TextLine, Transcriber, Transcript
from tellerline.domain.countries import Country
from tellerline.domain.periods import Period
from tellerline.domain.result import Box, Mark
from tellerline.images.documents import Picture
from tellerline.images.geometry import measure_sides

_MAX_STRUCK_PROBABILITY = 0.3
_MIN_STAMP_ASPECT = 1.9
_MIN_ILLEGIBLE_STAMP_SHARE = 0.025
"""The minimum fraction of the check's area. A smaller illegible mark is probably a logo."""
_MAX_STAMP_UNCERTAINTY = 0.08
"""A legible stamp's maximum uncertainty, in nats per character."""


def _get_next_rows(transcript: Transcript, above: TextLine) -> list[TextLine]:
    return [
        other
        for other in transcript.lines
        if other.line.left_y > above.line.left_y and is_next_row(above.line, other.line)
    ]


def _is_voiding_line(transcript: Transcript, text_line: TextLine) -> bool:
    field = text_line.line.field
    if field in ENTRY_FIELDS:
        return notices.find_voiding_word(text_line.text) is not None
    is_large = transcript.detection.is_prominent(text_line.line)
    is_in_heading = text_line.line.left_y < HEADING_SHARE * PAGE_SIZE[1]
    is_prominent = text_line.may_be_signature or (field is Field.TEXT and is_large)
    is_voiding = (
        notices.is_voiding_signature(text_line.text)
        if text_line.may_be_signature
        else notices.is_voiding(text_line.text, is_prominent)
    )
    return (
        field is not Field.MEMO
        and (is_prominent or not is_in_heading or notices.is_disclaimer(text_line.text))
        and is_voiding
        and not any(
            notices.starts_with_condition(row.text) for row in _get_next_rows(transcript, text_line)
        )
    )


def _is_voiding_stamp(stamp: DetectedStamp, slots: Matrix) -> bool:
    """Return whether `stamp` resembles a voiding phrase, or is large, illegible and not a logo."""
    text, (width, height) = decode_greedily(slots), measure_sides(stamp.quad)
    if notices.resembles_voiding_stamp(text):
        return True
    is_certain = measure_uncertainty(slots) < _MAX_STAMP_UNCERTAINTY * len(text)
    if is_certain and len(text) >= notices.MIN_STAMP_LENGTH:
        return False
    is_logo = stamp.relative_y < HEADING_SHARE or width < _MIN_STAMP_ASPECT * height
    return stamp.area_share >= _MIN_ILLEGIBLE_STAMP_SHARE and not is_logo


def _get_box(transcript: Transcript, picture: Picture, text_line: TextLine) -> Box:
    return picture.get_box(transcript.detection.get_quad(text_line.line))


def _find_void_marks(transcript: Transcript, picture: Picture) -> Iterator[Mark]:
    for text_line in transcript.lines:
        if _is_voiding_line(transcript, text_line):
            box = _get_box(transcript, picture, text_line)
            yield Mark(kind="void", text=text_line.text, box=box)
    for stamp, slots in transcript.stamps:
        if _is_voiding_stamp(stamp, slots):
            yield Mark(kind="void", text=decode_greedily(slots), box=picture.get_box(stamp.quad))


def find_marks(
    transcriber: Transcriber, transcript: Transcript, picture: Picture, country: Country
) -> list[Mark]:
    """Return the first mark of each kind."""
    void_marks = chain(
        _find_void_marks(transcript, picture),
        find_coloured_stamps(transcriber, picture, transcript.detection.outline),
    )
    marks = [
        mark
        for mark in void_marks
        if not (country.has_crossings and notices.is_crossing(mark.text))
    ]
    for text_line in transcript.lines:
        if notices.is_signature_waiver(text_line.text):
            box = _get_box(transcript, picture, text_line)
            marks.append(Mark(kind="signature_on_file", text=text_line.text, box=box))
        if (
            text_line.line.field is Field.PAYEE
            and text_line.struck_probability > _MAX_STRUCK_PROBABILITY
        ):
            box = _get_box(transcript, picture, text_line)
            marks.append(Mark(kind="payee_struck_out", box=box))
    return list({mark.kind: mark for mark in reversed(marks)}.values())[::-1]


def find_validity_period(transcript: Transcript) -> Period | None:
    """Return the shortest period that the check states, in one row or two."""
    texts = (
        text
        for line in transcript.lines
        if line.line.field is not Field.MEMO
        for text in (
            line.text,
            *(f"{line.text} {row.text}" for row in _get_next_rows(transcript, line)),
        )
    )
    periods = filter(None, map(notices.parse_validity_period, texts))
    return min(periods, key=lambda period: period.add_to(date.min), default=None)
