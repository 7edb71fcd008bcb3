"""Parsing of the notices on a check's face: void marks, signature waivers and validity periods."""

import re
from functools import lru_cache

from rapidfuzz import fuzz, process

from tellerline.checks.grammars.languages import LANGUAGES
from tellerline.checks.lattice import fold_text
from tellerline.domain.periods import Period

_VOIDING_PHRASES = [
    "void",
    "voided",
    "cancelled",
    "canceled",
    "non negotiable",
    "this is not a check",
    "not a check",
    "not a cheque",
    "do not cash",
    "do not pay",
    "stop payment",
    "payment stopped",
    "account closed",
    "insufficient funds",
    "file copy",
    "customer copy",
    "check copy",
    "copy not negotiable",
    "specimen",
    "counterfeit",
    "fraudulent item",
    "annule",
    "non negociable",
    "anulado",
    "cancelado",
    "annullato",
    "ungultig",
]
_AMBIGUOUS_WORDS = [
    "copy",
    "sample",
    "paid",
    "duplicate",
    "returned",
    "invalid",
    "not valid",
    "nsf",
    "nul",
]
"""These void a check as a stamp, but are also common in names, headings and small print."""
CROSSING = "not negotiable"
"""This phrase only restricts transfer if `Country.has_crossings`. Otherwise it voids a check."""
_MIN_SIMILARITY, _MIN_FUZZY_LENGTH = 84, 5
"""Text shorter than _MIN_FUZZY_LENGTH must match exactly, since noise often resembles "paid"."""
_MIN_OUTLINE_FONT_SIMILARITY = 75
MIN_STAMP_LENGTH, _MIN_STAMP_SIMILARITY = 4, 0.7
_RESTRICTION_WORDS = ("void", "valid", "days", "months", "year", "negotiable")
_MIN_LOOSE_SIMILARITY, _MIN_RESTRICTION_WORD_LENGTH = 62, 4
_VOIDING_WORD = re.compile(
    r"\bv[o0][i1l][d0](ed)?\b|cancell?ed|annule|an+ul+a[dt]o|cancelado|ungultig|not? ?(to )?exceed"
)
_CONDITION = re.compile(r"\b(after|if|unless|without|over|above|within|when|for more)\b")
_SIGNATURE_WAIVER = re.compile(
    "s.gnature.nf.le|nos.gnature(is)?(req|nec)|s.gnature(is)?not(req|nec)|preauthori[sz]ed|"
    "authori[sz]edby(the|your)?(drawer|depositor)"
)
_NUMBERS = {word: n for n, words in LANGUAGES["en"].numbers.items() for word in words}
_NUMBER_WORD = "|".join(sorted([*_NUMBERS, "hundred"], key=len, reverse=True))
_PERIOD = re.compile(
    r"(?:v[o0][i1l]d|valid|valable|\bnul\b|good|negotia|present|expire|stale|"
    r"(?:cash|deposit)(?=.{0,24}?(?:\bin\b|within|after))).{0,32}?"
    rf"((?<![\d,.])\d{{1,3}}|(?:(?:{_NUMBER_WORD})(?:[ -]|and){{0,3}})+)"
    r"\W{0,2}(?:\(\d+\) ?)?(?:calendar ?)?(day|jour|month|mois|year)"
)
_CROSSING_WORDS = re.compile("(ac|account)payee(only)?|^and|co$")
_PLAUSIBLE_DAYS, _PLAUSIBLE_MONTHS = range(14, 367), range(1, 25)


@lru_cache(maxsize=1024)
def _keep_letters(text: str) -> str:
    return re.sub("[^a-z]", "", fold_text(text).translate(str.maketrans("015", "ois")))


_PHRASE_LETTERS = list(map(_keep_letters, (*_VOIDING_PHRASES, CROSSING, *_AMBIGUOUS_WORDS)))


def _matches_any_phrase(text: str, phrases: list[str]) -> bool:
    """Return whether `text` is one of `phrases`, perhaps repeated or with a letter misread."""
    letters = re.sub(r"^(.{3,}?)\1+$", r"\1", _keep_letters(text))
    choices = [_keep_letters(phrase) for phrase in phrases]
    match = process.extractOne(letters, choices, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY)
    return match is not None and (len(letters) >= _MIN_FUZZY_LENGTH or letters in choices)


