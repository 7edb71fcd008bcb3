"""Decoding of each field's posteriors into a hypothesis, under that field's grammar."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from tellerline.checks.amounts import decode_amounts
from tellerline.checks.grammars.free_text import SpellingModel
from tellerline.checks.hypotheses import (
    FieldHypothesis,
    LinePosteriors,
    decode_code_line,
    decode_date,
    decode_face_account,
    decode_free_text,
    decode_listed_payee,
)
from tellerline.checks.lines import Field
from tellerline.domain.countries import get_country
from tellerline.domain.options import Options
from tellerline.names.search import NameList

PayeeLookup = Callable[[str, str], NameList | None]
"""Maps (account, serial) to the list of expected payees, or to None if there is no list."""
_FREE_TEXT_FIELDS = (
    Field.PAYEE,
    Field.PAYER_NAME,
    Field.PAYER_ADDRESS,
    Field.BANK_NAME,
    Field.MEMO,
    Field.NUMBER,
)


class FieldDecoder:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._get_spelling = cache(partial(SpellingModel, files["spelling.npz"]))

    def decode(
        self,
        posteriors: Mapping[Field, LinePosteriors],
        options: Options,
        get_payees: PayeeLookup,
        face_account: LinePosteriors | None = None,
        printed_key: str | None = None,
    ) -> dict[str, FieldHypothesis]:
        """Return hypotheses by the result's field names, and `listed_payee` for a listed name."""
        country, spelling = get_country(options.country), self._get_spelling(options.country)
        lines = {
            f: line for f, line in posteriors.items() if any(map(str.isalnum, line.get_text()))
        }
        figures, words = lines.get(Field.COURTESY_AMOUNT), lines.get(Field.LEGAL_AMOUNT)
        hypotheses = dict(decode_amounts(figures, words, country))
        for field in _FREE_TEXT_FIELDS:
            if field in lines and (text := decode_free_text(field, lines[field], spelling)).value:
                hypotheses[field] = text
        if Field.DATE in lines:
            hypotheses["date"] = decode_date(lines[Field.DATE], country, options.as_of)
        if Field.MICR in lines:
            number = hypotheses["number"].value if "number" in hypotheses else None
            hypotheses.update(decode_code_line(lines[Field.MICR], country, number, printed_key))
        if country.is_account_on_face and "account" in hypotheses:
            hypotheses["short_account"] = hypotheses.pop("account")
        if face_account:
            hypotheses["account"] = decode_face_account(face_account, spelling)
        account, serial = (
            hypotheses[name].value if name in hypotheses else "" for name in ("account", "serial")
        )
        payees = get_payees(account, serial) if "payee" in hypotheses else None
        if payees and (listed_payee := decode_listed_payee(lines[Field.PAYEE], payees)):
            hypotheses["listed_payee"] = listed_payee
        return hypotheses
