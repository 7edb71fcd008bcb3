"""A page image that records the text and position of each line drawn on it, as training labels."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from tellerline.checks.lines import Field, Line
from tellerline.images.geometry import Floats
from tellerline_training.synthetic.text_masks import TextMask


@dataclass(frozen=True)
class Stamp:
    """Overprinted text: the two ends of its center line in reading order, and its height."""

    start: Floats
    end: Floats
    height: float
    text: str


@dataclass
class LabelledPage:
    """A grey image that is being drawn, with its ground truth. Coordinates are in pixels."""

    reflectance: Floats
    """The image, as reflectance from 0 (black) to 1 (white)."""
    lines: list[tuple[Line, str]] = field(default_factory=list)
    """The position and ground-truth text of each labelled line."""
    stamps: list[Stamp] = field(default_factory=list)
    struck_lines: list[Line] = field(default_factory=list)
    """The lines that are crossed out."""
    is_occluded: bool = False
    """Whether an object, such as a finger, hides part of a field."""

    @property
    def width(self) -> int:
        return int(self.reflectance.shape[1])

    @property
    def height(self) -> int:
        return int(self.reflectance.shape[0])

    def multiply(self, reflectance: Floats, x: float, y: float) -> None:
        """Multiply the image by `reflectance`, whose top left corner is placed at (`x`, `y`)."""
        left, top = round(x), round(y)
        window = self.reflectance[
            max(top, 0) : max(top + reflectance.shape[0], 0),
            max(left, 0) : max(left + reflectance.shape[1], 0),
        ]
        window *= reflectance[max(-top, 0) :, max(-left, 0) :][: window.shape[0], : window.shape[1]]

    def draw_mask(
        self,
        mask: TextMask,
        x: float,
        baseline: float,
        darkness: float,
        slope: float = 0.0,
        label: tuple[Field, str] | None = None,
    ) -> None:
        """Draw `mask` from `x`, with a downward `slope`. With `label`, append it to `lines`."""
        coverage, top, y_change = mask.coverage, baseline - mask.baseline, slope * mask.width
        if slope:
            shear = np.array([[1, 0, 0], [slope, 1, max(-y_change, 0)]])
            coverage = np.asarray(
                cv2.warpAffine(coverage, shear, (mask.width, mask.height + int(abs(y_change)) + 1))
            )
        self.multiply(1 - coverage * np.float32(darkness / 255), x, top + min(y_change, 0))
        if label:
            centre_y = top + mask.height / 2
            line = Line(label[0], x, x + mask.width, centre_y, centre_y + y_change, mask.height)
            self.lines.append((line, label[1]))

    def draw_rule(
        self,
        left: float,
        top: float,
        right: float,
        bottom: float,
        darkness: float,
        dash_period: int = 0,
    ) -> None:
        """Draw a straight line as a filled rectangle. A `dash_period` of 0 makes it solid."""
        size = (max(1, round(bottom - top)), max(1, round(right - left)))
        reflectance = np.full(size, 1 - darkness, np.float32)
        if dash_period:
            reflectance[:, np.arange(size[1]) % dash_period >= 0.65 * dash_period] = 1
        self.multiply(reflectance, left, top)

    def draw_frame(
        self,
        left: float,
        top: float,
        right: float,
        bottom: float,
        thickness: float,
        darkness: float,
    ) -> None:
        for y in (top, bottom):
            self.draw_rule(left, y, right, y + thickness, darkness)
        for x in (left, right):
            self.draw_rule(x, top, x + thickness, bottom, darkness)

    def erase_rectangle(self, left: float, top: float, right: float, bottom: float) -> None:
        """Fill the rectangle with near-white, which erases its background pattern and any text."""
        self.reflectance[max(round(top), 0) : round(bottom), max(round(left), 0) : round(right)] = (
            0.98
        )
