"""Generate aliases of a name by rewrite rules.

Each rule gives its aliases a fixed weight, which ranks them and is not a probability.
"""

import re
from collections.abc import Iterator

from tellerline.names.abbreviations import LEGAL_FORMS, REGIONS, WORDS
from tellerline.names.pairing import get_given_name_variants
from tellerline.names.words import MAX_NAME_LENGTH, normalize_name, parse_name

WeightedAlias = tuple[str, float]
_SUBSTITUTIONS = {
    **{
        word: [
            (abbreviation, 0.3 if abbreviation == abbreviations[0] else 0.15)
            for abbreviation in abbreviations
        ]
        for word, abbreviations in (WORDS | REGIONS).items()
    },
    **{
        abbreviation: [(word, 0.4)]
        for word, abbreviations in reversed((REGIONS | WORDS).items())
        for abbreviation in abbreviations
    },
    **{word: [(abbreviation, 0.5)] for word, (abbreviation,) in LEGAL_FORMS.items()},
    **{abbreviation: [(word, 0.3)] for word, (abbreviation,) in LEGAL_FORMS.items()},
    "and": [("&", 0.6)],
    "&": [("and", 0.6)],
}
"""The weighted replacements of each lower-case word: its abbreviations or its expansion."""
_SUBSTITUTABLE_WORDS = "|".join(sorted(_SUBSTITUTIONS.keys() - {"&"}, key=len, reverse=True))
_SUBSTITUTABLE_PATTERN = re.compile(rf"&|\b(?:{_SUBSTITUTABLE_WORDS})\b\.?", re.IGNORECASE)
_REGION_CODES = {
    abbreviation for abbreviations in REGIONS.values() for abbreviation in abbreviations
}
_AMBIGUOUS_REGION_CODES = _REGION_CODES - {"co", "ny", "nyc", "us"}
"""Region codes that are expanded only in capitals, because many are also words ("in", "or")."""
_UPPER_CASE_REGION_CODES = _REGION_CODES - {"co", "calif", "mass"}
_COMMON_LEGAL_FORMS = (("Inc", 0.3), ("LLC", 0.06), ("Ltd", 0.06), ("Corp", 0.04), ("Co", 0.04))
"""The suffixes that may be appended to a name, each with its weight."""
_NAME_WITH_QUALIFIER = re.compile(r"(.+?) *(?:\((.+)\)| - (.+)|\b[dD]/?[bB]/?[aA] (.+))(.*)")
"""Matches "Name (qualifier)", "Name - qualifier" and "Name dba qualifier"."""
_EXPANDED_ALIAS_COUNT = 5
"""The number of top-ranked aliases to which a second rule is applied."""
_SECOND_RULE_WEIGHT_FACTOR = 0.8


def _substitute_words(name: str) -> Iterator[WeightedAlias]:
    """Yield `name` with one word abbreviated or spelt out."""
    for match in _SUBSTITUTABLE_PATTERN.finditer(name):
        word = match[0].rstrip(".")
        # "IN" and "OR" are state codes only if they start the name or the name is in mixed case.
        is_capitalized_code = word.isupper() and not (name.isupper() and match.start())
        if word.lower() in _AMBIGUOUS_REGION_CODES and not is_capitalized_code:
            continue
        for replacement, weight in _SUBSTITUTIONS[word.lower()]:
            if replacement in _UPPER_CASE_REGION_CODES or name.isupper():
                replacement = replacement.upper()
            elif replacement != "and":
                replacement = replacement.title()
            yield f"{name[: match.start()]} {replacement} {name[match.end() :]}", weight


