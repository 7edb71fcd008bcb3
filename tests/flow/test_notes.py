"""Banknote classification, through the Python API and the command."""

import numpy as np
import pytest
from PIL import Image

import tellerline
from tellerline.images.documents import make_picture
from tellerline.images.geometry import make_rectangle
from tellerline.notes.classifier import NoteClassifier
from tellerline.notes.designs import METHODS
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tests.specimens import NOTE, draw_note, encode_image, get_reason_codes

CLASSIFIER = NoteClassifier(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes"))


@pytest.fixture
def process_pages(tmp_path):
    def write_and_process(*images, **options):
        data = encode_image(images[0], "TIFF", save_all=True, append_images=images[1:])
        (tmp_path / "pages.tif").write_bytes(data)
        return tellerline.process(tmp_path / "pages.tif", **options)

    return write_and_process


def classify_image(image, method):
    return CLASSIFIER.classify(make_picture(image), make_rectangle(0, 0, *image.size), method)


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_a_note_is_accepted_at_each_multiple_of_90_degrees(save_image, angle):
    (result,) = tellerline.process(save_image(Image.open(NOTE).rotate(-angle, expand=True)))
    assert (result.kind, result.decision, result.check) == ("note", "accept", None)
    assert result.note.model_dump(exclude={"confidence"}) == {
        "currency": "USD",
        "value": "5",
        "series": "2006",
        "side": "front",
        "rotation": angle,
        "accepted": True,
    }


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("design", ["USD_20_2004_front", "EUR_50_es1_front", "INR_100_mg_back"])
def test_every_method_gives_side_and_rotation_and_rejects_a_mirror_image(method, design):
    for angle in (0, 180):
        note = classify_image(draw_note(design).rotate(angle), method)
        assert f"{note.currency}_{note.value}_{note.series}_{note.side}" == design
        assert (note.accepted, note.rotation) == (True, angle)
    noise = np.random.default_rng(0).integers(0, 255, (30, 70, 3), np.uint8)
    for invalid_image in (
        draw_note(design).transpose(Image.Transpose.FLIP_TOP_BOTTOM),
        Image.fromarray(noise),
    ):
        assert not classify_image(invalid_image.resize((560, 240)), method).accepted


def test_colour_distinguishes_designs_that_are_ambiguous_in_greyscale():
    note_20, note_50 = (
        draw_note(f"INR_{value}_mgnew_front").convert("YCbCr") for value in (20, 50)
    )
    ambiguous_grey = Image.blend(note_20, note_50, 0.5).getchannel(0)
    noise = np.random.default_rng(0).normal(0, 9, (24, 58)).astype(np.float32)
    stains = np.asarray(
        Image.fromarray(noise).resize(ambiguous_grey.size, Image.Resampling.BICUBIC)
    )
    ambiguous_grey = Image.fromarray(np.uint8(np.clip(ambiguous_grey + stains, 0, 255)))
    assert not classify_image(ambiguous_grey, "aligned").accepted
    for value, colour_source in (("20", note_20), ("50", note_50)):
        note = classify_image(
            Image.merge("YCbCr", [ambiguous_grey, *colour_source.split()[1:]]).convert("RGB"),
            "aligned",
        )
        assert (note.accepted, note.value) == (True, value)


def test_half_a_note_is_rejected(save_image):
    (result,) = tellerline.process(save_image(Image.open(NOTE).crop((0, 0, 350, 300))))
    assert result.decision == "reject"


@pytest.mark.parametrize("gap", [0, 8, 120])
def test_two_notes_in_one_picture_are_rejected(save_image, gap):
    background = Image.new("RGB", (800, 760), (40, 35, 30))
    background.paste(draw_note("USD_1_front"), (110, 60))
    background.paste(draw_note("USD_20_2004_front"), (110, 300 + gap))
    (result,) = tellerline.process(save_image(background))
    assert result.decision == "reject"


@pytest.mark.parametrize("offset", [(0, 60), (100, 0), (60, 90)])
def test_a_note_that_lies_on_another_is_rejected(save_image, offset):
    background = Image.new("RGB", (1000, 560), (25, 25, 25))
    background.paste(draw_note("USD_10_2004_front"), (140 + offset[0], 110 + offset[1]))
    background.paste(draw_note("USD_5_2006_front"), (140, 110))
    assert tellerline.process(save_image(background))[0].decision == "reject"


@pytest.mark.parametrize("shift", [75, 95, 120])
def test_two_equal_notes_that_overlap_lengthwise_are_rejected(save_image, shift):
    background = Image.new("RGB", (1000, 560), (25, 25, 25))
    for left in (140 + shift, 140):
        background.paste(draw_note("USD_1_front"), (left, 110))
    assert tellerline.process(save_image(background))[0].decision == "reject"


def test_a_curved_note_is_not_detected_as_two_notes():
    note = np.asarray(draw_note("USD_20_2004_front"))
    background = np.full((560, 900, 3), 200, np.uint8)
    for x, curve_offset in enumerate(np.linspace(-1, 1, note.shape[1]) ** 2):
        top = 170 - round(28 * curve_offset)
        background[top : top + len(note), 140 + x] = note[:, x]
    outline = make_rectangle(140, 142, 140 + note.shape[1], 170 + len(note))
    assert CLASSIFIER.classify(make_picture(Image.fromarray(background)), outline).accepted


def test_a_note_is_classified_from_an_outline_with_a_misplaced_corner():
    background = Image.new("RGB", (900, 560), (200, 200, 200))
    background.paste(note_image := draw_note("USD_20_2004_front"), (140, 150))
    outline = make_rectangle(140, 150, 140 + note_image.width, 150 + note_image.height)
    outline[1] += [70, -70]
    note = CLASSIFIER.classify(make_picture(background), outline)
    assert (note.accepted, note.value) == (True, "20")


def test_two_faces_of_one_note_are_one_item_and_must_agree(process_pages):
    front = draw_note("USD_20_2004_front")
    (matching,) = process_pages(front, draw_note("USD_20_2004_back"))
    assert (matching.decision, matching.source.back) == ("accept", 2)
    (mismatched,) = process_pages(front, draw_note("USD_50_2004_back"))
    assert (mismatched.decision, get_reason_codes(mismatched), mismatched.note.accepted) == (
        "reject",
        ["faces_disagree"],
        False,
    )


def test_two_fronts_are_two_notes_unless_the_scan_is_duplex(process_pages):
    images = draw_note("USD_20_2004_front"), draw_note("USD_1_front"), draw_note("USD_1_front")
    assert [result.decision for result in process_pages(*images[:2])] == ["accept", "accept"]
    assert [get_reason_codes(result) for result in process_pages(*images, duplex=True)] == [
        ["faces_disagree"]
    ] * 2


def test_evaluate_reports_the_metrics_of_each_classification_method(command, tmp_path):
    for design in ("USD_1_front", "USD_2_front"):
        (directory := tmp_path / "notes" / design).mkdir(parents=True)
        for inset in range(3):
            draw_note(design).crop((inset * 2, inset, 576, 240)).save(directory / f"{inset}.png")
    status, output, _ = command(
        "evaluate", tmp_path / "notes", "--report", tmp_path / "report.html"
    )
    assert status == 0
    assert all(text in output for text in (*METHODS, "alpha of z", "beta outside", "Taken for"))
    page = (tmp_path / "report.html").read_text()
    assert (page.count("Confusion: "), page.count("<img")) == (3, 2)
