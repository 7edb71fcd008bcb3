"""Real lines of handwriting, and new text assembled from their characters."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels, TextMask, TextRenderer, merge_masks

_MAX_NGRAM_LENGTH = 4
_MIN_NGRAMS_PER_WRITER = 300
_CAPITAL_HEIGHT = 24
"""The capital height, in pixels, at which pieces of real lines are assembled."""


class LineMetrics(NamedTuple):
    baseline: float
    capital_height: float


@dataclass(frozen=True)
class RealLine:
    """An image of one line of real writing, with its transcription."""

    coverage: Pixels
    """The ink coverage of each pixel, from 0 (paper) to 255 (ink)."""
    text: str
    writer: str | None
    """The writer's id, or None for typewriting or a source that identifies no writers."""
    character_boundaries: NDArray[np.int16] | None
    """The x of each boundary between characters, or None if the alignment failed."""

    @cached_property
    def metrics(self) -> LineMetrics:
        """The y of the baseline and the height of a capital, in pixels."""
        profile = np.convolve(self.coverage.mean(axis=1), np.ones(3), "same")
        baseline = float(np.flatnonzero(profile >= 0.55 * profile.max())[-1])
        top = float(np.flatnonzero(profile >= 0.06 * profile.max())[0])
        return LineMetrics(baseline, max(baseline - top, 0.35 * len(self.coverage)))


class _Occurrence(NamedTuple):
    """The position of an n-gram: a line, and a character index into its text."""

    line: RealLine
    start: int


NgramIndex = dict[str, list[_Occurrence]]
"""The occurrences of each character n-gram in one writer's lines."""


@dataclass(frozen=True)
class RealLines:
    """A collection of real lines, indexed by writer on first use."""

    lines: list[RealLine]

    @cached_property
    def writers(self) -> list[NgramIndex]:
        """The n-gram index of each writer, followed by one of all writers' single characters."""
        by_writer: dict[str, NgramIndex] = defaultdict(lambda: defaultdict(list))
        all_writers_index: NgramIndex = defaultdict(list)
        for line in self.lines:
            if line.writer is None or line.character_boundaries is None:
                continue
            for start, char in enumerate(line.text):
                occurrence = _Occurrence(line, start)
                word = line.text[start : start + _MAX_NGRAM_LENGTH].split(" ")[0]
                for length in range(1, len(word) + 1):
                    by_writer[line.writer][word[:length]].append(occurrence)
                all_writers_index[char].append(occurrence)
        indexes = [index for index in by_writer.values() if len(index) > _MIN_NGRAMS_PER_WRITER]
        return [*indexes, all_writers_index]


class RealWritingRenderer:
    """Renders any text from crops of one real writer's lines (StackMix: Shonenkov et al., 2021).

    `fallback` renders punctuation, whose alignment is unreliable, and characters with no sample.
    """

    def __init__(
        self,
        rng: RandomSampler,
        real_lines: RealLines,
        fallback: TextRenderer,
        writer: NgramIndex | None = None,
    ) -> None:
        self._rng, self._fallback = rng, fallback
        self._writer_ngrams, self._all_writers_ngrams = (
            writer or rng.choice(real_lines.writers),
            real_lines.writers[-1],
        )
        self._x_scale, self._contrast_gain = rng.log_uniform(0.8, 1.35), rng.uniform(1.1, 1.7)
        self.draw_stroke = fallback.draw_stroke

    def _sample_prefix_mask(self, text: str) -> tuple[TextMask, int]:
        """Return the mask of a prefix of `text`, and that prefix's length."""
        rng, length = self._rng, min(len(text), _MAX_NGRAM_LENGTH)
        while length > 1 and not (text[:length] in self._writer_ngrams and rng.bernoulli(0.85)):
            length -= 1
        occurrences = self._writer_ngrams.get(text[:length]) or self._all_writers_ngrams.get(
            text[0]
        )
        if not occurrences or not text[0].isalnum():
            mask = self._fallback.write(text[0], _CAPITAL_HEIGHT * 0.85)
            return TextMask(np.pad(mask.coverage, ((0, 0), (2, 2))), mask.baseline), 1
        line, start = rng.choice(occurrences)
        assert line.character_boundaries is not None
        left = int(line.character_boundaries[start])
        coverage = line.coverage[
            :, left : max(int(line.character_boundaries[start + length]), left + 1)
        ]
        baseline, capital_height = line.metrics
        scale = _CAPITAL_HEIGHT / capital_height
        size = max(1, round(coverage.shape[1] * scale)), round(len(coverage) * scale)
        darkened = cv2.convertScaleAbs(cv2.resize(coverage, size), alpha=self._contrast_gain)
        return TextMask(np.asarray(darkened), baseline * scale), length

    def write(self, text: str, size: float) -> TextMask:
        pieces, x = [], 0.0
        for word in text.split():
            while word:
                mask, length = self._sample_prefix_mask(word)
                pieces.append((mask, x, 0.0))
                x, word = x + mask.width - self._rng.random(), word[length:]
            x += _CAPITAL_HEIGHT * self._rng.uniform(0.3, 0.8)
        scale = size / _CAPITAL_HEIGHT
        return merge_masks(pieces).trim().resize(scale * self._x_scale, scale)
