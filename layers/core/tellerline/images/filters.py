"""Filters on small grey arrays, as matrix products."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from tellerline.images.geometry import Floats

_BAND_ROWS, _MIN_BANDED_LENGTH = 48, 200


@lru_cache(maxsize=1024)
def _build_gaussian_bands(length: int, sigma: float, step: int) -> list[tuple[slice, Floats]]:
    """Return Gaussian weights over `length` samples, centred on each block of `step` samples.

    A long matrix is mostly zeros, so it is split into bands of rows, each with its input slice.
    """
    output_centres = np.arange((step - 1) / 2, length, step)
    band_count, radius, bands = (
        1 + len(output_centres) // _BAND_ROWS * (length > _MIN_BANDED_LENGTH),
        4.3 * sigma,
        [],
    )
    for band_centres in np.array_split(output_centres, band_count):
        start, stop = (
            max(int(band_centres[0] - radius), 0),
            min(int(band_centres[-1] + radius) + 2, length),
        )
        weights = np.exp(-0.5 * ((band_centres[:, None] - np.arange(start, stop)) / sigma) ** 2)
        weights[weights < 1e-4] = 0  # Denormal numbers are slow.
        weights /= weights.sum(axis=1, keepdims=True)
        bands.append((slice(start, stop), weights.astype(np.float32)))
    return bands


def gaussian_blur(planes: Floats, sigma: float, step: int = 1) -> Floats:
    """Blur the last two axes of `planes`, and downsample each by `step`."""
    row_bands, column_bands = (
        _build_gaussian_bands(length, sigma, step) for length in planes.shape[-2:]
    )
    parts = [weights @ planes[..., rows, :] for rows, weights in row_bands]
    planes = np.concatenate(parts, axis=-2) if len(parts) > 1 else parts[0]
    parts = [planes[..., columns] @ weights.T for columns, weights in column_bands]
    return np.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]


def pad_with_zeros(plane: Floats, margin: int) -> Floats:
    """Pad `plane` by `margin` on every side, ten times faster than np.pad on a small array."""
    padded_plane = np.zeros((plane.shape[0] + 2 * margin, plane.shape[1] + 2 * margin), plane.dtype)
    padded_plane[margin:-margin, margin:-margin] = plane
    return padded_plane


def iter_shifted_views(plane: Floats, shifts: Sequence[tuple[int, int]]) -> Iterator[Floats]:
    """Yield a view of `plane` offset by each (y, x) in `shifts`, with zeros beyond the edge."""
    margin = max(max(map(abs, shift)) for shift in shifts)
    padded_plane, (height, width) = pad_with_zeros(plane, margin), plane.shape
    return (padded_plane[margin + y :, margin + x :][:height, :width] for y, x in shifts)


def sample_bilinear(plane: Floats, coordinates: Floats) -> Floats:
    """Interpolate `plane` at `coordinates` (a row of x, a row of y), with zeros beyond the edge."""
    padded_plane, (height, width) = pad_with_zeros(plane, 2), plane.shape
    coordinates = np.minimum(
        np.maximum(coordinates + 2, 0), np.array([[width + 2], [height + 2]], np.float32)
    )
    floored = np.floor(coordinates)
    (fraction_x, fraction_y), flat, stride = coordinates - floored, padded_plane.ravel(), width + 4
    indices = (floored[1] * stride + floored[0]).astype(np.intp)
    top, bottom = flat.take(indices), flat[stride:].take(indices)
    top += fraction_x * (flat[1:].take(indices) - top)
    bottom += fraction_x * (flat[stride + 1 :].take(indices) - bottom)
    return np.asarray(top + fraction_y * (bottom - top))


def compute_quantile(values: Floats, fraction: float) -> float:
    """Return the nearest-rank quantile, five times faster than np.quantile on a small array."""
    rank = round(fraction * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])
