"""The training set of the compact models: views, which are augmented copies of note images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellerline.notes.cells import CELL_COUNT, NumericArray, rotate_half_turn
from tellerline.notes.designs import get_denomination
from tellerline_training.notes.augmentation import Sample, sample_corner_offsets, simulate_capture
from tellerline_training.synthetic.sampling import RandomSampler

_MIN_VIEWS_PER_DESIGN, _MAX_VIEWS_PER_DESIGN, _VIEWS_PER_IMAGE = 120, 900, 5
FOREIGN_NOTE = -1
# A limit is at most this multiple of the nearest impostor's distance.
_IMPOSTOR_FACTOR = 0.99
# This multiple applies instead to an impostor that the classification stage assigns to the design.
_MISCLASSIFIED_IMPOSTOR_FACTOR = 0.8
# A limit is also at most this multiple of the 98th percentile of the genuine views' distances.
_GENUINE_FACTOR = 2.0


@dataclass(frozen=True)
class TrainingSet:
    design_names: list[str]
    design_indices: NDArray[np.intp]
    """The design index of each view, or FOREIGN_NOTE for a note of another currency."""
    vectors: NumericArray
    """The `Cells.vector` of each view."""
    lines: NumericArray
    """The high-pass filtered greyscale pixel rows (`Cells.lines`) of each view."""
    sensor_vectors: Sequence[NumericArray] = ()
    """Extra vectors of each design, from simulated validator frames.

    They are more misaligned than `vectors`, and train only the classification stage.
    """

    @classmethod
    def simulate(
        cls,
        rng: RandomSampler,
        samples: dict[str, list[Sample]],
        foreign_samples: Sequence[Sample],
        use_colour: bool,
        sensor_vectors: Sequence[NumericArray] = (),
    ) -> "TrainingSet":
        sources: list[tuple[int, Sample]] = []
        for design, design_samples in enumerate(samples.values()):
            design_samples = [
                sample for sample in design_samples if sample.has_colour or not use_colour
            ]
            count = min(
                max(_VIEWS_PER_IMAGE * len(design_samples), _MIN_VIEWS_PER_DESIGN),
                _MAX_VIEWS_PER_DESIGN,
            )
            sources += [
                (design, design_samples[index % len(design_samples)]) for index in range(count)
            ]
        sources += [(FOREIGN_NOTE, sample) for sample in foreign_samples]
        views = [
            simulate_capture(rng, sample, use_colour, sample_corner_offsets(rng)).cells
            for _, sample in sources
        ]
        return cls(
            list(samples),
            np.array([design for design, _ in sources]),
            np.stack([cells.vector for cells in views]),
            np.stack([cells.lines for cells in views]).astype(np.int16),
            [vectors[:, : None if use_colour else CELL_COUNT] for vectors in sensor_vectors],
        )

    def build_classification_set(self) -> tuple[NumericArray, NDArray[np.intp]]:
        """Return the currency's own feature vectors in both orientations, and their classes.

        The class is `2 * design_index` for an upright vector, and `2 * design_index + 1` for one
        rotated by 180 degrees.
        """
        is_own_currency = self.design_indices != FOREIGN_NOTE
        vectors = np.vstack([self.vectors[is_own_currency], *self.sensor_vectors])
        sensor_designs = ([design] * len(v) for design, v in enumerate(self.sensor_vectors))
        classes = 2 * np.concatenate([self.design_indices[is_own_currency], *sensor_designs])
        return np.vstack([vectors, rotate_half_turn(vectors)]), np.append(classes, classes + 1)

    def get_impostor_mask(self, design: int) -> NDArray[np.bool_]:
        """Return which views are of another denomination than `design`."""
        is_other_denomination = [
            get_denomination(name) != get_denomination(self.design_names[design])
            for name in self.design_names
        ]
        return np.asarray(np.array([*is_other_denomination, True])[self.design_indices])

    def fit_limit(
        self,
        design: int,
        distances: NumericArray,
        is_predicted_as_design: NDArray[np.bool_],
        max_limit: float,
    ) -> float:
        """Return the limit on `distances` for `design`.

        `is_predicted_as_design` marks the views that an earlier stage assigns to `design`.
        """
        genuine_limit = _GENUINE_FACTOR * np.quantile(
            distances[self.design_indices == design], 0.98
        )
        impostor_limits = (
            distances
            * np.where(is_predicted_as_design, _MISCLASSIFIED_IMPOSTOR_FACTOR, _IMPOSTOR_FACTOR)
        )[self.get_impostor_mask(design)]
        return float(min(genuine_limit, impostor_limits.min(initial=max_limit)))
