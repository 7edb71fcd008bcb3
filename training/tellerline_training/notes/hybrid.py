"""Train the hybrid network: a mask by a genetic algorithm, a perceptron, and the Gaussians."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from tellerline.images.geometry import Floats
from tellerline.notes.cells import CELLS, NumericArray
from tellerline.notes.hybrid import (
    AXIS_BITS,
    HIDDEN_BITS,
    Z_UNIT,
    Hybrid,
    compute_block_means,
)
from tellerline_training.notes.training_set import TrainingSet

CONDITION_NUMBER = 1000
"""The paper's C: the maximum ratio of the largest eigenvalue to any that is kept."""
_MAX_AXES = 8
_MASK_SIZE, _HIDDEN_UNIT_COUNT = 48, 28
_POPULATION_SIZE, _GENERATION_COUNT, _MUTATION_COUNT = 24, 20, 2
# The perceptron is trained on block means that are divided by this.
_INPUT_UNIT = 32
# The upper bound on the limit outside the subspace, as a fraction of a typical note's energy.
_MAX_RESIDUAL = 0.4
_Z_LIMIT_FACTOR = 2.5


def evolve_mask(
    inputs: Floats, classes: NDArray[np.intp], rng: np.random.Generator
) -> NumericArray:
    """Return the indexes of the blocks that separate `classes` best, by a genetic algorithm.

    The paper trains a perceptron for each mask. Here a linear model is solved in closed form.
    """
    x = np.column_stack([inputs, np.ones(len(inputs))])
    gram, sums = x.T @ x + np.eye(x.shape[1]), x.T @ np.eye(classes.max() + 1)[classes]
    sums /= np.sqrt(np.bincount(classes))

    def compute_fitness(mask: NumericArray) -> float:
        """Return the sum over classes of the log variance that the masked blocks explain."""
        used = np.append(mask, -1)
        explained = (sums[used] * np.linalg.solve(gram[np.ix_(used, used)], sums[used])).sum(axis=0)
        return float(np.log(explained + 1e-3).sum())

    block_count = inputs.shape[1]
    masks = [rng.permutation(block_count)[:_MASK_SIZE] for _ in range(_POPULATION_SIZE)]
    for _ in range(_GENERATION_COUNT):
        masks = sorted(masks, key=compute_fitness, reverse=True)[: _POPULATION_SIZE // 3]
        for a, b in rng.integers(len(masks), size=(_POPULATION_SIZE - len(masks), 2)):
            shared = np.intersect1d(masks[a], masks[b])
            genes = [rng.choice(block_count, _MUTATION_COUNT), rng.permutation(shared)]
            genes.append(rng.permutation(np.setxor1d(masks[a], masks[b])))
            masks.append(np.array(list(dict.fromkeys(np.concatenate(genes)))[:_MASK_SIZE]))
    return np.sort(max(masks, key=compute_fitness))


def _fit_perceptron(inputs: Floats, classes: NDArray[np.intp], seed: int) -> list[Floats]:
    """Return the weights and biases of both layers, scaled to the range of int8."""
    network = MLPClassifier(
        (_HIDDEN_UNIT_COUNT,), alpha=0.02, learning_rate_init=0.01, max_iter=20, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):
        network.fit(inputs, classes)
    (hidden_weights, output_weights), (hidden_biases, output_biases) = (
        network.coefs_,
        network.intercepts_,
    )
    if output_weights.shape[1] == 1:
        output_weights, output_biases = (
            np.hstack([-output_weights, output_weights]),
            np.append(-output_biases, output_biases),
        )
    hidden_scale, output_scale = (
        127 / np.abs(hidden_weights).max(),
        127 / np.abs(output_weights).max(),
    )
    hidden_activation_scale = hidden_scale * _INPUT_UNIT / (1 << HIDDEN_BITS)
    return [
        hidden_weights.T * hidden_scale,
        hidden_biases * hidden_scale * _INPUT_UNIT,
        output_weights.T * output_scale,
        output_biases * output_scale * hidden_activation_scale,
    ]


def _fit_gaussian(vectors: NumericArray) -> tuple[Floats, Floats, Floats]:
    """Return the paper's m, u and 1 / sqrt(lambda), in the fixed-point scales of Hybrid."""
    mean = vectors.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(vectors - mean, full_matrices=False)
    variances = singular_values[:_MAX_AXES] ** 2 / len(vectors)
    is_kept = variances * CONDITION_NUMBER >= variances[0]
    axes = (axes[:_MAX_AXES] * is_kept[:, None] * (1 << AXIS_BITS)).clip(-127, 127)
    return mean, axes, is_kept * 4096 / np.sqrt(variances + 1)


def train_hybrid(training_set: TrainingSet, seed: int) -> Hybrid:
    vectors, classes = training_set.build_classification_set()
    inputs, designs = (
        compute_block_means(vectors) / _INPUT_UNIT,
        range(len(training_set.design_names)),
    )
    mask = evolve_mask(inputs, classes, np.random.default_rng(seed))
    gaussians = zip(
        *(_fit_gaussian(training_set.vectors[training_set.design_indices == d]) for d in designs),
        strict=True,
    )
    parts = [mask, *_fit_perceptron(inputs[:, mask], classes, seed), *map(np.stack, gaussians)]
    hybrid = Hybrid(*parts, np.zeros(0))  # type: ignore[call-arg]
    energy = float((vectors[:, : CELLS[0] * CELLS[1]] ** 2).sum(axis=1).mean())
    predicted_classes, limits = hybrid.predict_classes(training_set.vectors), []
    for design in designs:
        is_genuine = training_set.design_indices == design
        z, residual = hybrid.compute_distances(training_set.vectors, design).T
        gamma = max(_Z_LIMIT_FACTOR * np.quantile(z[is_genuine], 0.99), Z_UNIT)
        # Impostors that the limit on z already rejects do not constrain the residual's limit.
        residual = np.where(training_set.get_impostor_mask(design) & (z > gamma), np.inf, residual)
        is_predicted_as_design = predicted_classes == 2 * design
        max_limit = _MAX_RESIDUAL * energy
        limits.append(
            (gamma, training_set.fit_limit(design, residual, is_predicted_as_design, max_limit))
        )
    return replace(hybrid, limits=np.array(limits))
