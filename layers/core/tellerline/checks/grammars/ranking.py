"""Ranked values, the common result of the grammars."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from tellerline.checks.lattice import EPSILON, Lattice, Matrix

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranking(Generic[Value]):
    probabilities: dict[Value, float]
    """Each value's probability if the line obeys the grammar, likeliest first."""
    misfit: float
    """The best value's misfit, in nats. It is large if the grammar cannot produce the text."""
    character_count: int

    @property
    def best(self) -> Value:
        return next(iter(self.probabilities))

    def get_top_values(self, count: int) -> list[Value]:
        return list(self.probabilities)[:count]


def rank_values(
    lattice: Lattice, likelihoods: Mapping[Value, float], null_likelihood: float = 0.0
) -> Ranking[Value]:
    """Normalize `likelihoods`. `null_likelihood` is that of the texts that have no value."""
    sorted_likelihoods = sorted(likelihoods.items(), key=lambda pair: -pair[1])
    total = sum(likelihoods.values()) + null_likelihood + EPSILON
    probabilities = {value: likelihood / total for value, likelihood in sorted_likelihoods}
    return Ranking(
        probabilities, lattice.compute_misfit(sorted_likelihoods[0][1]), lattice.character_count
    )


def pool_rankings(rankings: Sequence[Ranking[Value]]) -> Ranking[Value]:
    """Return the weighted mean of `rankings` of one line. A higher misfit has a lower weight."""
    best = min(rankings, key=lambda ranking: ranking.misfit)
    weights = [math.exp((best.misfit - ranking.misfit) / 2) for ranking in rankings]
    probabilities: Counter[Value] = Counter()
    for ranking, weight in zip(rankings, weights, strict=True):
        probabilities.update(
            {
                value: probability * weight / sum(weights)
                for value, probability in ranking.probabilities.items()
            }
        )
    return Ranking(dict(probabilities.most_common()), best.misfit, best.character_count)


def select_beam_indices(
    values: NDArray[np.int64], scores: Matrix, count: int, required_values: Collection[int]
) -> NDArray[np.intp]:
    """Return the indices of the `count` highest `scores`, and those of `required_values`."""
    is_selected = np.zeros(len(values), bool)
    is_selected[np.argpartition(-scores, min(count, len(values) - 1))[:count]] = True
    for value in required_values:
        is_selected |= values == value
    return np.flatnonzero(is_selected)