def is_disclaimer(text: str) -> bool:
    """Return whether `text` contains "not a check" or "not a cheque", as a pay stub does."""
    return "notache" in _keep_letters(text)


def is_crossing(text: str) -> bool:
    letters, crossing = _CROSSING_WORDS.sub("", _keep_letters(text)), _keep_letters(CROSSING)
    return fuzz.ratio(letters, crossing) > fuzz.ratio(letters, "nonnegotiable") > _MIN_SIMILARITY


def is_voiding(text: str, is_prominent: bool) -> bool:
    """Return whether a line whose whole text is `text` voids a check.

    `is_prominent` is true for a stamp, large text, or text in the signature's position.
    """
    if _CONDITION.search(fold_text(text)):
        return False
    parts = (
        [text, *re.split(r" [-*/] |[*,:;]", text)] if is_prominent else [text, *text.split(" - ")]
    )
    phrases = [*_VOIDING_PHRASES, CROSSING, *_AMBIGUOUS_WORDS * is_prominent]
    return any(_matches_any_phrase(part, phrases) for part in parts)


def measure_voiding_similarity(text: str) -> float:
    """Return, from 0 to 1, how much `text` resembles the nearest voiding phrase."""
    if _CONDITION.search(fold_text(text)):
        return 0.0
    _, similarity, _ = process.extractOne(_keep_letters(text), _PHRASE_LETTERS, scorer=fuzz.ratio)
    return similarity / 100


def resembles_voiding_stamp(text: str) -> bool:
    """Return whether `text` may be a voiding phrase, misread where a stamp overlaps other text."""
    return (
        len(text) >= MIN_STAMP_LENGTH and measure_voiding_similarity(text) >= _MIN_STAMP_SIMILARITY
    )


def is_voiding_signature(text: str) -> bool:
    """Return whether `text`, in the signature's position, voids a check.

    "Non-negotiable" is often printed there in an outline font, which is read less exactly.
    """
    is_similar = fuzz.ratio(_keep_letters(text), "nonnegotiable") >= _MIN_OUTLINE_FONT_SIMILARITY
    return is_similar or is_voiding(text, is_prominent=True)


def may_restrict_payment(text: str) -> bool:
    """Return whether `text` may be a misreading of a void mark or of a validity period."""
    words = map(_keep_letters, re.split(r"\W+", text))
    return measure_voiding_similarity(text) >= _MIN_LOOSE_SIMILARITY / 100 or any(
        process.extractOne(
            word, _RESTRICTION_WORDS, scorer=fuzz.ratio, score_cutoff=_MIN_LOOSE_SIMILARITY
        )
        for word in words
        if len(word) >= _MIN_RESTRICTION_WORD_LENGTH
    )


def starts_with_condition(text: str) -> bool:
    """Return whether `text` makes the row above it conditional, as "after 90 days" does."""
    return _CONDITION.match(fold_text(text)) is not None


def find_voiding_word(field_text: str) -> str | None:
    """Return the voiding word in `field_text`, which is a payee, date or amount, or None."""
    folded = fold_text(field_text)
    match = _VOIDING_WORD.search(folded)
    return match[0] if match and not starts_with_condition(folded[match.end() :].strip()) else None


def is_signature_waiver(text: str) -> bool:
    """Return whether `text` says that the check needs no signature."""
    return _SIGNATURE_WAIVER.search(_keep_letters(text)) is not None


def _parse_number(text: str) -> int:
    """Return the value of `text`: digits, or English words for a number under a thousand."""
    if text.isdigit():
        return int(text)
    value = 0
    for word in re.findall(_NUMBER_WORD, text):
        value = max(value, 1) * 100 if word == "hundred" else value + _NUMBERS[word]
    return value


def parse_validity_period(text: str) -> Period | None:
    """Return the period that `text` states, as in "void after 90 days"."""
    if not (match := _PERIOD.search(fold_text(text))):
        return None
    count = _parse_number(match[1])
    if match[2] in ("day", "jour"):
        return Period(days=count) if count in _PLAUSIBLE_DAYS else None
    months = count * (12 if match[2] == "year" else 1)
    return Period(months=months) if months in _PLAUSIBLE_MONTHS else None
