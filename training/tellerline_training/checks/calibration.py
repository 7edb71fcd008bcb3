"""Fitting each field's decision model, on generated checks that the networks have not seen."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from PIL import Image

from tellerline.checks.decoding import FieldDecoder, PayeeLookup
from tellerline.checks.grammars.code_line import get_field_values, split_code_line
from tellerline.checks.hypotheses import LEGAL_FORM
from tellerline.checks.lines import Field
from tellerline.checks.transcription import Transcriber
from tellerline.confidence import DecisionModel, Evidence
from tellerline.domain.countries import get_country
from tellerline.domain.money import format_cents
from tellerline.domain.options import Options
from tellerline.images.geometry import make_rectangle
from tellerline.names.model import NamesModel
from tellerline.names.search import NameList
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.checks.page_samples import capture_check
from tellerline_training.evaluation.measures import compute_curve, find_best_point
from tellerline_training.evaluation.outcomes import matches_label
from tellerline_training.regression import fit_named_weights
from tellerline_training.synthetic import random_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.checks import draw_check
from tellerline_training.synthetic.form import Form
from tellerline_training.synthetic.sampling import RandomSampler

_SUBSTITUTION_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MISMATCH_SHARE, _PHOTOCOPY_SHARE = 0.06, 0.12
# An average rate can hide individually uncertain items. So no accepted item's error probability may
# exceed this multiple of the substitution rate.
_MAX_ITEM_RISK_FACTOR = 12
# These fields use only the _MAX_ITEM_RISK_FACTOR limit as their threshold, which meets the
# substitution rate on real checks.
_ITEM_LIMIT_ONLY_FIELDS = ("date", "payee")
# Sign constraints on the weights, so that worse evidence never raises a confidence.
_WEIGHT_SIGNS = dict.fromkeys(
    ("log_misfit", "log_field_doubt", "misfit_per_character", "is_vetoed"), "-"
)
_WEIGHT_SIGNS |= {"log_uncertainty": "-"}
_WEIGHT_SIGNS |= dict.fromkeys(("log_odds", "figures_log_odds", "words_log_odds"), "+")
_WEIGHT_SIGNS |= dict.fromkeys(("log_words_probability", "log_mass", "probability"), "+")


@dataclass(frozen=True)
class Trial:
    """One field of one generated check: the reader's evidence, and whether its value is correct."""

    name: str
    evidence: Evidence
    is_correct: bool
    is_vetoed: bool = False


def get_expected_values(form: Form) -> dict[str, str | None]:
    content, texts_by_field = form.content, defaultdict(list)
    for line, text in form.page.lines:
        texts_by_field[line.field].append(text)
    expected: dict[str, str | None] = {
        field: " ".join(texts) for field, texts in texts_by_field.items()
    }
    values = {
        Field.COURTESY_AMOUNT: format_cents(content.cents),
        Field.LEGAL_AMOUNT: format_cents(content.legal_cents),
        Field.DATE: content.issue_date.isoformat(),
    }
    expected |= {field: value for field, value in values.items() if field in expected}
    expected["amount"] = (
        format_cents(content.cents) if content.cents == content.legal_cents else None
    )
    if bank := expected.get(Field.BANK_NAME):
        expected[Field.BANK_NAME] = LEGAL_FORM.sub("", bank)
    code_line = expected.get("micr") or ""
    parts = split_code_line(code_line, get_country(content.country), form.serial)
    return expected | get_field_values(code_line, parts)


def _sample_payee_list(
    rng: RandomSampler, assets: GeneratorAssets, payee: str | None, model: NamesModel
) -> PayeeLookup:
    """Return a lookup of a random payee list that has `payee`, a similar name, or neither."""
    names = [
        random_text.sample_party_name(rng, assets, 0) for _ in range(int(rng.log_uniform(1, 300)))
    ]
    case = rng.categorical({"listed": 80, "absent": 10, "one word off": 6, "one letter off": 4})
    if payee and case == "one word off":
        words = payee.split()
        words[rng.randrange(len(words))] = rng.choice(assets.surnames[:3000])
        names.append(" ".join(words))
    elif payee and case == "one letter off":
        index = rng.randrange(len(payee))
        names.append(payee[:index] + rng.choice("aeioulnrsty") + payee[index + 1 :])
    elif payee and case == "listed":
        names.append(payee)
    payees = NameList(names, model)
    return lambda account, serial: payees


