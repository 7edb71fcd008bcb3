"""An item as one row of a list on the desk."""

from typing import Any

from tellerline.domain.countries import get_country
from tellerline.domain.result import Result
from tellerline.ledger.records import ItemRecord

Json = dict[str, Any]


def _get_amount(result: Result) -> str | None:
    document = result.check or result.ticket
    if document and document.amount:
        return document.amount.value
    return result.source.record.amount if result.source.record else None


def _get_money_format(country_code: str) -> Json:
    """Return the currency and the locale with which the page formats that country's amounts."""
    country = get_country(country_code)
    locale = "en-IN" if country.uses_lakhs else "fr" if country.decimal_marks[0] == "," else "en"
    return {"currency": country.currency.code, "locale": locale}


def build_row(record: ItemRecord) -> Json:
    result, check = record.result, record.result.check
    return {
        "id": result.id,
        "source": result.source.model_dump(mode="json"),
        "kind": result.kind,
        "status": record.status,
        "is_paid": record.is_paid,
        "received_at": record.received_at,
        "money_style": _get_money_format(
            check.country if check else record.item.upload.options.country
        ),
        "payee": check.payee.value if check and check.payee else None,
        "amount": _get_amount(result),
        "note": result.note if result.note and result.note.accepted else None,
        "risk": result.fraud.score if result.fraud else None,
        "reason_codes": result.reason_codes,
    }
