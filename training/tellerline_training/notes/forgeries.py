"""Generate notes that must be rejected from images of genuine ones: pieced notes and reprints."""

import string
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import cv2
import numpy as np

from tellerline.notes.designs import get_denomination
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels

_FONTS = (cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX)


def join_pieces(first: Pixels, second: Pixels, seam: float = 0.5, axis: int = 1) -> Pixels:
    """Return `first` up to the fraction `seam` of `axis`, and `second` beyond it."""
    second = np.asarray(cv2.resize(second, first.shape[1::-1], interpolation=cv2.INTER_AREA))
    index = [round(seam * first.shape[axis])]
    pieces = np.split(first, index, axis)[0], np.split(second, index, axis)[1]
    return np.concatenate(pieces, axis)


def remove_strip(note: Pixels, start: float, width: float) -> Pixels:
    """Return `note` rejoined without a vertical strip. Both values are fractions of its length."""
    length = note.shape[1]
    return np.delete(note, np.s_[round(start * length) : round((start + width) * length)], axis=1)


def generate_pieced_notes(
    rng: RandomSampler, notes: Mapping[str, Sequence[Pixels]], count: int
) -> Iterator[Pixels]:
    """Yield `count` notes, each joined from two denominations. `notes` maps designs to images.

    Both pieces are fronts or both backs. The seam is near the middle, and is
    horizontal in one note of eight.
    """
    pairs = [
        (first, second)
        for first, second in permutations(notes, 2)
        if get_denomination(first) != get_denomination(second)
        and first.endswith("back") == second.endswith("back")
    ]
    for index in range(count if pairs else 0):
        first, second = (rng.choice(notes[design]) for design in rng.choice(pairs))
        yield join_pieces(first, second, rng.uniform(0.4, 0.6), axis=int(index % 8 != 7))


def simulate_reprint(rng: RandomSampler, note: Pixels) -> Pixels:
    """Return the RGB `note` as play money: two to four areas are replaced by other lettering."""
    height, width = note.shape[:2]
    ink_colour, paper_colour = np.quantile(note[::4, ::4], [0.03, 0.8], axis=(0, 1))
    reprint = note.copy()
    for _ in range(rng.randint(2, 4)):
        area_width, area_height = (
            round(width * rng.uniform(0.15, 0.3)),
            round(height * rng.uniform(0.15, 0.3)),
        )
        left, top = rng.randrange(width - area_width), rng.randrange(height - area_height)
        area = reprint[top : top + area_height, left : left + area_width]
        if rng.bernoulli(0.7):
            area[:] = paper_colour
        text, font = "".join(rng.choices(string.ascii_uppercase, k=6)), rng.choice(_FONTS)
        (text_width, text_height), _ = cv2.getTextSize(text, font, 1, 2)
        lettering = np.zeros((round(text_height * rng.uniform(1.3, 2.2)), text_width), np.uint8)
        baseline = rng.randint(text_height, len(lettering))
        cv2.putText(lettering, text, (0, baseline), font, 1, (255,), 2)
        coverage = (
            cv2.resize(lettering, (area_width, area_height), interpolation=cv2.INTER_AREA) / 255
        )
        area[:] = area + coverage[..., None] * (ink_colour - area)
    return reprint
