"""Measure the fraud model on generated accounts: `python -m benchmarks.fraud_generated DATA [N]`.

Their fonts, real writers and stocks were excluded from the fraud model's training.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tellerline.domain.model_versions import MODEL_NAMES
from tellerline.fraud.detectors import DETECTORS
from tellerline.fraud.model import JOINT, FraudModel, load_weight_arrays
from tellerline.images.geometry import Floats
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.checks.jobs import Job
from tellerline_training.evaluation.measures import Rate
from tellerline_training.fraud.cases import FraudTrainingSample
from tellerline_training.fraud.jobs import generate_account_samples
from tellerline_training.fraud.weights import BASE_RATE, CaseEncoder, fit_mixture, get_kind_indices
from tellerline_training.synthetic.accounts import FRAUD_KINDS

PACKAGES: dict[str, Package] = {
    name: Package.from_directory(BUNDLED_MODELS_DIRECTORY / name) for name in MODEL_NAMES
}
_MAX_THRESHOLD = 0.999


def _compute_rate_above(scores: Floats, threshold: float) -> Rate:
    return Rate(int((scores > threshold).sum()), len(scores))


def measure_detection(cases: Sequence[FraudTrainingSample]) -> Iterator[str]:
    model, kinds = FraudModel(PACKAGES["fraud"]), get_kind_indices(cases)
    for has_references in (False, True):
        outputs = (
            case.outputs if has_references else case.outputs_without_references for case in cases
        )
        scores = np.array(
            [model.predict(case_outputs, has_references).scores[JOINT] for case_outputs in outputs]
        )
        # The code line rule holds a check at any threshold, as it does in the pipeline.
        scores[[case.has_code_line_mismatch for case in cases]] = 1
        thresholds = {
            f"SUSP {rate:.0%}": min(np.quantile(scores[kinds == 0], 1 - rate), _MAX_THRESHOLD)
            for rate in (0.01, 0.02, 0.05)
        }
        for name, threshold in {
            "the default": model.get_threshold(0.01, has_references),
            **thresholds,
        }.items():
            rates_by_kind = (
                f"{kind} {_compute_rate_above(scores[kinds == index], threshold)}"
                for index, kind in enumerate(FRAUD_KINDS, 1)
            )
            yield (
                f"{'with' if has_references else 'without'} references, at {name}: "
                f"DET {_compute_rate_above(scores[kinds > 0], threshold)}, "
                f"good {_compute_rate_above(scores[kinds == 0], threshold)}; "
                + ", ".join(rates_by_kind)
            )
    has_history = np.array([case.has_history for case in cases])
    for name, is_selected in (("with", has_history), ("without", ~has_history)):
        rate = _compute_rate_above(scores[is_selected & (kinds > 0)], thresholds["SUSP 1%"])
        yield f"with references and {name} history, at SUSP 1%: DET {rate}"
    weights = np.where(
        kinds > 0, BASE_RATE / (kinds > 0).sum(), (1 - BASE_RATE) / (kinds == 0).sum()
    )
    for low, high in ((0, 0.01), (0.01, 0.1), (0.1, 0.5), (0.5, 1)):
        in_bin = (scores >= low) & (scores <= high)
        if not in_bin.any():
            continue
        mean_score, fraud_rate = (
            np.average(values[in_bin], weights=weights[in_bin]) for values in (scores, kinds > 0)
        )
        yield f"scores from {low} to {high}: mean {mean_score:.3f}, fraud {fraud_rate:.3f}"


def measure_ablations(cases: Sequence[FraudTrainingSample]) -> Iterator[str]:
    """Measure the model without each detector, by two-fold cross-validation over accounts."""
    arrays = load_weight_arrays(PACKAGES["fraud"])
    encoder, kinds = (
        CaseEncoder(arrays["columns"].tolist(), arrays["knots"]),
        get_kind_indices(cases),
    )
    inputs, first_half = (
        encoder.encode([case.outputs for case in cases]),
        np.arange(len(cases)) < len(cases) / 2,
    )
    for ablated in ("nothing", *DETECTORS):
        scores, column_mask = (
            np.zeros(len(cases)),
            encoder.get_column_mask(DETECTORS.keys() - {ablated}),
        )
        for half in (first_half, ~first_half):
            scores[half] = fit_mixture(
                inputs[~half], kinds[~half], column_mask, np.zeros_like(arrays[JOINT])
            ).predict_probability(inputs[half])
        log_odds = np.log(scores + 1e-12) - np.log(1 - scores + 1e-12) - np.log(BASE_RATE)
        loss = np.logaddexp(0, np.where(kinds > 0, -log_odds, log_odds)).mean()
        detection_rate = _compute_rate_above(
            scores[kinds > 0], np.quantile(scores[kinds == 0], 0.99)
        )
        yield f"without {ablated}: DET {detection_rate.fraction:.1%}, log loss {loss:.4f}"


if __name__ == "__main__":
    job, check_count = (
        Job(Path(sys.argv[1]), Path("runs"), 3, None),
        int((sys.argv[2:] or ["6080"])[0]),
    )
    samples = generate_account_samples(
        job, PACKAGES, PACKAGES["fraud"].files, check_count, is_validation=True
    )
    all_cases = [case for account_cases, _ in samples for case in account_cases]
    for part in (measure_detection, measure_ablations):
        for line in part(all_cases):
            print(line, flush=True)
