"""Parsing of the courtesy amount (figures) and the legal amount (words) of a check.

A ranking's `misfit` is high when the grammar cannot produce the text.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from tellerline.checks.grammars.figures import read_courtesy_amount
from tellerline.checks.grammars.words import read_legal_amount
from tellerline.domain.countries import COUNTRIES
from tests.specimens import build_slots

US, IN, FR = (COUNTRIES[country_code] for country_code in ("US", "IN", "FR"))
WHOLE_UNITS = st.integers(1, 999_999_999) | st.integers(1, 9999)
CENTS_PARTS = st.integers(0, 99)


def assert_unambiguous(ranking, cents):
    assert ranking.best == cents
    assert ranking.probabilities[cents] > 0.9
    assert ranking.misfit < 2


@given(WHOLE_UNITS, CENTS_PARTS)
def test_us_legal_amounts_round_trip(whole_units, cents_part):
    text = f"{num2words(whole_units)} and {cents_part:02}/100"
    assert_unambiguous(read_legal_amount(build_slots(text), US), whole_units * 100 + cents_part)


@pytest.mark.parametrize(
    ("country_code", "unit", "subunit"),
    [
        ("GB", "pounds", "pence"),
        ("IE", "euro", "cent"),
        ("AU", "dollars", "cents"),
        ("SG", "dollars", "cents"),
        ("MY", "ringgit", "sen"),
        ("CA", "dollars", "cents"),
    ],
)
@given(st.integers(1, 99_999), st.integers(1, 99))
def test_legal_amounts_with_cents_in_words_round_trip(
    country_code, unit, subunit, whole_units, cents_part
):
    text = f"{num2words(whole_units)} {unit} and {num2words(cents_part)} {subunit} only"
    assert_unambiguous(
        read_legal_amount(build_slots(text), COUNTRIES[country_code]),
        whole_units * 100 + cents_part,
    )


@given(WHOLE_UNITS)
def test_indian_legal_amounts_round_trip(whole_units):
    text = f"Rupees {num2words(whole_units, lang='en_IN').title()} Only"
    assert_unambiguous(read_legal_amount(build_slots(text), IN), whole_units * 100)


@given(WHOLE_UNITS, st.integers(1, 99))
def test_french_legal_amounts_round_trip(whole_units, cents_part):
    text = (
        f"{num2words(whole_units, lang='fr')} euros et {num2words(cents_part, lang='fr')} centimes"
    )
    assert_unambiguous(read_legal_amount(build_slots(text), FR), whole_units * 100 + cents_part)


@pytest.mark.parametrize(
    ("country_code", "text", "cents"),
    [
        ("US", "Fourty-two and no/100", 4200),
        ("US", "Twelve hundred fifty & xx/100 Dollars", 125000),
        ("US", "***ONE HUNDRED AND 2 CENTS***", 10002),
        ("US", "One hundred and two", 10200),
        ("US", "Zero and 45/100", 45),
        ("US", "EXACTLY $18,000 dols 00 cts", 1800000),
        ("US", "**1,250 and 45/100**", 125045),
        ("US", "PAY $1,250 DOLLARS", 125000),
        ("US", "Fifty and 25 100 dollars", 5025),
        ("CA", "One Hundred Dollars 27", 10027),
        ("CA", "Quatre-vingt-dix-sept et 50/100", 9750),
        ("IN", "Ninty Five lacks fourty thousands", 954000000),
        ("MY", "Ringgit Malaysia fifty and sen twenty only", 5020),
        ("FR", "cent dix mille et cent euros", 11010000),
        ("FR", "deux cents euros trente cents", 20030),
    ],
)
def test_informal_legal_amounts_are_parsed(country_code, text, cents):
    assert read_legal_amount(build_slots(text), COUNTRIES[country_code]).best == cents


@pytest.mark.parametrize(
    ("country_code", "text", "cents"),
    [
        ("US", "Pay Exactly Four hundred & 08/100 US DOLLARS*** DOLLARS", 40008),
        ("GB", "Amount in Words Two thousand pounds only", 200000),
        ("MY", "Ringgit Malaysia seven hundred and ten", 71000),
        ("FR", "Payez contre ce chèque Deux mille trente neuf euros", 203900),
        ("BR", "cheque a quantia de Vinte e nove reais**** Reais", 2900),
        ("DE", "Betrag in Buchstaben vierzig", 4000),
        ("US", "Sixty USD", 6000),
        ("CA", "Sixty Canadian dollars", 6000),
        ("GB", "Sixty pounds sterling only", 6000),
        ("IN", "Indian Rupees sixty only", 6000),
        ("US", "Sixty United States dollars", 6000),
        ("US", "XXXXX Sixty and 50/100 xxxxxxx", 6050),
        ("BR", "cinquenta reais x-x-x-x-x-x-x-x", 5000),
        ("BR", "cinquenta reais e centavos acima", 5000),
        ("IN", "Rupees fifty and paise 25 only", 5025),
        ("US", "No dollars and 85 cents", 85),
        ("GB", "Eighty five pence only", 85),
        ("FR", "Soixante € dix", 6010),
        ("FR", "Vingt € cinq centimes", 2005),
        ("FR", "Cent vingt euros €", 12000),
        ("US", "EXACTLY 1.250 DOLS 00 CTS", 125000),
        ("US", "EXACTLY 1, 250 DOLS 00 CTS", 125000),
    ],
)
def test_captions_fillers_and_signs_keep_the_misfit_low(country_code, text, cents):
    ranking = read_legal_amount(build_slots(text), COUNTRIES[country_code])
    assert ranking.best == cents
    assert ranking.misfit < 4


@pytest.mark.parametrize("text", ["ONE THOUSAND 250 DOLLARS AND 00 CENTS", "SUM I250 DOLS 00 CTS"])
def test_the_end_of_an_imprinted_amount_is_not_taken_for_the_whole(text):
    assert read_legal_amount(build_slots(text), US).misfit > 10


def test_a_misread_letter_is_corrected():
    assert read_legal_amount(build_slots("Thrce hundrd sevonty and 10/100"), US).best == 37010


def test_text_that_is_not_an_amount_has_a_high_misfit():
    assert read_legal_amount(build_slots("Maple Street Market"), US).misfit > 20


def test_required_cents_are_scored_without_changing_the_best_amount():
    ranking = read_legal_amount(
        build_slots("Two hundred and 00/100"), US, required_cents=[98765432]
    )
    assert ranking.best == 20000
    assert 0 < ranking.probabilities[98765432] < 1e-12


@given(
    WHOLE_UNITS,
    CENTS_PARTS,
    st.sampled_from(["{:,}.{:02}", "${}.{:02}", "**{:,}^{:02}", "{}^{:02}/100"]),
)
def test_courtesy_amounts_round_trip(whole_units, cents_part, template):
    assert_unambiguous(
        read_courtesy_amount(build_slots(template.format(whole_units, cents_part)), US),
        whole_units * 100 + cents_part,
    )


@pytest.mark.parametrize(
    ("country_code", "text", "cents"),
    [
        ("US", "1,250", 125000),
        ("US", "100^xx/100", 10000),
        ("US", "0.50", 50),
        ("GB", "£45-20", 4520),
        ("IN", "₹ 88,00,000/-", 880000000),
        ("IN", "30,200./-", 3020000),
        ("FR", "2.635,32€", 263532),
        ("FR", "110 100€", 11010000),
        ("FR", "1250€45", 125045),
        ("GB", "1250:45", 125045),
        ("IN", "Rs: 1,250/-", 125000),
        ("DE", "EUR € 50,00", 5000),
        ("IE", "€=50.00", 5000),
        ("FR", "1250€,50", 125050),
        ("FR", "1250€-", 125000),
        ("US", "1250 and 45/100", 125045),
        ("US", "AMOUNT $1,250.45", 125045),
        ("IN", "INR 1,250/- only", 125000),
        ("IN", "₹500-25", 50025),
        ("DE", "250,--", 25000),
    ],
)
def test_informal_courtesy_amounts_are_parsed(country_code, text, cents):
    assert_unambiguous(read_courtesy_amount(build_slots(text), COUNTRIES[country_code]), cents)


@pytest.mark.parametrize(("text", "cents"), [("$****.85", 85), ("$0000125.50", 12550)])
def test_figures_may_omit_the_units_or_pad_them_with_zeros(text, cents):
    ranking = read_courtesy_amount(build_slots(text), US)
    assert ranking.probabilities[cents] > 0.9
    assert ranking.misfit < 4


def test_an_ambiguous_digit_gives_ranked_candidates():
    ranking = read_courtesy_amount(build_slots("1", {"7": 0.7, "1": 0.3}, ".00"), US)
    assert ranking.get_top_values(2) == [1700, 1100]
    assert 0.2 < ranking.probabilities[1100] < 0.4
