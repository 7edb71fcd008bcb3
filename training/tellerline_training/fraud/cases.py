"""Training cases: synthetic accounts' checks, recognized and measured by the production code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from PIL import Image

from tellerline.checks.documents import detect_documents
from tellerline.checks.lines import Field
from tellerline.checks.reader import CheckReader
from tellerline.confidence import Evidence
from tellerline.domain.options import Options
from tellerline.fraud.blank_fields import REQUIRED_FIELDS, measure_field_presence
from tellerline.fraud.detectors import DetectorOutputs
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.history import PastCheck
from tellerline.fraud.scoring import run_detectors
from tellerline.images.documents import make_picture
from tellerline.images.finder import Finder
from tellerline.registry.packages import Package
from tellerline.rules.validity import find_code_line_mismatches
from tellerline.runtime import Networks
from tellerline_training.synthetic.accounts import FRAUD_KINDS, Account
from tellerline_training.synthetic.sampling import RandomSampler

GENUINE = "good"
CHECKS_PER_ACCOUNT = 16
_INCOMPLETE_CHECKS_PER_ACCOUNT = 2


@dataclass(frozen=True)
class FraudTrainingSample:
    """One generated check's label and detector outputs.

    `fit_weights` trains the fraud model's mixtures, which combine the detectors, on these samples.
    """

    kind: str
    """GENUINE, or one of FRAUD_KINDS."""
    outputs: DetectorOutputs
    outputs_without_references: DetectorOutputs
    """The detector outputs when the account's references are withheld."""
    has_history: bool
    has_code_line_mismatch: bool = False
    """Whether the face contradicts the code line. A rule then holds the check at any score."""


@dataclass(frozen=True)
class FieldPresenceSample:
    field: Field
    evidence: Evidence
    is_filled: bool


GeneratedCheck = tuple[str, set[Field], RecognizedCheck]
"""A check's kind (or `reference`), its omitted fields, and its view."""


class CheckRecognizer:
    """Finds and reads the check in an image, as the pipeline does."""

    def __init__(self, packages: Mapping[str, Package]) -> None:
        self._finder, self._reader = Finder(packages["finder"]), CheckReader(packages["reader"])

    def recognize_check(
        self, image: Image.Image, country: str, day: date
    ) -> RecognizedCheck | None:
        picture, options = make_picture(image), Options(country=country, as_of=day)
        outline = detect_documents(picture.image, self._finder, lambda: self._reader)[0].outline
        reading = self._reader.read(picture, outline, options, lambda account, serial: None)
        return RecognizedCheck(picture, *reading[:2]) if reading else None


def generate_account_checks(
    rng: RandomSampler, account: Account, reader: CheckRecognizer, include_incomplete: bool
) -> Iterator[GeneratedCheck]:
    """Yield an account's reference checks, then checks that are genuine with probability 0.5.

    If `include_incomplete` is true, append genuine checks with blank required fields.
    """
    kinds_and_omissions: list[tuple[str, set[Field]]] = [
        ("reference", set())
    ] * account.reference_count
    kinds_and_omissions += [
        (rng.choice([GENUINE] * len(FRAUD_KINDS) + list(FRAUD_KINDS)), set())
        for _ in range(CHECKS_PER_ACCOUNT)
    ]
    for _ in range(_INCOMPLETE_CHECKS_PER_ACCOUNT * include_incomplete):
        kinds_and_omissions.append(
            (GENUINE, set(rng.sample(REQUIRED_FIELDS, rng.categorical({1: 2, 2: 2, 3: 1, 5: 0.5}))))
        )
    for index, (kind, omitted) in enumerate(kinds_and_omissions):
        image, _, day = account.generate_check(
            index, kind if kind in FRAUD_KINDS else None, omitted
        )
        if view := reader.recognize_check(image, account.country, day):
            yield kind, omitted, view


def build_training_samples(
    checks: list[GeneratedCheck], history: list[PastCheck], networks: Networks
) -> tuple[list[FraudTrainingSample], list[FieldPresenceSample]]:
    """Return the fraud samples and the field presence samples of one account's `checks`.

    Each check gives one field presence sample per required field. If `checks` includes a reference,
    each non-reference check without omitted fields also gives one fraud sample.
    """
    references = [
        view.extract_features(networks) for kind, _, view in checks if kind == "reference"
    ]
    cases, presence_samples = [], []
    for kind, omitted, view in checks:
        presence_samples += [
            FieldPresenceSample(field, measure_field_presence(view, field), field not in omitted)
            for field in REQUIRED_FIELDS
        ]
        if kind != "reference" and not omitted and references:
            query = view.extract_features(networks)
            cases.append(
                FraudTrainingSample(
                    kind,
                    run_detectors(view, query, references, history),
                    run_detectors(view, query, []),
                    bool(history),
                    any(find_code_line_mismatches(view.check)),
                )
            )
    return cases, presence_samples
