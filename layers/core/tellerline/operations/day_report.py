"""The end-of-day report: a business day's items by state, reconciled with the day's counters."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date

from tellerline.domain.countries import get_country
from tellerline.domain.money import to_cents
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.totals import Total
from tellerline.ledger.indexes import get_day_index
from tellerline.ledger.records import ItemRecord, get_check_cents
from tellerline.ledger.stores import Stores
from tellerline.operations.queries import get_day_totals

LINES_BY_SECTION = {
    "sent": ("in_letters", "in_exports"),
    "held": ("in_review", "not_sent_yet", "failed"),
    "rejected": ("refused", "returned"),
    "other": ("credits", "notes", "returns", "unmatched_returns", "not_payable"),
}
"""The report's line names by section. Each item is counted in exactly one line.

The sections `sent`, `held` and `rejected` add up to the checks that were received.
"""


@dataclass
class DayReport:
    day: date
    recorded: Total
    """The total of all the day's items according to the counters, as a cross-check on `lines`."""
    lines: defaultdict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    files: defaultdict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    """The total of the day's checks in each letter or export, by export id."""
    excluded: Total = field(default_factory=Total)
    """The part of `recorded` that is in the section `other`. Counters sum only checks' amounts."""

    def get_section(self, name: str) -> Total:
        return sum((self.lines[line] for line in LINES_BY_SECTION[name]), Total())

    @property
    def received(self) -> Total:
        return self.recorded - self.excluded

    @property
    def difference(self) -> Total:
        """`received`, less what is sent, held and rejected."""
        return self.received - sum(map(self.get_section, ("sent", "held", "rejected")), Total())

    @property
    def adjustments(self) -> Total:
        """`sent` less the sum of `files`: corrections and returns after a check was delivered."""
        return self.get_section("sent") - sum(self.files.values(), Total())


def _get_line_name(record: ItemRecord) -> str:
    result, letter_record = record.result, record.result.source.record
    if letter_record and letter_record.purpose == "return":
        is_unmatched = ReasonCode.RETURN_UNMATCHED in result.reason_codes
        return "unmatched_returns" if is_unmatched else "returns"
    if letter_record and not letter_record.is_presentment:
        return "not_payable"
    if result.kind in ("credit", "note"):
        return f"{result.kind}s"
    if record.status == "reject":
        return "returned" if record.returned_by else "refused"
    if record.is_paid:
        return "in_letters" if record.sent_entry else "in_exports"
    return {"accept": "not_sent_yet", "review": "in_review", "failed": "failed"}[record.status]


def _get_face_value(record: ItemRecord) -> Total:
    """Return the amount that was read or keyed, or else the one in the cash letter's record."""
    result, letter_record = record.result, record.result.source.record
    if note := result.note:
        return Total(1, {note.currency: to_cents(note.value)} if record.status == "accept" else {})
    document = result.check or result.ticket
    letter_amount = letter_record.amount if letter_record else None
    amount = document.amount.value if document and document.amount else letter_amount
    currency = get_country(record.item.upload.options.country).currency
    return Total(1, {currency.code: to_cents(amount or "0")})


def build_day_report(stores: Stores, day: date) -> DayReport:
    """Return the report of `day`. An item recorded during the call shows as a difference."""
    report = DayReport(day, get_day_totals(stores, day)["received"])
    for record in stores.items.query(get_day_index(day)):
        if record.is_test:
            continue
        line, total = _get_line_name(record), record.build_total(get_check_cents(record.result))
        if line in LINES_BY_SECTION["other"]:
            report.excluded += total
            total = _get_face_value(record)
        report.lines[line] += total
        for entry in record.exports:
            if entry.type == "accept" and record.result.kind == "check":
                report.files[entry.export_id] += record.build_total(entry.cents)
    return report
