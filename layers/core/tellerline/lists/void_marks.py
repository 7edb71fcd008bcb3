"""Detect a void or a stop payment in any column of a file of issued checks.

An undetected void would let the check be paid, so an ambiguous cell raises ValueError.
"""

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

from tellerline.tables.cells import BOOLEAN_WORDS, parse_boolean
from tellerline.tables.reading import normalize_heading


class ColumnRole(Enum):
    """How a column's cells can indicate that a check is void."""

    VOID_FLAG = auto()
    """A column headed Void, Stop or Cancel, which holds a boolean or a status."""
    VOID_DETAIL = auto()
    """The date, reason or author of a void. Any value except _EMPTY_VALUE means void."""
    VALID_FLAG = auto()
    """A boolean column headed Active or Valid. False means that the check is void."""
    STATUS = auto()
    """The check's state, such as issued, cleared or void."""
    ACTION = auto()
    """An instruction to the bank, such as to add or delete the check."""
    TYPE = auto()
    """A code that may be an instruction, or the name of a kind of payment."""
    NAME = auto()
    """A name, such as the payee's, to which a word such as "VOID" may be appended."""
    INITIAL = auto()
    """A person's initial. In this column "V" does not mean void."""
    TEXT = auto()
    """Any other column, such as a memo."""


_VOID_HEADING = re.compile("void(?!after)|cancel|(?<!mail)stop")
_OTHER_VOID_HEADING = re.compile("(?:is|on)?(?:deleted?|reversed|revoked|spoiled|stale|hold|lost)")
_VALID_HEADING = re.compile("(?:is)?(?:active|valid)")
_DETAIL_HEADING = re.compile("date|reason|time|(?:ed|led)(?:by|on|at)$")
_ACTION_HEADING = re.compile(
    r"(?:issue|check|record|item|bank)?action(?:code|type|indicator)?|operation"
)
_TYPE_HEADING = re.compile(
    r"(?:record|rec|transaction|trans?|txn|trx|issued?|check|cheque|item|entry|payment|detail)?"
    r"(?:type|code|indicator|ind|flag)(?:code)?|iv|issued?|transaction|disposition"
)
_INITIAL_HEADING = re.compile("initials?$|^mi$|middle")
# Columns whose single letters are not void codes, such as cleared or reconciled marks.
_NOT_A_CODE_HEADING = re.compile("clr|clear|reconcil|print|1099")

_VOID_CODES = frozenset(["v", "vd", "s", "sp", "stp", "cx", "del"])
_VOID_STATUS = re.compile(
    r"\b(?:void|cancel|stop|delet|remov|revers|revok|spoil|stale|lost|stolen|hold|replaced|annul|anul)"
)
_ISSUED_STATUS = re.compile(
    r"i|is|iss|issued?|add(?:ed)?|new|open|outstanding|printed|active|uncleared|cleared|paid"
    r"|(?:un)?reconciled|posted|mailed|sent|released|approved"
)
# The short codes that mean "issued", by column role. In an Action column R may mean "remove", and
# in a Status column A may mean "annulled".
_ISSUED_CODES = {
    ColumnRole.VOID_FLAG: ("r",),
    ColumnRole.STATUS: ("r", "o"),
    ColumnRole.ACTION: ("a",),
    ColumnRole.TYPE: ("a", "ck", "chk", "chq", "pmt", "pay", "ap", "pr", "tax", "ach", "eft"),
}
_MAX_CODE_LENGTH = 3
_EMPTY_VALUE = re.compile(r"[\W0]*|n/?a|none|null")

_VOID_WORD = (
    r"(?:void(?:ed)?|cancel(?:l?ed)?|stop(?:ped)?(?:[ -]?(?:payment|pay|pmt|pymt))?|spoil(?:ed|t)"
    r"|(?:do not|don.t) (?:pay|honou?r|cash|release)|revoked|stolen|annul[ée]|anulado)"
)
_NEUTRAL_WORD = (
    r"(?:check|cheque|chk|payment|this|was|is|has|been|on|placed|requested|issued|and|reissued"
    r"|(?:per|by) \w+|[\d/.]+)"
)
"""Words that may surround a void word without changing its meaning: "this check was voided"."""
_VOID_CLAUSE = re.compile(rf"(?:{_NEUTRAL_WORD} )*{_VOID_WORD}(?: {_NEUTRAL_WORD})*")
_CLAUSE_SEPARATOR = re.compile(r"\s*(?:[,;:!*()\[\]\n\u2013\u2014]|\s-|-\s|\.(?!\d))+\s*")
_LEADING_VOID = re.compile(r"\W*(?:void|voided|cancell?ed|stop payment)\b")
_TRAILING_VOID = re.compile(r"\b(?:void|voided|cancell?ed|stopped|stop payment)\W*$")
_POSSIBLE_VOID = re.compile(
    rf"\b(?:{_VOID_WORD}|void\w*|stp|s/p|on hold|deleted|destroyed|invalid|reversed"
    r"|replaced (?:by|with)|re-?issued as"
    r"|lost(?= in | che|\W*$))\b"
)
_NON_VOID_PHRASE = re.compile(
    r"\bvoid (?:after|if not|unless) |\bstop[ -](?:signs?|lights?|loss|valves?|(?:&|and|n) )"
    r"|\b(?:bus|truck|pit|rest|one|1|non|door|back|mail|transit|tram|last|first|quick)[ -]stop\b"
)
"""Phrases that contain a void word but do not void a check: "void after 90 days", "bus stop"."""
_VOID_TITLE = re.compile(
    r"(?:(?:void(?:s|ed)?|stop(?:s|ped)?|cancel(?:l?ed)?|payments?|pays?|pmts?|checks?|cheques?"
    r"|orders?|list|log|report|register|file|copy|all|as|of|for|jan(?:uary)?|feb(?:ruary)?"
    r"|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?) ?)+"
)
# Matches inside a word too, as in "achstops", except in "avoid" and "Christopher".
_TITLE_VOID_WORD = re.compile(r"(?<!\ba)void(?! after)|cancel|(?<!ri)stop")
_EXPLICIT_ISSUED_STATUS = re.compile(
    r"no?|false|0|i|iss|issued?|outstanding|paid|(?:un)?(?:cleared|reconciled)"
)


