"""Train the device's verification stage on simulated genuine, pieced and foreign notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tellerline.images.geometry import Floats
from tellerline.notes.cells import CELL_COUNT, CELLS, NumericArray, rotate_half_turn
from tellerline.notes.designs import get_denomination
from tellerline_training.edge.design_sources import DesignSource
from tellerline_training.edge.design_views import (
    FEW_IMAGES,
    MANY_IMAGES,
    TRAINING_SENSOR,
    DesignViews,
    quantize_to_four_bits,
    simulate_design,
    simulate_pieced_views,
)
from tellerline_training.edge.regions import (
    DEVIATION_UNIT,
    HALF_COUNT,
    PRINT_SCORE_COUNT,
    REGION_MASKS,
    CornerModel,
    RegionModel,
)
from tellerline_training.edge.sensor_images import render_sensor_image, sample_outline
from tellerline_training.notes.augmentation import Sample
from tellerline_training.synthetic.sampling import RandomSampler

# Eight modes span all corner offsets. A currency of more designs gets six, to fit 64 KiB of flash.
_MAX_DESIGNS_FOR_ALL_MODES = 24
# A rival is a design of another denomination. Each region's impostors are _VIEWS_PER_RIVAL views of
# each of the _RIVAL_COUNT nearest rivals, plus _RANDOM_IMPOSTOR_COUNT views sampled from all other
# denominations and foreign notes.
_RIVAL_COUNT, _VIEWS_PER_RIVAL, _RANDOM_IMPOSTOR_COUNT = 5, 24, 40
_GENUINE_VIEW_COUNT = 180
_ITERATION_COUNT, _WEIGHT_DECAY, _MOMENTUM, _WEIGHT_STEP, _BIAS_STEP = 60, 0.15, 0.9, 0.02, 0.3
# A discriminant is 0 at the design's mean. Its limit is a fraction of a quantile of the impostors'
# scores, with one pair of values for the halves and one for the whole note.
_HALF_LIMIT_FRACTION, _HALF_QUANTILE = 0.66, 0.05
_WHOLE_LIMIT_FRACTION, _WHOLE_QUANTILE = 0.36, 0.002
# A rival's half counts as identical print if its median score is below this quantile of the genuine
# views' scores.
_SAME_PRINT_QUANTILE = 0.9
# The limit on a print score is a factor times this quantile of the genuine views' scores. The
# factors are for FEW_IMAGES and MANY_IMAGES: views of few images are more heavily augmented.
_GENUINE_QUANTILE, _PRINT_LIMIT_FACTORS = 0.9, (1.35, 1.7)
# The limit on a print score is also at most this fraction of the lowest foreign note's score.
_MAX_FOREIGN_FRACTION = 0.9
# The background shows in the outer cells of a genuine note that is skewed or trimmed.
_IS_OUTER_CELL = np.pad(np.zeros(np.subtract(CELLS, 2), bool), 1, constant_values=True).ravel()
_OUTER_CELL_WEIGHT = 0.5


@dataclass(frozen=True)
class _Impostors:
    """The feature vectors that one design must reject."""

    rivals: list[list[NumericArray]]
    """Indexed by region of REGION_MASKS, then by rival: views with that rival's print there."""
    other_denominations: NumericArray
    foreign: NumericArray
    """Other currencies, and the design itself upside down."""


@dataclass(frozen=True)
class VerificationStage:
    corner_model: CornerModel
    region_models: Mapping[bool, RegionModel]
    """The region models, keyed by whether the sensor has colour."""
    unaligned_vectors: Sequence[NumericArray]
    """Each design's simulated inputs to the classifier that precedes this stage."""


def _compute_gains(views: DesignViews) -> Floats:
    """Return DEVIATION_UNIT divided by each feature's standard deviation on genuine notes."""
    deviations = views.aligned.std(axis=0)
    # Views of a few images underestimate the variance, most of all in unprinted areas.
    deviations += (0.1 + 2 / (views.image_count + 1)) * deviations[:CELL_COUNT].mean()
    return np.asarray((DEVIATION_UNIT / deviations.clip(min=1)).clip(1, 15))


