"""Country-specific amounts, dates, code (MICR) lines and currencies.

`figures` is the amount in digits, and `words` is the amount spelled out.
"""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words

from tellerline.checks.amounts import decode_amounts, reconcile_amounts
from tellerline.checks.currencies import find_currency_reason
from tellerline.checks.grammars.code_line import is_valid_code_line, read_code_line, split_code_line
from tellerline.checks.grammars.dates import read_date
from tellerline.checks.grammars.figures import read_courtesy_amount
from tellerline.checks.grammars.words import read_legal_amount
from tellerline.checks.hypotheses import LinePosteriors
from tellerline.checks.lines import Field
from tellerline.domain.countries import COUNTRIES
from tellerline.domain.periods import Period
from tellerline.domain.result import Check, Reading
from tellerline.rules.duplicates import build_presentment
from tellerline.rules.required_fields import find_unread_fields
from tests.specimens import build_slots

BRAZILIAN_LINE = "¦23704948¦ 0180017935¦ 377506100112¦"
FRENCH_LINE = "¦0000097 ¦075000004908¦ 123456789012¦"
US_LINE, BRITISH_LINE = "⑆123456780⑆ 5501234567⑈ 1044", "⑈000123⑈ 20⑉4512⑆ 12345678⑈"
HONG_KONG_LINE = "⑈000123⑈ 004⑉567⑆ 123456789⑈"


def build_reading(value, confidence=0.99):
    return Reading(value=value, confidence=confidence, accepted=confidence > 0.9)


@pytest.mark.parametrize(
    ("country_code", "language", "template"),
    [
        ("BR", "pt_BR", "{} reais e {} centavos"),
        ("PT", "pt", "{} euros e {} cêntimos"),
        ("MX", "es", "{} pesos con {} centavos"),
        ("IT", "it", "{} euro e {} centesimi"),
        ("DE", "de", "{} Euro und {} Cent"),
        ("BE", "fr_BE", "{} euros et {} cents"),
        ("TH", "en", "{} baht and {} satang"),
    ],
)
@settings(max_examples=25)
@given(st.integers(1, 999_999_999) | st.integers(1, 9999), st.integers(1, 99))
def test_legal_amounts_round_trip_in_each_language(
    country_code, language, template, whole_units, cents_part
):
    text = template.format(*(num2words(n, lang=language) for n in (whole_units, cents_part)))
    ranking = read_legal_amount(build_slots(text), COUNTRIES[country_code])
    assert ranking.best == 100 * whole_units + cents_part
    assert ranking.probabilities[ranking.best] > 0.9
    assert ranking.misfit < 2


@pytest.mark.parametrize(
    ("country_code", "figures", "words", "cents"),
    [
        ("BR", "R$ (1.285,00)", "(HUM MIL, DUZENTOS E OITENTA E CINCO REAIS)", 128500),
        ("BR", "#2.000.000,00#", "dois milhões de reais", 200000000),
        ("MX", "$21,500.50", "Veintiún mil quinientos pesos 50/100 M.N.", 2150050),
        ("IT", "€ 1.188,05", "Millecentottantotto/05", 118805),
        ("DE", "1.230,-", "Eintausendzweihundertdreißig", 123000),
        ("BE", "97,00 EUR", "nonante-sept euros", 9700),
        ("NC", "12.500 F", "douze mille cinq cents francs CFP", 1250000),
        ("HK", "HK$1,200.00", "One thousand two hundred only", 120000),
    ],
)
def test_local_amount_formats_are_parsed(country_code, figures, words, cents):
    assert read_courtesy_amount(build_slots(figures), COUNTRIES[country_code]).best == cents
    assert read_legal_amount(build_slots(words), COUNTRIES[country_code]).best == cents


def decode_amount_texts(country_code, figures, words):
    lines = (LinePosteriors([build_slots(text)], [], 0.99) for text in (figures, words))
    return dict(decode_amounts(*lines, COUNTRIES[country_code]))


