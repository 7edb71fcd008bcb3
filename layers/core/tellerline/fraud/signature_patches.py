"""Local descriptors of a signature, and the distances between two sets of them.

Each patch, with its position, is matched to its nearest neighbour among another signature's
patches: naive Bayes nearest neighbour (Boiman, Shechtman and Irani, 2008).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellerline.images.filters import gaussian_blur
from tellerline.images.geometry import Floats
from tellerline.runtime import Network

Patches = Floats
"""One row per patch with ink: its descriptor, then its x and y."""
NETWORK_STRIDE = 8
_INPUT_PIXEL_COUNT, _ASPECT_RANGE = 256 * 128, (0.5, 6)
_ORIENTATION_BINS, _CELL_SIZE = 8, 4
# A patch has ink if its energy exceeds this fraction of the mean over the nonblank patches.
_MIN_GRADIENT_FRACTION, _MIN_INK_FRACTION = 0.5, 0.3
# The length of a network descriptor, which sets its weight against the position.
_NETWORK_DESCRIPTOR_NORM = 0.7
# The x and y ranges of the positions.
_POSITION_SCALE = np.array([2, 1])
# Elastic matching: the weight of the squared offset before and after the warp, the warp's
# smoothness in the units of the positions, and the cost at which a match's weight falls to 1/e.
_LOOSE_POSITION_WEIGHT, _TIGHT_POSITION_WEIGHT, _WARP_SIGMA, _MATCH_COST_SCALE = 0.5, 6, 0.2, 0.15


class PatchMatch(NamedTuple):
    costs: Floats
    """Each query patch's squared distance to its nearest reference patch, raised to `power`."""
    log_distance: float
    """The log of the power mean of the squared distances, in both directions."""
    power: int


def resize_to_array(image: Image.Image, size: tuple[int, int]) -> Floats:
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32) / 255


def resize_to_input_area(image: Image.Image) -> Floats:
    """Resize `image` to a fixed pixel count. Its aspect ratio is kept, and so are stroke angles."""
    aspect = float(np.clip(image.width / image.height, *_ASPECT_RANGE))
    width, height = (
        round(math.sqrt(_INPUT_PIXEL_COUNT * ratio) / NETWORK_STRIDE) * NETWORK_STRIDE
        for ratio in (aspect, 1 / aspect)
    )
    return resize_to_array(image, (width, height))


def _find_ink_cells(energy: Floats, min_fraction: float) -> tuple[NDArray[np.intp], Floats]:
    """Return the (row, column) indices of the cells with ink, and their scaled positions."""
    indices = np.argwhere(energy > min_fraction * energy[energy >= 0.05 * energy.max()].mean())
    return indices, (indices / energy.shape)[:, ::-1] * _POSITION_SCALE


def _split_by_orientation(ink: Floats) -> Floats:
    """Return the gradient magnitude of `ink` in one plane per orientation bin, interpolated."""
    gradient_y, gradient_x = np.gradient(gaussian_blur(ink, 0.6))
    orientation = np.arctan2(gradient_y, gradient_x).ravel()
    orientation = orientation * np.float32(_ORIENTATION_BINS / math.pi) + _ORIENTATION_BINS
    magnitude = np.sqrt(gradient_y**2 + gradient_x**2).ravel()
    lower_bins, pixel_indices = orientation.astype(np.intp), np.arange(ink.size)
    upper_parts = magnitude * (orientation - lower_bins)
    planes = np.zeros((_ORIENTATION_BINS, ink.size), np.float32)
    planes[lower_bins % _ORIENTATION_BINS, pixel_indices] = magnitude - upper_parts
    planes[(lower_bins + 1) % _ORIENTATION_BINS, pixel_indices] = upper_parts
    return planes.reshape(-1, *ink.shape)


