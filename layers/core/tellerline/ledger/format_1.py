"""Conversion of an item's row from stored format 1."""

import json
from datetime import datetime
from pathlib import Path

from tellerline.domain.policy import Policy
from tellerline.domain.reasons import ReasonCode, ReasonStage
from tellerline.domain.result import Reason, Result
from tellerline.ledger.items import Item, get_file_origin
from tellerline.ledger.records import ItemRecord
from tellerline.rules.business_days import get_business_day
from tellerline.rules.decision import decide_item
from tellerline.storage import Row


def _restore_overridden(result: Result) -> list[Reason]:
    """Return the reasons that a reviewer overrode.

    Format 1 stored only their codes, in each review action's `before`: "review code_a, code_b".
    """
    codes: list[ReasonCode] = []
    for action in result.review:
        if action.action == "correct":
            codes = []
        elif action.action in ("accept", "reject"):
            codes += map(ReasonCode, (action.before or "").replace(",", " ").split()[1:])
    return [
        Reason(code=code, message="A reviewer overrode this reason.")
        for code in dict.fromkeys(codes)
        if result.decision == "accept" and code.stage is not ReasonStage.REVIEW
    ]


def _upgrade_item(row: Row) -> Item:
    fields = json.loads(row["item"])
    upload = fields["upload"]
    upload["standing_lists"] = {kind: upload["options"].pop(kind) for kind in upload["standing"]}
    # Set the origin of a local file. An S3 upload, whose name equals its location, has none.
    if upload["folder"] or upload["name"] != upload["location"]:
        upload["origin"] = get_file_origin(Path(upload["folder"], upload["location"]))
    result = Result.model_validate_json(row["result"])
    result.overridden = _restore_overridden(result)
    if result.source.record and result.source.record.type == "return":
        result = decide_item(result, result)  # Format 1 accepted returns.
    return Item.model_validate({**fields, "result": result})


def upgrade_item_row(row: Row) -> ItemRecord:
    """Return the record for a format 1 `row`. It counts as not yet exported."""
    item = _upgrade_item(row)
    recorded_at = min(
        datetime.fromisoformat(row[name]) for name in ("decided_at", "failed_at") if name in row
    )
    received_at = min(recorded_at, item.upload.received_at)
    record = ItemRecord(
        item=item,
        upload_id=item.upload_id,
        received_at=received_at,
        business_day=get_business_day(received_at, Policy()),
        runs=json.loads(row.get("runs", "[]")),
        reporting_run_id=row["first_run"],
        failed_repeat=row.get("failed_repeat"),
    ).with_item(item, "migration")
    decided_at = datetime.fromisoformat(row["reviewed"]) if "reviewed" in row else recorded_at
    entry = record.decisions[0].model_copy(update={"at": decided_at})
    is_same_decision = row["decision"] == record.result.decision
    event_type = "failed" if record.status == "failed" else "decided"
    is_announced = is_same_decision and row.get("announced") == event_type
    update = {
        "decisions": [entry],
        "is_result_published": is_same_decision and not record.result.overridden,
        # Only local uploads have an origin. They have no events, so count theirs as sent.
        "announced_count": int(is_announced or bool(item.upload.origin)),
    }
    return record.model_copy(update=update)