def _collect_impostors(
    views: DesignViews, rivals: Sequence[DesignViews], foreign: NumericArray
) -> _Impostors:
    """Return the impostors of `views`, with pieced notes of the nearest `rivals` in each half."""
    mean, gains = views.aligned.mean(axis=0), _compute_gains(views)
    differences = np.reshape(
        [rival.aligned.mean(axis=0) - mean for rival in rivals], (-1, len(mean))
    )
    distances = REGION_MASKS[:, :CELL_COUNT] @ ((differences * gains) ** 2).T[:CELL_COUNT]
    rival_views = [
        [
            simulate_pieced_views(views, rivals[index], region)
            if region < HALF_COUNT
            else rivals[index].aligned[:_VIEWS_PER_RIVAL]
            for index in region_distances.argsort()[:_RIVAL_COUNT]
        ]
        for region, region_distances in enumerate(distances)
    ]
    foreign = np.vstack([foreign, rotate_half_turn(views.aligned[::8])])
    other_denominations = np.vstack([foreign[:0], *(rival.aligned for rival in rivals)])
    return _Impostors(rival_views, other_denominations, foreign)


def _select_evenly(vectors: NumericArray, count: int) -> NumericArray:
    return np.asarray(vectors[np.linspace(0, len(vectors) - 1, count).astype(int)])


def _fit_discriminant(genuine: Floats, impostors: Floats) -> Floats:
    """Return one weight vector whose dot product within each region separates the two classes.

    This is a logistic regression for each region, with shared weights, by gradient descent with
    momentum. `impostors` is by region and view, and both arguments are standardized.
    """
    region_count, impostor_count, feature_count = impostors.shape
    inputs = np.concatenate([np.tile(genuine, (region_count, 1, 1)), impostors], axis=1)
    inputs = (inputs * REGION_MASKS[:, None, :feature_count]).astype(np.float32)
    counts = np.array([len(genuine), impostor_count])
    labels = np.repeat([-1, 1], counts).astype(np.float32)
    signed_class_weights = labels / np.repeat(counts, counts).astype(np.float32)
    weights, biases = np.zeros(feature_count, np.float32), -np.ones((region_count, 1), np.float32)
    weight_velocity, bias_velocity = np.zeros_like(weights), np.zeros_like(biases)
    for _ in range(_ITERATION_COUNT):
        margins = labels * (inputs @ weights + biases)
        residuals = signed_class_weights / (1 + np.exp(margins.clip(-30, 30)))
        descent = (residuals[:, None] @ inputs).sum(axis=(0, 1)) - _WEIGHT_DECAY * weights
        weight_velocity = _MOMENTUM * weight_velocity + descent
        bias_velocity = _MOMENTUM * bias_velocity + residuals.sum(axis=1, keepdims=True)
        weights += _WEIGHT_STEP * weight_velocity
        biases += _BIAS_STEP * bias_velocity
    return weights


def _fit_limits(model: RegionModel, views: DesignViews, impostors: _Impostors) -> list[float]:
    """Return the limit of each score of `model`, which has the one design of `views`."""

    def compute_scores(vectors: NumericArray) -> NumericArray:
        return model.compute_scores(vectors[:, : model.means.shape[1]], 0).T

    genuine_scores, foreign_scores = (
        compute_scores(views.aligned),
        compute_scores(impostors.foreign),
    )
    factor = np.interp(views.image_count, (FEW_IMAGES, MANY_IMAGES), _PRINT_LIMIT_FACTORS)
    limits: list[float] = np.minimum(
        factor * np.quantile(genuine_scores[:PRINT_SCORE_COUNT], _GENUINE_QUANTILE, axis=1),
        _MAX_FOREIGN_FRACTION * foreign_scores[:PRINT_SCORE_COUNT].min(axis=1),
    ).tolist()
    for index, rivals in enumerate(impostors.rivals[:HALF_COUNT], PRINT_SCORE_COUNT):
        # Rivals with identical print in this half are skipped: no test can tell them apart, and a
        # forger gains nothing by exchanging that half.
        same_print_score = np.quantile(genuine_scores[index], _SAME_PRINT_QUANTILE)
        rival_scores = (compute_scores(vectors)[index] for vectors in rivals)
        distinct_rival_scores = [
            scores for scores in rival_scores if np.median(scores) > same_print_score
        ]
        nearest_impostor_score = np.quantile(
            np.concatenate(distinct_rival_scores or [foreign_scores[index]]), _HALF_QUANTILE
        )
        limits.append(max(_HALF_LIMIT_FRACTION * nearest_impostor_score, same_print_score))
    others = impostors.other_denominations
    nearest_impostor_score = np.quantile(
        (compute_scores(others) if len(others) else foreign_scores)[-1], _WHOLE_QUANTILE
    )
    # If that score is negative, the designs are inseparable and the limit rejects both.
    return [
        *limits,
        nearest_impostor_score - (1 - _WHOLE_LIMIT_FRACTION) * abs(nearest_impostor_score),
    ]


