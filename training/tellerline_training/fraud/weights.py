"""Fits the mixtures that combine the detectors."""

import io
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from tellerline.confidence import DecisionModel
from tellerline.fraud.detectors import DETECTORS, GROUPS, INPUT_QUALITY, DetectorOutputs
from tellerline.fraud.model import (
    JOINT,
    UNREFERENCED_SUFFIX,
    Mixture,
    encode_ramps,
    flatten_measures,
)
from tellerline.images.geometry import Floats
from tellerline_training.fraud.cases import GENUINE, FraudTrainingSample
from tellerline_training.fraud.true_layout_cases import UnreferencedCase
from tellerline_training.synthetic.accounts import (
    ALTERATIONS,
    COUNTERFEIT,
    FORGED_SIGNATURE,
    FRAUD_KINDS,
    PASTED,
    RAISED,
    STOLEN,
    TRACED,
    WASHED,
)

BASE_RATE = 0.01
"""The prior probability of fraud for which scores are calibrated."""
SUSPECT_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_KNOT_QUANTILES, _EVEN_INTERVAL_COUNT = (0.02, 0.5, 0.8, 0.95), 3
_FOLD_COUNT, _TAIL_SAMPLE_COUNT = 3, 12
# Penalties on the weights' magnitude, and on their change between adjacent knot intervals.
_L2_PENALTY, _SMOOTHNESS_PENALTY = 0.15, 1.0
# A model to be fine-tuned was fitted to many cases, so a change is penalized this much more.
_START_PENALTY_SCALE = 16
# The prior weights are scaled by this, because new measures repeat some of their evidence.
_PRIOR_SCALE = 0.9
# A real genuine check is often completed by a second writer, and a synthetic one never is. So the
# handwriting group's score multiplies the odds of an alteration by 0.1.
_SECOND_WRITER_LOG_ODDS = np.log([0.1 if kind in ALTERATIONS else 1 for kind in FRAUD_KINDS])
_PAYEE_EVIDENCE = "payee_other_", "background_differs.payee_", "paper_washed.payee_"
_AMOUNT_EVIDENCE = (
    "amount_other_",
    "background_differs.amount_",
    "background_differs.words_",
    "background_differs.figures_",
    "paper_washed.words_",
)
_STOCK_EVIDENCE = "print_differs", "code_line_differs", "payer_name_differs", "bank_name_differs"
_FORGERY_EVIDENCE = (
    "signature_differs",
    "serial_out_of_sequence",
    "amount_unusual",
    "payee_unfamiliar",
)
# The prefixes of the columns that each kind can change. Other weights could fit only noise.
_COLUMN_PREFIXES_BY_KIND = {
    COUNTERFEIT: (*_FORGERY_EVIDENCE, "writing_differs", *_STOCK_EVIDENCE),
    STOLEN: (*_FORGERY_EVIDENCE, "writing_differs"),
    TRACED: (*_FORGERY_EVIDENCE, "writing_differs"),
    FORGED_SIGNATURE: _FORGERY_EVIDENCE,
    WASHED: (*_PAYEE_EVIDENCE, "payee_unfamiliar"),
    RAISED: (*_AMOUNT_EVIDENCE, "amount_unusual"),
    PASTED: (*_AMOUNT_EVIDENCE, "amount_unusual"),
}
AnyCase = FraudTrainingSample | UnreferencedCase
Arrays = Mapping[str, NDArray[Any]]
"""The content of weights.npz."""


