"""Simulate wear, stains, folds, lighting, misalignment, and grey and one-bit sensors."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tellerline.domain.errors import UnreadableFileError, UsageError
from tellerline.images.documents import Document
from tellerline.images.files import read_file
from tellerline.images.geometry import Floats, compute_homography, make_rectangle
from tellerline.notes.faces import FACE_SIZE, MIN_CHANNEL_RANGE, Face
from tellerline.notes.templates import Template
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels

_WIDTH, _HEIGHT = FACE_SIZE
_SAMPLE_SIZE = (_WIDTH * 4 // 3, _HEIGHT * 4 // 3)


@dataclass(frozen=True)
class Sample:
    """One upright, closely cropped image of a note."""

    pixels: Pixels
    """The RGB image, resized to _SAMPLE_SIZE."""
    one_bit: Pixels
    """The image binarized at its full resolution, and then resized."""
    has_colour: bool

    @classmethod
    def from_image(cls, image: Image.Image) -> "Sample":
        grey = np.asarray(image.convert("L"))
        binarized = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
        pixels, one_bit = (
            np.asarray(picture.resize(_SAMPLE_SIZE, Image.Resampling.HAMMING))
            for picture in (image.convert("RGB"), Image.fromarray(binarized))
        )
        return cls(
            pixels, one_bit, bool(np.ptp(pixels[::4, ::4], axis=2).mean() > MIN_CHANNEL_RANGE)
        )

    @classmethod
    def from_template(cls, template: Template, variant: int) -> "Sample":
        """Return a sample drawn from `template`, for a design that has no training images."""
        grey = template.grayscale_images[variant]
        if template.colours is None:
            return cls.from_image(Image.fromarray(grey.astype(np.uint8)))
        colours = cv2.resize(template.colours[variant], FACE_SIZE)
        tinted = (
            grey[..., None] * colours / (cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)[..., None] + 1)
        )
        return cls.from_image(Image.fromarray(tinted.clip(0, 255).astype(np.uint8)))

    @classmethod
    def from_variants(cls, template: Template) -> list["Sample"]:
        """Return a sample of each variant of `template`."""
        return [
            cls.from_template(template, variant)
            for variant in range(len(template.grayscale_images))
        ]

    def rotate_upside_down(self) -> "Sample":
        pixels, one_bit = (plane[::-1, ::-1].copy() for plane in (self.pixels, self.one_bit))
        return Sample(pixels, one_bit, self.has_colour)

    @cached_property
    def face(self) -> Face:
        image = Image.fromarray(self.pixels).resize(FACE_SIZE, Image.Resampling.HAMMING)
        return Face(image if self.has_colour else image.convert("L"))


def load_note_image(path: Path) -> Image.Image:
    try:
        picture = Document(read_file(path)).decode_page(1)
    except UnreadableFileError as error:
        raise UsageError(f"{path}: {error}") from None
    image = picture.colour or picture.image
    # A portrait note is rotated to landscape, the orientation in which a validator receives it.
    return image.rotate(90, expand=True) if image.height > image.width else image


def load_sample(path: Path) -> Sample:
    return Sample.from_image(load_note_image(path))


def _simulate_soiling(rng: RandomSampler, height: int, width: int) -> Floats:
    """Return a multiplicative shading with dirt, folds and possibly a stain."""
    shading = 1 + rng.uniform(0, 0.07) * rng.smooth_noise(
        height, width, width * rng.log_uniform(0.05, 0.6)
    )
    for _ in range(rng.categorical({0: 3, 1: 2, 3: 1})):
        x = round(
            width * rng.categorical({0.5: 3, 0.25: 1, 0.75: 1, rng.random(): 1}) + rng.gauss(0, 2)
        )
        shading[:, max(x, 0) : x + rng.randint(1, 3)] *= rng.uniform(0.75, 1.12)
        shading[:, max(x, 0) :] *= rng.uniform(0.92, 1.08)
    if rng.bernoulli(0.25):
        stain = np.zeros((height, width), np.float32)
        centre = rng.randrange(width), rng.randrange(height)
        axes = rng.randint(2, width // 14), rng.randint(2, height // 7)
        cv2.ellipse(stain, centre, axes, rng.uniform(0, 180), 0, 360, rng.uniform(0.1, 0.45), -1)
        shading *= 1 - cv2.blur(stain, (5, 5))
    return shading


def simulate_wear(rng: RandomSampler, pixels: Pixels) -> Pixels:
    """Return `pixels` faded, soiled, folded, with a random gamma and channel gains."""
    pixels = np.atleast_3d(pixels)
    height, width, channel_count = pixels.shape
    tone_curve = (np.arange(256)[:, None] / 255) ** rng.log_uniform(0.65, 1.6)
    tone_curve = 1 - (1 - tone_curve) * rng.uniform(0.55, 1)
    gains = rng.uniform(0.55, 1) * np.exp(0.05 * rng.white_noise(1, channel_count))
    lookup_table = np.clip(255 * tone_curve * gains, 0, 255).astype(np.uint8)[:, None]
    shading = cv2.merge([_simulate_soiling(rng, height, width)] * channel_count)
    return np.asarray(cv2.multiply(cv2.LUT(pixels, lookup_table), shading, dtype=cv2.CV_8U))


def estimate_paper_colour(pixels: Pixels) -> Floats:
    """Return the level of unprinted paper in each channel of `pixels`: its 85th percentile."""
    levels = np.sort(pixels[::8, ::8].reshape(-1, pixels.shape[2]), axis=0)
    return np.asarray(levels[int(0.85 * len(levels))], np.float32)


def simulate_print_variation(rng: RandomSampler, pixels: Pixels) -> Pixels:
    """Return the RGB `pixels` with the variation that a few images of a design do not show.

    That is another camera's colour response, uneven ink contrast, a vertical strip of another
    contrast such as a security thread or a foil, and overexposure.
    """
    height, width = pixels.shape[:2]
    colour_matrix = np.eye(3) + 0.15 * rng.white_noise(3, 3)
    colour_matrix += (1 - colour_matrix.sum(axis=1, keepdims=True)) / 3  # Grey stays grey.
    pixels = np.asarray(cv2.transform(pixels, colour_matrix))
    noise = rng.smooth_noise(height, width, width * rng.log_uniform(0.05, 0.3))
    contrast = np.exp(rng.uniform(0, 0.3) * noise)
    if rng.bernoulli(0.5):
        left = rng.randrange(width)
        contrast[:, left : left + rng.randint(width // 40, width // 10)] *= rng.uniform(0, 1.5)
    paper_colour = estimate_paper_colour(pixels)
    exposure = 255 / (paper_colour.mean() + 1) * rng.uniform(1, 1.25) if rng.bernoulli(0.25) else 1
    planes = [
        (exposure * (level + contrast * (plane - level))).clip(0, 255).astype(np.uint8)
        for plane, level in zip(cv2.split(pixels), paper_colour, strict=True)
    ]
    return np.asarray(cv2.merge(planes))


def sample_corner_offsets(rng: RandomSampler) -> Floats:
    """Return a random localization error for each corner, as fractions of the note's size."""
    corner_offsets = rng.white_noise(1, 2) * [0.005, 0.009] + rng.white_noise(4, 2) * [0.005, 0.011]
    return corner_offsets + make_rectangle(-1, -1, 1, 1) * rng.white_noise(1, 2) * [0.006, 0.011]


def simulate_capture(
    rng: RandomSampler, sample: Sample, has_colour: bool, corner_offsets: Floats
) -> Face:
    """Return a simulated face of `sample`, rectified from an outline with `corner_offsets`."""
    pixels = (
        sample.pixels if has_colour else np.asarray(cv2.cvtColor(sample.pixels, cv2.COLOR_RGB2GRAY))
    )
    is_one_bit = not has_colour and rng.bernoulli(0.1)
    outline = (make_rectangle(0, 0, 1, 1) + corner_offsets) * _SAMPLE_SIZE
    background = (rng.categorical({rng.uniform(0, 60): 1, rng.uniform(150, 255): 1}),) * 3
    rectified = cv2.warpPerspective(
        sample.one_bit if is_one_bit else pixels,
        compute_homography(outline - 0.5, make_rectangle(0, 0, *FACE_SIZE) - 0.5),
        FACE_SIZE,
        borderValue=background,
    )
    if rng.bernoulli(0.6):
        rectified = cv2.GaussianBlur(rectified, (0, 0), rng.uniform(0.5, 1.2))
    return Face(
        Image.fromarray(
            np.asarray(rectified) if is_one_bit else simulate_wear(rng, np.asarray(rectified))
        )
    )
