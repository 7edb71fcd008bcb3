"""The Python reference implementation of the exported C, which runs in a banknote validator."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tellerline.notes.cells import NumericArray, rotate_half_turn
from tellerline.notes.hierarchical import Hierarchical
from tellerline.notes.hybrid import Hybrid
from tellerline_training.edge.regions import (
    ALIGNMENT_ITERATIONS,
    PRINT_SCORE_COUNT,
    CornerModel,
    RegionModel,
)
from tellerline_training.edge.sensor import Sensor
from tellerline_training.synthetic.text_masks import Pixels

ACCEPTED, NO_NOTE, NOT_RECOGNISED = range(3)


@dataclass(frozen=True)
class ValidatorResult:
    """The counterpart of tl_result in the C."""

    status: int
    design: int = -1
    rotation: int = 0
    distances: tuple[int, ...] = (0, 0)
    """The largest excess over a limit among the print scores, and among the discriminants."""
    model: int = -1
    """The index of the currency model that accepted the note, or -1."""


@dataclass(frozen=True)
class Validator:
    """One currency's model, for one sensor."""

    sensor: Sensor
    designs: Sequence[str]
    classifier: Hybrid | Hierarchical
    corner_model: CornerModel
    region_model: RegionModel

    def classify(self, image: Pixels) -> ValidatorResult:
        if (corners := self.sensor.find_corners(image)) is None:
            return ValidatorResult(NO_NOTE)
        box_sums = self.sensor.sum_boxes(image)
        vector = self.sensor.sample_features(box_sums, corners)
        design, is_upside_down = divmod(int(self.classifier.predict_classes(vector)), 2)

        def rotate_upright(features: NumericArray) -> NumericArray:
            return rotate_half_turn(features) if is_upside_down else features

        for _ in range(ALIGNMENT_ITERATIONS):
            offsets = self.corner_model.estimate_offsets(rotate_upright(vector), design)
            corners = self.sensor.move_corners(
                corners, -np.roll(offsets, 4) if is_upside_down else offsets
            )
            vector = self.sensor.sample_features(box_sums, corners)
        scores = self.region_model.compute_scores(rotate_upright(vector), design)
        excesses = (scores - self.region_model.limits[design]).tolist()
        distances = max(excesses[:PRINT_SCORE_COUNT]), max(excesses[PRINT_SCORE_COUNT:])
        if max(distances) > 0:
            return ValidatorResult(NOT_RECOGNISED, distances=distances)
        return ValidatorResult(ACCEPTED, design, 180 * is_upside_down, distances, 0)

    def quantize_weights(self) -> "Validator":
        """Return a copy whose classifier has integer weights. The other stages are integer."""
        arrays: dict[str, Any] = {
            name: np.round(values).astype(np.int64)
            for name, values in asdict(self.classifier).items()
        }
        return replace(self, classifier=type(self.classifier)(**arrays))


def classify_with_models(validators: Sequence[Validator], image: Pixels) -> ValidatorResult:
    """Return the result of the only validator that accepts `image`, or the closest rejection."""
    results = [validator.classify(image) for validator in validators]
    accepted = [replace(r, model=index) for index, r in enumerate(results) if r.status == ACCEPTED]
    if len(accepted) > 1:
        return ValidatorResult(NOT_RECOGNISED)
    return accepted[0] if accepted else min(results, key=lambda result: result.distances[0])