@dataclass(frozen=True)
class CaseEncoder:
    """Encodes cases as inputs for the mixtures."""

    columns: list[str]
    knots: Floats

    @classmethod
    def from_cases(cls, cases: Sequence[AnyCase]) -> "CaseEncoder":
        """Fit knots to `cases`: quantiles of the genuine ones, then even steps up to the frauds.

        Many measures are nearly 0 on genuine checks, so even steps alone would miss small excesses.
        """
        names = {
            f"{detector}.{measure}": None
            for case in cases
            for detector, output in case.outputs.items()
            for measure in output.measures
        }
        columns = sorted(names)
        measures = np.array([flatten_measures(case.outputs, columns) for case in cases])
        is_genuine = np.array([case.kind == GENUINE for case in cases])
        with warnings.catch_warnings(action="ignore"):
            quantiles = np.nanquantile(measures[is_genuine], _KNOT_QUANTILES, axis=0)
            high = np.maximum(np.nanquantile(measures, 0.99, axis=0), quantiles[-1])
        steps = np.linspace(quantiles[-1], high, _EVEN_INTERVAL_COUNT + 1)[1:]
        return cls(columns, np.nan_to_num(np.vstack([quantiles, steps]).T))

    def project_weights(self, start: Arrays, name: str, default: Floats) -> Floats:
        """Return the weights of the mixture `name` in `start`, resampled to these knots.

        A column that `start` lacks gets its weights from `default`.
        """
        weights = default.copy()
        for start_index, column in enumerate(start["columns"] if name in start else ()):
            if column in self.columns:
                index, start_weights = self.columns.index(column), start[name][:, start_index]
                ramps = encode_ramps(self.knots[index, :, None], start["knots"][[start_index]])
                increments = np.diff(start_weights @ ramps[:, 0].T)
                weights[: len(increments), index] = np.hstack([increments, start_weights[:, -1:]])
        return weights

    def encode(self, outputs: Sequence[DetectorOutputs]) -> Floats:
        return encode_ramps(
            np.array([flatten_measures(case_outputs, self.columns) for case_outputs in outputs]),
            self.knots,
        )

    def get_column_mask(self, detectors: Collection[str]) -> NDArray[np.bool_]:
        """Return whether each fraud kind (rows) may use each column, given only `detectors`."""
        is_relevant = [
            [
                name.startswith((INPUT_QUALITY, *_COLUMN_PREFIXES_BY_KIND[kind]))
                for name in self.columns
            ]
            for kind in FRAUD_KINDS
        ]
        is_included = [
            name.partition(".")[0] in (INPUT_QUALITY, *detectors) for name in self.columns
        ]
        return np.asarray(np.logical_and(is_relevant, is_included))


def get_kind_indices(cases: Sequence[AnyCase]) -> NDArray[np.intp]:
    return np.array([(GENUINE, *FRAUD_KINDS).index(case.kind) for case in cases])


def _build_penalty_matrix(input_count: int) -> Floats:
    """Return the quadratic penalty on one measure's weights: its ramps, then its missing flag."""
    differences = np.diff(np.eye(input_count)[1:-1], axis=0)
    # A missing measure should be weak evidence, so its weight has a higher penalty.
    magnitudes = np.diag([*[_L2_PENALTY] * (input_count - 1), 8 * _L2_PENALTY])
    return np.asarray(magnitudes + _SMOOTHNESS_PENALTY * differences.T @ differences)


def fit_mixture(
    inputs: Floats,
    kinds: NDArray[np.intp],
    column_mask: NDArray[np.bool_],
    prior_weights: Floats,
    penalty_scale: float = 1,
) -> Mixture:
    """Fit a softmax regression against genuine checks, with non-negative ramp weights.

    The penalties pull the weights towards `prior_weights`.
    """
    counts = np.bincount(kinds, minlength=len(FRAUD_KINDS) + 1)
    has_samples = counts[1:] > 0
    labels = np.eye(len(counts))[kinds][:, 1:][:, has_samples]
    is_fitted = column_mask & has_samples[:, None] & ~inputs[:, :, -1].all(axis=0)
    # Centred inputs give the same optimum in fewer iterations.
    means, prior = inputs.mean(axis=0), prior_weights[is_fitted]
    centred = (inputs - means).reshape(len(inputs), -1).astype(np.float32)
    weights = np.zeros(prior_weights.shape, np.float32)
    penalty = penalty_scale * _build_penalty_matrix(inputs.shape[2])

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        weights[is_fitted] = fitted = parameters[: prior.size].reshape(prior.shape)
        log_odds = centred @ weights[has_samples].reshape(labels.shape[1], -1).T
        log_odds = log_odds + parameters[prior.size :]
        log_totals = np.logaddexp.reduce(log_odds, axis=1, initial=0, keepdims=True)
        errors, penalty_terms = np.exp(log_odds - log_totals) - labels, (fitted - prior) @ penalty
        loss = log_totals.sum() - np.vdot(log_odds, labels) + np.vdot(penalty_terms, fitted - prior)
        gradient = (errors.T.astype(np.float32) @ centred).reshape(-1, *means.shape)
        gradient = gradient[is_fitted[has_samples]] + 2 * penalty_terms
        return loss, np.append(gradient, errors.sum(axis=0))

    lower_bounds, bias_count = np.zeros_like(prior), labels.shape[1]
    lower_bounds[:, -1] = -np.inf
    optimum = minimize(
        compute_loss,
        np.append(prior, np.zeros(bias_count)),
        jac=True,
        bounds=Bounds(np.append(lower_bounds, np.full(bias_count, -np.inf))),
        options={"ftol": 1e-6},
    ).x
    weights[is_fitted] = optimum[: prior.size].reshape(prior.shape)
    sampling_log_odds = np.log((counts[1:] + 1) / (counts[0] + 1))
    biases = -(weights * means).sum(axis=(1, 2)) - sampling_log_odds * has_samples
    biases[has_samples] += optimum[prior.size :]
    # A kind with no samples keeps its prior weights and its prior odds.
    weights[~has_samples] = prior_weights[~has_samples]
    return Mixture(weights, biases + logit(BASE_RATE) - np.log(len(FRAUD_KINDS)))