def _rearrange_words(name: str) -> Iterator[WeightedAlias]:
    """Yield `name` with a legal form, an article or a qualifier added, removed or moved."""
    parsed, words = parse_name(name), name.split()
    if parsed.legal_forms:
        yield " ".join(words[:-1]), 0.8
    elif len(words) > 2 or not get_given_name_variants(words[0].lower()):
        yield from ((f"{name} {form}", weight) for form, weight in _COMMON_LEGAL_FORMS)
    if article := re.fullmatch(r"the (.+)|(.+), the", name, re.IGNORECASE):
        yield article[1] or article[2], 0.8
        yield (f"{article[1]}, The" if article[1] else f"The {article[2]}"), 0.3
    elif len(words) > 2 or parsed.legal_forms:
        yield f"The {name}", 0.08
    if qualifier_match := _NAME_WITH_QUALIFIER.fullmatch(name):
        yield f"{qualifier_match[1]} {qualifier_match[5]}", 0.7
        yield qualifier_match[2] or qualifier_match[3] or qualifier_match[4], 0.15
    if of_phrase := re.fullmatch(r"(.+?) of (?:the )?([^,]+)", name, re.IGNORECASE):
        yield f"{of_phrase[2]} {of_phrase[1]}", 0.12
    surname_first = re.fullmatch(r"([^,]+), ([^,]+)", name)
    if surname_first and not parsed.legal_forms and not article:
        surnames, given_names = surname_first[1].split(), surname_first[2].split()
        yield f"{surname_first[2]} {surname_first[1]}", 0.5
        yield f"{surname_first[1]}, {' '.join(given_names[:-1] or given_names)}", 0.45
        yield f"{' '.join(surnames[:-1] or surnames)}, {surname_first[2]}", 0.3
        yield f"{surname_first[1]}, {given_names[0]}", 0.3
    if len(parsed.core_words) > 2:
        yield "".join(word[0] for word in parsed.core_words).upper(), 0.1
        yield " ".join(words[:-1]), 0.1


def _vary_personal_name(name: str) -> Iterator[WeightedAlias]:
    """Yield a person's `name` with a nickname or an initial, shortened, or surname first."""
    given_name, *other_words = name.split()
    variants = get_given_name_variants(given_name.lower())
    if variants and 0 < len(other_words) < 3 and given_name.lower() not in REGIONS:
        for variant in sorted(variants, key=len)[:4]:
            yield f"{variant.title()} {' '.join(other_words)}", 0.2
        yield f"{given_name} {other_words[-1]}", 0.6
        yield f"{given_name[0]}. {other_words[-1]}", 0.25
        yield f"{other_words[-1]}, {' '.join([given_name, *other_words[:-1]])}", 0.15


def _apply_one_rule(name: str) -> list[WeightedAlias]:
    """Return the aliases that any single rule derives from `name`, by descending weight."""
    aliases = (*_substitute_words(name), *_rearrange_words(name), *_vary_personal_name(name))
    cleaned = (
        (re.sub(r" +([,.])", r"\1", " ".join(alias.split())).strip(" ,&-"), weight)
        for alias, weight in aliases
    )
    return sorted((alias for alias in cleaned if alias[0]), key=lambda alias: -alias[1])


def generate_rule_aliases(name: str) -> list[WeightedAlias]:
    """Return the aliases that one or two rules derive from `name`, by descending weight.

    An alias that differs from an earlier one only in case or punctuation is omitted.
    """
    name = " ".join(name[:MAX_NAME_LENGTH].split())
    if not (normalized_name := normalize_name(name)):
        return []
    one_rule_aliases = _apply_one_rule(name)
    two_rule_aliases = [
        (alias, _SECOND_RULE_WEIGHT_FACTOR * weight * parent_weight)
        for parent, parent_weight in one_rule_aliases[:_EXPANDED_ALIAS_COUNT]
        for alias, weight in _apply_one_rule(parent)
    ]
    aliases_by_key: dict[str, WeightedAlias] = {}
    for alias, weight in sorted(one_rule_aliases + two_rule_aliases, key=lambda alias: -alias[1]):
        aliases_by_key.setdefault(normalize_name(alias), (alias, weight))
    return [alias for key, alias in aliases_by_key.items() if key not in (normalized_name, "")]