def _fit_region_model(
    views: DesignViews, impostors: _Impostors, has_colour: bool, stored: RegionModel | None
) -> RegionModel:
    """Return the model of one design. It keeps the means, gains and print limits of `stored`."""
    features = np.s_[..., : None if has_colour else CELL_COUNT]
    means, gains = np.round(views.aligned.mean(axis=0)), _compute_gains(views)
    input_scales = gains / DEVIATION_UNIT
    input_scales[:CELL_COUNT][_IS_OUTER_CELL] *= _OUTER_CELL_WEIGHT
    gains[:CELL_COUNT][_IS_OUTER_CELL] = 0
    random_impostors = _select_evenly(
        np.vstack([impostors.other_denominations, impostors.foreign]), _RANDOM_IMPOSTOR_COUNT
    )
    classes = (
        _select_evenly(views.aligned, _GENUINE_VIEW_COUNT),
        np.stack([np.vstack([*rivals, random_impostors]) for rivals in impostors.rivals]),
    )
    weights = _fit_discriminant(*(((c - means) * input_scales)[features] for c in classes))
    quantized_weights = quantize_to_four_bits(weights * input_scales[features], 0.99)[None]
    if stored:
        model = replace(stored, discriminant_weights=quantized_weights)
    else:
        rounded_means, rounded_gains = np.round([means, gains])[features].astype(np.int8)[:, None]
        model = RegionModel(rounded_means, rounded_gains, quantized_weights, limits=np.zeros(0))
    limits = np.array([_fit_limits(model, views, impostors)]).astype(np.int32)
    if stored:
        limits[:, :PRINT_SCORE_COUNT] = stored.limits[:, :PRINT_SCORE_COUNT]
    return replace(model, limits=limits)


def _concatenate_designs(models: Sequence[CornerModel | RegionModel]) -> list[NumericArray]:
    """Return each field of `models`, concatenated along the design axis."""
    return [
        np.concatenate(parts) for parts in zip(*(vars(m).values() for m in models), strict=True)
    ]


def _simulate_foreign_vectors(rng: RandomSampler, samples: Sequence[Sample]) -> NumericArray:
    vectors = np.zeros((len(samples), REGION_MASKS.shape[1]), np.int16)
    for vector, sample in zip(vectors, samples, strict=True):
        outline = sample_outline(rng, TRAINING_SENSOR)
        image = render_sensor_image(rng, sample.pixels, TRAINING_SENSOR, outline)
        corners = (256 * outline).astype(int)
        vector[:] = TRAINING_SENSOR.sample_features(TRAINING_SENSOR.sum_boxes(image), corners)
    return vectors


def train_verification_stage(
    rng: RandomSampler,
    designs: Mapping[str, DesignSource],
    foreign_samples: Sequence[Sample],
) -> VerificationStage:
    """Train the stage for one currency's `designs`, by name."""
    mode_count = min(
        [
            8 if len(designs) <= _MAX_DESIGNS_FOR_ALL_MODES else 6,
            *(d.corner_model.weights.shape[1] for d in designs.values() if d.corner_model),
        ]
    )
    views = {name: simulate_design(rng, design, mode_count) for name, design in designs.items()}
    foreign = _simulate_foreign_vectors(rng, foreign_samples)
    region_models: dict[bool, list[RegionModel]] = {False: [], True: []}
    for name, own_views in views.items():
        denomination = get_denomination(name)
        rivals = [v for other, v in views.items() if get_denomination(other) != denomination]
        impostors = _collect_impostors(own_views, rivals, foreign)
        for has_colour, models in region_models.items():
            stored = designs[name].region_models.get(has_colour)
            models.append(_fit_region_model(own_views, impostors, has_colour, stored))
    return VerificationStage(
        CornerModel(*_concatenate_designs([v.corner_model for v in views.values()])),
        {key: RegionModel(*_concatenate_designs(models)) for key, models in region_models.items()},
        [v.unaligned for v in views.values()],
    )
