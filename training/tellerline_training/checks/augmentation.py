"""Random augmentation of a batch of images (batch, 1, height, width), on the batch's device."""

import torch
from torch import Tensor
from torch.nn import functional


def sample_uniform(images: Tensor, low: float, high: float, probability: float = 1.0) -> Tensor:
    """Return one value for each of `images`: uniform with `probability`, and otherwise 0."""
    value, selector = torch.rand(2, len(images), 1, 1, 1, device=images.device)
    return torch.where(selector < probability, low + (high - low) * value, 0)


def sample_smooth_noise(images: Tensor, channel_count: int, period: int) -> Tensor:
    batch_size, _, height, width = images.shape
    shape = batch_size, channel_count, height // period + 2, width // period + 2
    noise = torch.randn(shape, device=images.device)
    return functional.interpolate(noise, (height, width), mode="bilinear", align_corners=True)


def get_pixel_centers(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return a row of x and a column of y, in the units of `grid_sample`."""
    y, x = (
        (torch.arange(size, device=images.device) * 2 + 1) / size - 1 for size in images.shape[2:]
    )
    return x, y[:, None]


def resample(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack(torch.broadcast_tensors(x[:, 0], y[:, 0]), dim=3)
    return functional.grid_sample(images, grid, "bicubic", "border", align_corners=False)


def augment_page(grey: Tensor) -> Tensor:
    """Vary the focus, exposure and noise of `grey`, and normalize it as `normalize_ink` does."""
    blurred = functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)
    grey = grey + (blurred - grey) * sample_uniform(grey, -0.7, 1.0, 0.4)
    grey = 255 * (grey.clamp(1, 255) / 255) ** sample_uniform(grey, -0.4, 0.5, 0.7).exp()
    grey = grey * (1 + sample_smooth_noise(grey, 1, 160) * sample_uniform(grey, 0, 0.16, 0.35))
    grey = grey + torch.randn_like(grey) * sample_uniform(grey, 0, 6, 0.25)
    levels = grey[:, 0, ::5, ::5].flatten(1).sort(dim=1).values
    darkest_level, paper_level = (
        levels[:, int(len(levels.T) * q), None, None, None] for q in (0.005, 0.7)
    )
    contrast = torch.maximum(paper_level - darkest_level, 0.2 * paper_level).clamp(min=16)
    ink = ((paper_level - grey) / contrast).clamp(-0.5, 1.5)
    return ink.contiguous(memory_format=torch.channels_last)


def augment_line(ink: Tensor, may_slant: Tensor) -> Tensor:
    """Vary the slant, alignment, stroke shape and stroke weight of lines of `ink`."""
    _, _, height, width = ink.shape
    x, y = get_pixel_centers(ink)
    may_slant = may_slant[:, None, None, None]
    warp = sample_smooth_noise(ink, 2, 11) * sample_uniform(ink, 0, 1.2, 0.55)
    slant = sample_uniform(ink, -0.27, 0.27, 0.4) * may_slant
    scale = 1 + sample_uniform(ink, -0.07, 0.14, 0.7)
    shift = sample_uniform(ink, -0.06, 0.06) + x * sample_uniform(ink, -0.06, 0.06, 0.5)
    ink = resample(
        ink,
        x + (slant * y * height + 2 * warp[:, :1]) / width,
        y * scale + shift + 1.6 * warp[:, 1:] / height,
    )
    thickened = functional.max_pool2d(ink, 3, 1, 1)
    ink = ink + (thickened - ink) * sample_uniform(ink, -0.2, 0.4, 0.25)
    pressure = sample_smooth_noise(ink, 1, 20) * sample_uniform(ink, 0, 0.25, 0.3)
    ink = ink * (sample_uniform(ink, 0.8, 1.15) + pressure)
    ink = ink + torch.randn_like(ink) * sample_uniform(ink, 0, 0.06, 0.25)
    return ink.contiguous(memory_format=torch.channels_last)
