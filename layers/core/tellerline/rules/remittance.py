"""Comparison of a stub's rows with its check."""

from collections.abc import Iterator

from tellerline.checks.remittance import Stub
from tellerline.domain.money import format_cents, to_cents
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason, Result


def find_remittance_mismatch(result: Result) -> Iterator[Reason]:
    """Yield a hold if the sum of `result.remittance` differs from the check's accepted amount."""
    amount = result.check.amount if result.check else None
    total = format_cents(sum(to_cents(row.amount) for row in result.remittance))
    if result.remittance and amount and amount.accepted and amount.value != total:
        message = f"The stub's rows add up to {total}, and the check is for {amount.value}."
        yield Reason(code=ReasonCode.REMITTANCE_MISMATCH, message=message)


def attach_stub_rows(result: Result, stub: Stub) -> Result:
    """Return `result` with the rows of `stub`, and with a hold if their sum differs.

    Rows that were not read reliably are attached only if they add up to the check's amount.
    """
    amount = result.check.amount if result.check else None
    matches_amount = amount is not None and amount.value == format_cents(stub.cents)
    if not (matches_amount or stub.is_reliable):
        return result
    result = result.model_copy(update={"remittance": stub.rows})
    reasons = [*result.reasons, *find_remittance_mismatch(result)]
    return result.model_copy(update={"reasons": reasons})
