"""Security backgrounds, borders and logos, as reflectance from 0 to 1."""

import cv2
import numpy as np

from tellerline.images.geometry import Floats
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels


def _draw_guilloche(rng: RandomSampler, height: int, width: int, text_height: float) -> Floats:
    """Return a guilloche pattern: one or two families of fine wavy lines."""
    coverage = np.zeros((height, width), np.uint8)
    for _ in range(rng.randint(1, 2)):
        x = np.arange(-8, width + 16, 8, dtype=np.float32)
        slope = rng.gauss(0, 0.1) if rng.bernoulli(0.5) else rng.uniform(-1.2, 1.2)
        amplitude, period = text_height * rng.uniform(0, 0.6), text_height * rng.log_uniform(0.3, 3)
        margin, phase_step = (
            abs(slope) * width + amplitude,
            rng.uniform(0, 0.4) * rng.bernoulli(0.5),
        )
        line_offsets = np.arange(
            -margin, height + margin, max(3, text_height * rng.log_uniform(0.12, 0.5))
        )[:, None]
        y = (
            line_offsets
            + slope * x
            + amplitude * np.sin(x / period + phase_step * np.arange(len(line_offsets))[:, None])
        )
        paths = (np.stack(np.broadcast_arrays(x, y), axis=2) * 8).astype(np.int32)
        cv2.polylines(coverage, list(paths), False, 255, 1, cv2.LINE_8, 3)
    return np.asarray(cv2.blur(coverage, (2, 2)) * np.float32(1.4 / 255))


def _draw_tiled_motif(rng: RandomSampler, height: int, width: int, text_height: float) -> Floats:
    """Return a repeated motif: a dot screen, a weave, or a bank's initials."""
    tile_height = max(3, round(text_height * rng.log_uniform(0.12, 3)))
    tile = np.zeros((tile_height, tile_height * 2), np.uint8)
    if tile_height > text_height * 0.5:
        initials = "".join(rng.choices("ABCDEIKNOSTX", k=3))
        cv2.putText(
            tile,
            initials,
            (0, tile_height * 3 // 4),
            rng.randint(0, 4),
            tile_height / 36,
            150,
            rng.randint(1, 3),
        )
    else:
        tile[:] = (rng.white_noise(tile_height, tile_height * 2) > 0.5) * 200
    tiled = np.tile(tile, (height // tile_height + 1, width // (tile_height * 2) + 1))[
        :height, :width
    ]
    return tiled * np.float32(1 / 255)


def draw_background(rng: RandomSampler, height: int, width: int, text_height: float) -> Floats:
    """Return a security background, scaled for handwriting of `text_height` pixels."""
    reflectance = np.full((height, width), rng.uniform(0.72, 1), np.float32)
    draw_pattern = rng.categorical({None: 4, _draw_guilloche: 3, _draw_tiled_motif: 2})
    if draw_pattern:
        reflectance *= 1 - rng.log_uniform(0.06, 0.42) * draw_pattern(
            rng, height, width, text_height
        )
    if rng.bernoulli(0.3):
        reflectance *= 1 + rng.uniform(0.01, 0.06) * rng.smooth_noise(
            height, width, text_height * rng.log_uniform(0.1, 4)
        )
    if rng.bernoulli(0.25):
        blob_mask = rng.smooth_noise(
            height, width, text_height * rng.log_uniform(1, 6)
        ) > rng.uniform(0.2, 1.2)
        reflectance *= 1 - np.float32(rng.uniform(0.03, 0.2)) * blob_mask
    return reflectance


def draw_logo(rng: RandomSampler, height: int, width: int) -> Floats:
    """Return a logo, seal or padlock icon: a few overlapping shapes."""
    coverage = np.full((height, width), 255 * rng.bernoulli(0.3), np.uint8)
    for _ in range(rng.randint(2, 6)):
        grey_level, thickness = rng.choice([0, 130, 255, 255]), rng.choice([-1, -1, 1, 2, 3])
        corners = np.array([(rng.randrange(width), rng.randrange(height)) for _ in range(4)])
        shape = rng.choice(["ring", "polygon", "letter"])
        if shape == "ring":
            axes = (rng.randint(width // 6, width // 2), rng.randint(height // 6, height // 2))
            cv2.ellipse(coverage, (width // 2, height // 2), axes, 0, 0, 360, grey_level, thickness)
        elif shape == "polygon":
            cv2.fillPoly(coverage, [corners], grey_level)
        else:
            letter = rng.choice("ABCFMNSW")
            cv2.putText(
                coverage, letter, (width // 6, height * 5 // 6), 2, height / 34, grey_level, 3
            )
    return 1 - coverage * np.float32(rng.uniform(0.4, 0.95) / 255)


def add_picture(rng: RandomSampler, reflectance: Floats, pictures: list[Pixels]) -> None:
    """Overlay a faint crop of one of `pictures` on the image `reflectance`, in place."""
    picture, (height, width) = rng.choice(pictures), reflectance.shape
    crop_width = rng.randint(len(picture.T) // 8, len(picture.T))
    crop_height = min(len(picture), max(4, round(crop_width * height / width)))
    x, y = rng.randint(0, len(picture.T) - crop_width), rng.randint(0, len(picture) - crop_height)
    crop = cv2.resize(picture[y : y + crop_height, x : x + crop_width], (width, height))
    reflectance *= 1 - (255 - crop) * np.float32(rng.log_uniform(0.1, 0.55) / 255)


def add_border(rng: RandomSampler, reflectance: Floats) -> None:
    """Draw a decorative border near the edges of `reflectance`, in place."""
    height, width = reflectance.shape
    inset, band_width = (
        round(width * rng.uniform(0, 0.018)),
        round(width * rng.log_uniform(0.001, 0.014)) + 1,
    )
    texture = np.full(reflectance.shape, rng.uniform(0.1, 0.7), np.float32)
    if rng.bernoulli(0.6):
        texture += 0.5 * _draw_tiled_motif(rng, height, width, band_width)
    is_border = np.zeros(reflectance.shape, bool)
    is_border[inset : height - inset, inset : width - inset] = True
    is_border[
        inset + band_width : height - inset - band_width,
        inset + band_width : width - inset - band_width,
    ] = False
    np.multiply(reflectance, texture, out=reflectance, where=is_border)
