"""Detection of printed notices: voiding text, validity periods and signature substitutes."""

import pytest

from tellerline.checks import notices
from tellerline.domain.periods import Period


@pytest.mark.parametrize(
    "text",
    [
        "VOID",
        "** Void ** Void **",
        "V0ID",
        "CANCELLED",
        "NON-NEGOTIABLE",
        "NON - NEGOTIABLE",
        "Non-Ncgotiablc",
        "THIS IS NOT A CHECK",
        "COPY - NOT NEGOTIABLE",
        "Annulé",
    ],
)
def test_voiding_texts_void_a_check_at_any_text_size(text):
    assert notices.is_voiding(text, is_prominent=False)


@pytest.mark.parametrize(
    "text",
    [
        "VOID AFTER 90 DAYS",
        "Void if altered",
        "Do not cash if watermark is absent",
        "This is a LEGAL COPY of",
        "Avoid Fees Inc",
        "12 Sample Street",
        "CASHIER'S CHECK",
        "DOLLARS",
        "",
    ],
)
def test_ordinary_notices_do_not_void_a_check(text):
    assert not notices.is_voiding(text, is_prominent=True)


@pytest.mark.parametrize("text", ["COPY", "PAID", "Sample"])
def test_an_ambiguous_word_voids_only_where_it_is_prominent(text):
    assert [notices.is_voiding(text, is_prominent) for is_prominent in (True, False)] == [
        True,
        False,
    ]


def test_the_text_not_negotiable_marks_a_crossed_check_but_non_negotiable_does_not():
    assert notices.is_crossing("NOT NEGOTIABLE")
    assert notices.is_crossing("A/C PAYEE ONLY - NOT NEGOTIABLE")
    assert notices.is_crossing("& Co. NOT NEGOTIABLE")
    assert not notices.is_crossing("COPY - NOT NEGOTIABLE")
    assert not notices.is_crossing("NON-NEGOTIABLE")


@pytest.mark.parametrize(
    ("field_text", "expected"),
    [
        ("Five hundred VOID", "void"),
        ("Not to exceed ten", "not to exceed"),
        ("Ten and 00/100 void after 90 days", None),
        ("Avoidance Ltd", None),
    ],
)
def test_voiding_words_are_found_in_written_fields(field_text, expected):
    assert notices.find_voiding_word(field_text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("VOID AFTER 90 DAYS", Period(days=90)),
        ("Void if not cashed within 60 days", Period(days=60)),
        ("VOID AFTER NINETY (90) DAYS", Period(days=90)),
        ("VALID FOR THREE MONTHS ONLY", Period(months=3)),
        ("Not valid after one year", Period(months=12)),
        ("VOID AFTER TWENTY-FOUR MONTHS", Period(months=24)),
        ("VOID AFTER ONE HUNDRED AND TWENTY DAYS", Period(days=120)),
        ("VOID AFTER FORTY-FIVE DAYS", Period(days=45)),
        ("VOID AFTER 90 CALENDAR DAYS", Period(days=90)),
        ("VOID OVER $5,000 AND AFTER 90 DAYS", Period(days=90)),
        ("NUL APRÈS 90 JOURS", Period(days=90)),
        ("CASHIER'S CHECK 90 day waiting period", None),
        ("VOID AFTER 1,090 DAYS", None),
        ("VOID AFTER 900 DAYS", None),
        ("Net 30 days", None),
        ("Not valid over $1,000.00", None),
    ],
)
def test_validity_periods_are_parsed(text, expected):
    assert notices.parse_validity_period(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Signature On File", True),
        ("NO SIGNATURE REQUIRED", True),
        ("AUTHORIZED SIGNATURE", False),
        ("Signature", False),
        ("TWO SIGNATURES REQUIRED", False),
        ("Two signatures required over $5,000", False),
    ],
)
def test_notices_that_replace_a_signature_are_detected(text, expected):
    assert notices.is_signature_waiver(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NOR-fEGOTA BLE", True),
        ("YOID AFTR 9O DAXS", True),
        ("VAL1D FOR THREE M0NTHS", True),
        ("CANCELLFO", True),
        ("Authorized Signature", False),
        ("Pay to the order of", False),
        ("DOLLARS", False),
    ],
)
def test_a_misread_restriction_is_selected_for_the_larger_recognizer(text, expected):
    assert notices.may_restrict_payment(text) is expected


@pytest.mark.parametrize(
    ("text", "is_voiding"),
    [("NON-WEGOTABLF", True), ("VOID", True), ("Paic", False), ("Tax Payment", False)],
)
def test_non_negotiable_in_the_signature_position_may_be_misread(text, is_voiding):
    assert notices.is_voiding_signature(text) == is_voiding
