"""The holds that result from an item's deposit, and from a deposit ticket's unread fields."""

from collections.abc import Iterator

from tellerline.domain.money import format_cents, to_cents
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Deposit, Reason, Result, Ticket


def describe_imbalance(deposit: Deposit) -> str:
    """Return a sentence with the total and the sum of `deposit`.

    `get_override_key` depends on it.
    """
    if deposit.total is None or deposit.difference is None:
        return "The deposit has no total: its credit is missing, rejected, illegible or ambiguous."
    check_cents = to_cents(deposit.total) - to_cents(deposit.cash) - to_cents(deposit.difference)
    cash_text = f" with {deposit.cash} in cash" * bool(to_cents(deposit.cash))
    return (
        f"The deposit's total is {deposit.total}{cash_text}, "
        f"and its checks add up to {format_cents(check_cents)}."
    )


def find_imbalance(result: Result) -> Iterator[Reason]:
    """Yield the hold of an unbalanced deposit, which a reviewer may override."""
    if (deposit := result.deposit) and deposit.status == "held" and not deposit.balanced:
        hint = " This check most probably explains the difference." * (deposit.suspect == result.id)
        message = describe_imbalance(deposit) + hint
        yield Reason(code=ReasonCode.DEPOSIT_UNBALANCED, message=message)


def find_deposit_status_holds(result: Result, holds: list[Reason]) -> Iterator[Reason]:
    """Yield `deposit_open`, or `deposit_held` if `holds` is empty. Neither can be overridden."""
    if result.deposit and result.deposit.status == "open":
        message = "Its deposit is not complete. If the run was interrupted, repeat it."
        yield Reason(code=ReasonCode.DEPOSIT_OPEN, message=message)
    elif result.deposit and result.deposit.status != "accepted" and not holds:
        yield Reason(code=ReasonCode.DEPOSIT_HELD, message="Another item holds its deposit.")


def find_unread_ticket_fields(ticket: Ticket) -> Iterator[Reason]:
    for reading, label, missing_code, unsure_code in (
        (ticket.amount, "total", ReasonCode.AMOUNT_MISSING, ReasonCode.AMOUNT_UNSURE),
        (ticket.account, "account number", ReasonCode.ACCOUNT_MISSING, ReasonCode.ACCOUNT_UNSURE),
    ):
        if reading is None:
            yield Reason(code=missing_code, message=f"No {label} was found on the ticket.")
        elif not reading.accepted:
            message = f"The ticket's {label} needs a second look."
            yield Reason(code=unsure_code, message=message, box=reading.box)
