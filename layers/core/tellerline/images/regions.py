"""Connected regions of a small mask."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray


def find_regions(mask: NDArray[np.bool_]) -> list[list[tuple[int, int, int]]]:
    """Return the connected regions of `mask`, largest first, as runs of (row, start, stop)."""
    rows, transition_columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    starts, stops, rows = transition_columns[::2], transition_columns[1::2], rows[::2]
    # In flattened offsets, the runs of the previous row that overlap a run are a contiguous range.
    row_length = mask.shape[1] + 1
    offsets = rows * row_length
    overlap_starts = np.searchsorted(offsets + stops, offsets - row_length + starts, side="right")
    overlap_stops = np.searchsorted(offsets + starts, offsets - row_length + stops)
    parents = list(range(len(rows)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    for index, (overlap_start, overlap_stop) in enumerate(
        zip(overlap_starts.tolist(), overlap_stops.tolist(), strict=True)
    ):
        for neighbour in range(overlap_start, overlap_stop):
            parents[find_root(index)] = find_root(neighbour)
    regions = defaultdict(list)
    for index, run in enumerate(zip(rows.tolist(), starts.tolist(), stops.tolist(), strict=True)):
        regions[find_root(index)].append(run)
    return sorted(regions.values(), key=measure_area, reverse=True)


def measure_area(region: list[tuple[int, int, int]]) -> int:
    return sum(stop - start for _, start, stop in region)
