"""The position of a check in its picture, and of its fields on the check."""

import json

import numpy as np
import pydantic

from tellerline.checks.lines import Field, Line
from tellerline.images.geometry import (
    Quad,
    compute_homography,
    make_rectangle,
    measure_sides,
    project_points,
)

PAGE_SIZE = (576, 256)
"""The width and height to which an upright check is resized. `Line` uses these page pixels."""
OUTLINE_DECIMALS = 2
HEADING_SHARE = 0.25
"""The top fraction of a check, which has its logos and preprinted legends."""
_STORED_DECIMALS = 3
Landmarks = dict[Field, tuple[int, int, int, int]]


def project_to_picture(outline: Quad, quad: Quad) -> Quad:
    return project_points(compute_homography(make_rectangle(0, 0, *PAGE_SIZE), outline), quad)


def get_line_crop_quad(outline: Quad, line: Line) -> Quad:
    """Return the quad, in picture pixels, from which to crop `line`."""
    width, height = measure_sides(outline)
    # Resizing to PAGE_SIZE changes the aspect ratio, so scale the side margins to keep them at 0.4
    # line heights in the picture.
    margin = 0.4 * (height / PAGE_SIZE[1]) / (width / PAGE_SIZE[0])
    return project_to_picture(outline, line.to_quad(left=margin, right=margin))


class Layout(pydantic.BaseModel):
    """The geometry of one check. The aliases are the keys of the stored format."""

    model_config = pydantic.ConfigDict(serialize_by_alias=True, validate_by_name=True)

    outline: list[list[float]]
    """The corners in picture pixels, clockwise from the top left of the upright check."""
    lines: dict[Field, list[Line]]
    """The lines of each detected field."""
    detection_scores: dict[Field, float] = pydantic.Field(
        validation_alias="sureness", serialization_alias="sureness"
    )
    """The probability of each detected field's likeliest line."""
    field_masses: dict[Field, float] = pydantic.Field(
        validation_alias="weight", serialization_alias="weight"
    )
    """Each field's squared probability, summed over all cells, even if it has no line."""

    @property
    def corners(self) -> Quad:
        return np.array(self.outline)

    def round_numbers(self) -> "Layout":
        """Return a copy rounded to _STORED_DECIMALS, which makes a record a fifth smaller."""
        text = self.model_dump_json()
        return self.model_validate(
            json.loads(text, parse_float=lambda number: round(float(number), _STORED_DECIMALS))
        )

    def get_quads(self, *fields: Field) -> list[Quad]:
        """Return the quad of every line of `fields`, in page pixels."""
        return [line.to_quad() for field in fields for line in self.lines.get(field, [])]

    def get_landmarks(self, *fields: Field) -> Landmarks:
        """Return the two endpoints of the first line of each of `fields`."""
        first_lines = {field: self.lines[field][0] for field in fields if field in self.lines}
        return {
            field: (round(line.left), round(line.left_y), round(line.right), round(line.right_y))
            for field, line in first_lines.items()
        }
