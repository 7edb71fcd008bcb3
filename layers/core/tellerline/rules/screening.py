"""Screening of a check against payee lists, watch lists and issued checks."""

from dataclasses import dataclass

from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reason, Record
from tellerline.names.screening import WatchListScreen
from tellerline.names.search import NameList
from tellerline.rules.letter_records import fill_from_record
from tellerline.rules.positive_pay import PositivePay


@dataclass(frozen=True)
class ScreeningLists:
    """The lists that apply to one item, each as a search index."""

    payees: NameList | None
    watch_lists: list[WatchListScreen]
    positive_pay: PositivePay | None
    standing_positive_pay: PositivePay | None
    """The standing issued list, if the upload has another one. Only its void rows are applied."""


def _find_stop_payments(check: Check, positive_pay: PositivePay | None) -> list[Reason]:
    differences = positive_pay.verify_check(check)[1] if positive_pay else []
    return [reason for reason in differences if reason.code is ReasonCode.ISSUED_VOID]


def screen_check(
    check: Check, lists: ScreeningLists, record: Record | None = None
) -> tuple[str | None, list[Reason]]:
    """Return the listed name that matches the payee, and the reasons that `lists` give.

    A stop payment also applies if it matches the check's `record` in a cash letter.
    """
    listed_name, reasons = (
        lists.positive_pay.verify_check(check) if lists.positive_pay else (None, [])
    )
    reasons += _find_stop_payments(check, lists.standing_positive_pay)
    if record and all(reason.code is not ReasonCode.ISSUED_VOID for reason in reasons):
        recorded_check = fill_from_record(Check(country=check.country), record)
        for positive_pay in (lists.positive_pay, lists.standing_positive_pay):
            reasons += _find_stop_payments(recorded_check, positive_pay)
    for watch_list in lists.watch_lists:
        reasons += watch_list.screen_check(check)
    if lists.payees and check.payee:
        resolved_name = lists.payees.resolve_name(check.payee.value)
        listed_name = listed_name or resolved_name
        if not resolved_name:
            message = "The payee is not in the list."
            box = check.payee.box
            reasons.append(Reason(code=ReasonCode.PAYEE_NOT_LISTED, message=message, box=box))
    return listed_name, reasons
