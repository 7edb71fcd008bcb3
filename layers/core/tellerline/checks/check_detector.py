"""Detection of every check in a scan or a photograph, at any rotation.

Each cell of the network's output predicts whether it is inside a check, that check's text
direction, and its four corners. Cells are clustered into checks by their predicted centers.
"""

import numpy as np
from PIL import Image

from tellerline.images.finder import orient_landscape
from tellerline.images.geometry import (
    Floats,
    Quad,
    make_rectangle,
    measure_sides,
    normalize_ink,
    rotate_corners,
)
from tellerline.runtime import Network, softmax

INPUT_SIDE, STRIDE = 384, 8
OFFSET_UNIT = 64.0
"""The input pixels per unit of a corner's offset."""
INSIDE, DIRECTION, CORNERS = 0, slice(1, 5), slice(5, 29)
"""The output's channels. DIRECTION has a logit for text that runs right, down, left and up.

CORNERS has two heads, for horizontal and vertical text, which avoids the discontinuity in corner
order at 45 degrees. A head has an x offset, a y offset and a log error for each corner.
"""
MAP_COUNT = CORNERS.stop
_MIN_VOTE_SHARE = 0.25
"""The minimum fraction of the cells inside an outline that must vote for it."""
_MIN_CELL_COUNT = 12
_FRAME_TOLERANCE = 0.012
"""An outline within this fraction of the image's size from the frame is snapped to the frame."""


def _average_corners(votes: Floats) -> Quad:
    """Return the mean of `votes` (corner, x|y|log error, cell), weighted by inverse variance."""
    weights = np.exp(-2 * votes[:, 2:])
    return np.asarray((votes[:, :2] * weights).sum(axis=2) / weights.sum(axis=2), np.float64)


def contains_points(outline: Quad, points: Floats) -> Floats:
    edge_vectors = (np.roll(outline, -1, axis=0) - outline)[:, :, None]
    offsets = points - outline[:, :, None]
    return np.asarray(
        (edge_vectors[:, 0] * offsets[:, 1] > edge_vectors[:, 1] * offsets[:, 0]).all(axis=0)
    )


def decode_outlines(output_maps: Floats) -> list[Quad]:
    """Return the upright outline of each check in `output_maps`, in the input's pixels."""
    rows, columns = np.nonzero(output_maps[INSIDE] > 0)
    cell_outputs, points = output_maps[:, rows, columns], (np.stack([columns, rows]) + 0.5) * STRIDE
    votes = cell_outputs[CORNERS].reshape(2, 4, 3, len(rows)).copy()
    votes[:, :, :2] = votes[:, :, :2] * OFFSET_UNIT + points
    direction_probabilities = softmax(cell_outputs[DIRECTION])
    selected_votes = np.where(direction_probabilities.argmax(axis=0) % 2, votes[1], votes[0])
    centers = selected_votes[:, :2].mean(axis=0)
    outlines: list[Quad] = []
    is_unassigned = np.ones(len(rows), bool)
    while is_unassigned.sum() >= _MIN_CELL_COUNT:
        seed_index = np.where(
            is_unassigned, selected_votes[:, 2].sum(axis=0) - cell_outputs[INSIDE], np.inf
        ).argmin()
        radius = 0.45 * min(measure_sides(selected_votes[:, :2, seed_index]))
        is_member = is_unassigned & (np.hypot(*(centers - centers[:, seed_index, None])) <= radius)
        direction = int(direction_probabilities[:, is_member].sum(axis=1).argmax())
        outline = _average_corners(votes[direction % 2][:, :, is_member])
        cell_count = np.prod(measure_sides(outline)) / STRIDE**2
        is_unassigned &= ~is_member
        if is_member.sum() >= max(_MIN_CELL_COUNT, _MIN_VOTE_SHARE * cell_count):
            outlines.append(rotate_corners(outline, direction & 2))
            is_unassigned &= ~contains_points(outline, points).astype(bool)
    return outlines


def _snap_to_frame(outline: Quad) -> Quad:
    frames = (
        rotate_corners(make_rectangle(0, 0, 1, 1), quarter_turns) for quarter_turns in range(4)
    )
    return next((f for f in frames if np.abs(f - outline).max() < _FRAME_TOLERANCE), outline)


def detect_checks(network: Network, image: Image.Image) -> list[Quad]:
    """Return each check's outline in the grey `image`, in landscape, the most confident first."""
    resized = image.resize((INPUT_SIDE, INPUT_SIDE), Image.Resampling.HAMMING)
    output_maps, _ = network({"picture": normalize_ink(resized)[None]})
    outlines = (_snap_to_frame(outline / INPUT_SIDE) for outline in decode_outlines(output_maps))
    return [orient_landscape(outline * image.size) for outline in outlines]
