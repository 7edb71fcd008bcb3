"""The fields that a check needs in order to be accepted."""

from collections.abc import Iterator

from tellerline.domain.countries import get_country
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reason


def find_unread_fields(check: Check, has_name_list: bool) -> Iterator[Reason]:
    """Yield a reason for each required field that is missing or not accepted.

    An unsure payee gives a reason only if `has_name_list`: if a list of names applies to the check.
    """
    payee_unsure = ReasonCode.PAYEE_UNSURE if has_name_list else None
    code_line_fields = [
        (check.routing, "routing number", ReasonCode.ROUTING_MISSING, ReasonCode.ROUTING_UNSURE),
        (check.account, "account number", ReasonCode.ACCOUNT_MISSING, ReasonCode.ACCOUNT_UNSURE),
    ]
    if get_country(check.country).code_line == "whole":
        code_line_unsure = ReasonCode.CODE_LINE_UNSURE
        code_line_fields = [(check.micr, "code line", code_line_unsure, code_line_unsure)]
    for reading, label, missing_code, unsure_code in (
        (check.amount, "amount", ReasonCode.AMOUNT_MISSING, ReasonCode.AMOUNT_UNSURE),
        (check.date, "date", ReasonCode.DATE_MISSING, ReasonCode.DATE_UNSURE),
        *code_line_fields,
        (check.payee, "payee", ReasonCode.PAYEE_MISSING, payee_unsure),
    ):
        if reading is None:
            yield Reason(code=missing_code, message=f"No {label} was found.")
        elif unsure_code and not reading.accepted:
            message = f"The {label} needs a second look."
            yield Reason(code=unsure_code, message=message, box=reading.box)
    if not (check.signed and check.signed.value):
        yield Reason(code=ReasonCode.SIGNATURE_MISSING, message="No signature was found.")
    elif not check.signed.accepted:
        message = "The check may be unsigned."
        yield Reason(code=ReasonCode.SIGNATURE_UNSURE, message=message, box=check.signed.box)
