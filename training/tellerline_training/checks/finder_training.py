"""Train the finder, the network that classifies and segments a page's document."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tellerline.images import finder
from tellerline_training.checks.finder_samples import (
    DocumentPool,
    generate_finder_samples,
)
from tellerline_training.checks.networks import PageNetwork
from tellerline_training.fitting import fit
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.sampling import RandomSampler

_BATCH_SIZE, _LEARNING_RATE, _MASK_LOSS_WEIGHT = 32, 3e-3, 6


def build_finder_network() -> PageNetwork:
    return PageNetwork(
        finder.FINDER_INPUT_SIZE,
        (12, 16, 24, 40, 64),
        (8 // finder.MASK_STEP) ** 2,
        len(finder.KINDS),
    )


def _generate_batches(samples: Iterator[Any], batch_size: int) -> Iterator[list[Tensor]]:
    while True:
        columns = zip(
            *(vars(sample).values() for sample in islice(samples, batch_size)), strict=True
        )
        yield [torch.from_numpy(np.stack(column)) for column in columns]


def _compute_finder_loss(network: PageNetwork, batch: list[Tensor]) -> Tensor:
    pictures, kinds, masks = (part.to(network.position_embedding.device) for part in batch)
    feature_maps, kind_logits = network(pictures)
    mask_logits: Any = finder.depth_to_space(feature_maps)
    mask_losses = functional.binary_cross_entropy_with_logits(
        mask_logits, masks, reduction="none"
    ).mean((1, 2))
    is_known_kind = kinds != finder.KINDS.index("unknown")
    return _MASK_LOSS_WEIGHT * (mask_losses * is_known_kind).mean() + functional.cross_entropy(
        kind_logits, kinds, label_smoothing=0.002
    )


def train_finder(
    network: PageNetwork,
    assets: GeneratorAssets,
    data_directory: Path,
    minutes: float,
    seed: int,
    work_directory: Path,
) -> PageNetwork:
    def make_batches(stream_seed: str) -> Iterator[list[Tensor]]:
        rng = RandomSampler(f"finder {seed} {stream_seed}")
        return _generate_batches(
            generate_finder_samples(
                rng, DocumentPool(rng, assets, data_directory, refresh_rate=0.07)
            ),
            _BATCH_SIZE,
        )

    return fit(
        network,
        make_batches,
        _compute_finder_loss,
        minutes,
        _LEARNING_RATE,
        work_directory / "finder.pt",
    )
