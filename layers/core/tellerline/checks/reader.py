"""The check reader, which decodes each field and scores it with that field's decision model."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from PIL import Image

from tellerline.checks.amounts import reconcile_amounts
from tellerline.checks.anchoring import (
    anchor_outline,
    contains_outlines,
    drop_duplicate_outlines,
    fills_frame,
    match_outline,
    match_single_check,
    select_outline,
)
from tellerline.checks.check_detector import detect_checks
from tellerline.checks.currencies import find_currency_reason
from tellerline.checks.decoding import FieldDecoder, PayeeLookup
from tellerline.checks.face_numbers import find_account_line, find_printed_key
from tellerline.checks.hypotheses import FieldHypothesis, LinePosteriors
from tellerline.checks.layout import Layout
from tellerline.checks.lines import Field, find_line
from tellerline.checks.marks import find_marks, find_validity_period
from tellerline.checks.migration import migrate_reader
from tellerline.checks.transcription import Transcriber, Transcript
from tellerline.confidence import DecisionModel
from tellerline.domain.countries import get_country
from tellerline.domain.options import Options
from tellerline.domain.result import Candidate, Check, Payee, Reading, Reason, Signed
from tellerline.images.documents import Picture
from tellerline.images.geometry import Quad
from tellerline.registry.packages import Package
from tellerline.runtime import Networks

_DECISION_THRESHOLD = 0.5


class CheckReading(NamedTuple):
    check: Check
    layout: Layout
    reasons: list[Reason]
    texts: list[str]
    """The text of every line on the face."""


class CheckReader:
    def __init__(self, package: Package) -> None:
        package = migrate_reader(package)
        self._networks, self._decoder = Networks(package.files), FieldDecoder(package.files)
        self.transcriber = Transcriber(package.files)
        self.is_front = self.transcriber.is_front
        self._decision_models = {
            name: DecisionModel.model_validate(model)
            for name, model in package.manifest.thresholds.items()
        }

    def _build_reading(
        self, name: str, hypothesis: FieldHypothesis, picture: Picture, options: Options
    ) -> Reading:
        model = self._decision_models[name.removeprefix("short_")]
        confidence = model.predict_confidence(hypothesis.evidence)
        is_confident = confidence >= model.get_threshold(options.substitution_rate)
        probabilities = (
            (value, round(probability, 4)) for value, probability in hypothesis.candidates.items()
        )
        return (Payee if name.endswith("payee") else Reading)(
            value=hypothesis.value,
            confidence=round(confidence, 4),
            accepted=is_confident and not hypothesis.is_vetoed,
            box=picture.get_box(*hypothesis.posteriors.quads),
            text=hypothesis.text,
            candidates=[
                Candidate(value=value, probability=probability)
                for value, probability in probabilities
                if probability
            ],
        )

    def _build_readings(
        self, hypotheses: Mapping[str, FieldHypothesis], picture: Picture, options: Options
    ) -> dict[str, Reading]:
        readings = {
            name: self._build_reading(name, hypothesis, picture, options)
            for name, hypothesis in hypotheses.items()
        }
        listed_payee = readings.pop("listed_payee", None)
        # An unaccepted list match does not replace an accepted free-text reading.
        is_text_accepted = "payee" in readings and readings["payee"].accepted
        if listed_payee and (
            listed_payee.accepted
            or (listed_payee.confidence >= _DECISION_THRESHOLD and not is_text_accepted)
        ):
            readings["payee"] = listed_payee
        return readings

    def _build_signature_reading(
        self, transcript: Transcript, picture: Picture, options: Options
    ) -> Signed:
        model = self._decision_models["signed"]
        probability = model.predict_confidence(transcript.get_signature_evidence())
        confidence = max(probability, 1 - probability)
        rows = transcript.rows.get(Field.SIGNATURE)
        return Signed(
            value=probability >= _DECISION_THRESHOLD,
            confidence=round(confidence, 4),
            accepted=confidence >= model.get_threshold(options.substitution_rate),
            box=picture.get_box(transcript.detection.get_quad(rows[0].line)) if rows else None,
        )

    def detect_checks(self, image: Image.Image, paper_outline: Quad | None) -> list[Quad]:
        """Return the upright outline of each check in `image`.

        `paper_outline` is the finder's, if any. It is more exact than the check detector's, so it
        is returned if it holds the only check. The detector is skipped if it also fills `image`.
        """
        detect_outlines = cache(
            lambda: drop_duplicate_outlines(
                detect_checks(self._networks["check_detector.onnx"], image)
            )
        )
        if (
            paper_outline is not None
            and (
                fills_frame(paper_outline, image)
                or contains_outlines(paper_outline, detect_outlines())
            )
            and (outline := match_single_check(self.transcriber, image, paper_outline)) is not None
        ):
            return [outline]
        outlines = detect_outlines()
        is_single_check = paper_outline is not None and len(outlines) == 1
        if (
            paper_outline is not None
            and is_single_check
            and (match := match_outline(paper_outline, outlines[0], image)) is not None
        ):
            return [select_outline(self.transcriber, image, match, outlines[0])]
        anchored = (anchor_outline(self.transcriber, image, outline) for outline in outlines)
        anchored_outlines = drop_duplicate_outlines(
            [outline for outline in anchored if outline is not None]
        )
        return anchored_outlines or outlines * is_single_check

    def build_field_readings(
        self,
        posteriors: Mapping[Field, LinePosteriors],
        picture: Picture,
        options: Options,
        get_payees: PayeeLookup = lambda account, serial: None,
    ) -> dict[str, Reading]:
        """Decode and score `posteriors`. Return the readings by the result's field names."""
        hypotheses = self._decoder.decode(posteriors, options, get_payees)
        return self._build_readings(hypotheses, picture, options)

    def read_field(
        self, picture: Picture, field: Field, options: Options, get_payees: PayeeLookup
    ) -> Reading | None:
        """Read a picture of `field` alone. Return None if nothing is written in it."""
        quad = find_line(picture.image, field).to_quad()
        posteriors = {field: self.transcriber.transcribe_line(picture.image, quad, field)}
        return self.build_field_readings(posteriors, picture, options, get_payees).get(field)

    def read(
        self, picture: Picture, outline: Quad, options: Options, get_payees: PayeeLookup
    ) -> CheckReading | None:
        """Read the check in `outline`. Return None if the document is not a check."""
        detection = self.transcriber.detect_lines(picture.image, outline)
        is_likely_check = detection.check_probability >= _DECISION_THRESHOLD
        if not (is_likely_check or self.transcriber.find_code_line(picture.image, detection)):
            return None
        transcript = self.transcriber.transcribe_check(picture.image, detection)
        country, face_account = get_country(options.country), None
        if country.is_account_on_face and (line := find_account_line(transcript)):
            quad = detection.get_quad(line)
            face_account = self.transcriber.transcribe_line(picture.image, quad, Field.NUMBER)
        hypotheses = self._decoder.decode(
            transcript.posteriors, options, get_payees, face_account, find_printed_key(transcript)
        )
        readings = self._build_readings(hypotheses, picture, options)
        amount, reasons = reconcile_amounts(readings, country, options.declared)
        texts = [(text_line.line.field, text_line.text) for text_line in transcript.lines]
        code_line = readings["micr"].value if "micr" in readings else ""
        reasons += filter(None, [find_currency_reason(country, texts, code_line)])
        fields = {
            **readings,
            "country": options.country,
            "amount": amount,
            "signed": self._build_signature_reading(transcript, picture, options),
            "marks": find_marks(self.transcriber, transcript, picture, country),
            "valid_for": find_validity_period(transcript),
        }
        check, layout = Check.model_validate(fields), transcript.build_layout()
        return CheckReading(check, layout, reasons, [text for _, text in texts])
