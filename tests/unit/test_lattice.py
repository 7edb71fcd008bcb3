"""Decoding of CTC frames, and the likelihood of a text given per-character probabilities."""

import numpy as np
import pytest

from tellerline.checks.lattice import (
    ErrorRates,
    Lattice,
    convert_frames_to_slots,
    decode_beam,
    decode_greedily,
)
from tests.specimens import build_slots

BLANK = {"": 1.0}


def test_repeated_frames_collapse_unless_a_blank_separates_them():
    frames = build_slots("1", {"0": 0.99, "": 0.01}, {"0": 0.9, "": 0.1}, "0", BLANK, "0")
    assert decode_greedily(convert_frames_to_slots(frames)) == "100"


def test_a_character_spread_over_two_frames_keeps_its_ctc_probability():
    half_blank_frame = {"7": 0.5, "": 0.5}
    texts = dict(
        decode_beam(
            convert_frames_to_slots(build_slots(BLANK, half_blank_frame, half_blank_frame, BLANK)),
            5,
        )
    )
    assert texts == pytest.approx({"7": 0.75, "": 0.25}, abs=1e-3)


def test_matrix_products_and_compute_likelihoods_agree():
    line = build_slots("c", {"a": 0.6, "o": 0.3, "": 0.1}, "T")
    lattice = Lattice(line, "acot", ErrorRates(1e-3, 1e-3, 1e-3, 1.0))
    texts = ["cat", "cot", "ct", "coat"]
    matrix_likelihoods = [lattice.start @ lattice[text] @ lattice.end for text in texts]
    np.testing.assert_allclose(lattice.compute_likelihoods(texts), matrix_likelihoods)
    np.testing.assert_allclose(matrix_likelihoods[:3], [0.6, 0.3, 0.1], atol=0.01)
