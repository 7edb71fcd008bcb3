"""The events that a stack sends to its bus."""

import json
from typing import Any

from tellerline.aws.clients import get_client
from tellerline.domain.errors import TellerlineError, TransientError
from tellerline.domain.settings import Settings
from tellerline.ledger.outbox import get_result_key
from tellerline.ledger.records import ItemRecord
from tellerline.ledger.summaries import Summary, get_summary_key
from tellerline.registry.pointers import PointerChange


def _put_event(settings: Settings, detail_type: str, detail: dict[str, Any]) -> None:
    entry = {
        "Source": "tellerline",
        "DetailType": detail_type,
        "Detail": json.dumps(detail),
        "EventBusName": settings.event_bus,
    }
    # PutEvents reports a failed entry in a response with the status 200.
    (response_entry,) = get_client("events").put_events(Entries=[entry])["Entries"]
    if code := response_entry.get("ErrorCode"):
        error_type = (
            TransientError if code.startswith(("Internal", "Throttling")) else TellerlineError
        )
        raise error_type(f"EventBridge rejected the event: {code}.")


def announce_decision(settings: Settings, record: ItemRecord, index: int) -> None:
    """Send the event for the decision at `index` in `record`."""
    result, entry = record.result, record.decisions[index]
    outcome = "failed" if entry.status == "failed" else "decided"
    detail = {
        "schema": result.schema_version,
        "id": result.id,
        "sequence": index + 1,
        "source": result.source.model_dump(include={"name", "item", "document_index"}),
        "reference": result.reference,
        "metadata": result.metadata,
        "kind": result.kind,
        "decision": entry.decision,
        "test": result.is_test,
        "reasons": entry.reason_codes,
        "result": {"bucket": settings.results_bucket, "key": get_result_key(result.id)},
    }
    _put_event(settings, f"Item {'reviewed' if entry.cause == 'review' else outcome}", detail)


def announce_summary(settings: Settings, summary: Summary) -> None:
    detail = summary.model_dump(mode="json", exclude={"problems", "is_partial_run"})
    location = {"bucket": settings.results_bucket, "key": get_summary_key(summary.id)}
    _put_event(settings, "Upload summarised", detail | {"summary": location})


def announce_model(settings: Settings, name: str, change: PointerChange | str) -> None:
    """Send the event for `change`: a PointerChange, or the number of a published version."""
    if isinstance(change, str):
        _put_event(settings, "Model published", {"name": name, "version": change})
    else:
        _put_event(settings, "Model changed", {"name": name, **change.model_dump(mode="json")})
