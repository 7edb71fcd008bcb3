"""A face: the image of one side of a note, rectified to FACE_SIZE."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from PIL import Image

from tellerline.images.documents import Picture
from tellerline.images.filters import gaussian_blur
from tellerline.images.geometry import Floats, Quad, warp_quad
from tellerline.notes.cells import GRID, Cells

FACE_SIZE = (192, 72)
"""The width and height of a face, in pixels."""
CHROMA_BLOCK_SIDE = 6
"""The side, in pixels, of the square blocks in which faces are compared."""
# A face is greyscale, even if it was saved as RGB, if the mean difference between its highest and
# lowest channel is below this.
MIN_CHANNEL_RANGE = 2.5


@cache
def _make_resize_matrix(length: int, new_length: int) -> Floats:
    """Return the matrix that resizes one axis by linear interpolation."""
    positions = ((np.arange(new_length) + 0.5) * length / new_length - 0.5).clip(0, length - 1)
    return np.asarray((1 - np.abs(positions[:, None] - np.arange(length))).clip(0), np.float32)


def resize_to_face(planes: Floats) -> Floats:
    """Resize the last two axes of `planes` to FACE_SIZE."""
    row_matrix, column_matrix = map(_make_resize_matrix, planes.shape[-2:], FACE_SIZE[::-1])
    return row_matrix @ planes @ column_matrix.T


def normalize_contrast(grey: Floats) -> Floats:
    """Return the local mean minus each pixel, divided by the local standard deviation."""
    grey = gaussian_blur(grey, 0.7)
    detail = resize_to_face(gaussian_blur(grey, 5, 4)) - grey
    energy = gaussian_blur(detail**2, 12, 8)
    return np.asarray(detail / resize_to_face(np.sqrt(energy + 0.25 * energy.mean() + 1)))


def compute_chroma(colours: Floats) -> Floats:
    """Return two planes that are independent of brightness: red-green, and yellow-blue."""
    red, green, blue = np.log(colours + 24).transpose(2, 0, 1)
    return np.stack([red - green, (red + green) / 2 - blue]).astype(np.float32)


@dataclass(frozen=True)
class Face:
    image: Image.Image
    """The image at FACE_SIZE: in mode RGB if it has colour, and otherwise in mode L."""

    @classmethod
    def from_picture(cls, picture: Picture, outline: Quad) -> "Face":
        image = warp_quad(picture.colour or picture.image, outline, FACE_SIZE)
        if (
            picture.colour
            and np.ptp(np.asarray(image.reduce(CHROMA_BLOCK_SIDE)), axis=2).mean()
            < MIN_CHANNEL_RANGE
        ):
            image = image.convert("L")
        return cls(image)

    @property
    def has_colour(self) -> bool:
        return self.image.mode == "RGB"

    @cached_property
    def cells(self) -> Cells:
        return Cells(np.atleast_3d(np.asarray(self.image.reduce(FACE_SIZE[0] // GRID[1]))))

    @cached_property
    def grey(self) -> Floats:
        return np.asarray(self.image.convert("L"), np.float32)

    @cached_property
    def detail(self) -> Floats:
        """The high-pass filtered image with normalized contrast, which templates are matched on."""
        return normalize_contrast(self.grey)

    @cached_property
    def colours(self) -> Floats | None:
        """The mean RGB of each block, or None for a greyscale face."""
        return (
            np.asarray(self.image.reduce(CHROMA_BLOCK_SIDE), np.float32)
            if self.has_colour
            else None
        )
