"""The background detector, which finds an entry whose paper differs from the paper around it.

Washing, erasing and pasting all change the tone (grey level) or the grain (pixel noise) under an
entry. A printed panel does too, but it spans the entry's whole rule (printed line), whereas a
pasted patch ends near the text. So the flanks, left and right of the text, are compared too.
"""

import math
from itertools import pairwise

import numpy as np
from PIL import Image

from tellerline.checks.layout import project_to_picture
from tellerline.checks.lines import Field, Line
from tellerline.fraud.broken_rules import RuleFinder
from tellerline.fraud.detectors import DetectorOutput, DetectorOutputs
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.ink_maps import dilate_rows
from tellerline.fraud.resampling import sample_quad
from tellerline.images.geometry import Floats

_FIELD_NAMES = {Field.PAYEE: "payee", Field.LEGAL_AMOUNT: "words", Field.COURTESY_AMOUNT: "figures"}
# In line heights: the distances from a line's end to its flank, and from its centre to each band.
_FLANK_START, _FLANK_END = 1.2, 2.8
_BAND_RANGES = np.array([(-0.45, 0.45), (-1.5, -0.95), (0.95, 1.5)])
"""The bands inside, above and below the line."""
_CELLS_PER_BAND, _MAX_BAND_DISTANCE = 3, 1.5
_GRID_WIDTH, _GRID_HEIGHT = _GRID_SIZE = 96, 48
# A sample is paper unless the ink map has this much ink within one page pixel of it.
_MAX_PAPER_INK, _MIN_PAPER_SAMPLES = 0.15, 12
# Offsets that keep the logarithms of a step and of the grain finite.
_STEP_OFFSET, _GRAIN_OFFSET = 0.001, 0.7


def _build_paper_mask(ink_map: Floats) -> Image.Image:
    is_paper = ~dilate_rows(ink_map >= _MAX_PAPER_INK, 1)
    is_paper[:, 1:-1] &= is_paper[:, :-2] & is_paper[:, 2:]
    return Image.fromarray(is_paper.view(np.uint8))


def _select_samples(ranges: Floats, start: float, stop: float, sample_count: int) -> Floats:
    """Return a 0/1 row for each of `ranges`, over `sample_count` samples from `start` to `stop`."""
    positions = start + (stop - start) * (np.arange(sample_count) + 0.5) / sample_count
    return np.asarray((ranges[:, :1] <= positions) & (positions < ranges[:, 1:]), np.float32)


def _measure_cells(view: RecognizedCheck, paper_mask: Image.Image, line: Line) -> Floats:
    """Return the paper's log tone, log blue-to-red ratio and log grain, by band and column.

    The columns are the left flank, the cells along the line, and the right flank.
    """
    page_quad = line.to_quad(*[_FLANK_END, _MAX_BAND_DISTANCE - 0.5] * 2)
    quad = project_to_picture(view.layout.corners, page_quad)
    is_paper = np.asarray(sample_quad(paper_mask, page_quad, _GRID_SIZE))
    # The difference from the next pixel along the line gives the grain at full resolution.
    step = ((quad[1] - quad[0]) / (math.dist(quad[0], quad[1]) + 1e-6)).round()
    levels, next_levels = (
        np.asarray(sample_quad(view.picture.image, corners, _GRID_SIZE)).astype(np.float32)
        for corners in (quad, quad + step)
    )
    hue = np.ones_like(levels)
    if view.picture.colour:
        channels = np.asarray(sample_quad(view.picture.colour, quad, _GRID_SIZE))
        hue = (channels[..., 2] + np.float32(1)) / (channels[..., 0] + np.float32(1))
    planes = np.log([levels + 1, hue, np.abs(levels - next_levels) + _GRAIN_OFFSET]) * is_paper
    edges = np.linspace(0, line.aspect, _CELLS_PER_BAND + 1)
    right_flank = line.aspect + _FLANK_START, line.aspect + _FLANK_END
    column_ranges = np.array([(-_FLANK_END, -_FLANK_START), *pairwise(edges), right_flank])
    columns = _select_samples(column_ranges, -_FLANK_END, right_flank[1], _GRID_WIDTH).T
    rows = _select_samples(_BAND_RANGES, -_MAX_BAND_DISTANCE, _MAX_BAND_DISTANCE, _GRID_HEIGHT)
    counts = rows @ is_paper @ columns
    means = rows @ planes @ columns / np.where(counts < _MIN_PAPER_SAMPLES, np.nan, counts)
    return np.asarray(means.transpose(1, 2, 0), float)


def _compute_common_step(first: Floats, second: Floats) -> Floats:
    """Return the smaller of two steps, or 0 if one is NaN or their signs differ, as in a shadow."""
    return np.where(first * second > 0, np.sign(first) * np.minimum(abs(first), abs(second)), 0)


def _measure_line(view: RecognizedCheck, paper_mask: Image.Image, line: Line) -> dict[str, float]:
    """Return the steps from the paper under `line` to that around it.

    A `band` step is to the paper above and below, and a `patch` step is to that and to a flank.
    """
    cells = _measure_cells(view, paper_mask, line)
    inside, above, below = cells[:, 1:-1]
    band_step = np.sort(_compute_common_step(inside - above, inside - below), axis=0)[
        _CELLS_PER_BAND // 2
    ]
    flank_steps = (inside[[0, -1]] - cells[0, [0, -1]]) * np.sign(band_step)
    patch_step = np.minimum(np.abs(band_step), np.fmax.reduce(flank_steps, initial=0))
    return {
        "band_tone": math.log(abs(band_step[0]) + _STEP_OFFSET),
        "patch_tone": math.log(patch_step[0] + _STEP_OFFSET),
        "patch_hue": math.log(patch_step[1] + _STEP_OFFSET),
        "smoothness": max(-band_step[2], 0),
        "roughness": max(band_step[2], 0),
        "patch_grain": patch_step[2],
    }


def _score_for_highlight(measures: dict[str, float]) -> float:
    """Rank an entry for the reviewer's box. The factor gives the three terms similar ranges."""
    rule_step = 0 if math.isnan(measures["rule_step"]) else measures["rule_step"]
    return measures["band_tone"] + 4 * (measures["smoothness"] + rule_step)


def run_background_detector(view: RecognizedCheck) -> DetectorOutputs:
    lines = {
        field: view.layout.lines[field][0]
        for field in view.reliable_entries
        if field in _FIELD_NAMES
    }
    if not lines:
        return {}
    paper_mask, rule_finder = _build_paper_mask(view.ink_map), RuleFinder(view.ink_map)
    measures_by_field = {
        field: _measure_line(view, paper_mask, line) | rule_finder.measure_breaks(line)
        for field, line in lines.items()
    }
    worst_field = max(
        measures_by_field, key=lambda field: _score_for_highlight(measures_by_field[field])
    )
    measures = {
        f"{prefix}_{name}": measures_by_field[field][name]
        if field in measures_by_field
        else math.nan
        for field, prefix in _FIELD_NAMES.items()
        for name in measures_by_field[worst_field]
    }
    # A changed amount needs both of its entries changed.
    measures |= {
        f"amount_{name}": float(np.minimum(measures[f"words_{name}"], measures[f"figures_{name}"]))
        for name in measures_by_field[worst_field]
    }
    return {"background_differs": DetectorOutput(measures, view.layout.get_quads(worst_field)[:1])}
