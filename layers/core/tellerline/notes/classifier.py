"""Classify a note by any of the three methods, behind one interface."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from tellerline.domain.result import Note
from tellerline.images.documents import Picture
from tellerline.images.geometry import Quad, rotate_corners
from tellerline.notes.aligned import (
    AlignedClassifier,
    Alignment,
    DesignVerifier,
    list_candidate_outlines,
)
from tellerline.notes.currencies import COMPACT_MODELS, CurrencyModel, load_currencies
from tellerline.notes.designs import DESIGN_NAME_PATTERN, Method
from tellerline.notes.faces import Face
from tellerline.notes.overlaps import overlaps_another_note
from tellerline.notes.verification import WholeNoteVerifier
from tellerline.notes.windows import detect_windows, inpaint_windows
from tellerline.registry.packages import Package

# Inpainted windows match the template perfectly, so such a note needs this much more margin.
_WINDOW_MARGIN_PENALTY = 0.12


@dataclass(frozen=True)
class _Prediction:
    currency: CurrencyModel
    design: int
    outline: Quad
    """The note's corners, starting at the top left of the upright note."""
    margin: float
    """How far the score is above the acceptance limit. It is negative for a rejected note."""


class NoteClassifier:
    """Classifies notes among the designs of all the currencies in a model package."""

    def __init__(self, package: Package) -> None:
        self.currencies = load_currencies(package)
        self._method: Method = package.manifest.thresholds["method"]
        self._limits: dict[str, list[float]] = package.manifest.thresholds["limits"]
        self._designs = [
            (currency, design)
            for currency in self.currencies.values()
            for design in range(len(currency.designs))
        ]

    def _make_verifier(self, index: int) -> DesignVerifier:
        currency, design = self._designs[index]
        limits = np.array(self._limits[currency.designs[design]])
        return DesignVerifier(currency.get_template(design), currency.block_weights[design], limits)

    @cached_property
    def aligned(self) -> AlignedClassifier:
        descriptors = np.concatenate(
            [currency.descriptors for currency in self.currencies.values()]
        )
        return AlignedClassifier(descriptors, cache(self._make_verifier))

    @cached_property
    def _whole_note_verifier(self) -> WholeNoteVerifier:
        names = [currency.designs[design] for currency, design in self._designs]
        return WholeNoteVerifier(self.aligned, names)

    def _verify_whole_note(self, picture: Picture, alignment: Alignment, margin: float) -> float:
        """Return `margin`, or a negative margin if a region of the note fails verification."""
        outline = self.aligned.register_outline(picture, alignment).outline
        face = Face.from_picture(picture, outline)
        return self._whole_note_verifier.find_failure_margin(face, alignment.design) or margin

    def _list_window_candidates(
        self, picture: Picture, outline: Quad, rejected: Alignment
    ) -> Iterator[tuple[int, Quad]]:
        """Yield the designs and upright outlines that a note with a clear window may have."""
        if rejected.is_refinable:
            yield rejected.design, self.aligned.register_outline(picture, rejected).outline
        # A window can prevent a match of the whole note, so designs are also ranked on each half.
        for quarter_turns in (0, 2):
            upright = rotate_corners(next(list_candidate_outlines(picture, outline)), quarter_turns)
            detail = Face.from_picture(picture, upright).detail
            for half in (0, 1):
                yield self._whole_note_verifier.rank_designs(detail, half)[0], upright

    def _align_without_windows(
        self, picture: Picture, design: int, outline: Quad
    ) -> Alignment | None:
        """Return an accepted alignment with the note's clear windows left out, or else None."""
        verifier, face = self.aligned.get_verifier(design), Face.from_picture(picture, outline)
        if (mask := detect_windows(verifier.template, face)) is None:
            return None
        face = inpaint_windows(verifier.template, face, mask)
        match = verifier.template.match_face(face.detail, face.colours)
        margin = verifier.compute_margin(match) - _WINDOW_MARGIN_PENALTY
        if margin < 0 or self._whole_note_verifier.find_failure_margin(face, design, mask):
            return None
        return Alignment(design, outline, match, margin)

    def _classify_by_alignment(self, picture: Picture, outline: Quad) -> _Prediction:
        alignment = self.aligned.classify(picture, outline)
        if (margin := alignment.margin) >= 0:
            margin = self._verify_whole_note(picture, alignment, margin)
        if margin < 0 and picture.colour:
            for candidate in self._list_window_candidates(picture, outline, alignment):
                if window_alignment := self._align_without_windows(picture, *candidate):
                    alignment, margin = window_alignment, window_alignment.margin
                    break
        if margin >= 0 and overlaps_another_note(self.aligned, picture, alignment, outline):
            margin = -1.0
        return _Prediction(*self._designs[alignment.design], alignment.outline, margin)

    def _classify_by_compact_model(
        self, method: Method, picture: Picture, outline: Quad
    ) -> _Prediction:
        """Run each currency's own model. A note that two of them accept is rejected."""
        rejections = []
        for candidate in list_candidate_outlines(picture, outline):
            face, predictions = Face.from_picture(picture, candidate), []
            for currency in self.currencies.values():
                has_colour = face.has_colour and currency.has_colour
                cells = face.cells if has_colour else face.cells.grey_cells
                model = currency.get_compact_model(COMPACT_MODELS[method], has_colour)
                classification = model.classify(cells)
                upright = rotate_corners(candidate, 2 * classification.is_upside_down)
                predictions.append(
                    _Prediction(currency, classification.design, upright, classification.margin)
                )
            accepted = [prediction for prediction in predictions if prediction.margin >= 0]
            if len(accepted) == 1:
                (best,) = accepted
                index = self._designs.index((best.currency, best.design))
                alignment = self.aligned.realign(picture, index, best.outline)
                return replace(
                    best, margin=self._verify_whole_note(picture, alignment, best.margin)
                )
            rejections += [prediction for prediction in predictions if prediction.margin < 0] or [
                _Prediction(accepted[0].currency, accepted[0].design, candidate, -1.0)
            ]
        return max(rejections, key=lambda prediction: prediction.margin)

    def classify(self, picture: Picture, outline: Quad, method: Method | None = None) -> Note:
        """Classify the note inside `outline` by `method`, which defaults to the model's own."""
        method = method or self._method
        prediction = (
            self._classify_by_alignment(picture, outline)
            if method == "aligned"
            else self._classify_by_compact_model(method, picture, outline)
        )
        edge_x, edge_y = prediction.outline[1] - prediction.outline[0]
        name = DESIGN_NAME_PATTERN.fullmatch(prediction.currency.designs[prediction.design])
        assert name is not None
        confidence = prediction.currency.get_calibration(method).predict_confidence(
            {"margin": prediction.margin}
        )
        return Note.model_validate(
            {
                **name.groupdict(),
                "rotation": round(math.atan2(edge_y, edge_x) / (math.pi / 2)) % 4 * 90,
                "confidence": round(confidence, 4),
                "accepted": prediction.margin >= 0,
            }
        )
