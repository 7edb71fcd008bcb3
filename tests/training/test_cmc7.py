"""The bar patterns of generated CMC-7 digits."""

import numpy as np
import pytest
from PIL import ImageFont

pytest.importorskip("cv2", reason="the train extra is not installed")

from tellerline_training.synthetic.cmc7 import render_cmc7_line
from tellerline_training.synthetic.sampling import RandomSampler


@pytest.mark.parametrize(("digit", "expected"), [("0", "001100"), ("8", "010010"), ("6", "001010")])
def test_a_digit_has_the_standard_intervals_whatever_the_font(tmp_path, digit, expected):
    font_path = tmp_path / "font.ttf"
    font_path.write_bytes(ImageFont.load_default(10).font_bytes)
    coverage = render_cmc7_line(RandomSampler("bars"), font_path, digit, 300).coverage
    is_bar = coverage.max(axis=0) > 127
    intervals = np.diff(np.flatnonzero(np.diff(is_bar, prepend=False) & is_bar))
    assert "".join(str(int(interval > intervals.mean())) for interval in intervals) == expected
