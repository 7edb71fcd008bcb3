"""Locate the fields of the detail records: checks, returns and credits."""

import re
from typing import NamedTuple

from tellerline.x9.framing import parse_number

Layout = dict[str, slice]


def _make_layout(**spans: tuple[int, int]) -> Layout:
    return {name: slice(*span) for name, span in spans.items()}


_CHECK_LAYOUT = _make_layout(
    auxiliary=(2, 17), routing=(18, 27), on_us=(27, 47), amount=(47, 57), sequence=(57, 72)
)
# The layouts by record type: 25 is a check, 31 a return, and 62 a credit.
_LAYOUTS = {
    "25": _CHECK_LAYOUT,
    "31": _make_layout(
        routing=(2, 11), on_us=(11, 31), amount=(31, 41), reason=(41, 42), sequence=(53, 68)
    ),
    "62": _CHECK_LAYOUT | _make_layout(amount=(47, 61), sequence=(61, 76)),
}
# Record 61 was never standardised: some banks put a usage indicator or the amount first.
_CREDIT_LAYOUTS = (
    _CHECK_LAYOUT,
    {name: slice(span.start + 1, span.stop + 1) for name, span in _CHECK_LAYOUT.items()},
    _make_layout(amount=(2, 14), on_us=(14, 31), routing=(37, 46), sequence=(61, 76)),
)
DETAIL_TYPES = frozenset([*_LAYOUTS, "61"])
_MAX_PLAUSIBLE_CENTS = 10**10
_CHECKSUM_WEIGHTS = (3, 7, 1) * 3


class _LayoutEvidence(NamedTuple):
    """How well a credit record (type 61) fits a layout. Fields are in order of importance."""

    has_routing_digits: bool
    has_amount_digits: bool
    has_plausible_amount: bool
    minor_evidence_count: int


def is_deposit_routing(routing: str) -> bool:
    """Return whether `routing` is a bank's internal number for deposit tickets."""
    return re.fullmatch(r"5\d{8}", routing) is not None


def _has_valid_checksum(routing: str) -> bool:
    if not routing.isdecimal() or not int(routing):
        return False
    return (
        sum(int(digit) * weight for digit, weight in zip(routing, _CHECKSUM_WEIGHTS, strict=True))
        % 10
        == 0
    )


def _score_layout(text: str, layout: Layout) -> _LayoutEvidence:
    routing, amount, sequence = (text[layout[name]] for name in ("routing", "amount", "sequence"))
    minor_evidence = [
        is_deposit_routing(routing) or _has_valid_checksum(routing),
        sequence.isspace() or parse_number(sequence) is not None,
        # Every layout has a letter or a blank here: the documentation type.
        not text[layout["sequence"].stop].isdecimal(),
    ]
    return _LayoutEvidence(
        re.fullmatch("[0-9-]{9}", routing) is not None,
        amount.isdecimal(),
        0 < (parse_number(amount) or 0) < _MAX_PLAUSIBLE_CENTS,
        sum(minor_evidence),
    )


def find_layouts(text: str) -> list[Layout]:
    """Return the layout of the detail record `text`. For type 61, return all that score best."""
    if layout := _LAYOUTS.get(text[:2]):
        return [layout]
    scores = [_score_layout(text, layout) for layout in _CREDIT_LAYOUTS]
    best_score = max(scores)
    return [
        layout for layout, score in zip(_CREDIT_LAYOUTS, scores, strict=True) if score == best_score
    ]
