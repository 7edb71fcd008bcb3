"""Numbers outside the code line: an Indian account, and a French RLMC key (check digits)."""

import re

from tellerline.checks.assignment import is_same_row
from tellerline.checks.layout import PAGE_SIZE
from tellerline.checks.lines import ENTRY_FIELDS, Field, Line
from tellerline.checks.transcription import TextLine, Transcript

_ACCOUNT_NUMBER = re.compile(r"\D{0,14}(\d ?){9,18}\W{0,3}")
_ACCOUNT_CAPTION = re.compile(r"(?i)\ba.?c\W*no|\ba/c|account")
_KEY = re.compile(r"\((\d\d)\)")


def _has_account_caption(transcript: Transcript, number: TextLine) -> bool:
    return any(
        _ACCOUNT_CAPTION.search(other.text)
        and other.line.left <= number.line.left
        and is_same_row(other.line, number.line)
        for other in transcript.lines
    )


def find_account_line(transcript: Transcript) -> Line | None:
    """Return the line of the account number: beside its caption, or alone in its usual area."""
    numbers = [
        text_line
        for text_line in transcript.lines
        if text_line.line.field not in (*ENTRY_FIELDS, Field.MICR)
        and _ACCOUNT_NUMBER.fullmatch(text_line.text)
    ]
    width, height = PAGE_SIZE
    matches = [
        text_line for text_line in numbers if _has_account_caption(transcript, text_line)
    ] or [
        text_line
        for text_line in numbers
        if text_line.line.left < width / 3 and 0.4 < text_line.line.left_y / height < 0.65
    ]
    return matches[0].line if len(matches) == 1 else None


def find_printed_key(transcript: Transcript) -> str | None:
    """Return the RLMC key (two digits in parentheses), or None unless there is exactly one."""
    keys = [match[1] for text_line in transcript.lines if (match := _KEY.fullmatch(text_line.text))]
    return keys[0] if len(keys) == 1 else None