def _run_trial(
    transcriber: Transcriber,
    decoder: FieldDecoder,
    names_model: NamesModel,
    assets: GeneratorAssets,
    rng: RandomSampler,
) -> Iterator[Trial]:
    """Read one generated check, and yield a trial for each of its fields."""
    form = draw_check(rng, assets, 1200, has_mismatch=rng.bernoulli(_MISMATCH_SHARE))
    image, expected = (
        Image.fromarray(capture_check(rng, form, _PHOTOCOPY_SHARE)),
        get_expected_values(form),
    )
    as_of = form.content.issue_date + timedelta(days=rng.log_uniform(1, 5000))
    options = Options(country=form.content.country, as_of=as_of)
    get_payees = _sample_payee_list(rng, assets, expected.get("payee"), names_model)
    detection = transcriber.detect_lines(image, make_rectangle(0, 0, *image.size))
    transcript = transcriber.transcribe_check(image, detection)
    yield Trial("signed", transcript.get_signature_evidence(), Field.SIGNATURE in expected)
    for name, hypothesis in decoder.decode(transcript.posteriors, options, get_payees).items():
        name = name.removeprefix("short_")
        is_correct = matches_label(name, hypothesis.value, expected.get(name))
        if name == "listed_payee":
            is_correct = names_model.is_same_party(hypothesis.value, expected.get("payee") or "")
        yield Trial(name, hypothesis.evidence, is_correct, hypothesis.is_vetoed)


def run_trials(
    files: Mapping[str, bytes], assets: GeneratorAssets, seed: int, check_count: int
) -> list[Trial]:
    """Read `check_count` generated checks with the reader in `files`."""
    models = (
        Transcriber(files),
        FieldDecoder(files),
        NamesModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "names")),
    )
    rngs = (RandomSampler(f"calibration {seed} {index}") for index in range(check_count))
    return [trial for rng in rngs for trial in _run_trial(*models, assets, rng)]


def fit_decision_model(field_trials: list[Trial]) -> tuple[DecisionModel, float]:
    """Return the decision model that is fitted to one field's trials, and their accuracy."""
    is_correct = np.array([trial.is_correct for trial in field_trials])
    weights, bias = fit_named_weights(
        [trial.evidence for trial in field_trials], is_correct.tolist(), _WEIGHT_SIGNS
    )
    model = DecisionModel(weights=weights, bias=bias)
    confidences = np.array([model.predict_confidence(trial.evidence) for trial in field_trials])
    if field_trials[0].name == "signed":
        confidences, is_correct = (
            np.maximum(confidences, 1 - confidences),
            (confidences >= 0.5) == is_correct,
        )
    points = compute_curve(
        [
            (confidence, is_trial_correct)
            for confidence, is_trial_correct, trial in zip(
                confidences.tolist(), is_correct.tolist(), field_trials, strict=True
            )
            if not trial.is_vetoed
        ]
    )
    uses_curve = field_trials[0].name not in _ITEM_LIMIT_ONLY_FIELDS
    thresholds = [
        (
            rate,
            round(
                max(
                    uses_curve * find_best_point(points, rate).confidence,
                    1 - _MAX_ITEM_RISK_FACTOR * rate,
                    0.5,
                ),
                4,
            ),
        )
        for rate in _SUBSTITUTION_RATES
    ]
    return model.model_copy(update={"thresholds": thresholds}), float(is_correct.mean())


def calibrate(trials: list[Trial]) -> tuple[dict[str, DecisionModel], dict[str, float]]:
    fitted = {
        name: fit_decision_model([trial for trial in trials if trial.name == name])
        for name in sorted({str(trial.name) for trial in trials})
    }
    metrics = {
        f"generated_{name}_right": round(accuracy, 4) for name, (_, accuracy) in fitted.items()
    }
    return {name: model for name, (model, _) in fitted.items()}, metrics
