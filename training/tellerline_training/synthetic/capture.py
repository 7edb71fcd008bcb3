"""Simulate the degradation of a paper image by a scanner, a photocopier or a camera.

`reflectance` is the undegraded image, as reflectance from 0 (black) to 1 (white).
"""

import cv2
import numpy as np

from tellerline.images.geometry import Floats
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels


def _binarize(rng: RandomSampler, reflectance: Floats, text_height: float) -> Floats:
    """Return `reflectance` thresholded against its local mean, as by a bitonal scanner."""
    height, width = reflectance.shape
    local_mean = cv2.blur(reflectance, (int(text_height * 3) | 1,) * 2)
    is_black = reflectance + 0.025 * rng.white_noise(height, width) < local_mean * rng.uniform(
        0.72, 0.88
    )
    if rng.bernoulli(0.3):
        is_black |= rng.white_noise(height, width) > rng.uniform(2.4, 3.6)
    return 1 - is_black.astype(np.float32)


def _compress_jpeg(rng: RandomSampler, grey: Pixels) -> Pixels:
    encoded = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(30, 92)])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def simulate_photocopy(
    rng: RandomSampler, reflectance: Floats, text_height: float, min_text_height: float
) -> Pixels:
    """Return a low-resolution scan of a photocopy, resized to the shape of `reflectance`.

    `text_height` is the text's height in pixels in `reflectance`. In the scan, it is between
    `min_text_height` and 14 pixels.
    """
    height, width = reflectance.shape
    if rng.bernoulli(0.7):
        paper_level = float(np.median(reflectance[::4, ::4]))
        ink_level = float(np.quantile(reflectance[::2, ::2], 0.01))
        reflectance = np.asarray(
            cv2.GaussianBlur(reflectance, (0, 0), max(0.3, text_height * rng.uniform(0.01, 0.05)))
        )
        toner_noise = rng.smooth_noise(height, width, text_height * rng.log_uniform(0.3, 8))
        threshold = rng.uniform(0.3, 0.78) + rng.uniform(0, 0.11) * toner_noise
        threshold += rng.log_uniform(0.02, 0.16) * rng.white_noise(height, width)
        reflectance = (
            reflectance
            > ink_level
            + max(paper_level - ink_level, 0.35) * threshold
            - max(0.35 - paper_level + ink_level, 0)
        ).astype(np.float32)
        if rng.bernoulli(0.2):
            grain = rng.smooth_noise(height, width, max(text_height * 0.12, 1.2))
            reflectance *= grain + 0.5 * toner_noise < rng.uniform(1.6, 3)
    scale = min(1, rng.log_uniform(min_text_height, 14) / text_height)
    size = max(2, round(width * scale)), max(2, round(height * scale))
    downsampled = cv2.resize(reflectance, size, interpolation=cv2.INTER_AREA).clip(0, 1)
    grey = (downsampled ** rng.log_uniform(0.7, 1.8) * 255).astype(np.uint8)
    grey = _compress_jpeg(rng, grey) if rng.bernoulli(0.4) else grey
    return np.asarray(cv2.resize(grey, (width, height), interpolation=cv2.INTER_LINEAR))


def simulate_capture(
    rng: RandomSampler, reflectance: Floats, text_height: float, bitonal_probability: float = 0.16
) -> Pixels:
    """Return a degraded grey image of the same size as `reflectance`.

    `text_height` is the height in pixels of the smallest text that must stay legible.
    """
    height, width = reflectance.shape
    if rng.bernoulli(0.6):
        reflectance = np.asarray(
            cv2.GaussianBlur(
                reflectance, (0, 0), max(0.3, text_height * rng.log_uniform(0.015, 0.06))
            )
        )
    if rng.bernoulli(bitonal_probability):
        return (_binarize(rng, reflectance, text_height) * 255).astype(np.uint8)
    if rng.bernoulli(0.5):
        illumination = 1 + rng.uniform(0, 0.13) * rng.smooth_noise(
            height, width, max(width * rng.uniform(0.3, 1), 50)
        )
        reflectance = reflectance * illumination * rng.uniform(0.55, 1)
    scale = min(1, rng.log_uniform(10, 55) / text_height)
    size = (max(2, round(width * scale)), max(2, round(height * scale)))
    downsampled = cv2.resize(
        reflectance, size, interpolation=cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
    )
    if rng.bernoulli(0.2):
        downsampled = downsampled + rng.uniform(0.3, 1.5) * (
            downsampled - cv2.GaussianBlur(downsampled, (0, 0), 1.5)
        )
    downsampled = downsampled + rng.log_uniform(0.003, 0.03) * rng.white_noise(size[1], size[0])
    grey = np.clip(downsampled * 255, 0, 255).astype(np.uint8)
    if rng.bernoulli(0.6):
        grey = _compress_jpeg(rng, grey)
    return np.asarray(cv2.resize(grey, (width, height), interpolation=cv2.INTER_LINEAR))
