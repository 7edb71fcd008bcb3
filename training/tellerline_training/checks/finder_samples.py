"""Generate training images for the finder, which classifies and segments a page's document."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tellerline.images import finder
from tellerline.images.geometry import (
    Floats,
    Quad,
    rotate_corners,
)
from tellerline_training.synthetic import scenes
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.capture import simulate_capture
from tellerline_training.synthetic.checks import draw_check
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels

_POOL_SIZE = 1500


class DocumentPool:
    """A cache of rendered documents, reused because rendering is as slow as a training step.

    `refresh_rate` is the probability that a request renders a new document.
    """

    def __init__(
        self, rng: RandomSampler, assets: GeneratorAssets, data_directory: Path, refresh_rate: float
    ) -> None:
        self._rng, self._assets, self._refresh_rate = rng, assets, refresh_rate
        self._checks: deque[Pixels] = deque(maxlen=_POOL_SIZE)
        self._other_documents: deque[Pixels] = deque(maxlen=_POOL_SIZE)
        path_groups = [
            sorted(data_directory.glob(f"notes/{name}/train/*/*"))
            for name in ("usd", "eur", "inr", "cad")
        ]
        # The other half of the foreign notes is reserved for evaluation.
        path_groups.append(sorted(data_directory.glob("notes/foreign/*"))[::2])
        self._notes = [
            [np.asarray(Image.open(path).convert("L")) for path in paths] for paths in path_groups
        ]

    def sample_check(self) -> Pixels:
        rng = self._rng
        if len(self._checks) < 150 or rng.bernoulli(self._refresh_rate):
            page = draw_check(rng, self._assets, 760, is_printed=rng.bernoulli(0.15)).page
            self._checks.append(simulate_capture(rng, page.reflectance, 9))
        return rng.choice(self._checks)

    def sample_note(self) -> Pixels:
        rng = self._rng
        note = rng.choice(rng.choices(self._notes, (4, 1, 1, 0.6, 3))[0])
        return simulate_capture(rng, note * np.float32(1 / 255), 12) if rng.bernoulli(0.2) else note

    def sample_other_document(self) -> Pixels:
        """Return an image that is neither a check nor a banknote."""
        rng = self._rng
        if rng.bernoulli(0.1):
            # A small patch of a note is the only real texture available.
            note = self.sample_note()
            y, x = (rng.randrange(side - 24) for side in note.shape)
            return np.asarray(
                cv2.resize(note[y : y + 24, x : x + 24], (300, 240), interpolation=cv2.INTER_CUBIC)
            )
        if len(self._other_documents) < 50 or rng.bernoulli(self._refresh_rate):
            self._other_documents.append(scenes.draw_other_document(rng, self._assets))
        return rng.choice(self._other_documents)


@dataclass(frozen=True)
class FinderSample:
    """One input image of the finder, with its targets."""

    picture: Floats
    kind: int
    """An index into `finder.KINDS`."""
    mask: Floats
    """The fraction of each output cell that a document covers."""


def _sample_outlines(rng: RandomSampler, aspect: float) -> list[Quad]:
    """Return document outlines in a frame of random aspect ratio, scaled to the unit square."""
    if rng.bernoulli(0.4):
        return [
            rotate_corners(
                scenes.sample_scan_outline(rng, 1, 1, 0.12),
                rng.categorical({0: 7, 1: 1, 2: 1, 3: 1}),
            )
        ]
    frame_aspect, row_count = rng.log_uniform(0.65, 2.1), rng.categorical({1: 12, 2: 1, 3: 0.4})
    outlines = []
    for row in range(row_count):
        outline = scenes.sample_photo_outline(rng, aspect, frame_aspect, 1 / row_count)
        outlines.append(outline / [frame_aspect, 1] + np.array([0, row / row_count]))
    side_by_side = row_count > 1 and rng.bernoulli(0.5)
    return [outline[::-1, ::-1] for outline in outlines] if side_by_side else outlines


def generate_finder_samples(rng: RandomSampler, documents: DocumentPool) -> Iterator[FinderSample]:
    # Render larger than the finder's input and downscale, so that sharpness matches real images.
    scene_size = round(finder.FINDER_INPUT_SIZE[0] * 1.5)
    mask_size = (finder.FINDER_INPUT_SIZE[0] // finder.MASK_STEP,) * 2
    samplers_by_kind = {
        "check": documents.sample_check,
        "note": documents.sample_note,
        "unknown": documents.sample_other_document,
    }
    while True:
        kind = rng.categorical({"check": 35, "note": 40, "unknown": 25})
        image, scene = (
            samplers_by_kind[kind](),
            scenes.draw_scene_background(rng, scene_size, scene_size),
        )
        masks = [
            scenes.composite_document(
                scene, samplers_by_kind[kind]() if index else image, outline * scene_size
            )
            for index, outline in enumerate(_sample_outlines(rng, image.shape[1] / image.shape[0]))
        ]
        mask = cv2.resize(np.max(masks, axis=0), mask_size, interpolation=cv2.INTER_AREA)
        picture = finder.prepare_finder_input(Image.fromarray(scenes.apply_exposure(rng, scene)))
        yield FinderSample(picture, finder.KINDS.index(kind), np.asarray(mask))
