"""Validation of outgoing cash letters against the rules of Moov's X9 parser (`moov_rules`)."""

import io
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tellerline.domain.errors import UnsendableItemError
from tellerline.x9.code_lines import CodeLineFields
from tellerline.x9.entries import TransitData
from tellerline.x9.profiles import BankProfile
from tellerline.x9.writer import LetterHeader, LetterWriter, OutgoingCheck
from tests.letters import DESTINATION, ORIGIN, select_records, split_records
from tests.moov_rules import find_violations

HEADER = LetterHeader(ORIGIN, DESTINATION, 0, datetime(2027, 1, 4, tzinfo=UTC), date(2027, 1, 4))
BOFD_ENDORSEMENT = f"{DESTINATION}20270102{7:015}{'5500123':23}{'Corner Shop':15}Y20"
LATER_ENDORSEMENT = f"{DESTINATION}20270103{8:015}N70{'':20}1"
TRANSIT = TransitData(
    bundle_date="20270103",
    first_endorsements=[BOFD_ENDORSEMENT],
    later_endorsements=[LATER_ENDORSEMENT],
)
CHECK = OutgoingCheck(CodeLineFields(ORIGIN, "55012/101"), 100, [b"front", b"back"], False, TRANSIT)


def write_records(check=CHECK, is_return=False, account="5500123", **settings):
    """Return the text of each record of a letter with three copies of `check`."""
    stream, profile = io.BytesIO(), BankProfile(**settings)
    writer = LetterWriter(stream, replace(HEADER, is_return=is_return), profile)
    if profile.credit_record and not is_return:
        writer.write_credit(account, 3 * check.cents)
    for _ in range(3):
        writer.write_check(replace(check, deposit_account=account, return_reason="S" * is_return))
    writer.write_controls()
    codec = "cp037" if profile.encoding == "ebcdic" else "ascii"
    return [text for text, _ in split_records(stream.getvalue(), codec)]


def test_letters_pass_the_moov_rules_with_every_bank_profile():
    values_by_setting = {
        "encoding": ["ebcdic", "ascii"],
        "standard_level": ["03", "30", "35"],
        "credit_record": [None, 61, 62],
        "credits_in_totals": [False, True],
        "bundle_size": [1, 300],
    }
    optional_settings = {
        **dict.fromkeys(["origin_name", "destination_name", "contact_name"], "O'Neil & [Co.]"),
        **{"contact_phone": "555-010-0199", "credit_routing": "500000001"},
    }
    letter_cases = [(replace(CHECK, transit=None), False), (CHECK, False), (CHECK, True)]
    letter_cases += [(replace(CHECK, images=[]), True)]
    for (check, is_return), extra_settings, *values in product(
        letter_cases, [{}, optional_settings], *values_by_setting.values()
    ):
        settings = dict(zip(values_by_setting, values, strict=True)) | extra_settings
        assert list(find_violations(write_records(check, is_return, **settings))) == [], settings


@pytest.mark.parametrize(
    ("record_type", "position", "value"),
    [("01", 37, "`"), ("10", 45, " " * 8), ("25", 77, "09"), ("26", 74, " "), ("28", 18, "2")],
)
def test_the_moov_rules_report_an_invalid_field(record_type, position, value):
    texts = write_records()
    index = texts.index(select_records(texts, record_type)[0])
    texts[index] = texts[index][: position - 1] + value + texts[index][position - 1 + len(value) :]
    assert len(list(find_violations(texts))) == 1


@st.composite
def corrupt_text(draw, text):
    """Return `text` truncated, or with one range overwritten by one character."""
    start, length = draw(st.integers(0, len(text))), draw(st.integers(0, 20))
    filler = draw(st.sampled_from(" 09X`é\0")) * length
    return (text[:start] + filler + text[start + length :] * draw(st.booleans()))[: len(text)]


@given(
    st.builds(
        TransitData,
        bundle_date=corrupt_text("20270103"),
        first_endorsements=st.lists(corrupt_text(BOFD_ENDORSEMENT), min_size=9, max_size=9),
        later_endorsements=st.lists(corrupt_text(LATER_ENDORSEMENT), min_size=9, max_size=9),
    ),
    corrupt_text("55012/101"),
    st.booleans(),
)
def test_corrupted_incoming_fields_are_not_copied(transit, on_us, is_return):
    check = replace(CHECK, code_line=CodeLineFields(ORIGIN, on_us), transit=transit)
    assert list(find_violations(write_records(check, is_return))) == []


def test_a_corrupted_endorsement_record_keeps_its_valid_fields():
    corrupted = BOFD_ENDORSEMENT.replace("20270102", " " * 8).replace("Y20", " 20")
    transit = TRANSIT.model_copy(update={"first_endorsements": ["0" * 70, corrupted]})
    texts = write_records(replace(CHECK, transit=transit))
    first, later = (text.rstrip() for text in select_records(texts, "26", "28")[:2])
    assert first == "261" + BOFD_ENDORSEMENT.replace("20270102", "20270103").replace("Y20", "N20")
    assert later == "2801" + LATER_ENDORSEMENT


@pytest.mark.parametrize("is_return", [False, True])
@pytest.mark.parametrize("routing", ["", "000000001", "12345678"])
def test_a_check_with_a_missing_or_invalid_routing_number_is_not_sent(routing, is_return):
    with pytest.raises(UnsendableItemError, match="routing number"):
        write_records(replace(CHECK, code_line=CodeLineFields(routing, "55012/")), is_return)


def test_a_deposit_account_is_never_truncated_and_shifts_no_field():
    texts = write_records(replace(CHECK, transit=None), account="9" * 19, credit_record=61)
    credit, endorsement = select_records(texts, "61", "26")[:2]
    assert (credit[27:47], endorsement[35:53].strip()) == ("9" * 19 + "/", "")
    with pytest.raises(UnsendableItemError, match="longer than"):
        write_records(account="9" * 20, credit_record=61)


@pytest.mark.parametrize("settings", [{"origin_name": "O`Neil"}, {"credit_routing": "0" * 9}])
def test_a_profile_that_would_violate_a_moov_rule_is_refused(settings):
    with pytest.raises(ValidationError):
        BankProfile(**settings)