def estimate_thresholds(genuine_scores: Floats) -> list[float]:
    """Return the score that each of SUSPECT_RATES of `genuine_scores` exceeds.

    An extreme quantile depends on a few samples, so the tail of the log odds is fitted with an
    exponential distribution instead (peaks over threshold).
    """
    log_odds, rates = logit(genuine_scores.clip(1e-9, 1 - 1e-9)), np.array(SUSPECT_RATES)
    tail_rate = min(_TAIL_SAMPLE_COUNT / len(log_odds), 0.5)
    tail_start = np.quantile(log_odds, 1 - tail_rate)
    # The median is robust to a misread check with an extreme score.
    mean_excess = np.median(log_odds[log_odds >= tail_start] - tail_start) / np.log(2)
    tail = tail_start + mean_excess * np.log(tail_rate / rates)
    return list(
        map(float, expit(np.where(rates < tail_rate, tail, np.quantile(log_odds, 1 - rates))))
    )


def _fit_thresholds(
    inputs: Floats,
    kinds: NDArray[np.intp],
    column_mask: NDArray[np.bool_],
    prior_weights: Floats,
    penalty_scale: float = 1,
) -> DecisionModel:
    """Fit thresholds to the cross-validated scores of genuine checks, with folds by account."""
    folds, scores = np.arange(len(kinds)) * _FOLD_COUNT // len(kinds), np.zeros(len(kinds))
    for fold in range(_FOLD_COUNT):
        mixture = fit_mixture(
            inputs[folds != fold], kinds[folds != fold], column_mask, prior_weights, penalty_scale
        )
        scores[folds == fold] = mixture.predict_probability(inputs[folds == fold])
    thresholds = estimate_thresholds(scores[kinds == 0])
    return DecisionModel(
        weights={}, bias=0, thresholds=list(zip(SUSPECT_RATES, thresholds, strict=True))
    )


def fit_weights(
    cases: Sequence[FraudTrainingSample],
    true_layout_cases: Sequence[UnreferencedCase],
    start: Arrays,
) -> tuple[bytes, dict[str, DecisionModel]]:
    """Return the content of weights.npz, and the thresholds for each suspect rate.

    The prior is `start`, an earlier model. For a column that it lacks, the mixtures for accounts
    with references, which learn only from `cases`, take that of the mixture for those with none.
    """
    encoder = CaseEncoder.from_cases([*true_layout_cases, *cases])
    arrays, thresholds = {"columns": np.array(encoder.columns), "knots": encoder.knots}, {}
    unreferenced_cases = [
        *true_layout_cases,
        *(
            UnreferencedCase(case.kind, case.outputs_without_references)
            for case in cases
            if case.kind in (GENUINE, *ALTERATIONS)
        ),
    ]
    default_weights: Floats = np.zeros((len(FRAUD_KINDS), *encoder.knots.shape))
    # Without references there is no stock and no content to compare, so those groups have no score.
    fitting_tasks: list[tuple[str, Sequence[AnyCase], Sequence[str]]] = [
        (UNREFERENCED_SUFFIX, unreferenced_cases, ["hand"]),
        ("", cases, GROUPS),
    ]
    for suffix, samples, groups in fitting_tasks:
        inputs, kinds = (
            encoder.encode([case.outputs for case in samples]),
            get_kind_indices(samples),
        )
        for name in (*groups, JOINT):
            detectors = [
                detector for detector, (group, _) in DETECTORS.items() if name in (JOINT, group)
            ]
            prior_weights = encoder.project_weights(start, name + suffix, default_weights)
            fit_arguments = (
                inputs,
                kinds,
                encoder.get_column_mask(detectors),
                _PRIOR_SCALE * prior_weights,
                _START_PENALTY_SCALE if start else 1,
            )
            mixture = fit_mixture(*fit_arguments)
            arrays[name + suffix] = mixture.weights.astype(np.float32)
            arrays[f"{name}{suffix}_biases"] = mixture.biases + _SECOND_WRITER_LOG_ODDS * (
                name == "hand"
            )
        thresholds[JOINT + suffix], default_weights = (
            _fit_thresholds(*fit_arguments),
            mixture.weights,
        )
    data = io.BytesIO()
    np.savez_compressed(data, allow_pickle=False, **arrays)
    return data.getvalue(), thresholds
