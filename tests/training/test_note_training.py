"""Training of banknote models on generated designs, and models stored in format 1."""

import io

import pytest

pytest.importorskip("sklearn", reason="the train extra is not installed")

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from tellerline.images.documents import make_picture
from tellerline.images.geometry import make_rectangle
from tellerline.notes.classifier import NoteClassifier
from tellerline.notes.currencies import load_bundled_currencies, load_currencies
from tellerline.notes.templates import PrintTolerance
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.edge import samples as edge_samples
from tellerline_training.edge.design_sources import load_design_source
from tellerline_training.edge.export import make_validator
from tellerline_training.edge.region_training import train_verification_stage
from tellerline_training.edge.regions import RegionModel
from tellerline_training.edge.sensor import Sensor
from tellerline_training.edge.sensor_images import simulate_sensor_image
from tellerline_training.edge.validator import ACCEPTED
from tellerline_training.notes import limits
from tellerline_training.notes.forgeries import join_pieces
from tellerline_training.notes.glvq import fit_glvq
from tellerline_training.notes.hybrid import evolve_mask
from tellerline_training.notes.training import train_notes
from tellerline_training.synthetic.sampling import RandomSampler
from tests.specimens import NOTE


def draw_design(seed, colour=(1.0, 0.9, 0.7)):
    shapes = np.random.default_rng(seed).random((14, 32)) > 0.5
    grey = Image.fromarray(np.uint8(70 + 150 * shapes)).resize((480, 210), Image.Resampling.BICUBIC)
    return Image.fromarray(
        np.uint8(np.asarray(grey.filter(ImageFilter.SMOOTH))[..., None] * colour)
    )


@pytest.fixture
def write_design_directory(tmp_path):
    def write_designs(name, **designs):
        for label, image in designs.items():
            (tmp_path / name / label).mkdir(parents=True)
            image.save(tmp_path / name / label / "scan.png")
        return tmp_path / name

    return write_designs


def classify_notes(command, *paths):
    notes = (result["note"] for result in command("process", *paths, "--json")[1])
    return [
        f"{note['currency']} {note['value']}" if note and note["accepted"] else None
        for note in notes
    ]


