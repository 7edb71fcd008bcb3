"""The background detector, which finds pasted patches, on noisy paper with one line of text."""

import numpy as np
import pytest
from PIL import Image

from tellerline.checks.layout import Layout
from tellerline.checks.lines import Field, Line
from tellerline.domain.result import Check
from tellerline.fraud.background import run_background_detector
from tellerline.fraud.broken_rules import RuleFinder
from tellerline.fraud.features import RecognizedCheck
from tellerline.images.documents import make_picture
from tellerline.images.geometry import make_rectangle

LEGAL_AMOUNT_LINE = Line(Field.LEGAL_AMOUNT, 150, 350, 128, 128, 20)
PATCH, PANEL = np.s_[230:282, 290:710], np.s_[230:282]


def measure_legal_amount_background(region=PATCH, grey_level=200, noise_sigma=3):
    """Return the detector's measures, with `grey_level` and `noise_sigma` in `region`."""
    noise = np.random.default_rng(0).normal(size=(512, 1152))
    pixels = 200 + 3 * noise
    pixels[region] = grey_level + noise_sigma * noise[region]
    pixels[240:272, 300:700:40] = pixels[40:80, 100:1000] = 20
    outline = make_rectangle(0, 0, 1152, 512).tolist()
    layout = Layout(
        outline=outline,
        lines={LEGAL_AMOUNT_LINE.field: [LEGAL_AMOUNT_LINE]},
        detection_scores={},
        field_masses={},
    )
    picture = make_picture(Image.fromarray(pixels.round().astype(np.uint8)))
    (output,) = run_background_detector(
        RecognizedCheck(picture, Check(country="US"), layout)
    ).values()
    assert np.isnan(output.measures["payee_band_tone"])
    return {name.removeprefix("words_"): value for name, value in output.measures.items()}


def test_unaltered_paper_has_no_brightness_step():
    measures = measure_legal_amount_background()
    assert np.exp(measures["band_tone"]) < 0.005 and measures["smoothness"] < 0.15


def test_a_noise_free_patch_of_the_same_brightness_has_high_smoothness():
    assert measure_legal_amount_background(noise_sigma=0)["smoothness"] > 1


def test_a_patch_has_a_brightness_step_at_its_ends_and_a_full_width_panel_has_none():
    patch, panel = (
        measure_legal_amount_background(region, grey_level=210) for region in (PATCH, PANEL)
    )
    steps = np.exp([patch["band_tone"], patch["patch_tone"], panel["band_tone"]])
    assert steps == pytest.approx(0.05, abs=0.005)
    assert np.exp(panel["patch_tone"]) < 0.005


def draw_rule(step=0, slope=0.0, dash_period=1):
    """Return a check image with a printed line that is `step` pixels lower under the text."""
    ink_map, columns = np.zeros((256, 576), np.float32), np.arange(40, 500)
    rows = 138 + step * ((columns > 140) & (columns < 360)) + slope * (columns - 250)
    ink_map[rows.round().astype(int), columns] = columns % dash_period < 3
    return ink_map


def measure_breaks(ink_map):
    return RuleFinder(ink_map).measure_breaks(LEGAL_AMOUNT_LINE)


@pytest.mark.parametrize("dash_period", [1, 4])
def test_a_displaced_part_of_a_rule_is_a_step_and_a_slope_is_not(dash_period):
    assert measure_breaks(draw_rule(step=4, dash_period=dash_period))["rule_step"] > 0.7
    assert max(measure_breaks(draw_rule(slope=0.02, dash_period=dash_period)).values()) < 0.2


def test_an_erased_part_of_a_rule_is_a_gap_and_a_stroke_across_it_is_not():
    erased, crossed = draw_rule(), draw_rule()
    erased[:, 220:260], crossed[120:145, 220:260] = 0, 1
    assert measure_breaks(erased)["rule_gap"] > 0.7
    assert measure_breaks(crossed) == {"rule_step": 0, "rule_gap": 0}


def test_a_rule_that_starts_after_a_caption_has_no_break():
    ink_map = draw_rule()
    ink_map[:, :140] = 0
    ink_map[130:137, 100:140:2] = 1
    assert measure_breaks(ink_map) == {"rule_step": 0, "rule_gap": 0}


def test_breaks_are_not_measurable_without_a_rule():
    assert np.isnan(list(measure_breaks(np.zeros((256, 576), np.float32)).values())).all()
