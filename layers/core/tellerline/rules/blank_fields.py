"""Required fields that the writer left blank, and a back that is not endorsed."""

import math
from collections.abc import Iterator

from tellerline.checks.lines import Field
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Reason
from tellerline.fraud.blank_fields import (
    ENDORSED,
    REQUIRED_FIELDS,
    is_false_detection,
    measure_endorsement,
    measure_field_presence,
)
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.model import FraudModel
from tellerline.images.documents import Picture
from tellerline.images.geometry import Quad

_MIN_FILLED_PROBABILITY = 0.5
_BLANK_FIELD_REASONS = {
    Field.PAYEE: (ReasonCode.PAYEE_MISSING, "The payee seems to be left blank."),
    Field.LEGAL_AMOUNT: (
        ReasonCode.LEGAL_AMOUNT_MISSING,
        "The amount in words seems to be left blank.",
    ),
    Field.COURTESY_AMOUNT: (
        ReasonCode.COURTESY_AMOUNT_MISSING,
        "The amount in figures seems to be left blank.",
    ),
    Field.DATE: (ReasonCode.DATE_MISSING, "The date seems to be left blank."),
    Field.SIGNATURE: (ReasonCode.SIGNATURE_MISSING, "The check seems to be unsigned."),
}


def find_blank_fields(view: RecognizedCheck, model: FraudModel) -> tuple[float, list[Reason]]:
    """Return the probability that any required field is blank, and a reason for each that is."""
    filled_probabilities = {
        field: 0.0
        if is_false_detection(view, field)
        else model.decision_models[field].predict_confidence(measure_field_presence(view, field))
        for field in REQUIRED_FIELDS
    }
    reasons = [
        Reason(code=code, message=message, box=view.get_box(*view.layout.get_quads(field)))
        for field, (code, message) in _BLANK_FIELD_REASONS.items()
        if filled_probabilities[field] < _MIN_FILLED_PROBABILITY
    ]
    return round(1 - math.prod(filled_probabilities.values()), 4), reasons


def find_missing_endorsement(back: Picture, outline: Quad, model: FraudModel) -> Iterator[Reason]:
    if (
        model.decision_models[ENDORSED].predict_confidence(measure_endorsement(back.image, outline))
        < _MIN_FILLED_PROBABILITY
    ):
        message = "The back does not seem to be endorsed."
        yield Reason(code=ReasonCode.ENDORSEMENT_MISSING, message=message)
