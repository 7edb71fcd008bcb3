"""Detection of a check whose currency may differ from that of the selected country.

Countries that share a language share amount grammars, so the currency is identified by the code
line's layout, or by the signs and words on the face.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from tellerline.checks.grammars.code_line import is_valid_code_line, split_code_line
from tellerline.checks.lattice import fold_text
from tellerline.checks.lines import AMOUNT, ON_US, Field
from tellerline.domain.countries import COUNTRIES, Country
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason

_COMMON_WORDS = {"real", "rm", "rs", "pound", "pounds", "dollar", "euro", "peso", "francs", "frs"}
_COMMON_WORDS |= {"aud", "cad", "cfp"}
"""These words count as currency indicators only in an amount or as a one-word caption."""
_LEGENDS = {
    "USD": ("usdollar", "dollarsus", "dollarseu", "fondsus", "uscurrency", "dolares", "dlls"),
    "CAD": ("canadiandollar", "canadianfunds", "fondscanadiens"),
    "CNY": ("cny", "rmb", "renminbi"),
    "NZD": ("nzd", "nz$", "newzealanddollars"),
}
"""Further indicators, which mark a check that is drawn in another currency than its country's."""
_QUALIFIERS = "account", "funds"
"""One of these after a common word makes it an indicator, as in "Euro account"."""
_MIN_PHRASE_LENGTH = 7
"""An indicator of several words and at least this many letters also counts in a long notice."""
_MAX_CAPTION_WORD_COUNT = 4
_MIN_WORD_LENGTH = 3
"""A shorter foreign indicator may be a misreading, so it is ignored beside an expected one, or
beside a valid on-us code line."""


@cache
def _index_currencies() -> Mapping[str, set[str]]:
    """Return the currency codes by indicator: a sign, a unit or a name, without spaces."""
    texts_by_code = {
        currency.code: (*currency.signs, *currency.units, *currency.names)
        for currency in (country.currency for country in COUNTRIES.values())
    }
    codes_by_indicator = defaultdict(set)
    for code, texts in (*texts_by_code.items(), *_LEGENDS.items()):
        for text in set(texts) - {"F"}:  # Noise is often misread as one letter.
            indicator = fold_text(text).replace(".", "")
            for qualifier in ("", *_QUALIFIERS) if indicator.isalpha() else ("",):
                codes_by_indicator[indicator + qualifier].add(code)
    return dict(codes_by_indicator)


def _find_indicators(field: Field, text: str) -> set[str]:
    """Return the currency indicators in `text`.

    Any indicator counts in an amount or a short caption, and none in the payee or the memo. In a
    name or a long notice, only a phrase such as "US funds" does.
    """
    if field in (Field.PAYEE, Field.MEMO):
        return set()
    words = re.findall(r"[a-z]{0,2}\$|[£€₹]|[a-z]+", fold_text(text).replace(".", ""))
    is_caption = field is Field.TEXT and len(words) <= _MAX_CAPTION_WORD_COUNT
    phrases = {"".join(words[i : i + count]) for count in (1, 2, 3) for i in range(len(words))}
    if not (is_caption or field in (Field.LEGAL_AMOUNT, Field.COURTESY_AMOUNT)):
        phrases = {phrase for phrase in phrases - set(words) if len(phrase) >= _MIN_PHRASE_LENGTH}
    if is_caption and sum(map(str.isalpha, words)) > 1:
        phrases -= _COMMON_WORDS
    return phrases & _index_currencies().keys()


def _find_confusable_countries(country: Country, code_line: str) -> list[Country]:
    """Return the countries with another currency whose language and code line layout also fit."""
    languages = {name[:2] for name in country.languages}
    return [
        other
        for other in COUNTRIES.values()
        if other.currency.code != country.currency.code
        and any(name[:2] in languages for name in other.languages)
        and (
            country.code_line == "whole"
            if other.code_line == "whole"
            else is_valid_code_line(split_code_line(code_line, other), other)
        )
    ]


def find_currency_reason(
    country: Country, lines: Iterable[tuple[Field, str]], code_line: str
) -> Reason | None:
    """Return a reason if `lines`, (field, text) pairs, do not confirm the currency of `country`."""
    codes_by_indicator, code = _index_currencies(), country.currency.code
    foreign_code = country.foreign_transaction_code
    if foreign_code and re.search(rf"{ON_US} ?{foreign_code} ?($|{AMOUNT})", code_line):
        message = f"The code line's transaction code {foreign_code} marks a check not in {code}."
        return Reason(code=ReasonCode.CURRENCY_UNSURE, message=message)
    indicators = sorted(set().union(*(_find_indicators(field, text) for field, text in lines)))
    matching_codes = [
        codes_by_indicator[text] for text in indicators if code in codes_by_indicator[text]
    ]
    is_confirmed = bool(matching_codes) or (
        country.code_line == "on_us"
        and is_valid_code_line(split_code_line(code_line, country), country)
    )
    foreign_indicators = [
        text
        for text in indicators
        if code not in codes_by_indicator[text]
        and (len(text) >= _MIN_WORD_LENGTH or not is_confirmed)
    ]
    if foreign_indicators:
        indicator = foreign_indicators[0]
        message = f'The check says "{indicator}", and is read under {country.code} as {code}.'
        return Reason(code=ReasonCode.CURRENCY_UNSURE, message=message)
    # An on-us code line confirms the country: its routing number has a checksum or a dash that
    # other countries' code lines lack.
    if country.code_line == "on_us":
        return None
    for other_country in _find_confusable_countries(country, code_line):
        if all(other_country.currency.code in codes for codes in matching_codes):
            message = (
                f"Nothing shows that the check is in {code} and not {other_country.currency.code}."
            )
            return Reason(code=ReasonCode.CURRENCY_UNSURE, message=message)
    return None
