"""The shared training loop, with a time budget and resumable checkpoints."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import torch
from joblib import cpu_count
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

Batch = TypeVar("Batch")
Network = TypeVar("Network", bound=nn.Module)
_log = logging.getLogger(__name__)
_WARM_UP_STEPS = 60
_DECAY_FRACTION = 0.6
"""The final fraction of the budget, during which the learning rate decays linearly to 0."""
_CHECKPOINT_INTERVAL_SECONDS = 60


class Muon(torch.optim.Optimizer):
    """The Muon optimizer: momentum, orthogonalized by Newton-Schulz steps (Jordan et al., 2024).

    `torch.optim.Muon` does not support convolution weights, and computes in bfloat16, which is slow
    on many CPUs.
    """

    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        weights_by_shape: dict[torch.Size, list[Any]] = defaultdict(list)
        for weight in group["params"]:
            weights_by_shape[weight.shape].append(weight)
        # Weights of one shape are updated as a batch, to reduce the number of GPU kernel launches.
        for weights in weights_by_shape.values():
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            momentum = state.setdefault("momenta", torch.zeros_like(gradients))
            # Nesterov momentum, with a coefficient of 0.95.
            update = gradients.lerp(momentum.lerp_(gradients, 0.05), 0.95)
            is_tall = update.shape[1] > update.shape[2]
            matrices = update.mT if is_tall else update
            matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
            # Five quintic Newton-Schulz iterations, with the coefficients of Jordan et al.
            for _ in range(5):
                gram = matrices @ matrices.mT
                polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
            updates = (matrices.mT if is_tall else matrices).reshape(-1, *weights[0].shape)
            # This scale matches the RMS of an AdamW update, so both can use one learning rate.
            step_size = group["lr"] * 0.2 * math.sqrt(max(update.shape[1:]))
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, list(updates), alpha=-step_size)


class _BatchStream(IterableDataset[Any]):
    """An infinite dataset of batches, seeded by the starting step and the worker id."""

    def __init__(self, make_batches: Callable[[str], Iterator[Any]], start_step: int) -> None:
        self._make_batches, self._start_step = make_batches, start_step

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        return self._make_batches(f"{self._start_step} {worker.id if worker else 0}")


def _collate_identity(batch: Batch) -> Batch:
    return batch


def _build_optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Return a Muon optimizer for the hidden weight matrices, and AdamW for the other weights."""
    hidden_matrices: list[Tensor] = []
    other_weights: list[Tensor] = []
    for name, weight in network.named_parameters():
        # Very narrow matrices, output heads and embeddings are left to AdamW.
        is_matrix = weight.ndim > 1 and min(weight.shape[:2]) >= 12
        (
            hidden_matrices
            if is_matrix and not ("head" in name or "embed" in name)
            else other_weights
        ).append(weight)
    return [
        Muon(hidden_matrices, 0.05),
        torch.optim.AdamW(other_weights, betas=(0.9, 0.98), weight_decay=0.01),
    ]


def fit(
    network: Network,
    make_batches: Callable[[str], Iterator[Batch]],
    compute_loss: Callable[[Network, Batch], Tensor],
    minutes: float,
    learning_rate: float,
    checkpoint: Path,
    max_steps: float = math.inf,
    worker_count: int | None = None,
) -> Network:
    """Train until `minutes` or `max_steps` is reached, and return the network with EMA weights.

    Both limits include the progress stored in `checkpoint`. `make_batches` receives a seed string,
    which differs between workers and after a resume. It runs in `worker_count` processes: by
    default, one for each core that PyTorch does not use.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    ema_network = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.97), use_buffers=True)
    optimisers = _build_optimisers(network)
    stateful_objects: list[Any] = [network, ema_network, *optimisers]
    step_count, elapsed_seconds = 0, 0.0
    if checkpoint.exists():
        step_count, elapsed_seconds, states = torch.load(checkpoint, map_location=device)
        for stateful_object, state in zip(stateful_objects, states, strict=True):
            stateful_object.load_state_dict(state)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    # bfloat16 is many times slower than float32 on a CPU with no instructions for it.
    use_bfloat16 = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    spare_cores = max(0, cpu_count() - torch.get_num_threads())
    loader_worker_count = spare_cores if worker_count is None else worker_count
    loader = DataLoader(
        _BatchStream(make_batches, step_count),
        None,
        num_workers=loader_worker_count,
        collate_fn=_collate_identity,
        prefetch_factor=24 if loader_worker_count else None,
    )
    stream, losses = iter(loader), []
    start_time, last_checkpoint_seconds = monotonic() - elapsed_seconds, elapsed_seconds
    network.train()

    def get_remaining_fraction() -> float:
        return 1 - max(elapsed_seconds / minutes / 60, step_count / max_steps)

    while get_remaining_fraction() > 0:
        rate_factor = min(
            (step_count + 1) / _WARM_UP_STEPS, 1, get_remaining_fraction() / _DECAY_FRACTION
        )
        step_count += 1
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            loss = compute_loss(network, next(stream))
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * rate_factor
            optimiser.step()
            optimiser.zero_grad()
        if step_count % 4 == 1:
            ema_network.update_parameters(network)
        losses.append(loss.detach())
        elapsed_seconds = monotonic() - start_time
        if (
            elapsed_seconds - last_checkpoint_seconds > _CHECKPOINT_INTERVAL_SECONDS
            or get_remaining_fraction() <= 0
        ):
            partial_path = checkpoint.with_suffix(".partial")
            torch.save(
                (
                    step_count,
                    elapsed_seconds,
                    [stateful_object.state_dict() for stateful_object in stateful_objects],
                ),
                partial_path,
            )
            partial_path.replace(checkpoint)
            mean_loss = torch.stack(losses).mean().item()
            _log.info(
                "%s: minute %.0f, step %d, loss %.4f",
                checkpoint.stem,
                elapsed_seconds / 60,
                step_count,
                mean_loss,
            )
            last_checkpoint_seconds, losses = elapsed_seconds, []
    network.load_state_dict(ema_network.module.state_dict())
    return network.cpu().eval()
