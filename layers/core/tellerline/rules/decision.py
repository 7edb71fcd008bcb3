"""`decide_item`, which makes every decision on an item."""

from collections.abc import Iterable, Iterator

from tellerline.domain.options import SCREENING_LIST_KINDS
from tellerline.domain.reasons import ReasonCode, ReasonStage
from tellerline.domain.result import Action, Reason, Result
from tellerline.rules.deposit_holds import (
    find_deposit_status_holds,
    find_imbalance,
    find_unread_ticket_fields,
)
from tellerline.rules.required_fields import find_unread_fields
from tellerline.rules.signals import add_signals

PAYMENT_KINDS = ("check", "credit")
"""The kinds of item that can be held for review. Any other is accepted or rejected."""
_WATCH_LIST_CODES = (ReasonCode.WATCHLIST_PAYEE, ReasonCode.WATCHLIST_PAYER)
_SIGNATURE_CODES = (ReasonCode.SIGNATURE_MISSING, ReasonCode.SIGNATURE_UNSURE)
_IMAGE_STAGES = (ReasonStage.RECOGNITION, ReasonStage.QUALITY)


def decide_item(draft: Result, previous: Result | None = None) -> Result:
    """Return `draft` with its decision, its reasons and its overridden reasons.

    `draft` is the item's new, undecided result. `draft.reasons` are the reasons that the stages
    have just found. If a reviewer has just acted, that action is the last in `draft.review`.

    `previous` is the item's recorded result. Each of its holds remains until a reviewer overrides
    it, a corrected field clears it, or a list changes and no longer causes it. An item is accepted
    if and only if no reason remains.
    """
    if not draft.processed:
        return draft.model_copy(update={"decision": draft.reasons[-1].code.severity})
    if draft.kind not in PAYMENT_KINDS:
        return _decide_non_payment(draft)
    if previous is None or not previous.processed or previous.kind not in PAYMENT_KINDS:
        previous = draft.model_copy(update={"reasons": [], "overridden": [], "review": []})

    last_action = get_last_review_action(draft)
    is_new_action = last_action is not None and last_action not in previous.review
    findings = list(_collect_findings(draft))
    retained_holds = _retain_holds(previous, draft, last_action if is_new_action else None)
    # Deposit-stage holds are dropped here, and recomputed below from `draft.deposit`.
    non_deposit_holds = [
        hold
        for hold in (*findings, *retained_holds)
        if not (draft.deposit and hold.code.stage is ReasonStage.DEPOSIT)
    ]
    holds = _deduplicate([*non_deposit_holds, *find_imbalance(draft)])

    overridden: list[Reason] = []
    if last_action and last_action.action == "accept":
        overridable = [hold for hold in holds if hold.code.severity == "review"]
        overridden = overridable if is_new_action else previous.overridden
        overridden_keys = set(map(get_override_key, overridden))
        holds = [hold for hold in holds if get_override_key(hold) not in overridden_keys]
    elif last_action and last_action.action in ("reject", "dismiss"):
        holds += _find_reviewer_rejection(draft)
    elif last_action and not non_deposit_holds:
        message = "It has been corrected or reopened, and has no other reason for review."
        holds.append(Reason(code=ReasonCode.AWAITING_DECISION, message=message))
    holds += list(find_deposit_status_holds(draft, holds))

    severities = {hold.code.severity for hold in holds}
    decision = "reject" if "reject" in severities else "review" if holds else "accept"
    held_codes = {reason.code for reason in (*holds, *overridden)}
    previous_signals = previous.fraud.signals if previous.fraud else []
    fraud = add_signals(
        draft.fraud, [signal for signal in previous_signals if signal.code in held_codes]
    )
    return draft.model_copy(
        update={"decision": decision, "reasons": holds, "overridden": overridden, "fraud": fraud}
    )


def get_last_review_action(result: Result) -> Action | None:
    """Return the reviewers' latest action other than an enrollment."""
    return next((action for action in reversed(result.review) if action.action != "enroll"), None)


def _find_reviewer_rejection(result: Result) -> Iterator[Reason]:
    """Yield a reason if the last review action is `reject`, or `dismiss` for a moved copy."""
    if (last_action := get_last_review_action(result)) and last_action.action == "reject":
        yield Reason(code=ReasonCode.REJECTED_BY_REVIEWER, message=f"Rejected by {last_action.by}.")
    elif last_action and last_action.action == "dismiss":
        message = "It is a moved copy of a file that was processed before, whose decision stands."
        yield Reason(code=ReasonCode.MOVED_COPY, message=message)


