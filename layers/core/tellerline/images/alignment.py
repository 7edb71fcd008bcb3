"""Image alignment by the Lucas-Kanade method."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tellerline.images.filters import gaussian_blur, sample_bilinear
from tellerline.images.geometry import Floats, Quad

PyramidLevel = tuple[int, float, int]
"""(sampling step in pixels, blur sigma, iteration count). More blur allows larger offsets."""
Warp = Floats
"""The x and y displacements, as coefficients of the basis functions 1, u, v, uv, u² and v².

u and v are the image coordinates, scaled to -1..1. A warp may use only the first few functions.
"""
# Content that is in only one of the images biases each update towards 0, so updates are multiplied
# by _STEP_GAIN.
_STEP_GAIN, _CONVERGENCE_TOLERANCE = np.float32(1.2), 0.07


def _evaluate_basis(x: Floats, y: Floats, shape: tuple[int, ...], basis_count: int) -> Floats:
    u, v = 2 * x / shape[1] - 1, 2 * y / shape[0] - 1
    return np.stack([np.ones_like(u), u, v, u * v, u * u, v * v][:basis_count])


@cache
def _build_grid(shape: tuple[int, ...], step: int, basis_count: int) -> tuple[Floats, Floats]:
    """Return the sample coordinates, in units of `step`, and the basis functions at each."""
    y, x = np.indices((shape[0] // step, shape[1] // step), np.float32).reshape(2, -1)
    return np.stack([x, y]), _evaluate_basis((x + 0.5) * step, (y + 0.5) * step, shape, basis_count)


def displace_points(warp: Warp, points: Quad, shape: tuple[int, ...]) -> Quad:
    """Map the (x, y) `points` from target coordinates to source coordinates."""
    return np.asarray(
        points + (warp @ _evaluate_basis(points[:, 0], points[:, 1], shape, len(warp.T))).T
    )


def fit_warp(
    target_points: Floats, source_points: Floats, shape: tuple[int, ...], basis_count: int = 3
) -> Warp:
    """Fit a warp of `basis_count` functions to approximate landmarks, robustly to outliers."""
    basis, displacements = (
        _evaluate_basis(target_points[:, 0], target_points[:, 1], shape, basis_count),
        source_points - target_points,
    )
    warp = np.zeros((2, basis_count), np.float32)
    for _ in range(4):
        weights = 1 / (1 + ((displacements - (warp @ basis).T) ** 2).sum(axis=1) / 40)
        weighted = basis * weights
        warp[:] = np.linalg.solve(
            weighted @ basis.T + 0.03 * np.eye(basis_count), weighted @ displacements
        ).T
    return warp


def apply_warp(source: Floats, warp: Warp, step: int = 1) -> Floats:
    """Resample `source`, which has one sample per `step` pixels, into target coordinates."""
    coordinates, basis = _build_grid(
        (source.shape[0] * step, source.shape[1] * step), step, len(warp.T)
    )
    return sample_bilinear(source, coordinates + (warp / step) @ basis).reshape(source.shape)


class Aligner:
    """Aligns images with one target. It uses the target's gradients, so setup runs only once."""

    def __init__(
        self, target: Floats, levels: Sequence[PyramidLevel], basis_count: int = 5
    ) -> None:
        """`basis_count` is the number of basis functions in each warp."""
        self._levels, self._basis_count = [], basis_count
        for step, sigma, iterations in levels:
            smoothed, basis = (
                gaussian_blur(target, sigma, step),
                _build_grid(target.shape, step, basis_count)[1],
            )
            gradient_y, gradient_x = (gradient.ravel() / step for gradient in np.gradient(smoothed))
            jacobian = np.vstack([gradient_x * basis, gradient_y * basis])
            hessian = jacobian @ jacobian.T
            hessian += np.eye(len(hessian), dtype=np.float32) * (1e-4 * hessian.trace() + 1e-9)
            solver = np.linalg.inv(hessian) @ jacobian
            self._levels.append((step, sigma, iterations, smoothed.ravel(), solver))

    def align(self, source: Floats, start: Warp | None = None, finest_level_count: int = 0) -> Warp:
        """Return the warp that aligns `source` with the target.

        With a good `start`, only the last `finest_level_count` levels are needed. 0 uses all.
        """
        warp = np.zeros((2, self._basis_count), np.float32)
        if start is not None:
            warp[:, : len(start.T)] = start
        for step, sigma, iterations, target, solver in self._levels[-finest_level_count:]:
            smoothed = gaussian_blur(source, sigma, step)
            for _ in range(iterations):
                warped_source = apply_warp(smoothed, warp, step).ravel()
                gain = np.sqrt(target @ target / (warped_source @ warped_source + 1e-6))
                update = (solver @ (target - gain * warped_source)).reshape(2, -1)
                warp += _STEP_GAIN * update
                if np.abs(update).max() < _CONVERGENCE_TOLERANCE * step:
                    break
        return warp
