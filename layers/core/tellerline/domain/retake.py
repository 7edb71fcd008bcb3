"""The retake hint, which tells the user how to take a better photograph of a check."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from tellerline.domain.reasons import ReasonCode, ReasonStage

RetakeProblem = Literal[
    "wrong_side", "glare", "dark", "blur", "cut_off", "too_far", "several", "back",
    "endorsement", "wording",
]  # fmt: skip
_ADVICE_BY_PROBLEM: dict[RetakeProblem, str] = {
    "wrong_side": "No front was found. Photograph the side that has the amount, in focus.",
    "glare": "Turn the flash off, and tilt the check away from the light.",
    "dark": "Find more light.",
    "blur": "Hold the camera still, and let it focus.",
    "cut_off": "Lay the check flat, with all four corners in view.",
    "too_far": "Move closer, so that the check fills the picture.",
    "several": "Photograph one check at a time.",
    "back": "Turn the check over, and photograph all of its back.",
    "endorsement": "Sign the back, and photograph it again.",
    "wording": 'Write "for mobile deposit" on the back, and photograph it again.',
}
_PROBLEM_BY_CODE: dict[ReasonCode, RetakeProblem] = {
    ReasonCode.NOT_RECOGNISED: "wrong_side",
    ReasonCode.IMAGE_TOO_LIGHT: "glare",
    ReasonCode.IMAGE_TOO_DARK: "dark",
    ReasonCode.IMAGE_OUT_OF_FOCUS: "blur",
    ReasonCode.IMAGE_CUT_OFF: "cut_off",
    ReasonCode.CORNER_FOLDED: "cut_off",
    ReasonCode.RESOLUTION_TOO_LOW: "too_far",
    ReasonCode.SEVERAL_DOCUMENTS: "several",
    ReasonCode.BACK_MISSING: "back",
    ReasonCode.ENDORSEMENT_MISSING: "endorsement",
    ReasonCode.ENDORSEMENT_NOT_RESTRICTIVE: "wording",
}
# A picture with all of these reasons most probably shows the back of the check.
_WRONG_SIDE_CODES = {
    ReasonCode.ROUTING_MISSING,
    ReasonCode.DATE_MISSING,
    ReasonCode.SIGNATURE_MISSING,
}
# Every check has these fields, so a missing one was probably outside the picture.
_OUT_OF_VIEW_CODES = {
    ReasonCode.COURTESY_AMOUNT_MISSING,
    ReasonCode.ROUTING_MISSING,
    ReasonCode.ACCOUNT_MISSING,
}
# A fraction of the check's area: about the size of the amount in figures.
_MIN_GLARE_FRACTION = 0.02


class Retake(BaseModel):
    problems: list[RetakeProblem]
    message: str


def _find_problems(codes: set[ReasonCode], glare_fraction: float) -> set[RetakeProblem]:
    problems = {_PROBLEM_BY_CODE[code] for code in codes & _PROBLEM_BY_CODE.keys()}
    if codes >= _WRONG_SIDE_CODES and problems.isdisjoint({"blur", "dark"}):
        return {"wrong_side"}
    if glare_fraction >= _MIN_GLARE_FRACTION and any(
        code.stage is ReasonStage.RECOGNITION for code in codes
    ):
        problems.add("glare")
    return problems or ({"cut_off"} if codes & _OUT_OF_VIEW_CODES else set())


def build_retake_hint(reason_codes: Collection[ReasonCode], glare: float) -> Retake | None:
    """Return advice for a new picture, or None if that could clear none of `reason_codes`.

    `glare` is the fraction of the check that is overexposed. It counts only if a field is unread.
    """
    found_problems = _find_problems(set(reason_codes), glare)
    problems = [problem for problem in _ADVICE_BY_PROBLEM if problem in found_problems]
    message = " ".join(_ADVICE_BY_PROBLEM[problem] for problem in problems)
    return Retake(problems=problems, message=message) if problems else None