@pytest.mark.parametrize(
    ("country_code", "words", "is_confirmed"),
    [
        ("DE", "zweihundert", True),
        ("DE", "zweihundert 60/100", False),
        ("DE", "dreihundert", False),
        ("IT", "duecento", False),
    ],
)
def test_the_legal_amount_may_omit_cents_only_in_some_countries(country_code, words, is_confirmed):
    amount = decode_amount_texts(country_code, "200,50", words)["amount"]
    assert (amount.value == "200.50" and not amount.is_vetoed) == is_confirmed


def test_a_legal_amount_in_an_unsupported_script_is_ignored():
    assert decode_amount_texts("TH", "1,500.00", "wuiiwuwnseuunnou").keys() == {"courtesy_amount"}


@pytest.mark.parametrize(
    ("country_code", "declared", "is_accepted"),
    [("TH", None, False), ("TH", "1500", True), ("TH", "150", False), ("US", "1500", False)],
)
def test_a_declared_amount_replaces_a_legal_amount_in_an_unsupported_script(
    country_code, declared, is_accepted
):
    readings = {"courtesy_amount": build_reading("1500.00")}
    amount, reasons = reconcile_amounts(
        readings, COUNTRIES[country_code], declared and Decimal(declared)
    )
    assert (amount.accepted, not reasons) == (is_accepted, is_accepted)


@pytest.mark.parametrize(
    ("country_code", "text"),
    [
        ("BR", "São Paulo, 10 de novembro de 2026"),
        ("PT", "2026-11-10"),
        ("MX", "10 de noviembre del 2026"),
        ("IT", "Roma, lì 10/11/26"),
        ("DE", "Köln, den 10. November 2026"),
        ("TH", "10/11/2569"),
        ("TH", "10/11/69"),
        ("TH", "10/11/26"),
    ],
)
def test_local_date_formats_are_parsed(country_code, text):
    ranking = read_date(build_slots(text), COUNTRIES[country_code], date(2027, 1, 4))
    assert ranking.probabilities[date(2026, 11, 10)] > 0.9
    assert ranking.misfit < 3


@pytest.mark.parametrize(
    ("start", "period", "expected"),
    [
        ("2026-08-31", Period(months=6), "2027-02-28"),
        ("2026-07-04", Period(months=6), "2027-01-04"),
        ("2027-02-28", Period(months=12, days=8), "2028-03-07"),
        ("2027-01-01", Period(days=10**9), "9999-12-31"),
    ],
)
def test_periods_count_calendar_months(start, period, expected):
    assert period.add_to(date.fromisoformat(start)).isoformat() == expected


def test_a_brazilian_code_line_is_split_into_routing_serial_and_account():
    parts = split_code_line(BRAZILIAN_LINE, COUNTRIES["BR"])
    assert (parts.routing, parts.serial, parts.account) == ("2370494", "001793", "7750610011")
    assert is_valid_code_line(parts, COUNTRIES["BR"])


def test_a_brazilian_code_line_with_any_wrong_digit_is_invalid():
    for index, char in enumerate(BRAZILIAN_LINE):
        if char.isdigit():
            line = f"{BRAZILIAN_LINE[:index]}{(int(char) + 3) % 10}{BRAZILIAN_LINE[index + 1 :]}"
            assert not is_valid_code_line(split_code_line(line, COUNTRIES["BR"]), COUNTRIES["BR"])


def test_the_french_check_key_resolves_an_uncertain_digit_and_a_wrong_key_is_invalid():
    key = next(
        candidate_key
        for candidate_key in range(1, 98)
        if (int("0000097075000004908123456789012") * 100 + candidate_key) % 97 == 0
    )
    uncertain_line = build_slots(FRENCH_LINE[:-2], {"7": 0.6, "2": 0.4}, "¦")
    assert (
        read_code_line([uncertain_line], COUNTRIES["FR"], None, f"{key:02}").parts.account[-1]
        == "2"
    )
    parts = split_code_line(FRENCH_LINE, COUNTRIES["FR"], None, f"{key + 1:02}")
    assert not is_valid_code_line(parts, COUNTRIES["FR"])


