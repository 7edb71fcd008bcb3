"""Simulate a validator's images: a note, skewed and off-centre, on a dark background."""

import cv2
import numpy as np

from tellerline.images.geometry import Quad, compute_homography, make_rectangle
from tellerline_training.edge.sensor import Sensor
from tellerline_training.notes.augmentation import estimate_paper_colour
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels

# The minimum fraction of the frame's width and height that a note fills.
_MIN_FILL = 0.85
# A note's maximum rotation, in radians.
_MAX_SKEW = 0.05
_OVERSAMPLING = 3


def sample_outline(rng: RandomSampler, sensor: Sensor) -> Quad:
    """Return a random outline in the frame of `sensor`, filling _MIN_FILL or more of each side."""
    frame = np.array([sensor.width, sensor.height])
    size = frame * [rng.uniform(_MIN_FILL, 0.97), rng.uniform(_MIN_FILL, 0.95)]
    skew = rng.uniform(-1, 1) * min(_MAX_SKEW, *((frame - size) / size[::-1]))
    outline = make_rectangle(0, 0, *size) @ np.array([[1, skew], [-skew, 1]])
    outline -= outline.min(axis=0)
    return np.asarray(outline + (frame - outline.max(axis=0)) * [rng.random(), rng.random()])


def render_sensor_image(
    rng: RandomSampler, note: Pixels, sensor: Sensor, outline: Quad, is_pale: bool = False
) -> Pixels:
    """Return the frame of `sensor` with the corners of the RGB `note` at `outline`.

    The background is dark or, if `is_pale`, about the colour of the note's paper.
    """
    frame, outline = np.array([sensor.width, sensor.height]), outline * _OVERSAMPLING
    matrix = compute_homography(
        make_rectangle(0, 0, note.shape[1], note.shape[0]) - 0.5, outline - 0.5
    )
    background = (
        (estimate_paper_colour(note) * rng.uniform(0.6, 1.2)).tolist()
        if is_pale
        else [rng.uniform(0, 25)] * 3
    )
    oversampled = cv2.warpPerspective(
        note, matrix, (frame * _OVERSAMPLING).tolist(), borderValue=background
    )
    image = cv2.resize(oversampled, frame.tolist(), interpolation=cv2.INTER_AREA)
    image = np.atleast_3d(
        image if sensor.channels == 3 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    )
    noise = rng.uniform(0, 3) * rng.white_noise(sensor.height, sensor.width)[..., None]
    return np.asarray(np.clip(image + noise, 0, 255), np.uint8)


def simulate_sensor_image(
    rng: RandomSampler, note: Pixels, sensor: Sensor, is_upside_down: bool
) -> Pixels:
    """Return the upright RGB `note` as `sensor` sees it, at a random position."""
    outline = np.roll(sample_outline(rng, sensor), 2 * is_upside_down, axis=0)
    return render_sensor_image(rng, note, sensor, outline)


def draw_test_vector(thumbnail: Pixels, sensor: Sensor) -> Pixels:
    """Return the frame that tl_self_test in the C draws from `thumbnail`."""
    y, x = np.indices((sensor.height, sensor.width))
    left, height = sensor.width // 24, sensor.height * 7 // 8
    u, v = x - left, y - sensor.height // 24 - x * sensor.height // (24 * sensor.width)
    rows, columns = (
        v * thumbnail.shape[0] // height,
        u * thumbnail.shape[1] // (sensor.width - 2 * left),
    )
    is_inside = (u >= 0) & (columns < thumbnail.shape[1]) & (v >= 0) & (v < height)
    return np.where(
        is_inside[..., None], thumbnail[rows * is_inside, columns * is_inside], 8
    ).astype(np.uint8)
