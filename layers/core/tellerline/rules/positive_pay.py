"""Positive pay: comparison of a check with the list of issued checks."""

from collections.abc import Iterator
from decimal import Decimal

from tellerline.domain.lists import IssuedCheck, IssuedList
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reason
from tellerline.names.model import NamesModel
from tellerline.names.search import NameList

# Below this confidence the payee is illegible, and is held as unsure rather than as different.
_MIN_LEGIBLE_CONFIDENCE = 0.1


class PositivePay:
    def __init__(self, issued_list: IssuedList, model: NamesModel) -> None:
        self._model = model
        self._by_account_and_serial = {(row.account, row.serial): row for row in issued_list.rows}
        self._by_serial_and_amount = {(row.serial, row.amount): row for row in issued_list.rows}

    def find_issued(self, account: str, serial: str) -> IssuedCheck | None:
        """Return the row for `serial` and `account`, or else one for `serial` with no account."""
        rows, serial = self._by_account_and_serial, serial.lstrip("0")
        return rows.get((account.lstrip("0"), serial)) or rows.get(("", serial))

    def get_expected_payees(self, account: str, serial: str) -> NameList | None:
        """Return the issued payee as a list of one name, for the reader to decode against."""
        issued = self.find_issued(account, serial)
        return NameList([issued.payee], self._model) if issued and issued.payee else None

    def _match_check(self, check: Check) -> IssuedCheck | None:
        if (serial := check.serial or check.number) is None:
            return None
        matches = (self.find_issued(number, serial.value) for number in check.get_account_numbers())
        # A row that names the account takes precedence over a row for any account.
        if issued := max(filter(None, matches), key=lambda row: bool(row.account), default=None):
            return issued
        if check.amount and not (check.account and check.account.accepted):
            # Match by serial and amount instead. The check is held anyway, since its account is not
            # accepted, and the matched row helps the reviewer.
            key = serial.value.lstrip("0"), Decimal(check.amount.value)
            return self._by_serial_and_amount.get(key)
        return None

    def verify_check(self, check: Check) -> tuple[str | None, list[Reason]]:
        """Return the issued payee if it matches `check`, and a reason for each difference."""
        if (serial := check.serial or check.number) is None:
            message = "With no serial, the check cannot be found in the issued file."
            return None, [Reason(code=ReasonCode.NOT_ISSUED, message=message)]
        if (issued := self._match_check(check)) is None:
            message = f"Check {serial.value} of this account is not in the issued file."
            return None, [Reason(code=ReasonCode.NOT_ISSUED, message=message, box=serial.box)]
        is_same_payee = bool(
            check.payee and self._model.is_same_party(check.payee.value, issued.payee)
        )
        reasons = list(_find_differences(check, issued, is_same_payee))
        if not serial.accepted:
            message = "The serial needs a second look."
            reasons.append(Reason(code=ReasonCode.SERIAL_UNSURE, message=message, box=serial.box))
        return issued.payee if is_same_payee else None, reasons


def _find_differences(check: Check, issued: IssuedCheck, is_same_payee: bool) -> Iterator[Reason]:
    if issued.void:
        yield Reason(code=ReasonCode.ISSUED_VOID, message=f"Check {issued.serial} was voided.")
        return
    if check.amount and Decimal(check.amount.value) != issued.amount:
        message = f"The check was issued for {issued.amount}, and reads {check.amount.value}."
        yield Reason(code=ReasonCode.ISSUED_AMOUNT_MISMATCH, message=message, box=check.amount.box)
    if (payee := check.payee) and issued.payee and not is_same_payee:
        message = f'The check was issued to "{issued.payee}", and reads "{payee.value}".'
        is_legible = payee.accepted or payee.confidence >= _MIN_LEGIBLE_CONFIDENCE
        code = ReasonCode.ISSUED_PAYEE_MISMATCH if is_legible else ReasonCode.PAYEE_UNSURE
        yield Reason(code=code, message=message, box=payee.box)