def _decide_non_payment(draft: Result) -> Result:
    """Return `draft`, which is neither a check nor a credit, with its decision.

    Only a recognised banknote with no reasons is accepted. Anything else is rejected.
    """
    reasons, note = list(draft.reasons), draft.note
    if note is None:
        message = "The picture shows neither a check nor a banknote."
        if draft.remittance:
            message = "It is a stub whose rows add up to neither of the checks beside it."
        reasons = [Reason(code=ReasonCode.NOT_RECOGNISED, message=message)]
    elif not note.accepted:
        message = "No known design fits closely enough, or the picture holds more."
        reasons.append(Reason(code=ReasonCode.NOTE_NOT_RECOGNISED, message=message))
    if note and reasons:
        note = note.model_copy(update={"accepted": False})
    reasons += _find_reviewer_rejection(draft)
    decision = "reject" if reasons else "accept"
    return draft.model_copy(
        update={"decision": decision, "reasons": _deduplicate(reasons), "note": note}
    )


def _collect_findings(draft: Result) -> Iterator[Reason]:
    """Yield the `draft.reasons` that still apply, and new reasons derived from `draft`'s fields."""
    keyed_fields = {action.field for action in draft.review}
    findings = [
        reason
        for reason in draft.reasons
        if reason.code.stage is not ReasonStage.REVIEW
        # Drop a recognition or quality reason if a reviewer has keyed a field that clears it.
        and not (reason.code.stage in _IMAGE_STAGES and reason.code.clearing_fields & keyed_fields)
    ]
    check, letter_record = draft.check, draft.source.record
    # If no field was read and a finding explains why, add no reason for each missing field.
    if check and (check.get_readings() or not findings):
        has_name_list = any(kind in draft.lists for kind in SCREENING_LIST_KINDS)
        findings += find_unread_fields(check, has_name_list)
    if draft.ticket and not letter_record:
        findings += find_unread_ticket_fields(draft.ticket)
    if check and any(mark.kind == "signature_on_file" for mark in check.marks):
        findings = [reason for reason in findings if reason.code not in _SIGNATURE_CODES]
    yield from findings
    if letter_record and not letter_record.is_presentment:
        purpose = (
            "return" if letter_record.type == "return" else letter_record.purpose.replace("_", "-")
        )
        message = f"It is a {purpose} item, which is not presented for payment."
        yield Reason(code=ReasonCode.NOT_PAYABLE, message=message)


def _retain_holds(previous: Result, draft: Result, action: Action | None) -> Iterator[Reason]:
    """Yield the holds of `previous` that still apply.

    A hold is dropped if `action` corrected one of its `clearing_fields`, or if one of its
    `clearing_lists` has a different version in `draft`.
    """
    changed_lists = {
        name.removeprefix("standing_")
        for name in previous.lists.keys() | draft.lists.keys()
        if previous.lists.get(name) != draft.lists.get(name)
    }
    for hold in (*previous.reasons, *previous.overridden):
        is_corrected = action is not None and action.field in hold.code.clearing_fields
        is_list_changed = not hold.code.clearing_lists.isdisjoint(changed_lists)
        if hold.code.stage is not ReasonStage.REVIEW and not (is_corrected or is_list_changed):
            yield hold


def get_override_key(reason: Reason) -> tuple[ReasonCode, str]:
    """Return the key by which an override matches the hold `reason`.

    The key is the code and a string, which is empty with two exceptions. For a watch-list hit it
    is the message, so that an override does not apply to a hit on another entry. For an unbalanced
    deposit it is the sentence with the sums, so that an override ends when a sum changes.
    """
    if reason.code is ReasonCode.DEPOSIT_UNBALANCED:
        return reason.code, reason.message.partition(". ")[0].removesuffix(".")
    return reason.code, reason.message if reason.code in _WATCH_LIST_CODES else ""


def _deduplicate(reasons: Iterable[Reason]) -> list[Reason]:
    unique: dict[tuple[ReasonCode, str], Reason] = {}
    for reason in reasons:
        unique.setdefault(get_override_key(reason), reason)
    return list(unique.values())
