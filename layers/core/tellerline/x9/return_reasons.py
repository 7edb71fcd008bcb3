"""The X9.100-188 return reason codes."""

from collections.abc import Collection

from tellerline.domain.reasons import ReasonCode

_DESCRIPTIONS = {
    "A": "not sufficient funds",
    "B": "uncollected funds",
    "C": "stop payment",
    "D": "closed account",
    "E": "unable to locate account",
    "F": "frozen or blocked account",
    "G": "stale dated",
    "H": "post dated",
    "I": "endorsement missing",
    "J": "endorsement irregular",
    "K": "signature missing",
    "L": "signature irregular",
    "M": "non-cash item",
    "N": "altered or fictitious item",
    "Q": "not authorized",
    "S": "refer to maker",
    "T": "cannot be presented again",
    "U": "unusable image",
    "W": "cannot determine amount",
    "Y": "duplicate presentment",
    "Z": "forgery",
}
REDEPOSITABLE_REASONS = frozenset("ABHIJKU12")
"""The return reasons after which a check may be presented again.

They concern funds, the date, a signature or endorsement, or the image's format.
"""
_REFER_TO_MAKER = "S"
# The holds that lead to each return reason. The first reason that matches is used.
_HOLDS_BY_REASON = {
    "C": {ReasonCode.ISSUED_VOID},
    "Y": {ReasonCode.DUPLICATE},
    "N": {
        ReasonCode.ISSUED_AMOUNT_MISMATCH,
        ReasonCode.ISSUED_PAYEE_MISMATCH,
        ReasonCode.PRINT_DIFFERS,
        ReasonCode.PAPER_WASHED,
    },
    "L": {ReasonCode.SIGNATURE_DIFFERS},
    "M": {ReasonCode.MARKED_VOID},
    "K": {ReasonCode.SIGNATURE_MISSING},
    "G": {ReasonCode.STALE_DATED},
    "H": {ReasonCode.POST_DATED},
    "I": {ReasonCode.ENDORSEMENT_MISSING},
    "W": {ReasonCode.AMOUNT_MISMATCH},
    "U": {ReasonCode.IMAGE_UNREADABLE, ReasonCode.BACK_UNREADABLE, ReasonCode.IMAGE_NOT_A_CHECK},
}


def choose_return_reason(holds: Collection[ReasonCode]) -> str:
    """Return the reason code for a check that was rejected with `holds`."""
    matches = (code for code, causes in _HOLDS_BY_REASON.items() if not causes.isdisjoint(holds))
    return next(matches, _REFER_TO_MAKER)


def describe_return_reason(code: str) -> str:
    if description := _DESCRIPTIONS.get(code):
        return f"reason {code} ({description})"
    return f"reason {code}" if code else "no stated reason"
