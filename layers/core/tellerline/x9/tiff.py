"""Exchange images as X9.100-181 defines them: bitonal Group 4 TIFFs at 200 or 240 dpi."""

import io
import struct

import numpy as np
from PIL import Image, ImageFilter, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag

from tellerline.images.filters import compute_quantile
from tellerline.images.geometry import Quad, make_rectangle, measure_sides, warp_quad

DPI = 200
_ALLOWED_DPI = (200, 240)
_LITTLE_ENDIAN_SIGNATURE = b"II*\0"
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _GROUP_4, _INCH = 0, 1, 4, 2
# Each tag's required value, and its value when it is absent.
_REQUIRED_TAGS: dict[int, tuple[object, object]] = {
    Tag.BitsPerSample: ((1,), (1,)),
    Tag.Compression: (_GROUP_4, None),
    Tag.PhotometricInterpretation: (_WHITE_IS_ZERO, None),
    Tag.FillOrder: (1, 1),
    Tag.Orientation: (1, 1),
    Tag.SamplesPerPixel: (1, 1),
    Tag.ResolutionUnit: (_INCH, _INCH),
}
# A photograph has no scale, so its aspect ratio chooses between the two common check sizes.
_PERSONAL_INCHES, _BUSINESS_INCHES, _MIN_BUSINESS_ASPECT_RATIO = 6.0, 8.5, 2.32
_MIN_INCHES, _MAX_INCHES = 4.0, 11.0
_MIN_CROPPED_ASPECT_RATIO, _MIN_CROPPED_AREA_FRACTION = 1.9, 0.9
_BACKGROUND_BLOCK_PIXELS = 8
# A pixel is ink if it is below `_INK_THRESHOLD` on a scale from the darkest ink (0) to the local
# background (1), and is at most `_MAX_INK_RATIO` times as bright as that background.
_INK_THRESHOLD, _MAX_INK_RATIO, _DARKEST_QUANTILE = 0.62, 0.8, 0.005


def is_conforming_tiff(data: bytes) -> bool:
    """Return whether `data`, a decodable image file, can be exchanged as it is."""
    if not data.startswith(_LITTLE_ENDIAN_SIGNATURE):
        return False
    image = TiffImagePlugin.TiffImageFile(io.BytesIO(data))
    tags = image.tag_v2
    return (
        all(tags.get(tag, default) == value for tag, (value, default) in _REQUIRED_TAGS.items())
        and len(tags.get(Tag.StripOffsets, ())) == 1
        and tags.get(Tag.XResolution) == tags.get(Tag.YResolution)
        and tags.get(Tag.XResolution) in _ALLOWED_DPI
        and not image.is_animated
    )


def find_exchange_outline(image: Image.Image, outline: Quad | None) -> Quad:
    """Return the region of `image` to put in a cash letter, as a landscape quadrilateral.

    That is the detected `outline`, or the whole image if `outline` is None or covers nearly all of
    it. A scanner has cropped such an image already, and cropping it again could cut the code line.
    """
    full_outline = make_rectangle(0, 0, *image.size)
    if outline is None:
        outline = full_outline
    elif np.prod(measure_sides(outline)) >= _MIN_CROPPED_AREA_FRACTION * image.width * image.height:
        first_corner = np.linalg.norm(full_outline - outline[0], axis=1).argmin()
        outline = np.roll(full_outline, -first_corner, axis=0)
    width, height = measure_sides(outline)
    return np.roll(outline, int(height > width), axis=0)


def find_back_outline(image: Image.Image, outline: Quad | None) -> Quad:
    """Return the exchange outline of a back, ignoring `outline` if `image` is already cropped."""
    is_cropped = max(image.size) > _MIN_CROPPED_ASPECT_RATIO * min(image.size)
    return find_exchange_outline(image, None if is_cropped else outline)


def estimate_size(outline: Quad, dpi: float | None) -> tuple[int, int]:
    """Return the size at `DPI` of the check in `outline`, whose resolution is `dpi` if known."""
    width, height = measure_sides(outline)
    inches = width / dpi if dpi else 0
    if not _MIN_INCHES <= inches <= _MAX_INCHES:
        is_business = width >= _MIN_BUSINESS_ASPECT_RATIO * height
        inches = _BUSINESS_INCHES if is_business else _PERSONAL_INCHES
    return round(inches * DPI), max(round(inches * DPI * height / width), 1)


def _find_ink(grey: Image.Image) -> Image.Image:
    """Return the ink mask, by a threshold on the ratio to the local background level."""
    paper = grey.reduce(_BACKGROUND_BLOCK_PIXELS).filter(ImageFilter.MaxFilter(5))
    paper = paper.filter(ImageFilter.BoxBlur(2)).resize(grey.size, Image.Resampling.BILINEAR)
    ratios = np.asarray(grey, np.float32) / np.maximum(np.asarray(paper, np.float32), 1)
    darkest = compute_quantile(ratios[::2, ::2], _DARKEST_QUANTILE)
    threshold = min(darkest + _INK_THRESHOLD * (1 - darkest), _MAX_INK_RATIO)
    return Image.fromarray(ratios <= threshold)


def _pack_photometric_entry(value: int) -> bytes:
    return struct.pack("<HHII", Tag.PhotometricInterpretation, TiffTags.SHORT, 1, value)


def encode_exchange_image(grey: Image.Image, outline: Quad, size: tuple[int, int]) -> bytes:
    """Return `outline` of `grey`, rectified to `size`, as a conforming TIFF."""
    stream, ink = io.BytesIO(), _find_ink(warp_quad(grey, outline, size))
    tags = {Tag.RowsPerStrip: size[1], Tag.Orientation: 1, Tag.SamplesPerPixel: 1}
    ink.save(stream, "TIFF", compression="group4", dpi=(DPI, DPI), tiffinfo=tags)
    # Saving as WhiteIsZero makes Pillow invert each pixel in Python, which takes 20 times as long.
    # So the ink mask is saved as BlackIsZero, and that tag's value is then replaced in the bytes.
    head, entry, tail = stream.getvalue().rpartition(_pack_photometric_entry(_BLACK_IS_ZERO))
    assert entry, "the TIFF is little-endian"
    return head + _pack_photometric_entry(_WHITE_IS_ZERO) + tail
