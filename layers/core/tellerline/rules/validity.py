"""The validity of a check by its own fields: limits, marks, dates and the code line."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from tellerline.checks.grammars.check_digits import is_valid_routing
from tellerline.checks.grammars.code_line import is_same_number
from tellerline.domain.countries import get_country
from tellerline.domain.periods import Period
from tellerline.domain.plurals import format_count
from tellerline.domain.policy import Limits, Policy
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reason, Signal


def find_validity_faults(
    check: Check, as_of: date, policy: Policy, has_references: bool
) -> Iterator[Reason]:
    """Yield each reason why `check` may not be paid on `as_of`."""
    limits = policy.get_limits(check.country)
    yield from _find_exceeded_limit(check, limits, has_references)
    yield from _find_marks(check)
    yield from _find_date_fault(check, as_of, limits)
    if check.routing and not is_valid_routing(check.routing.value, get_country(check.country)):
        message = "The routing number is all zeros or fails its checksum."
        yield Reason(code=ReasonCode.ROUTING_INVALID, message=message, box=check.routing.box)


def _find_exceeded_limit(check: Check, limits: Limits, has_references: bool) -> Iterator[Reason]:
    unreferenced_limit = None if has_references else limits.unreferenced_amount_limit
    for limit, qualifier in (
        (limits.amount_limit, ""),
        (unreferenced_limit, " for an account with no references"),
    ):
        if check.amount and limit is not None and Decimal(check.amount.value) > limit:
            message = f"The amount is over the limit of {limit:,.2f}{qualifier}."
            yield Reason(code=ReasonCode.AMOUNT_OVER_LIMIT, message=message, box=check.amount.box)
            return


def _find_marks(check: Check) -> Iterator[Reason]:
    for mark in check.marks:
        code, message = {
            "void": (ReasonCode.MARKED_VOID, f'The check is marked "{mark.text or "void"}".'),
            "signature_on_file": (
                ReasonCode.SIGNATURE_ON_FILE,
                "The check has a printed statement in place of a signature.",
            ),
            "payee_struck_out": (ReasonCode.PAYEE_STRUCK_OUT, "A payee's name is struck out."),
        }[mark.kind]
        yield Reason(code=code, message=message, box=mark.box)


def get_validity_period(check: Check, check_date: date, limits: Limits) -> Period:
    """Return how long `check` is payable after `check_date`.

    That is the shorter of the period printed on it and the policy's `stale_days`. With neither,
    it is the customary period of its issuer or its country.
    """
    country = get_country(check.country)
    routing = check.routing.value if check.routing and check.routing.accepted else ""
    policy_period = None if limits.stale_days is None else Period(days=limits.stale_days)
    return min(
        filter(None, (check.valid_for, policy_period)),
        key=lambda period: period.add_to(check_date),
        default=country.validity_by_routing.get(routing, country.validity),
    )


def _find_date_fault(check: Check, as_of: date, limits: Limits) -> Iterator[Reason]:
    if not (check.date and check.date.accepted):
        return
    check_date = date.fromisoformat(check.date.value)
    age_days, period = (as_of - check_date).days, get_validity_period(check, check_date, limits)
    if -age_days > (limits.post_dated_days or 0):
        message = f"The check is dated {check.date.value}, after {as_of}."
        yield Reason(code=ReasonCode.POST_DATED, message=message, box=check.date.box)
    elif as_of > period.add_to(check_date):
        message = f"The check is {format_count(age_days, 'day')} old, and is good for {period}."
        yield Reason(code=ReasonCode.STALE_DATED, message=message, box=check.date.box)


def find_code_line_mismatches(check: Check) -> Iterator[Signal]:
    """Yield a signal if the check number or the amount differs from that in the code line.

    The signal's score is the probability that both readings are right.
    """
    number, serial, amount, encoded_amount = (
        check.number,
        check.serial,
        check.amount,
        check.encoded_amount,
    )
    if (
        number
        and serial
        and number.accepted
        and serial.accepted
        and not is_same_number(number.value, serial.value)
    ):
        yield Signal(
            code=ReasonCode.SERIAL_MISMATCH,
            message=f"The printed number is {number.value} and the code line says {serial.value}.",
            box=number.box,
            score=round(number.confidence * serial.confidence, 4),
        )
    if amount and encoded_amount and amount.accepted and amount.value != encoded_amount.value:
        yield Signal(
            code=ReasonCode.ENCODED_AMOUNT_MISMATCH,
            message=f"The check says {amount.value} and its code line says {encoded_amount.value}.",
            box=encoded_amount.box,
            score=round(amount.confidence * encoded_amount.confidence, 4),
        )
