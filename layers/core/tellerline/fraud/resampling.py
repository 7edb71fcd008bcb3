"""Fast crops of a quadrilateral, built on Pillow's nearest-neighbour affine transform.

That transform is ten times faster per pixel than the bilinear perspective one of `warp_quad`.
"""

import math
from itertools import pairwise, product

import numpy as np
from PIL import Image

from tellerline.images.geometry import (
    Quad,
    compute_homography,
    make_rectangle,
    measure_sides,
    project_points,
    warp_quad,
)

# In source pixels per output pixel. Below this scale, nearest-neighbour sampling leaves blocks.
_MIN_SUPERSAMPLED_SCALE = 1.3
# The distance between samples, in source pixels, is at most this, so that thin strokes are hit.
_MAX_SAMPLE_SPACING = 1.45
# The tile count grows until the perspective error of a tile is about this, in output pixels.
_MAX_TILE_ERROR, _MAX_TILES_PER_SIDE = 0.4, 5
# The corners of a parallelogram sum to 0 with these signs.
_CORNER_SIGNS = np.array([1.0, -1, 1, -1])


def fit_parallelogram(quad: Quad) -> Quad:
    """Return the parallelogram that is nearest to `quad` by least squares."""
    return np.asarray(quad - np.outer(_CORNER_SIGNS, _CORNER_SIGNS @ quad) / 4)


def sample_quad(
    image: Image.Image, quad: Quad, size: tuple[int, int], fill_level: int | None = None
) -> Image.Image:
    """Return the pixels on a grid of `size` over the parallelogram that best fits `quad`.

    It averages nothing, so the levels do not depend on the scale. Pixels outside `image` are
    `fill_level`, or 0.
    """
    coefficients = [
        coefficient
        for origin, right, _, bottom in fit_parallelogram(quad).T.tolist()
        for coefficient in ((right - origin) / size[0], (bottom - origin) / size[1], origin)
    ]
    return image.transform(size, Image.Transform.AFFINE, coefficients, fillcolor=fill_level)


def resample_quad(image: Image.Image, quad: Quad, size: tuple[int, int]) -> Image.Image:
    """Approximate `warp_quad` on a grey `image`, by supersampling affine tiles of `quad`."""
    scales = [side / length for side, length in zip(measure_sides(quad), size, strict=True)]
    if max(scales) < _MIN_SUPERSAMPLED_SCALE:
        return warp_quad(image, quad, size)
    factor = max(2, math.ceil(max(scales) / _MAX_SAMPLE_SPACING))
    error = math.hypot(*_CORNER_SIGNS @ quad) / 2 / max(scales)
    tile_count = min(math.ceil(math.sqrt(error / _MAX_TILE_ERROR)), _MAX_TILES_PER_SIDE)
    inner_quad = quad.clip(0, image.size)
    mean_level = sample_quad(image, inner_quad, (16, 16)).reduce(16).tobytes()[0]

    def resample_tile(tile_quad: Quad, width: int, height: int) -> Image.Image:
        sample_size = width * factor, height * factor
        return sample_quad(image, tile_quad, sample_size, mean_level).reduce(factor)

    if tile_count <= 1:
        return resample_tile(quad, *size)
    matrix, output = compute_homography(make_rectangle(0, 0, *size), quad), Image.new("L", size)
    xs, ys = ([length * index // tile_count for index in range(tile_count + 1)] for length in size)
    for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys)):
        tile_quad = project_points(matrix, make_rectangle(left, top, right, bottom))
        output.paste(resample_tile(tile_quad, right - left, bottom - top), (left, top))
    return output
