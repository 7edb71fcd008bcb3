"""The network that classifies each line as a field, from its text, position and context."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tellerline.checks.lattice import fold_text
from tellerline.checks.layout import PAGE_SIZE
from tellerline.checks.lines import ALPHABET, Line
from tellerline.images.geometry import Floats
from tellerline.runtime import Network, softmax

TEXT_LENGTH = 40
_INDEXES = {char: max(ALPHABET.find(fold_text(char)[:1]), 1) for char in ALPHABET}


def encode_text(text: str) -> NDArray[np.uint8]:
    """Return the ALPHABET indexes of the start of `text`, without case or accents, 0-padded."""
    encoded = np.zeros(TEXT_LENGTH, np.uint8)
    encoded[: len(text)] = [_INDEXES[char] for char in text[:TEXT_LENGTH]]
    return encoded


def classify_lines(network: Network, lines: Sequence[Line], texts: Sequence[str]) -> Floats:
    """Return the probability of each Field (rows) for each of `lines` (columns)."""
    width, height = PAGE_SIZE
    boxes = [
        (line.left, line.right, (line.left_y + line.right_y) / 2, line.height) for line in lines
    ]
    (logits,) = network(
        {
            "texts": np.stack([encode_text(text) for text in texts]).astype(np.int64),
            "boxes": (np.array(boxes) / [width, width, height, height]).astype(np.float32),
        }
    )
    return softmax(logits.T)
