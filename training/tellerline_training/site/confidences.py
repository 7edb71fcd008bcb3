"""Recalibrate each field's confidence model on the validation set."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from tellerline.checks.decoding import FieldDecoder
from tellerline.checks.transcription import Transcriber
from tellerline.confidence import DecisionModel, Evidence
from tellerline.domain.options import Options
from tellerline_training.site.keyed import KeyedLine, normalize_keyed_text

_MIN_SAMPLE_COUNT = 20
# L2 penalties that keep the scaling near the identity, because the validation set is small.
_SCALE_PENALTY, _SHIFT_PENALTY = 30.0, 2.0


def _apply_platt_scaling(
    model: DecisionModel, evidence: Sequence[Evidence], is_correct: Sequence[bool]
) -> DecisionModel:
    """Return `model` after Platt scaling. Its thresholds are confidences, so they are unchanged."""
    log_odds = np.array(list(map(model.compute_log_odds, evidence)))

    def compute_loss(parameters: Sequence[float]) -> float:
        scale, shift = parameters
        log_loss = np.logaddexp(0, np.where(is_correct, -1, 1) * (scale * log_odds + shift)).sum()
        return float(log_loss + _SCALE_PENALTY * (scale - 1) ** 2 + _SHIFT_PENALTY * shift**2)

    scale, shift = minimize(compute_loss, [1, 0], bounds=[(0.2, None), (None, None)]).x.tolist()
    changes = {
        "weights": {name: scale * weight for name, weight in model.weights.items()},
        "bias": scale * model.bias + shift,
    }
    return model.model_copy(update=changes)


def recalibrate_confidences(
    thresholds: Mapping[str, Any], files: Mapping[str, bytes], validation_set: Sequence[KeyedLine]
) -> dict[str, Any]:
    """Return the manifest's `thresholds` with each field's decision model recalibrated.

    `files` are the reader package's files. A field with too few samples is unchanged.
    """
    transcriber, decoder, models = Transcriber(files), FieldDecoder(files), dict(thresholds)
    for field in {sample.field for sample in validation_set}:
        labelled_evidence = []
        for sample in (sample for sample in validation_set if sample.field is field):
            posteriors = {field: transcriber.transcribe_line(sample.image, sample.quad, field)}
            if hypothesis := decoder.decode(posteriors, Options(), lambda *_: None).get(field):
                labelled_evidence.append(
                    (
                        hypothesis.evidence,
                        normalize_keyed_text(field, hypothesis.text) in sample.texts,
                    )
                )
        if len(labelled_evidence) >= _MIN_SAMPLE_COUNT:
            model = DecisionModel.model_validate(thresholds[field])
            models[str(field)] = _apply_platt_scaling(
                model, *zip(*labelled_evidence, strict=True)
            ).model_dump()
    return models
