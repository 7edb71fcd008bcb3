"""Which entries of a check are compared, and how their ink is measured."""

import numpy as np
import pytest
from PIL import Image

from tellerline.checks.layout import Layout
from tellerline.checks.lines import Field, Line
from tellerline.domain.result import Check
from tellerline.fraud.features import CheckFeatures, RecognizedCheck
from tellerline.fraud.handwriting import run_handwriting_detectors
from tellerline.fraud.model import FraudModel
from tellerline.fraud.scoring import run_detectors
from tellerline.images.documents import make_picture
from tellerline.images.geometry import make_rectangle
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package

NETWORKS = FraudModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "fraud")).networks
BLUE, BLACK = (30, 30, 190), (30, 30, 30)
LINES = {
    field: [Line(field, 100, 400, y, y, 20)]
    for field, y in ((Field.PAYEE, 80), (Field.LEGAL_AMOUNT, 140))
}


def measure_payee_ink(blue_width, detection_probability=1.0):
    """Return the payee's measures if its first `blue_width` of 600 pixels are in blue ink."""
    pixels = np.full((512, 1152, 3), 230, np.uint8)
    for x in range(200, 800, 12):
        pixels[145:175, x : x + 4] = BLUE if x < 200 + blue_width else BLACK
        pixels[265:295, x : x + 4] = BLACK
    layout = Layout(
        outline=make_rectangle(0, 0, 1152, 512).tolist(),
        lines=LINES,
        sureness={Field.PAYEE: detection_probability},
        weight={},
    )
    view = RecognizedCheck(make_picture(Image.fromarray(pixels)), Check(country="US"), layout)
    outputs = run_detectors(view, view.extract_features(NETWORKS), [])
    return {**outputs["payee_other_ink"].measures, **outputs["payee_other_hand"].measures}


def test_a_whole_entry_in_another_ink_has_a_colour_gap_and_one_word_has_none():
    assert measure_payee_ink(blue_width=600)["blueness"] > 0.5
    assert measure_payee_ink(blue_width=150)["blueness"] == pytest.approx(0, abs=0.01)


def test_an_entry_with_a_low_detection_probability_is_not_compared():
    measures = measure_payee_ink(blue_width=600, detection_probability=0.5)
    assert np.isnan([measures["blueness"], measures["payee_against_words"]]).all()


def build_features(**style_means):
    """Return the features of a check whose entries have precise styles at `style_means`."""
    styles = {
        Field(field): np.tile([[0.0, 50 * mean], [50, 50]], (9, 1, 1))
        for field, mean in style_means.items()
    }
    layout = Layout(
        outline=make_rectangle(0, 0, 9, 4).tolist(), lines=LINES, sureness={}, weight={}
    )
    return CheckFeatures(Check(country="US"), layout, None, None, None, styles, None)


@pytest.mark.parametrize(("reference_amount_mean", "is_suspect"), [(1, False), (-1, True)])
def test_an_amount_in_its_own_font_is_suspect_only_if_the_references_lack_that_font(
    reference_amount_mean, is_suspect
):
    query, reference = (
        build_features(payee=-1, date=-1, legal_amount=mean, courtesy_amount=mean)
        for mean in (1, reference_amount_mean)
    )
    measures = run_handwriting_detectors(query, [reference])["amount_other_hand"].measures
    assert (measures["against_references"] > 0) == is_suspect
