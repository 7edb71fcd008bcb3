"""Load real handwritten lines, and locate each character by CTC forced alignment."""

from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellerline.checks.lines import ALPHABET, FRAME_WIDTH, LINE_HEIGHT, Field
from tellerline.images.geometry import Floats, normalize_ink
from tellerline.runtime import Network
from tellerline_training.synthetic.glyphs import decode_grey, read_zipped_files
from tellerline_training.synthetic.real_writing import RealLine, RealLines
from tellerline_training.synthetic.text_masks import Pixels

_SOURCES_WITH_WRITERS = ("copiste", "dhsd")
_MIN_LOG_PROBABILITY_PER_CHARACTER = -1.0
_PADDING = 12


def align_labels(log_probabilities: Floats, labels: list[int]) -> tuple[Floats, float]:
    """Return each label's mean frame on the best CTC path, and that path's log probability."""
    states = np.zeros(2 * len(labels) + 1, int)
    states[1::2] = labels
    skip_costs = np.where(states != np.roll(states, 2), 0.0, -np.inf)
    path_log_probabilities = np.full(len(states) + 2, -np.inf)
    path_log_probabilities[2] = 0
    backpointers = np.empty((len(log_probabilities), len(states)), int)
    for frame, emissions in enumerate(log_probabilities[:, states]):
        predecessors = np.stack(
            [
                path_log_probabilities[2:],
                path_log_probabilities[1:-1],
                path_log_probabilities[:-2] + skip_costs,
            ]
        )
        backpointers[frame], path_log_probabilities[2:] = (
            predecessors.argmax(axis=0),
            predecessors.max(axis=0) + emissions,
        )
    state = len(states) - 2 + int(path_log_probabilities[-2:].argmax())
    path = np.empty(len(backpointers), int)
    for frame in reversed(range(len(backpointers))):
        path[frame] = state
        state -= backpointers[frame, state]
    frame_index_sums = np.bincount(path, np.arange(len(path)), len(states))[1::2]
    return frame_index_sums / np.bincount(path, None, len(states))[1::2].clip(1), float(
        path_log_probabilities[-2:].max()
    )


def _find_character_boundaries(
    network: Network, coverage: Pixels, text: str
) -> NDArray[np.int16] | None:
    """Return the x of each boundary between characters, or None if `text` does not align.

    A boundary is a column with little ink near the midpoint of two characters' centers.
    """
    padded = np.pad(coverage, ((2, 2), (_PADDING, _PADDING)))
    frame_count = max(round(0.9 * LINE_HEIGHT * padded.shape[1] / len(padded) / FRAME_WIDTH), 8)
    frame_count = max(frame_count, 2 * len(text))
    size = frame_count * FRAME_WIDTH, LINE_HEIGHT
    ink = cv2.resize(padded, size, interpolation=cv2.INTER_AREA) / np.float32(230)
    (frame_log_probabilities,) = network(
        {"ink": ink[None], "field": np.array(Field.TEXT.channel, np.int64)}
    )
    label_frames, log_probability = align_labels(
        frame_log_probabilities, [ALPHABET.index(char) for char in text]
    )
    if log_probability < _MIN_LOG_PROBABILITY_PER_CHARACTER * len(text):
        return None
    width = coverage.shape[1]
    centers = ((label_frames + 0.5) * padded.shape[1] / frame_count - _PADDING).clip(0, width - 1)
    left, right, x = centers[:-1, None], centers[1:, None], np.arange(width)
    offsets = (x - (left + right) / 2) / np.maximum(right - left, 1)
    costs = coverage.sum(axis=0) / 255 + 14 * offsets**2
    return np.array([0, *costs.argmin(axis=1), width], np.int16)


def extract_ink_coverage(image: Image.Image) -> Pixels:
    """Return the ink coverage of each pixel of `image`, from 0 (paper) to 255 (ink)."""
    return np.asarray((normalize_ink(image) * 270 - 15).clip(0, 255), np.uint8)


def _is_training_row(row: Mapping[str, str]) -> bool:
    return row["split"] == "train"


def load_real_lines(
    path: Path,
    recognizer: bytes,
    is_selected: Callable[[Mapping[str, str]], bool] = _is_training_row,
) -> RealLines:
    """Load and align the selected rows of the zip at `path`.

    `recognizer` is an ONNX line network.
    """
    network, lines = Network(recognizer), []
    for data, row in read_zipped_files(path):
        text = " ".join(row["text"].replace("\u2019", "'").split())
        if is_selected(row) and text and set(text) <= set(ALPHABET):
            coverage = extract_ink_coverage(decode_grey(data))
            writer = row["page"] if row["source"] in _SOURCES_WITH_WRITERS else None
            lines.append(
                RealLine(
                    coverage, text, writer, _find_character_boundaries(network, coverage, text)
                )
            )
    return RealLines(lines)
