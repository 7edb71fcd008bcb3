"""Writing cash letters: records, totals, code lines and images."""

import io
from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tellerline.domain.errors import UnsendableItemError
from tellerline.domain.result import Action, Check, Reading, Result, Source
from tellerline.images.geometry import make_rectangle
from tellerline.x9 import tiff
from tellerline.x9.code_lines import CodeLineFields, build_code_line_fields
from tellerline.x9.controls import reconcile_letter
from tellerline.x9.entries import Entry, parse_letter
from tellerline.x9.profiles import BankProfile
from tellerline.x9.writer import LetterHeader, LetterWriter, OutgoingCheck
from tests.letters import (
    DESTINATION,
    ORIGIN,
    assert_conforming_tiff,
    parse_conforming_letter,
    select_records,
)
from tests.specimens import encode_group_4, load_printed_check

HEADER = LetterHeader(ORIGIN, DESTINATION, 7, datetime(2027, 1, 4, tzinfo=UTC), date(2027, 1, 4))
CHECK = OutgoingCheck(CodeLineFields(ORIGIN, "55-012/", "1044", "4"), 100, [], deposit_account="9")


def write_letter(deposits, profile, header=HEADER, check=CHECK):
    """Return a stream with a cash letter. Each of `deposits` is a list of amounts in cents."""
    stream = io.BytesIO()
    writer = LetterWriter(stream, header, profile)
    for amounts in deposits:
        try:
            with writer.write_atomically():
                if profile.credit_record:
                    writer.write_credit("5500123", sum(amounts))
                for cents in amounts:
                    writer.write_check(replace(check, cents=cents))
        except UnsendableItemError:
            assert 0 in amounts
    writer.write_controls()
    return stream


def list_entries(stream):
    return [element for element in parse_letter(stream) if isinstance(element, Entry)]


@given(
    st.lists(st.lists(st.sampled_from([0, 1, 14275, 10**9]), min_size=1, max_size=5), max_size=5),
    st.builds(
        BankProfile,
        encoding=st.sampled_from(["ebcdic", "ascii"]),
        bundle_size=st.integers(1, 4),
        credit_record=st.sampled_from([None, 61, 62]),
        credits_in_totals=st.booleans(),
        origin_name=st.sampled_from(["", "First Example Bank"]),
    ),
)
def test_a_written_letter_is_valid_and_omits_deposits_with_an_unsendable_check(deposits, profile):
    stream = write_letter([[5], *deposits], profile)
    parse_conforming_letter(stream.getvalue(), {"ebcdic": "cp037"}.get(profile.encoding, "ascii"))
    expected = [5, *(cents for amounts in deposits if all(amounts) for cents in amounts)]
    entries = list_entries(stream)
    assert [entry.cents for entry in entries if entry.kind == "check"] == expected
    assert len({entry.record.sequence for entry in entries}) == len(entries)
    assert reconcile_letter(stream).is_consistent


def test_a_bundle_ends_before_its_total_overflows():
    stream = write_letter([[10**10 - 1]] * 120, BankProfile())
    assert len(select_records(parse_conforming_letter(stream.getvalue()), "70")) == 2


def test_forwarding_and_returning_keep_the_earlier_endorsements():
    def write_next_letter(stream, **header_fields):
        check = replace(CHECK, transit=list_entries(stream)[0].transit, return_reason="")
        check = replace(check, return_reason="A") if header_fields else check
        return write_letter([[100]], BankProfile(), replace(HEADER, **header_fields), check)

    deposited = write_letter([[100]], BankProfile())
    forwarded = write_next_letter(deposited)
    deposited_records, forwarded_records, returned_records = (
        select_records(parse_conforming_letter(stream.getvalue()), "26", "28", "32", "33", "35")
        for stream in (deposited, forwarded, write_next_letter(forwarded, is_return=True))
    )
    assert [text[:4] for text in returned_records] == ["3211", "33  ", "3501", "3502"]
    assert (
        deposited_records[0][2:] == forwarded_records[0][2:] == returned_records[0][2:]
        and forwarded_records[1][2:] == returned_records[2][2:]
    )
    assert list_entries(forwarded)[0].transit.processing_code == "4"


@pytest.mark.parametrize(
    ("line", "account", "serial", "expected"),
    [
        ("⑆123456780⑆ 550⑉123 4567⑈ 1044", "5501234567", "1044", ("550-123 4567/ 1044", "", "")),
        ("⑈001044⑈ 4⑆123456780⑆ 5501234⑈ 12", "5501234", "001044", ("5501234/ 12", "001044", "4")),
        ("⑆123456780⑆ 1044⑈5501234⑈ ⑇0000014275⑇", "5501234", "1044", ("1044/5501234/", "", "")),
        ("⑆123456780⑆ 5501284⑈ 1044", "5501234", "1044", ("5501234/1044", "", "")),
        ("⑆123456780⑆ 550▒234⑈ 1044", "5501234", "1044", ("5501234/1044", "", "")),
        ("", "55012345678901234", "1044", ("55012345678901234/", "1044", "")),
    ],
)
def test_the_code_line_is_written_as_printed_unless_it_was_misread(line, account, serial, expected):
    values = {"micr": line, "routing": ORIGIN, "account": account, "serial": serial}
    readings = {
        name: Reading(value=value, confidence=1, accepted=True) for name, value in values.items()
    }
    result = Result(id="", source=Source(name=""), check=Check(country="US", **readings))
    fields = build_code_line_fields(result)
    assert (fields.on_us, fields.auxiliary_on_us, fields.processing_code) == expected


def test_an_account_typed_by_a_reviewer_replaces_the_incoming_account():
    record = list_entries(write_letter([[100]], BankProfile()))[0].record
    readings = {"account": Reading(value="55013", confidence=1, accepted=True)}
    result = Result(
        id="", source=Source(name="", record=record), check=Check(country="US", **readings)
    )
    assert build_code_line_fields(result).on_us == "55-012/"
    result.review = [Action(action="correct", by="pat", at=HEADER.created_at, field="account")]
    fields = build_code_line_fields(result)
    assert (fields.on_us, fields.auxiliary_on_us) == ("55013/", "1044")


@pytest.mark.parametrize("quarter_turns", range(4))
def test_a_shaded_rotated_scan_becomes_an_upright_conforming_image(quarter_turns):
    check = load_printed_check()
    shaded = Image.fromarray(np.uint8(np.asarray(check) * np.linspace(0.4, 0.9, check.width)))
    scan = shaded.rotate(-90 * quarter_turns, expand=True)
    detected = np.roll(
        make_rectangle(3, 3, scan.width - 3, scan.height - 3), -quarter_turns, axis=0
    )
    outline = tiff.find_exchange_outline(scan, detected)
    data = tiff.encode_exchange_image(scan, outline, tiff.estimate_size(outline, 200))
    assert_conforming_tiff(data)
    assert tiff.is_conforming_tiff(data) and not tiff.is_conforming_tiff(encode_group_4(check))
    assert (
        np.asarray(Image.open(io.BytesIO(data)).convert("L")) == np.asarray(check)
    ).mean() > 0.99
