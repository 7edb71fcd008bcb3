"""Compare a face with a template block by block, after non-rigid registration."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tellerline.images.alignment import apply_warp
from tellerline.images.filters import compute_quantile, gaussian_blur
from tellerline.images.geometry import Floats
from tellerline.notes.faces import CHROMA_BLOCK_SIDE, Face, compute_chroma
from tellerline.notes.registration import apply_local_flow
from tellerline.notes.templates import BLOCKS, INTERIOR_MASK, Template, sum_blocks

Region = tuple[slice, slice]
"""Rows and columns of blocks."""
# A block's excess is its difference from the template minus its tolerance. Over this range of
# excess, the block's weight as "altered" rises from 0 to 1.
_ALTERED_EXCESS_RANGE = (0.03, 0.13)
# The same range for replaced lettering, which differs more.
_LETTERING_EXCESS_RANGE = (0.14, 0.29)
# Replaced lettering must span at least this many blocks of a row.
_MIN_LETTERING_BLOCKS = 6
# Blur and wear raise every block's difference, so this quantile of them is subtracted.
_BASELINE_QUANTILE = 0.25


def make_block_mask(region: Region) -> Floats:
    mask = np.zeros(BLOCKS, np.float32)
    mask[region] = 1
    return mask


INNER_BLOCKS = make_block_mask(np.s_[1:-1, 1:-1])
"""A mask that excludes the border blocks, in which the background may show."""


def _compute_normalized_differences(
    block_sums: tuple[Floats, Floats, Floats], sigma: float, noise_energy: float
) -> Floats:
    """Return each block's squared difference from its nearest variant, divided by their energy."""
    products, query_energy, reference_energy = (
        gaussian_blur(planes, sigma) for planes in block_sums
    )
    energy = query_energy + reference_energy
    return np.asarray(((energy - 2 * products) / (energy + noise_energy + 1e-6)).min(axis=0))


@dataclass(frozen=True)
class RegionComparison:
    """Per-block sums from which the correlation of a face (the query) with a template follows.

    `products` and `reference_energy` have one plane for each variant of the template. An energy is
    a sum of squares.
    """

    products: Floats
    query_energy: Floats
    reference_energy: Floats
    detail: Floats
    """The face's detail, in the template's coordinates."""
    chroma: Floats | None
    """The face's chroma planes, in the template's coordinates."""

    def compute_correlation(self, region: Region) -> float:
        """Return the correlation within `region` with the variant that fits it best."""
        products, energy = (
            planes[:, *region].sum(axis=(1, 2)) for planes in (self.products, self.reference_energy)
        )
        return float((products / np.sqrt(energy * self.query_energy[region].sum() + 1e-6)).max())

    def compute_correlation_without_strip(self, column_count: int) -> float:
        """Return the correlation outside the worst-fitting strip of `column_count` blocks."""
        products, query_energy, reference_energy = (
            plane.sum() - np.convolve(plane.sum(axis=0), np.ones(column_count), "valid")
            for plane in (self.products[0], self.query_energy, self.reference_energy[0])
        )
        return float((products / np.sqrt(np.abs(query_energy * reference_energy) + 1e-6)).max())

    def compute_differences(self) -> Floats:
        """Return each inner block's difference from the template, minus the baseline quantile."""
        gain = np.sqrt(self.reference_energy[0].sum() / (self.query_energy.sum() + 1e-6))
        differences = _compute_normalized_differences(
            (gain * self.products, gain * gain * self.query_energy, self.reference_energy),
            sigma=0.9,
            noise_energy=self.reference_energy.mean(),
        )[1:-1, 1:-1]
        return np.asarray(differences - compute_quantile(differences, _BASELINE_QUANTILE))

    def compute_region_differences(self, region: Region) -> Floats:
        """Return each block's difference within `region`, on a scale common to all templates."""
        query_energy = self.query_energy[region]
        return _compute_normalized_differences(
            (self.products[:, *region], query_energy, self.reference_energy[:, *region]),
            sigma=0.7,
            noise_energy=0.5 * query_energy.mean(),
        )


def measure_altered_area(excesses: Floats) -> float:
    """Return the altered fraction of a note, given each block's difference minus its tolerance."""
    return float(np.interp(excesses, _ALTERED_EXCESS_RANGE, (0, 1)).mean())


def measure_lettering_area(excesses: Floats) -> float:
    """Return the fraction of a note that is strongly altered in long horizontal runs.

    Security threads, foils and folds vary on genuine notes, but they are narrow and vertical. A
    morphological opening of the rows removes them.
    """
    margin = _MIN_LETTERING_BLOCKS - 1
    altered = np.pad(
        np.interp(excesses, _LETTERING_EXCESS_RANGE, (0, 1)), ((0, 0), (margin, margin))
    )
    eroded = sliding_window_view(altered, _MIN_LETTERING_BLOCKS, axis=1).min(axis=-1)
    return float(sliding_window_view(eroded, _MIN_LETTERING_BLOCKS, axis=1).max(axis=-1).mean())


def compare_regions(template: Template, face: Face, mask: Floats | None = None) -> RegionComparison:
    """Register `face` with `template`, by the pixels within `mask` if there is one."""
    detail = face.detail if mask is None else face.detail * mask
    warp = template.estimate_warp(detail)
    detail = apply_local_flow(apply_warp(detail, warp), template.details[0]) * INTERIOR_MASK
    chroma = None
    if face.colours is not None:
        planes = compute_chroma(face.colours)
        # The warp fills with zeros beyond the edge, which would pull those blocks towards grey.
        means = planes.mean(axis=(1, 2), keepdims=True)
        chroma = means + [apply_warp(plane, warp, CHROMA_BLOCK_SIDE) for plane in planes - means]
    return RegionComparison(
        sum_blocks(detail * template.details),
        sum_blocks(detail * detail),
        template.block_energy,
        detail,
        chroma,
    )
