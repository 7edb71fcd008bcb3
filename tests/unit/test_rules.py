"""The rules that turn a check's marks and dates into reasons, and the decision on them."""

from datetime import date, timedelta

import pytest

from tellerline.domain.periods import Period
from tellerline.domain.policy import Policy
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Mark, Payee, Reason, Result, Signed, Source
from tellerline.rules.decision import decide_item
from tellerline.rules.validity import find_validity_faults

ISSUE_DATE = date(2026, 1, 1)
US_TREASURY_ROUTING = "000000518"


def build_check(routing="123456780", is_signed=True, **fields):
    values = {
        "amount": "5.00",
        "date": str(ISSUE_DATE),
        "payee": "A",
        "routing": routing,
        "account": "5",
    }
    readings = {
        name: Payee(value=value, confidence=1, accepted=True) for name, value in values.items()
    }
    signed = Signed(value=is_signed, confidence=1, accepted=True)
    return Check(country="US", signed=signed, **readings, **fields)


def decide_check(check, age_days=0, previous=None, extra_reasons=(), **policy_settings):
    validity_reasons = find_validity_faults(
        check, ISSUE_DATE + timedelta(age_days), Policy(**policy_settings), False
    )
    reasons = [*validity_reasons, *extra_reasons]
    draft = Result(id="a", source=Source(name="a"), kind="check", check=check, reasons=reasons)
    return decide_item(draft, previous)


@pytest.mark.parametrize(
    ("mark_kind", "code"),
    [
        ("void", "marked_void"),
        ("payee_struck_out", "payee_struck_out"),
        ("signature_on_file", "signature_on_file"),
    ],
)
def test_a_void_strike_out_or_signature_notice_sends_the_check_to_review(mark_kind, code):
    result = decide_check(build_check(marks=[Mark(kind=mark_kind, box=(1, 2, 3, 4))]))
    assert (result.decision, result.reason_codes, result.reasons[0].box) == (
        "review",
        [code],
        (1, 2, 3, 4),
    )


def test_signature_on_file_replaces_the_signature_missing_reason():
    assert decide_check(build_check(is_signed=False)).reason_codes == ["signature_missing"]
    check = build_check(is_signed=False, marks=[Mark(kind="signature_on_file")])
    missing_signature_reason = Reason(
        code="signature_missing", message="The check seems to be unsigned."
    )
    assert decide_check(check, extra_reasons=[missing_signature_reason]).reason_codes == [
        "signature_on_file"
    ]


@pytest.mark.parametrize(
    ("check_fields", "policy_settings", "expected_days"),
    [
        ({}, {}, 181),
        ({"valid_for": Period(days=90)}, {}, 90),
        ({"valid_for": Period(days=365)}, {}, 365),
        ({"valid_for": Period(days=90)}, {"stale_days": 200}, 90),
        ({"valid_for": Period(days=90)}, {"stale_days": 30}, 30),
        ({}, {"stale_days": 200}, 200),
        ({"routing": US_TREASURY_ROUTING}, {}, 365),
        ({"routing": US_TREASURY_ROUTING}, {"stale_days": 30}, 30),
    ],
)
def test_a_check_is_stale_after_its_validity_period(check_fields, policy_settings, expected_days):
    check = build_check(**check_fields)
    assert decide_check(check, expected_days, **policy_settings).reason_codes == []
    assert decide_check(check, expected_days + 1, **policy_settings).reason_codes == ["stale_dated"]


def test_a_review_reason_persists_when_reprocessing_does_not_find_it():
    held = decide_check(build_check(marks=[Mark(kind="void")]))
    assert decide_check(build_check(), previous=held).reason_codes == ["marked_void"]


def test_a_reason_code_serializes_and_prints_as_a_plain_string():
    reason = Reason(code="duplicate", message="")
    assert reason.code is ReasonCode.DUPLICATE
    assert (reason.model_dump(mode="json")["code"], str([reason.code])) == (
        "duplicate",
        "['duplicate']",
    )