def extract_gradient_patches(ink: Floats) -> Patches:
    """Describe each patch by the gradient orientation histograms of 3 x 3 cells."""
    cells = gaussian_blur(_split_by_orientation(ink), _CELL_SIZE / 2, _CELL_SIZE)
    indices, positions = _find_ink_cells(cells.sum(axis=0), _MIN_GRADIENT_FRACTION)
    (rows, columns), cells = indices.T, np.pad(cells, ((0, 0), (1, 1), (1, 1)))
    histograms = np.concatenate(
        [cells[:, rows + i, columns + j] for i in range(3) for j in range(3)]
    )
    descriptors = np.sqrt(histograms / histograms.sum(axis=0))
    return np.hstack([descriptors.T, positions], dtype=np.float32)


def select_ink_features(ink: Floats, feature_map: Floats) -> tuple[Floats, Floats]:
    """Return the vectors of a network's `feature_map` where `ink` has ink, and their positions."""
    coverage = gaussian_blur(ink, NETWORK_STRIDE / 2, NETWORK_STRIDE)
    indices, positions = _find_ink_cells(coverage, _MIN_INK_FRACTION)
    return feature_map[:, *indices.T].T, positions


def extract_network_patches(ink: Floats, network: Network) -> Patches:
    """Describe each patch by the normalized output of the patch `network`."""
    features, positions = select_ink_features(ink, network({"ink": ink[None]})[0])
    scales = _NETWORK_DESCRIPTOR_NORM / np.linalg.norm(features, axis=1, keepdims=True)
    return np.hstack([features * scales, positions], dtype=np.float32)


def _compute_squared_distances(first: Floats, second: Floats) -> Floats:
    """Return the squared distance from each row of `first` to each row of `second`."""
    squared_distances = first @ (-2 * second.T)
    squared_distances += np.vecdot(first, first)[:, None]
    squared_distances += np.vecdot(second, second)
    return squared_distances


def _summarize_match(squared_distances: Floats, power: int) -> PatchMatch:
    forward, backward = (
        (squared_distances.min(axis=axis).clip(0) + 1e-4) ** power for axis in (1, 0)
    )
    return PatchMatch(forward, math.log((forward.mean() + backward.mean()) / 2) / power, power)


def match_patches_rigidly(query: Patches, reference: Patches) -> PatchMatch:
    """Match each patch to its nearest neighbour by descriptor and position."""
    return _summarize_match(_compute_squared_distances(query, reference), power=1)


def match_patches_elastically(query: Patches, reference: Patches) -> PatchMatch:
    """Match the patches after a smooth warp of `query`, which a first, looser match estimates.

    The costs are squared, so that a few strokes with no counterpart count for more.
    """
    positions, reference_positions = query[:, -2:], reference[:, -2:]
    descriptor_costs = _compute_squared_distances(query[:, :-2], reference[:, :-2])
    position_costs = _compute_squared_distances(positions, reference_positions)
    costs = descriptor_costs + _LOOSE_POSITION_WEIGHT * position_costs
    weights = np.exp(
        _compute_squared_distances(positions, positions) / (-2 * _WARP_SIGMA**2)
        - costs.min(axis=1) / _MATCH_COST_SCALE
    )
    displacements = reference_positions[costs.argmin(axis=1)] - positions
    warped = positions + weights @ displacements / (weights.sum(axis=1, keepdims=True) + 1e-3)
    position_costs = _compute_squared_distances(warped, reference_positions)
    return _summarize_match(descriptor_costs + _TIGHT_POSITION_WEIGHT * position_costs, power=2)


def pool_patch_matches(matches: Sequence[PatchMatch]) -> float:
    """Return the log distance if each query patch may match a patch of any of the references."""
    return math.log(np.min([match.costs for match in matches], axis=0).mean()) / matches[0].power


def measure_redundancy(patches: Patches) -> float:
    """Return the log squared norm of the mean descriptor, which is high if the strokes repeat."""
    mean_descriptor = patches[:, :-2].mean(axis=0)
    return math.log(mean_descriptor @ mean_descriptor + 1e-6)
