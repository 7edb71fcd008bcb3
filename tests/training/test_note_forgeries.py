"""Rejection of pieced notes and reprints, which are drawn from the bundled templates."""

import pytest

pytest.importorskip("cv2", reason="the train extra is not installed")

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

import tellerline
from tellerline.notes.designs import METHODS
from tellerline_training.notes.forgeries import join_pieces, remove_strip
from tests.flow.test_notes import classify_image
from tests.specimens import DATA, draw_note, draw_play_money, needs_real_data

DESIGN_PAIRS = [
    ("USD_5_small_front", "USD_10_small_front"),
    ("USD_10_1999_front", "USD_5_1999_front"),
    ("EUR_50_es1_front", "EUR_20_es1_front"),
    ("INR_100_mg_front", "INR_50_mg_front"),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("designs", DESIGN_PAIRS)
def test_halves_of_two_denominations_are_rejected(method, designs):
    first, second = (np.asarray(draw_note(design)) for design in designs)
    assert classify_image(Image.fromarray(join_pieces(first, first)), method).accepted
    for seam, axis in ((0.5, 1), (0.62, 1), (0.5, 0)):
        pieced = Image.fromarray(join_pieces(first, second, seam, axis))
        assert not classify_image(pieced, method).accepted


@pytest.mark.parametrize("method", METHODS)
def test_a_reprint_with_other_lettering_is_rejected(method):
    assert not classify_image(draw_play_money("USD_10_1999_front"), method).accepted


@pytest.mark.parametrize("design", ["EUR_20_es1_back", "INR_50_mg_back"])
def test_one_line_of_other_lettering_is_rejected_on_a_design_with_few_training_images(design):
    note = draw_note(design)
    draw = ImageDraw.Draw(note)
    draw.rectangle((150, 90, 420, 145), "white")
    draw.text((155, 90), "PLAY MONEY", "black", font_size=44, stroke_width=1)
    assert not classify_image(note, "aligned").accepted


@pytest.mark.parametrize("design", ["USD_1_front", "EUR_50_es1_front", "INR_100_mg_back"])
def test_a_note_with_a_strip_cut_out_is_rejected_and_a_folded_one_is_not(design):
    note = np.asarray(draw_note(design))
    assert not classify_image(Image.fromarray(remove_strip(note, 0.4, 0.05)), "aligned").accepted
    columns = np.interp(np.arange(540), (0, 288, 539), (0, 288, 575)).round().astype(int)
    assert classify_image(Image.fromarray(note[:, columns]), "aligned").accepted


def test_an_overexposed_half_is_not_detected_as_another_denomination():
    note = draw_note("EUR_20_es1_front").point(lambda level: min(int(1.3 * level), 255))
    assert classify_image(note, "aligned").accepted


def test_a_note_with_one_small_stamp_is_accepted():
    note = draw_note("USD_10_1999_front")
    note.paste((150, 30, 30), (60, 90, 120, 150))
    assert classify_image(note, "aligned").accepted


@pytest.mark.parametrize("saturation", [0.6, 1.7])
def test_a_cameras_saturation_is_not_detected_as_a_seam(saturation):
    for design in ("EUR_20_es1_front", "INR_20_mgnew_back"):
        note = ImageEnhance.Color(draw_note(design)).enhance(saturation)
        assert classify_image(note, "aligned").accepted


@needs_real_data
def test_real_play_money_and_pieced_notes_are_rejected():
    results = tellerline.process(DATA / "notes/replicas", DATA / "notes/pieced")
    assert {result.decision for result in results} == {"reject"}
