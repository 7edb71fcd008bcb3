"""Layers and loss shared by the networks that output styles for `tellerline.fraud.styles`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellerline_training.checks.networks import Residual, build_convolution


def build_stroke_layers(last_stride: int | tuple[int, int], feature_count: int) -> list[nn.Module]:
    """Return the layers that map ink to a low-resolution feature map."""
    return [
        build_convolution(1, 16, 2, kernel=4),
        build_convolution(16, 32, 2),
        Residual(32),
        build_convolution(32, 64, 2),
        Residual(64),
        build_convolution(64, 96, last_stride),
        Residual(96),
        build_convolution(96, feature_count, kernel=1),
    ]


def convert_to_styles(outputs: Tensor) -> Tensor:
    mean, raw_precision = outputs.float().chunk(2, dim=-1)
    precision = functional.softplus(raw_precision - 1)
    return torch.stack([mean * precision, precision], dim=-2)


def _compute_log_marginal(styles: Tensor) -> Tensor:
    weighted_mean, precision = styles.unbind(-2)
    return (weighted_mean**2 / (1 + precision) - precision.log1p()).sum(dim=-1) / 2


def compute_matching_loss(styles: Tensor) -> Tensor:
    """Return the loss of identifying each span's writer among other samples, single and pooled.

    `styles` is indexed by sample, by span (the whole line first) and by writer.
    """
    writer_count, next_samples = styles.shape[2], styles.roll(1, 0)[:, :1]
    references = torch.cat([next_samples, next_samples + styles.roll(2, 0)], dim=1)
    queries, references = styles[:, :, None, :, None], references[:, None, :, None]
    log_odds = (
        _compute_log_marginal(queries + references)
        - _compute_log_marginal(queries)
        - _compute_log_marginal(references)
    )
    is_same_writer = torch.eye(writer_count, device=styles.device)
    identification_loss = -(log_odds.log_softmax(dim=-1) * is_same_writer).sum(dim=-1).mean()
    # The log odds must also be calibrated.
    posterior_log_odds = log_odds - math.log(writer_count - 1)
    calibration_loss = functional.binary_cross_entropy_with_logits(
        posterior_log_odds, is_same_writer.expand_as(log_odds)
    )
    return identification_loss + writer_count * calibration_loss / 2