def test_a_code_line_of_unknown_layout_is_used_unsplit_as_the_account():
    assert read_code_line([build_slots(HONG_KONG_LINE)], COUNTRIES["HK"], None).values == {
        "micr": HONG_KONG_LINE
    }
    check = Check(country="HK", micr=build_reading(HONG_KONG_LINE, 0.5))
    codes = {reason.code for reason in find_unread_fields(check, False)}
    assert "code_line_unsure" in codes
    assert codes.isdisjoint({"routing_missing", "account_missing"})
    assert "account" in build_presentment("item", check).digests


def test_indian_duplicate_digests_do_not_depend_on_the_printed_account_number():
    short_account_only = Check(country="IN", account=build_reading("290062"))
    check = Check(
        country="IN",
        account=build_reading("30002010108841"),
        short_account=short_account_only.account,
    )
    assert (
        build_presentment("a", check).digests == build_presentment("b", short_account_only).digests
    )
    assert check.get_account_numbers() == ["30002010108841", "290062"]


@pytest.mark.parametrize(
    ("country_code", "captions", "code_line", "is_held"),
    [
        ("US", [], US_LINE, False),
        ("US", ["₹"], US_LINE, False),
        ("US", ["₹"], "", True),
        ("US", ["Euros"], US_LINE, True),
        ("US", ["$", "€", "Real Estate Escrow"], US_LINE, False),
        ("CA", ["$", "U.S. FUNDS"], "⑆12345⑉004⑆ 1234567⑈", True),
        ("CA", ["US DOLLAR ACCOUNT"], "⑆12345⑉004⑆ 1234567⑈", True),
        ("CA", ["THIS CHEQUE IS PAYABLE IN US FUNDS"], "⑆12345⑉004⑆ 1234567⑈", True),
        ("CA", ["DOLLARS É.-U."], "⑆12345⑉004⑆ 1234567⑈", True),
        ("CA", ["$"], "⑆12345⑉004⑆ 1234567⑈ 45", True),
        ("CA", ["$"], "⑆12345⑉004⑆ 1234567⑈ 451", False),
        ("US", ["PAYABLE IN CANADIAN FUNDS"], US_LINE, True),
        ("US", ["John Smith, CFP", "CAD SERVICES INC", "Mary Pounds"], US_LINE, False),
        ("GB", ["£", "EURO ACCOUNT"], BRITISH_LINE, True),
        ("HK", ["HK$", "RMB"], HONG_KONG_LINE, True),
        ("IN", [], US_LINE, True),
        ("IN", ["Dollars"], US_LINE, True),
        ("IN", [], "⑈083654⑈ 500025033⑆ 290062⑈ 31", False),
        ("GB", ["£"], BRITISH_LINE, False),
        ("GB", ["€"], BRITISH_LINE, True),
        ("GB", [], BRITISH_LINE, True),
        ("IE", ["£"], BRITISH_LINE, True),
        ("AU", ["Dollars", "HK$"], HONG_KONG_LINE, True),
        ("HK", ["Dollars", "HK$"], HONG_KONG_LINE, False),
        ("HK", ["Dollars", "$"], HONG_KONG_LINE, True),
        ("HK", ["Dollars", "$"], US_LINE, True),
        ("FR", ["Francs CFP"], FRENCH_LINE, True),
        ("NC", ["€"], FRENCH_LINE, True),
        ("NC", ["Francs CFP"], FRENCH_LINE, False),
        ("PT", [], BRAZILIAN_LINE, True),
        ("BR", [], BRAZILIAN_LINE, False),
    ],
)
def test_a_check_is_held_unless_it_is_in_the_currency_of_the_country(
    country_code, captions, code_line, is_held
):
    lines = [(Field.PAYEE, "Euro Pounds"), *((Field.TEXT, caption) for caption in captions)]
    assert (find_currency_reason(COUNTRIES[country_code], lines, code_line) is not None) == is_held


def test_uncertain_cents_are_not_confirmed_by_a_legal_amount_without_cents():
    figures = LinePosteriors([build_slots("200,", {"0": 0.97, "6": 0.03}, "0")], [], 0.99)
    words = LinePosteriors([build_slots("duzentos reais")], [], 0.99)
    assert dict(decode_amounts(figures, words, COUNTRIES["BR"]))["amount"].is_vetoed
