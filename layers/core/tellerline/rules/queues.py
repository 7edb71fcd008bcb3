"""The review queue that a held item belongs in, and the holds whose override needs two users."""

from typing import Literal, get_args

from tellerline.domain.reasons import ReasonCode, ReasonStage
from tellerline.domain.result import Result
from tellerline.fraud.detectors import DETECTORS
from tellerline.rules.decision import get_last_review_action

QueueKind = Literal["keying", "fraud", "balancing", "approval"]
QUEUE_KINDS: tuple[QueueKind, ...] = get_args(QueueKind)
FRAUD_CODES = frozenset(
    {
        *(code for code in ReasonCode if code in DETECTORS or code.stage is ReasonStage.DUPLICATES),
        ReasonCode.SERIAL_MISMATCH,
        ReasonCode.ENCODED_AMOUNT_MISMATCH,
        ReasonCode.PAYEE_STRUCK_OUT,
        ReasonCode.NOT_ISSUED,
        ReasonCode.ISSUED_AMOUNT_MISMATCH,
        ReasonCode.ISSUED_PAYEE_MISMATCH,
        ReasonCode.ISSUED_VOID,
        ReasonCode.WATCHLIST_PAYEE,
        ReasonCode.WATCHLIST_PAYER,
    }
)
"""The fraud, duplicate, positive-pay and watch-list holds."""
_BALANCING_CODES = frozenset(
    {
        *(code for code in ReasonCode if code.stage is ReasonStage.DEPOSIT),
        ReasonCode.CONTROL_TOTAL_MISMATCH,
    }
)


def format_decision_and_reasons(result: Result) -> str:
    """Return text such as "review duplicate, stale_dated", for a review action's `before`."""
    return f"{result.decision} {', '.join(result.reason_codes)}".strip()


def get_approval_requester(result: Result) -> str | None:
    """Return the user whose approval request is pending. Any change to the item cancels it."""
    last_action = get_last_review_action(result)
    if last_action and last_action.action == "request_approval":
        return last_action.by if last_action.before == format_decision_and_reasons(result) else None
    return None


def get_queue_kind(result: Result) -> QueueKind:
    if get_approval_requester(result):
        return "approval"
    if not FRAUD_CODES.isdisjoint(result.reason_codes):
        return "fraud"
    return "keying" if _BALANCING_CODES.isdisjoint(result.reason_codes) else "balancing"