def test_new_designs_are_added_to_the_production_model_and_can_be_exported(
    command, write_design_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(edge_samples, "_SAMPLE_COUNT", 100)
    monkeypatch.setattr(edge_samples, "_PIECED_COUNT", 10)
    monkeypatch.setattr(edge_samples, "_VIEWS_PER_FOREIGN_DESIGN", 1)
    monkeypatch.setattr(limits, "_IMPOSTOR_COUNT", 2)
    first_directory, second_directory = (
        write_design_directory("a", XTS_1_front=draw_design(1)),
        write_design_directory("b", XTS_2_front=draw_design(2)),
    )
    assert command("train", "notes", first_directory, "--promote")[:2] == (
        0,
        "notes version 2 is in production.\n",
    )
    assert classify_notes(command, first_directory, second_directory, NOTE) == [
        "XTS 1",
        None,
        "USD 5",
    ]
    assert (
        command("train", "notes", second_directory, "--promote", "--method", "hierarchical")[0] == 0
    )
    assert classify_notes(command, first_directory, second_directory) == ["XTS 1", "XTS 2"]
    _, (report,), _ = command("export-edge", "--currency", "XTS", "--out", tmp_path / "c", "--json")
    assert (report["designs"], report["wrong"]) == (["XTS_1_front", "XTS_2_front"], 0)
    assert report["right"] > 0.9 * report["notes"]


def test_designs_that_are_indistinguishable_cause_a_warning_and_are_rejected(
    command, write_design_directory, caplog
):
    near_copy = draw_design(1)
    ImageDraw.Draw(near_copy).point((5, 5), "black")
    directory = write_design_directory(
        "near_duplicates",
        XTS_1_front=draw_design(1),
        XTS_5_front=near_copy,
        XTS_9_front=draw_design(3),
    )
    assert command("train", "notes", directory, "--promote", "--from-scratch", "--force")[0] == 0
    assert "XTS_1_front cannot be distinguished from XTS_5_front" in caplog.text
    assert classify_notes(command, directory, NOTE) == [None, None, "XTS 9", None]


@pytest.mark.parametrize(
    ("design_name", "cause"), [("five", "USD_5_2006_front"), ("XTS_1_front", "scan.png is blank")]
)
def test_an_invalid_directory_is_refused(command, write_design_directory, design_name, cause):
    status, _, error_output = command(
        "train", "notes", write_design_directory("a", **{design_name: Image.new("L", (90, 40))})
    )
    assert (status, cause in error_output) == (2, True)


def test_an_image_of_another_design_and_a_single_denomination_are_refused(
    command, write_design_directory
):
    directory = write_design_directory("a", XTS_1_front=draw_design(1))
    assert "needs negative examples" in command("train", "notes", directory, "--from-scratch")[2]
    draw_design(2).save(directory / "XTS_1_front/misfiled.png")
    assert "do not seem to show one design" in command("train", "notes", directory)[2]
    assert (
        "do not match"
        in command("train", "notes", write_design_directory("b", USD_1_front=draw_design(1)))[2]
    )


def test_glvq_has_a_lower_error_rate_than_the_class_means_on_anisotropic_classes():
    rng, classes = np.random.default_rng(0), np.arange(2000) % 2
    samples = rng.normal(size=(2000, 2)) @ np.array([[9.0, 9], [-1, 1]]) + classes[:, None] * [
        8,
        0,
    ]

    def measure_error_rate(templates):
        return (((samples[:, None] - templates) ** 2).sum(axis=2).argmin(axis=1) != classes).mean()

    means = np.array([samples[classes == index].mean(axis=0) for index in (0, 1)])
    assert measure_error_rate(fit_glvq(samples, classes)) < 0.9 * measure_error_rate(means)


def test_the_genetic_algorithm_keeps_the_blocks_that_discriminate_the_classes():
    rng, classes = np.random.default_rng(0), np.arange(900) % 6
    inputs = rng.normal(size=(900, 150))
    inputs[np.arange(900), 25 * classes] += 3
    assert set(evolve_mask(inputs, classes, rng)) >= set(range(0, 150, 25))


def draw_polymer_design(background):
    """Return a design with a hologram in a transparent window, through which `background` shows."""
    note = draw_design(4, colour=(0.5, 0.9, 0.5)).point(lambda level: 60 + level // 3)
    draw = ImageDraw.Draw(note)
    draw.rectangle((310, 0, 410, 210), background)
    for top in range(10, 200, 50):
        draw.ellipse((335, top, 385, top + 30), (40, 40, 140))
    return note


@pytest.fixture(scope="module")
def trained_package(tmp_path_factory):
    """XTS_1 and XTS_2 differ, XTS_5 has XTS_2's left half, and XTS_9 has a transparent window."""
    first, second, third = (np.asarray(draw_design(seed)) for seed in (1, 2, 3))
    notes = {1: first, 2: second, 5: join_pieces(second, third), 9: draw_polymer_design("white")}
    directory = tmp_path_factory.mktemp("designs")
    for value, note in notes.items():
        (directory / f"XTS_{value}_front").mkdir()
        Image.fromarray(np.asarray(note)).save(directory / f"XTS_{value}_front/scan.png")
    return train_notes([directory], [], None, None, [], 1)


def convert_to_format_1(package, currency_code):
    """Return a format 1 Package with only `currency_code`, without the arrays added in format 2."""
    arrays, data = dict(np.load(io.BytesIO(package.files[f"{currency_code}.npz"]))), io.BytesIO()
    added_prefixes = ("cornermodel_", "regionmodel_", "block_tolerances", "max_altered_area")
    arrays = {name: array for name, array in arrays.items() if not name.startswith(added_prefixes)}
    # In format 1, `hybrid_grey_slips` held one matrix per design, which mapped the greyscale hybrid
    # model's subspace projection to the x and y offsets of the note's four corners.
    np.savez(data, **arrays, hybrid_grey_slips=np.zeros((2, 8, 8)))
    manifest = package.manifest.model_copy(update={"format": 1})
    return Package.build(manifest, {f"{currency_code}.npz": data.getvalue()})


def is_accepted_by_note_classifier(package, note):
    image = Image.fromarray(np.asarray(note))
    outline = make_rectangle(0, 0, *image.size)
    return NoteClassifier(package).classify(make_picture(image), outline).accepted


def is_accepted_by_simulated_validator(validator, note):
    frame = simulate_sensor_image(RandomSampler(1), np.asarray(note), Sensor(), False)
    return validator.classify(frame).status == ACCEPTED


def test_a_note_is_accepted_with_another_background_behind_its_transparent_window(trained_package):
    note = draw_polymer_design("black")
    assert is_accepted_by_note_classifier(trained_package, note)
    pieced = join_pieces(np.asarray(draw_design(1)), np.asarray(note))
    assert not is_accepted_by_note_classifier(trained_package, pieced)


def test_the_device_accepts_designs_that_share_a_half(trained_package):
    validator = make_validator(trained_package, "XTS", "hybrid", Sensor())
    first, second, third = (np.asarray(draw_design(seed)) for seed in (1, 2, 3))
    notes = second, join_pieces(second, third), join_pieces(first, third)
    assert [is_accepted_by_simulated_validator(validator, note) for note in notes] == [
        True,
        True,
        False,
    ]


def test_a_model_of_format_1_still_classifies_and_exports(trained_package):
    package = convert_to_format_1(trained_package, "XTS")
    first, second = (np.asarray(draw_design(seed)) for seed in (1, 2))
    validator = make_validator(package, "XTS", "hybrid", Sensor()).quantize_weights()
    for note, is_genuine in ((first, True), (join_pieces(first, second, 0.65), False)):
        assert is_accepted_by_note_classifier(package, note) == is_genuine
        assert is_accepted_by_simulated_validator(validator, note) == is_genuine


def test_bundled_designs_in_a_model_of_format_1_keep_their_limits_against_reprints():
    bundled = load_bundled_currencies()["USD"]
    package = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes")
    currency = load_currencies(convert_to_format_1(package, "USD"))["USD"]
    index = currency.designs.index("USD_5_2006_front")
    tolerance = currency.get_template(index).tolerance
    assert tolerance.max_altered_area < PrintTolerance().max_altered_area
    assert np.array_equal(tolerance.blocks, bundled.get_template(index).tolerance.blocks)
    sources = {"USD_5_2006_front": load_design_source(currency, index)}
    retrained = train_verification_stage(RandomSampler(1), sources, []).region_models[False]
    stored = bundled.get_compact_model(RegionModel, False)
    assert np.array_equal(retrained.gains[0], stored.gains[index])
    assert np.array_equal(retrained.limits[0, :2], stored.limits[index, :2])
