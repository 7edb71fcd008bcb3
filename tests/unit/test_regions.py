"""Connected-component labelling. A region is a list of (row, start, stop) runs."""

import numpy as np

from tellerline.images.regions import find_regions, measure_area


def test_connected_columns_form_one_region_and_diagonal_pixels_do_not_connect():
    mask = np.zeros((6, 61), bool)
    mask[:4, :59:2] = mask[4, :59] = mask[5, 59:] = True
    assert [measure_area(region) for region in find_regions(mask)] == [4 * 30 + 59, 2]


def test_the_end_of_a_row_does_not_touch_the_start_of_the_next():
    mask = np.array([[0, 0, 1], [1, 0, 0]], bool)
    assert find_regions(mask) == [[(0, 2, 3)], [(1, 0, 1)]]
    assert find_regions(np.zeros((2, 2), bool)) == []
