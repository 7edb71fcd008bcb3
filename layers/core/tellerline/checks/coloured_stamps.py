"""Detection of coloured stamps, in an image of the check's chroma.

An orange or pink stamp is faint in grey. In chroma it is dark, and black print under it vanishes.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from tellerline.checks.layout import HEADING_SHARE
from tellerline.checks.lines import Field
from tellerline.checks.notices import is_voiding, resembles_voiding_stamp
from tellerline.checks.transcription import Transcriber
from tellerline.domain.result import Mark
from tellerline.images.documents import Picture
from tellerline.images.geometry import (
    Floats,
    Quad,
    compute_homography,
    crop_quad,
    make_rectangle,
    measure_sides,
    project_points,
    warp_quad,
)

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_CHROMA_WIDTH, _CHROMA_GAIN = 864, 2.5
_SAMPLED_BOUNDS, _SAMPLED_SIZE = (0.05, HEADING_SHARE, 0.95, 0.85), (192, 64)
"""The part of the check that is tested for colour, below the logos, and the grid of samples."""
_MIN_CHROMA, _MIN_COLOURED_SHARE = 0.12, 0.002


def _compute_chroma(colour: Image.Image) -> Floats:
    """Return each pixel's luma minus its darkest channel, with the paper's colour as white."""
    pixels = np.asarray(colour, np.float32)
    reflectance = pixels / np.median(pixels[::4, ::4], axis=(0, 1)).clip(1)
    red, green, blue = reflectance.transpose(2, 0, 1)
    return np.asarray(reflectance @ _LUMA_WEIGHTS - np.minimum(np.minimum(red, green), blue))


def _has_coloured_ink(colour: Image.Image, outline: Quad) -> bool:
    # Pillow lists a quadrilateral's corners anticlockwise.
    corners = crop_quad(outline, *_SAMPLED_BOUNDS)[[0, 3, 2, 1]].ravel().tolist()
    samples = colour.transform(_SAMPLED_SIZE, Image.Transform.QUAD, corners)
    return bool((_compute_chroma(samples) > _MIN_CHROMA).mean() > _MIN_COLOURED_SHARE)


def find_coloured_stamps(
    transcriber: Transcriber, picture: Picture, outline: Quad
) -> Iterator[Mark]:
    """Yield a mark for each coloured stamp inside `outline` that reads as a voiding phrase."""
    if picture.colour is None or not _has_coloured_ink(picture.colour, outline):
        return
    width, height = measure_sides(outline)
    size = _CHROMA_WIDTH, round(_CHROMA_WIDTH * height / width)
    chroma, frame = (
        _compute_chroma(warp_quad(picture.colour, outline, size)),
        make_rectangle(0, 0, *size),
    )
    image = Image.fromarray((255 * (1 - _CHROMA_GAIN * chroma).clip(0, 1)).astype(np.uint8))
    for stamp in transcriber.detect_lines(image, frame, may_flip=False).stamps:
        text = transcriber.transcribe_line(image, stamp.quad, Field.TEXT).get_text()
        # A coloured logo may have a word that resembles a voiding one, as "Corp" does "copy".
        is_below_logos = stamp.relative_y > HEADING_SHARE
        if is_voiding(text, is_prominent=True) or (
            is_below_logos and resembles_voiding_stamp(text)
        ):
            quad = project_points(compute_homography(frame, outline), stamp.quad)
            yield Mark(kind="void", text=text, box=picture.get_box(quad))