def get_column_role(heading: str, values: Collection[str]) -> ColumnRole:
    """Return the role of a column, from its `heading` and its distinct lower-case `values`."""
    heading = normalize_heading(heading)
    if _VOID_HEADING.search(heading):
        return ColumnRole.VOID_DETAIL if _DETAIL_HEADING.search(heading) else ColumnRole.VOID_FLAG
    if _OTHER_VOID_HEADING.fullmatch(heading):
        return ColumnRole.VOID_FLAG
    if _VALID_HEADING.fullmatch(heading):
        return ColumnRole.VALID_FLAG
    if "status" in heading and "date" not in heading:
        return ColumnRole.STATUS
    if _ACTION_HEADING.fullmatch(heading):
        return ColumnRole.ACTION
    if _INITIAL_HEADING.search(heading):
        return ColumnRole.INITIAL
    is_letter_code = all(len(value) < 2 for value in values) and not {*"scdx"}.isdisjoint(values)
    if _TYPE_HEADING.fullmatch(heading) or (
        is_letter_code and not _NOT_A_CODE_HEADING.search(heading)
    ):
        return ColumnRole.TYPE
    is_name = re.search("name|payee|vendor", heading) and not re.search(
        "note|memo|comment", heading
    )
    return ColumnRole.NAME if is_name else ColumnRole.TEXT


def _normalize_title(title: str) -> str:
    """Return the lower-case words of `title`, with camel case split and without digits."""
    text = re.sub("(?<=[a-z])(?=[A-Z])", " ", re.sub("[&+]", " and ", title))
    return " ".join(re.findall(r"[^\W\d_]+", text.lower()))


def is_void_title(title: str) -> bool:
    """Return whether a file name or a title, such as "Stop payments", voids every row.

    "Voids and stops" does, and "Checks and voids" does not.
    """
    return all(
        _VOID_TITLE.fullmatch(part) and _TITLE_VOID_WORD.search(part)
        for part in _normalize_title(title).split(" and ")
    )


def has_void_word(title: str) -> bool:
    """Return whether a file name or a title might mean that every row is void."""
    words = _normalize_title(title)
    return bool(_TITLE_VOID_WORD.search(words)) or any(map(mentions_void, (title, words)))


def is_issued_mark(cell: str) -> bool:
    """Return whether the status in `cell` can only mean that the check is not void.

    "Active", "open" and "add" do not qualify, since they may describe a stop payment order.
    """
    return bool(_EXPLICIT_ISSUED_STATUS.fullmatch(cell.lower()))


def _has_void_clause(text: str) -> bool:
    clauses = (" ".join(clause.split()) for clause in _CLAUSE_SEPARATOR.split(text))
    return bool(_LEADING_VOID.match(text)) or any(map(_VOID_CLAUSE.fullmatch, clauses))


@lru_cache(maxsize=1024)
def mentions_void(cell: str) -> bool:
    """Return whether free text might refer to a void or a stop payment."""
    text = cell.lower()
    return bool(
        _POSSIBLE_VOID.search(text) and _POSSIBLE_VOID.search(_NON_VOID_PHRASE.sub("_", text))
    )


def _is_void_code(role: ColumnRole, cell: str) -> bool:
    """Return whether the code in `cell` means void. Raise ValueError if it is unknown."""
    code = cell.lower()
    if code in _VOID_CODES or _VOID_STATUS.search(code):
        return True
    if _ISSUED_STATUS.fullmatch(code) or code in _ISSUED_CODES[role]:
        return False
    if role in (ColumnRole.VOID_FLAG, ColumnRole.STATUS) and code in BOOLEAN_WORDS:
        return parse_boolean(code)
    if role is ColumnRole.TYPE and len(code) > _MAX_CODE_LENGTH:
        return False
    raise ValueError(f"{cell!r} is unclear: write issued or void")


def is_void_mark(role: ColumnRole, cell: str) -> bool:
    """Return whether `cell` clearly voids its check. Raise ValueError for an unknown code."""
    text = cell.lower()
    if role in (ColumnRole.NAME, ColumnRole.INITIAL, ColumnRole.TEXT):
        if not mentions_void(text):
            return text == "v" and role is not ColumnRole.INITIAL
        is_marked_name = role is ColumnRole.NAME and bool(_TRAILING_VOID.search(text))
        return is_marked_name or _has_void_clause(_NON_VOID_PHRASE.sub("_", text))
    if role is ColumnRole.VALID_FLAG:
        return not parse_boolean(cell)
    if role is ColumnRole.VOID_DETAIL:
        return not _EMPTY_VALUE.fullmatch(text)
    if role is ColumnRole.VOID_FLAG and text in ("-", "n/a"):
        return False
    return bool(text) and _is_void_code(role, cell)
