"""Scores a check against its account's references, and builds the signals for the reviewer."""

import math
from collections.abc import Sequence

import numpy as np

from tellerline.checks.lines import ENTRY_FIELDS, Field
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Fraud, FraudGroups, Signal
from tellerline.fraud.background import run_background_detector
from tellerline.fraud.content import run_content_detectors
from tellerline.fraud.detectors import DETECTORS, INPUT_QUALITY, DetectorOutput, DetectorOutputs
from tellerline.fraud.features import (
    CaptureQuality,
    CheckFeatures,
    RecognizedCheck,
    get_top_probability,
    score_detection,
)
from tellerline.fraud.handwriting import run_handwriting_detectors
from tellerline.fraud.history import PastCheck
from tellerline.fraud.ink_detectors import run_ink_detectors
from tellerline.fraud.model import JOINT, FraudModel
from tellerline.fraud.stock import run_stock_detectors

# A signal after the first must add at least _MIN_CONTRIBUTION to the log odds.
_MAX_SIGNALS, _MIN_CONTRIBUTION = 4, 1.5
_SCORE_DECIMALS = 6


def _measure_input_quality(
    query: CheckFeatures, references: Sequence[CheckFeatures]
) -> DetectorOutput:
    """Return the measures of input quality, which set how much a difference counts."""

    def detect_uppercase(features: CheckFeatures) -> list[bool]:
        """Return whether the payee, and the legal amount, are mostly in capitals."""
        readings = features.check.payee, features.check.legal_amount
        return [
            sum(map(str.isupper, reading.text)) > sum(map(str.islower, reading.text))
            if reading
            else False
            for reading in readings
        ]

    def score_entry_detection(features: CheckFeatures) -> float:
        return min(score_detection(features.layout, field) for field in ENTRY_FIELDS)

    def score_signature_quality(features: CheckFeatures) -> tuple[float, float]:
        """Return the signature's detection score and the mean log precision of its style."""
        detection_score = score_detection(features.layout, Field.SIGNATURE)
        signature = features.signature
        return detection_score, float(np.log1p(signature.style[1]).mean()) if signature else 0

    is_payee_uppercase, is_amount_uppercase = detect_uppercase(query)
    reference_uppercase_flags = [
        flag for reference in references for flag in detect_uppercase(reference)
    ] or [is_payee_uppercase]
    best_reference_quality = CaptureQuality(
        *np.max([features.capture_quality for features in references or [query]], axis=0)
    )
    readings = query.check.payee, query.check.legal_amount
    payee_length = len(readings[0].text) if readings[0] else 0
    lines = query.layout.lines
    log_heights = [
        math.log(lines[field][0].height) if field in lines else math.nan
        for field in ENTRY_FIELDS[:2]
    ]
    unmeasured = math.nan, math.nan
    signature = score_signature_quality(query) if references else unmeasured
    reference_signature = np.min(list(map(score_signature_quality, references)) or [unmeasured], 0)
    return DetectorOutput(
        {
            "has_grey_levels": query.capture_quality.has_grey_levels,
            "sharpness": query.capture_quality.sharpness,
            "reference_has_grey_levels": best_reference_quality.has_grey_levels,
            "reference_sharpness": best_reference_quality.sharpness,
            "reference_count": len(references),
            "payee_length": payee_length,
            "payee_probability": math.sqrt(get_top_probability(readings[0])),
            "words_probability": math.sqrt(get_top_probability(readings[1])),
            "payee_log_height": log_heights[0],
            "words_log_height": log_heights[1],
            "payee_handwriting": query.score_handwriting(Field.PAYEE),
            "words_handwriting": query.score_handwriting(Field.LEGAL_AMOUNT),
            "is_case_consistent": is_payee_uppercase == is_amount_uppercase,
            "is_case_familiar": is_payee_uppercase in reference_uppercase_flags,
            "entry_detection": score_entry_detection(query),
            "reference_entry_detection": max(map(score_entry_detection, references or [query])),
            "signature_detection": signature[0],
            "signature_precision": signature[1],
            "reference_signature_detection": reference_signature[0],
            "reference_signature_precision": reference_signature[1],
        }
    )


def run_detectors(
    view: RecognizedCheck,
    query: CheckFeatures,
    references: Sequence[CheckFeatures],
    history: Sequence[PastCheck] = (),
) -> DetectorOutputs:
    """Run every detector on a check. `query` holds the features of `view`."""
    return (
        {INPUT_QUALITY: _measure_input_quality(query, references)}
        | run_stock_detectors(query, references)
        | run_background_detector(view)
        | run_handwriting_detectors(query, references)
        | run_ink_detectors(view, query)
        | run_content_detectors(query, references, history)
    )


def score_check(
    view: RecognizedCheck,
    references: Sequence[CheckFeatures],
    history: Sequence[PastCheck],
    model: FraudModel,
    suspect_rate: float,
) -> Fraud:
    """Return the check's fraud scores, with signals only if the check is suspect."""
    outputs = run_detectors(
        view, view.extract_features(model.networks, bool(references)), references, history
    )
    prediction, signals = model.predict(outputs, bool(references)), list[Signal]()
    if prediction.scores[JOINT] > model.get_threshold(suspect_rate, bool(references)):
        for name, contribution in list(prediction.contributions.items())[:_MAX_SIGNALS]:
            if contribution > _MIN_CONTRIBUTION or not signals:
                signals.append(
                    Signal(
                        code=ReasonCode(name),
                        message=f"{DETECTORS[name].message} {outputs[name].detail}".strip(),
                        box=view.get_box(*outputs[name].quads),
                        score=round(1 - math.exp(-max(contribution, 0) / 2), 4),
                    )
                )
    scores = {name: round(score, _SCORE_DECIMALS) for name, score in prediction.scores.items()}
    groups = FraudGroups(
        stock=scores.get("stock"), hand=scores.get("hand"), content=scores.get("content", 0.0)
    )
    return Fraud(score=scores[JOINT], groups=groups, signals=signals, references=len(references))


def add_rule_signals(fraud: Fraud, signals: Sequence[Signal]) -> Fraud:
    """Return `fraud` with rule-based `signals` added. They all belong to the content group."""
    genuine_probability = math.prod(1 - signal.score for signal in signals)
    score, content = (
        round(1 - (1 - old_score) * genuine_probability, _SCORE_DECIMALS)
        for old_score in (fraud.score, fraud.groups.content or 0)
    )
    groups = fraud.groups.model_copy(update={"content": content})
    changes = {"score": score, "groups": groups, "signals": [*fraud.signals, *signals]}
    return fraud.model_copy(update=changes)
