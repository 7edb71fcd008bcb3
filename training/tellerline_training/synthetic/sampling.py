"""Seeded random distributions for the generator, named like those of `random.Random`."""

import math
import random
from collections.abc import Mapping
from functools import cache
from typing import TypeVar

import cv2
import numpy as np

from tellerline.images.geometry import Floats

T = TypeVar("T")
_NOISE_SIZE = 2400


@cache
def _get_noise_buffer() -> Floats:
    return np.random.default_rng(0).standard_normal((_NOISE_SIZE, _NOISE_SIZE), dtype=np.float32)


class RandomSampler(random.Random):
    """A `random.Random` with further distributions and noise images."""

    def bernoulli(self, probability: float) -> bool:
        """Return True with `probability`."""
        return self.random() < probability

    def categorical(self, weights: Mapping[T, float]) -> T:
        """Return one key of `weights`, with a probability proportional to its value."""
        return self.choices(list(weights), list(weights.values()))[0]

    def log_uniform(self, low: float, high: float) -> float:
        """Return a number between `low` and `high` whose logarithm is uniformly distributed."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def digits(self, count: int) -> str:
        """Return a string of `count` random decimal digits."""
        return "".join(self.choices("0123456789", k=count))

    def white_noise(self, height: int, width: int) -> Floats:
        """Return unit Gaussian noise as a read-only view of a shared buffer, for speed."""
        y, x = self.randint(0, _NOISE_SIZE - height), self.randint(0, _NOISE_SIZE - width)
        return _get_noise_buffer()[y : y + height, x : x + width]

    def smooth_noise(self, height: int, width: int, period: float) -> Floats:
        """Return noise that varies smoothly over about `period` pixels."""
        coarse = self.white_noise(int(height / period) + 2, int(width / period) + 2)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))
