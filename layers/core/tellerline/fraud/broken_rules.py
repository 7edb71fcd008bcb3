"""Detects a break in the printed rule under an entry, as the edge of a pasted patch leaves.

The rule is the straight line with the most thin horizontal ink near the entry. Handwriting only
adds ink to it, so on a genuine check it has no gap and continues at no other height.
"""

import math
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from tellerline.checks.lines import Line
from tellerline.fraud.ink_maps import dilate_rows
from tellerline.images.filters import compute_quantile
from tellerline.images.geometry import Floats

# In page pixels. Ink is averaged over blocks, so a dashed rule is continuous too.
_BLOCK_WIDTH, _MAX_RULE_RADIUS, _MIN_STEP, _MAX_STEP = 6, 2, 3, 10
# A run is this many consecutive blocks that all have thin ink.
_BLOCKS_PER_RUN = 4
# In pixels per block. The outline of a check is not exact, so its rules may slope on the page.
_SLOPES = np.linspace(-0.18, 0.18, 19)
# In line heights: the offsets of the rule below the line's centre, and how far beyond the line's
# ends the rule, a step and a gap are sought.
_MIN_OFFSET, _MAX_OFFSET, _RULE_MARGIN, _STEP_MARGIN, _GAP_MARGIN = -0.2, 1.0, 2.5, 1.5, 0.5
# A fainter line is no rule. The offset makes a break in a faint rule weak evidence.
_MIN_RULE_DARKNESS, _DARKNESS_OFFSET = 0.04, 0.1


def _get_block_slice(line: Line, margin: float) -> slice:
    left, right = line.left - margin * line.height, line.right + margin * line.height
    return slice(max(int(left / _BLOCK_WIDTH), 0), max(int(right / _BLOCK_WIDTH) - 1, 1))


def _reduce_runs(function: np.ufunc, blocks: Floats) -> Floats:
    """Reduce the run that starts at each block of the last axis with `function`."""
    run_count = blocks.shape[-1] - _BLOCKS_PER_RUN + 1
    parts = (blocks[..., start : start + run_count] for start in range(_BLOCKS_PER_RUN))
    return np.asarray(reduce(function, parts))


class RuleFinder:
    """Finds and tests the rules of one ink map."""

    def __init__(self, ink_map: Floats) -> None:
        block_weights = np.full(_BLOCK_WIDTH, 1 / _BLOCK_WIDTH, np.float32)
        self._ink = (ink_map.reshape(-1, _BLOCK_WIDTH) @ block_weights).reshape(len(ink_map), -1)
        radius, self._thin_ink = _MAX_RULE_RADIUS, np.zeros_like(self._ink)
        surroundings = np.maximum(self._ink[: -2 * radius], self._ink[2 * radius :])
        self._thin_ink[radius:-radius] = np.maximum(self._ink[radius:-radius] - surroundings, 0)

    def _find_rule(self, line: Line) -> NDArray[np.intp]:
        """Return the flat index of the rule in each column of blocks, by a Hough transform."""
        column_count = self._ink.shape[1]
        columns, centre_y = np.arange(column_count), (line.left_y + line.right_y) / 2
        rises = np.rint(_SLOPES[:, None] * (columns - (line.left + line.right) / 2 / _BLOCK_WIDTH))
        top, bottom = (
            int(centre_y + offset * line.height) for offset in (_MIN_OFFSET, _MAX_OFFSET)
        )
        paths = rises.astype(np.intp) * column_count + columns
        row_starts = np.arange(top, bottom + 1)[:, None, None] * column_count
        indices = row_starts + paths[:, _get_block_slice(line, _RULE_MARGIN)]
        votes = np.sqrt(self._thin_ink.take(indices, mode="clip")).sum(axis=2)
        row, slope_index = divmod(int(votes.argmax()), len(_SLOPES))
        return np.asarray(row_starts[row, 0] + paths[slope_index])

    def measure_breaks(self, line: Line) -> dict[str, float]:
        """Return the evidence, from 0 to 1, of each kind of break in the rule under `line`.

        At a step the rule is absent and a parallel one is near. At a gap it is absent, and either
        rule is present on both sides.
        """
        row_offsets = np.arange(-_MAX_STEP, _MAX_STEP + 1)[:, None] * self._ink.shape[1]
        indices = self._find_rule(line) + row_offsets
        runs = _reduce_runs(np.minimum, dilate_rows(self._thin_ink.take(indices, mode="clip"), 1))
        rule_runs = runs[_MAX_STEP]
        searched_runs = rule_runs[_get_block_slice(line, _RULE_MARGIN)]
        darkness = compute_quantile(searched_runs, 0.9) if searched_runs.size else 0
        if darkness < _MIN_RULE_DARKNESS:
            return {"rule_step": math.nan, "rule_gap": math.nan}
        ink = self._ink.take(indices[_MAX_STEP - 1 : _MAX_STEP + 2], mode="clip").max(axis=0)
        parallel_runs = runs[abs(np.arange(len(runs)) - _MAX_STEP) >= _MIN_STEP].max(axis=0)
        any_runs = np.maximum(parallel_runs, rule_runs)
        enclosing_runs = np.minimum(
            np.maximum.accumulate(any_runs), np.maximum.accumulate(any_runs[::-1])[::-1]
        )
        steps = np.minimum(parallel_runs, darkness) - _reduce_runs(np.add, ink) / _BLOCKS_PER_RUN
        gaps = np.minimum(enclosing_runs, darkness) - np.maximum(ink[1:-2], ink[2:-1])
        breaks = {
            "rule_step": steps[_get_block_slice(line, _STEP_MARGIN)],
            "rule_gap": gaps[_get_block_slice(line, _GAP_MARGIN)],
        }
        return {
            name: float(evidence.max(initial=0)) / (darkness + _DARKNESS_OFFSET)
            for name, evidence in breaks.items()
        }
