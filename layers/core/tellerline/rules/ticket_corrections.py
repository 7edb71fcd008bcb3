"""Validation of a deposit ticket's field that a reviewer keys."""

from tellerline.domain.errors import UsageError
from tellerline.domain.result import Check, Ticket
from tellerline.rules.corrections import apply_correction

TICKET_FIELDS = ("amount", "account", "cash")


def get_ticket_value(ticket: Ticket, field: str) -> str | None:
    reading = getattr(ticket, field)
    return ticket.cash if field == "cash" else reading and str(reading.value)


def correct_ticket(ticket: Ticket, field: str, text: str, country_code: str) -> Ticket:
    """Return `ticket` with `text` as the value of `field`. Only `cash` may be 0 or negative."""
    if field not in TICKET_FIELDS:
        raise UsageError(
            f"Only these fields of a ticket can be corrected: {', '.join(TICKET_FIELDS)}."
        )
    ticket_as_check = Check(country=country_code, amount=ticket.amount, account=ticket.account)
    if field != "cash":
        reading = getattr(apply_correction(ticket_as_check, field, text), field)
        return ticket.model_copy(update={field: reading})
    digits = text.strip().removeprefix("-")
    cash = (
        apply_correction(ticket_as_check, "amount", digits).amount if digits.strip("0.,") else None
    )
    sign = "-" * text.strip().startswith("-")
    return ticket.model_copy(update={"cash": sign + cash.value if cash else "0.00"})
