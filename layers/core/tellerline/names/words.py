"""Parse a name into words, and separate those that identify the party from the rest."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from anyascii import anyascii
from cleanco.termdata import terms_by_type

from tellerline.names.abbreviations import LEGAL_FORMS, SPELT_NUMBERS, WORDS

MAX_NAME_LENGTH = 300
_MAX_WORDS = 24
_STOP_WORDS = frozenset(["the", "of", "and", "for"])
_PARTICLES = frozenset(["in", "at", "on", "to", "de", "du", "des", "la", "le", "les", "et"])
_MID_NAME_LEGAL_FORMS = ("inc", "llc", "ltd", "corp", "incorporated")
_UNAMBIGUOUS_SHORT_LEGAL_FORMS = ("co", "lp", "pc")
_TITLES = frozenset(["mr", "mrs", "ms", "miss", "dr", "messrs", "shri", "smt", "mme"])
# Merges similar consonants, and deletes vowels, because transliterations differ in both.
_CONSONANT_CLASSES = str.maketrans("cqgjzwfdpm", "kkkjsvvtbm", "aeiouyh")
_DIGRAPHS = (
    ("ph", "f"),
    ("dzh", "j"),
    ("dj", "j"),
    ("zh", "j"),
    ("tch", "ch"),
    ("ts", "t"),
    ("x", "ks"),
)
_ABBREVIATED_PHRASE = re.compile(
    "|".join(rf"\b{words}\b" for words in sorted(WORDS, key=len, reverse=True) if " " in words)
)


@cache
def _load_legal_forms() -> dict[str, str]:
    """Return the usual abbreviation for each spelling of a legal form."""
    terms = {
        re.sub(r"[./]", "", term).strip() for group in terms_by_type.values() for term in group
    }
    forms = {term: term for term in (*terms, "pty", "sdn", "na", "pvt", "ltee") if term.isalpha()}
    return forms | {word: abbreviation for word, (abbreviation,) in LEGAL_FORMS.items()}


def normalize_name(name: str) -> str:
    """Return `name` without case, accents, spaces or punctuation."""
    return re.sub(r"[^a-z0-9&]", "", anyascii(name).lower())


@lru_cache(maxsize=200_000)
def encode_phonetic(word: str) -> str:
    """Return the phonetic key of `word`: its consonants, with similar ones merged."""
    for digraph, replacement in _DIGRAPHS:
        word = word.replace(digraph, replacement)
    return re.sub(
        r"(.)\1+", r"\1", "a" * (word[:1] in "aeiouy") + word.translate(_CONSONANT_CLASSES)
    )


@dataclass(frozen=True, slots=True)
class ParsedName:
    """A name's words, grouped by their role in identifying the party."""

    words: tuple[str, ...]
    """Every word, in order, in lower-case ASCII."""
    core_words: tuple[str, ...]
    """The identifying words: `words` without titles, legal forms, particles and stop words."""
    legal_forms: frozenset[str]
    """The abbreviated company suffixes, such as "inc" and "llc"."""
    phonetic_keys: tuple[str, ...]
    """The phonetic key of each word in `core_words`."""
    titles: frozenset[str]
    particles: frozenset[str]
    """The _PARTICLES that were removed from `core_words`, such as "de" in "Jan de Vries".

    A particle that starts or ends the name, as in "Kevin Le", stays in `core_words` instead.
    """
    surname_word_count: int
    """How many core words precede the comma of "SURNAME, Given", or 0 for any other form."""


def _split_words(text: str) -> list[str]:
    """Return the lower-case ASCII words of `text`, with numbers and known phrases normalized."""
    text = anyascii(text[:MAX_NAME_LENGTH]).lower()
    text = re.sub(r"['`]", "", text).replace("&", " and ").replace("+", " and ")
    # Join a dotted abbreviation, such as U.S.A. or L.L.C., into one word.
    text = re.sub(r"\b(?:[a-z]\.){1,5}[a-z]\b", lambda dotted: dotted[0].replace(".", ""), text)
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text)
    text = _ABBREVIATED_PHRASE.sub(lambda phrase: WORDS[phrase[0]][0], text)
    words = re.findall(r"[a-z]+|\d+", text)[:_MAX_WORDS]
    return [
        word.lstrip("0") or "0" if word.isdigit() else SPELT_NUMBERS.get(word, word)
        for word in words
    ]


def parse_name(text: str) -> ParsedName:
    """Split `text` into words, and separate its titles, legal forms, particles and stop words."""
    words, forms = _split_words(text), _load_legal_forms()
    titles = frozenset(words[:1]) & _TITLES if len(words) > 1 else frozenset()
    remaining = list(words[len(titles) :])
    legal_forms: set[str] = set()
    # A two-letter legal form such as "Sa" may be a surname, so it needs two words before it.
    while (
        len(remaining) > 1
        and remaining[-1] in forms
        and (
            len(remaining) > 2
            or len(remaining[-1]) > 2
            or remaining[-1] in _UNAMBIGUOUS_SHORT_LEGAL_FORMS
        )
    ):
        legal_forms.add(forms[remaining.pop()])
    # The common legal forms also occur in the middle of a name: "Acme Inc. Pension Fund".
    legal_forms.update(forms[word] for word in remaining[1:] if word in _MID_NAME_LEGAL_FORMS)
    core_words = [
        word
        for index, word in enumerate(remaining)
        if not (index and word in _MID_NAME_LEGAL_FORMS) and word not in _STOP_WORDS
        # A particle is kept as the first or last word: "AT and T", "Kevin Le".
        if word not in _PARTICLES or index in (0, len(remaining) - 1)
    ] or words
    particles = _PARTICLES.intersection(remaining).difference(core_words)
    surname, comma, _ = text.partition(",")
    is_surname_first = bool(comma) and not legal_forms
    return ParsedName(
        tuple(words),
        tuple(core_words),
        frozenset(legal_forms),
        tuple(map(encode_phonetic, core_words)),
        titles,
        particles,
        sum(word in core_words for word in _split_words(surname)) if is_surname_first else 0,
    )


def get_numbers(name: ParsedName) -> list[str]:
    return [word for word in name.words if word.isdigit()]


def is_equal_after_normalization(a: str, b: str) -> bool:
    """Return whether two names differ only in case, spaces and punctuation.

    Their numbers must be equal too, so "1-23" does not match "12-3".
    """
    return normalize_name(a) == normalize_name(b) != "" and re.findall(r"\d+", a) == re.findall(
        r"\d+", b
    )
