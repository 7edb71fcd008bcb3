"""Compare the exported C with its Python reference, on the host and on an emulated Cortex-M3."""

import hashlib
import json
import re
import shutil
import subprocess
import zlib
from collections import Counter
from dataclasses import replace

import pytest

pytest.importorskip("cv2", reason="the train extra is not installed")

import numpy as np
from PIL import Image

from infra import cortex_m3
from tellerline.domain.errors import TellerlineError
from tellerline.domain.settings import Settings
from tellerline.notes.currencies import load_currencies
from tellerline.notes.designs import get_denomination
from tellerline.pipeline.context import open_home
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.edge import export, samples
from tellerline_training.edge.blob import PREAMBLE
from tellerline_training.edge.export import ExportOptions
from tellerline_training.edge.sensor import Sensor
from tellerline_training.edge.sensor_images import simulate_sensor_image
from tellerline_training.edge.validator import ACCEPTED, Validator, classify_with_models
from tellerline_training.notes.forgeries import join_pieces
from tellerline_training.synthetic.sampling import RandomSampler
from tests.specimens import DATA, draw_note, draw_play_money, needs_real_data

PACKAGE = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes")
SANITIZER_FLAGS = (
    "CFLAGS=-Wall -Wextra -pedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
)
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


CURRENCIES = ("USD", "EUR", "INR")


@pytest.fixture(autouse=True, scope="module")
def reduce_sample_counts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_SAMPLE_COUNT", 30)
        patch.setattr(samples, "_PIECED_COUNT", 10)
        patch.setattr(samples, "_VIEWS_PER_FOREIGN_DESIGN", 1)
        yield


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory, reduce_sample_counts):
    """The directory of one export of all the bundled currencies, with its example built."""
    directory = tmp_path_factory.mktemp("edge")
    export.export_edge(PACKAGE, "1", CURRENCIES, ExportOptions(), directory)
    subprocess.run(["make", "-s", "-C", directory / "example", SANITIZER_FLAGS], check=True)
    return directory


def make_frame(note):
    return simulate_sensor_image(RandomSampler(2), np.asarray(note), Sensor(), False)


def make_test_images(sensor, currency_code):
    """Return a frame of each design of the currency, then blank frames, and noise frames."""
    rng, numpy_rng = RandomSampler(1), np.random.default_rng(1)
    shape = sensor.height, sensor.width, sensor.channels
    designs = load_currencies(PACKAGE)[currency_code].designs
    images = [
        simulate_sensor_image(rng, np.asarray(draw_note(name)), sensor, rng.bernoulli(0.5))
        for name in designs
    ]
    images += [np.full(shape, level, np.uint8) for level in (0, 255)]
    for index in range(60):
        image = numpy_rng.integers(0, 256, shape, np.uint8)
        if index % 3 == 1:
            image = simulate_sensor_image(
                rng, np.dstack([(image[..., 0] > 127) * np.uint8(255)] * 3), sensor, False
            )
        elif index % 3 == 2:
            y, x = np.indices(shape[:2]) / np.array(shape[:2])[:, None, None]
            top_offset, top_slope, left_slope, bottom_slope = numpy_rng.uniform(-0.1, 0.3, 4)
            image[
                (y < top_offset + top_slope * x) | (x < left_slope * y) | (y > 1 - bottom_slope * x)
            ] = 0
        images.append(image)
    return images


def classify_in_c(output_directory, images, temporary_directory):
    subprocess.run(["make", "-s", "-C", output_directory / "example", SANITIZER_FLAGS], check=True)
    paths = [temporary_directory / f"{index}.pnm" for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image.squeeze()).save(path)
    completed = subprocess.run(
        [output_directory / "example/classify", "-v", *paths], capture_output=True, text=True
    )
    assert (completed.returncode, completed.stderr) == (0, "")
    return completed.stdout.splitlines()


def classify_in_python(currency_code, method, sensor, images):
    model = export.make_validator(PACKAGE, currency_code, method, sensor).quantize_weights()
    designs, results = load_currencies(PACKAGE)[currency_code].designs, map(model.classify, images)
    lines = []
    for result in results:
        is_accepted = result.status == ACCEPTED
        label = f"{designs[result.design]} {result.rotation}" if is_accepted else "refused"
        lines.append(f"{label} {result.status} {result.distances[0]} {result.distances[1]}")
    return lines


@pytest.mark.parametrize(
    ("currency_code", "method", "sensor"),
    [
        ("USD", "hierarchical", Sensor(channels=3)),
        ("EUR", "hybrid", Sensor(201, 90, 3)),
        ("INR", "hierarchical", Sensor(64, 24)),
    ],
)
def test_c_is_bit_exact_with_python_under_the_sanitizers(
    tmp_path, monkeypatch, method, currency_code, sensor
):
    monkeypatch.setattr(export, "MAX_ACCURACY_LOSS", 1)
    export.export_edge(
        PACKAGE, "1", [currency_code], ExportOptions(method, sensor), tmp_path / "out"
    )
    images, designs = (
        make_test_images(sensor, currency_code),
        load_currencies(PACKAGE)[currency_code].designs,
    )
    lines = classify_in_c(tmp_path / "out", images, tmp_path)
    assert lines == classify_in_python(currency_code, method, sensor, images)
    predictions = [line.split()[0] for line in lines]
    assert set(predictions[len(designs) :]) == {"refused"}
    assert all(
        prediction in (design, "refused")
        for prediction, design in zip(predictions, designs, strict=False)
    )
    assert sensor.width < 128 or predictions[: len(designs)].count("refused") < len(designs) / 4


@needs_real_data
def test_real_dollars_are_accepted_and_real_forgeries_are_not(export_directory, tmp_path):
    notes, sensor = DATA / "notes", Sensor()
    genuine = list(samples.load_directory_samples(notes / "usd/dev", "USD", sensor))[::2]
    forged = list(samples.load_foreign_samples([notes / "replicas", notes / "pieced"], sensor))
    lines = classify_in_c(export_directory, [sample.image for sample in genuine + forged], tmp_path)
    predictions = [get_denomination(line.split()[0]) for line in lines]
    wrong_predictions = [
        prediction
        for prediction, sample in zip(predictions, genuine, strict=False)
        if prediction != sample.denomination
    ]
    assert set(wrong_predictions + predictions[len(genuine) :]) == {"refused"}
    assert len(wrong_predictions) < 0.05 * len(genuine)


@needs_real_data
@pytest.mark.parametrize("currency_code", ["EUR", "INR"])
def test_real_notes_of_designs_with_few_training_images_are_accepted(currency_code):
    validator = export.make_validator(PACKAGE, currency_code, "hybrid", Sensor()).quantize_weights()
    note_samples = samples.load_directory_samples(
        DATA / "notes" / currency_code.lower() / "dev", currency_code, Sensor()
    )
    accuracy = export.measure_accuracy(validator, list(note_samples))
    assert (accuracy.correct.fraction > 0.73, accuracy.false_accepts) == (True, {})


needs_emulator = pytest.mark.skipif(
    not all(map(shutil.which, cortex_m3.TOOLS)), reason="no Arm compiler or QEMU"
)


@needs_emulator
def test_the_largest_currency_runs_within_its_budget_on_a_cortex_m3(tmp_path):
    currency_code, method = "INR", "hybrid"
    export.export_edge(PACKAGE, "1", [currency_code], ExportOptions(method), tmp_path / "out")
    images = make_test_images(Sensor(), currency_code)
    model = export.make_validator(PACKAGE, currency_code, method, Sensor()).quantize_weights()
    runs = cortex_m3.classify_images(tmp_path / "out", images, tmp_path)
    assert [run.result for run in runs] == list(map(model.classify, images))
    flash_bytes, static_ram_bytes = cortex_m3.measure_footprint(tmp_path / "out", tmp_path)
    assert flash_bytes <= 64 * 1024
    assert static_ram_bytes + max(run.stack_bytes for run in runs) <= 4096
    assert max(run.instruction_count for run in runs) <= 125_000


@needs_emulator
def test_three_blobs_run_in_one_firmware_image_on_a_cortex_m3(export_directory, tmp_path):
    images = [
        image
        for currency_code in CURRENCIES
        for image in make_test_images(Sensor(), currency_code)[:36:2]
    ]
    blobs = [
        (export_directory / f"{currency_code}.bin").read_bytes() for currency_code in CURRENCIES
    ]
    runs = cortex_m3.classify_images(export_directory, images, tmp_path, blobs)
    models = [
        export.make_validator(PACKAGE, currency_code, "hybrid", Sensor()).quantize_weights()
        for currency_code in CURRENCIES
    ]
    assert [run.result for run in runs] == [classify_with_models(models, image) for image in images]
    assert {run.result.model for run in runs} == {-1, 0, 1, 2}


def run_with_blobs(directory, temporary_directory, blobs, notes):
    """Run the C example with `blobs` on `notes`. Return its predictions, or else its stderr."""
    arguments = []
    for index, blob in enumerate(blobs):
        (temporary_directory / f"{index}.bin").write_bytes(blob)
        arguments += ["-m", f"{index}.bin"]
    for index, note in enumerate(notes):
        Image.fromarray(make_frame(note)[..., 0]).save(temporary_directory / f"{index}.pgm")
        arguments.append(f"{index}.pgm")
    command = [directory / "example/classify", *arguments]
    completed = subprocess.run(command, cwd=temporary_directory, capture_output=True, text=True)
    return [line.split()[0] for line in completed.stdout.splitlines()] or completed.stderr


def test_loaded_blobs_replace_the_compiled_in_models(export_directory, tmp_path):
    designs = ["USD_5_2006_front", "EUR_50_es1_front", "INR_100_mg_back"]
    notes, euro_blob = list(map(draw_note, designs)), (export_directory / "EUR.bin").read_bytes()
    assert run_with_blobs(export_directory, tmp_path, [], notes) == designs
    expected = ["refused", designs[1], "refused"]
    assert run_with_blobs(export_directory, tmp_path, [euro_blob + b"\xff" * 99], notes) == expected
    assert (
        run_with_blobs(export_directory, tmp_path, [euro_blob, euro_blob], notes) == ["refused"] * 3
    )


def test_the_c_library_rejects_pieced_notes_and_play_money(export_directory, tmp_path):
    note_5, note_10 = (np.asarray(draw_note(f"USD_{value}_small_front")) for value in (5, 10))
    notes = [
        note_5,
        join_pieces(note_5, note_10),
        join_pieces(note_10, note_5, 0.6),
        join_pieces(note_5, note_10, axis=0),
    ]
    predictions = run_with_blobs(
        export_directory, tmp_path, [], [*notes, draw_play_money("USD_10_1999_front")]
    )
    assert predictions == ["USD_5_small_front"] + ["refused"] * 4


def test_a_damaged_blob_is_refused(export_directory, tmp_path):
    blob, note = (export_directory / "USD.bin").read_bytes(), draw_note("USD_1_front")

    def patch_blob(offset, data, is_crc_updated=False):
        patched = blob[:offset] + data + blob[offset + len(data) :]
        crc = zlib.crc32(patched[PREAMBLE.size :]).to_bytes(4, "little")
        return patched[:12] + crc + patched[16:] if is_crc_updated else patched

    # Bytes 4, 8 and 12 start the format, the size and the CRC. The header starts at byte 16.
    flipped_offsets = [8, 9, 11, 12, 16, 24, 118, 5000, len(blob) - 1]
    first_index_offset = blob.index(b"USD_5_small_front") + len("USD_100_2009_front") + 1
    cases = [
        *((patch_blob(offset, bytes([blob[offset] ^ 1])), "damaged") for offset in flipped_offsets),
        (blob[:-1], "damaged"),
        (blob[:40], "damaged"),
        (b"", "not a model"),
        (b"\xff" * 999, "not a model"),
        (patch_blob(4, b"\2"), "of an unknown format"),
        (patch_blob(16, b"\x7f", is_crc_updated=True), "for another sensor"),
        (patch_blob(24, b"\x7f", is_crc_updated=True), "damaged"),
        (patch_blob(first_index_offset, b"\xff\x7f", is_crc_updated=True), "damaged"),
        (patch_blob(len(blob) - 4, b"\1\2\3\4", is_crc_updated=True), "the self-test failed"),
    ]
    for damaged, message in cases:
        output = run_with_blobs(export_directory, tmp_path, [damaged], [note])
        assert output == f"classify: 0.bin: {message}\n"


FACES_PROGRAM = """
#include <cstdio>
#include "tellerline.h"
int main() {
    static uint8_t faces[2][TL_IMAGE_BYTES];
    while (std::fread(faces, sizeof faces, 1, stdin)) {
        const tl_result result = tl_classify_faces(faces[0], faces[1]);
        const char *name = result.design < 0 ? "" : tl_designs[result.design].name;
        std::printf("%d %s\\n", result.status, name);
    }
}
"""


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_both_faces_must_agree_when_called_from_cpp(export_directory, tmp_path):
    (tmp_path / "faces.cpp").write_text(FACES_PROGRAM)
    subprocess.run(["cc", "-c", *export_directory.glob("*.c")], cwd=tmp_path, check=True)
    link_command = ["c++", f"-I{export_directory}", "faces.cpp", *tmp_path.glob("*.o")]
    subprocess.run(link_command, cwd=tmp_path, check=True)
    other_notes = {
        "blank": Image.new("RGB", (576, 240), "white"),
        "unknown": draw_note("USD_2_back").transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    }
    # Each value is the program's output: the tl_result status, then the design if there is one.
    expected = {
        ("EUR_50_es1_back", "EUR_50_es1_front"): "0 EUR_50_es1_back",
        ("USD_5_1999_front", "USD_5_2006_back"): "0 USD_5_1999_front",
        ("USD_10_small_front", "unknown"): "4 USD_10_small_front",
        ("unknown", "USD_10_1999_front"): "4 USD_10_1999_front",
        ("USD_10_small_front", "blank"): "2 ",
        ("USD_5_2006_front", "unknown"): "2 ",
        ("USD_5_2006_front", "USD_5_small_back"): "3 ",
        ("USD_10_1999_front", "USD_1_back"): "3 ",
        ("USD_10_1999_front", "USD_10_1999_front"): "3 ",
        ("USD_10_1999_front", "EUR_10_es1_back"): "3 ",
    }
    frames = [
        make_frame(other_notes.get(design_name) or draw_note(design_name))
        for pair in expected
        for design_name in pair
    ]
    completed = subprocess.run(
        [tmp_path / "a.out"], input=np.stack(frames).tobytes(), capture_output=True
    )
    assert completed.stdout.decode().splitlines() == list(expected.values())


def test_every_source_has_a_licence_identifier(export_directory):
    sources = [*export_directory.rglob("*.[ch]"), export_directory / "example/Makefile"]
    assert all(
        "SPDX-License-Identifier: Apache-2.0" in source.read_text()[:50] for source in sources
    )


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="cppcheck is not installed")
def test_the_misra_document_lists_the_violations_that_cppcheck_finds(export_directory, tmp_path):
    misra_document = (export_directory / "MISRA.md").read_text()
    if subprocess.getoutput("cppcheck --version") not in misra_document:
        pytest.skip("MISRA.md is for another version of cppcheck")
    for source in export_directory.glob("*.[ch]"):
        shutil.copy(source, tmp_path)
    cppcheck_command = re.search(r"^cppcheck .*", misra_document, re.MULTILINE)[0]
    completed = subprocess.run(
        cppcheck_command.split(), cwd=tmp_path, capture_output=True, text=True
    )
    violation_counts = Counter(re.findall(r"\[misra-c2012-([\d.]+)\]", completed.stderr))
    rows = re.findall(r"^\| ([\d.]+) \| \w+ \| (\d+) ", misra_document, re.MULTILINE)
    assert violation_counts == {rule: int(count) for rule, count in rows}


def test_publishing_updates_the_manifest_that_devices_poll(command, tmp_path):
    def publish(*arguments):
        status = command("export-edge", "--out", tmp_path / "out", "--publish", *arguments)[0]
        return status, json.loads(store.read(f"{prefix}/devices.json").data)

    store = open_home(Settings.from_environment()).stores.models
    prefix = "models/notes/edge/128x48x1"
    status, first_manifest = publish("--currency", "USD")
    assert (status, first_manifest["sequence"], publish("--currency", "USD")) == (
        0,
        1,
        (0, first_manifest),
    )
    second_manifest = publish("--currency", "EUR")[1]
    assert (second_manifest["sequence"], second_manifest["currencies"]["USD"]) == (
        2,
        first_manifest["currencies"]["USD"],
    )
    for currency_code, entry in second_manifest["currencies"].items():
        blob = store.read(f"{prefix}/{entry['file']}").data
        assert blob == (tmp_path / f"out/{currency_code}.bin").read_bytes()
        assert (len(blob), hashlib.sha256(blob).hexdigest()) == (entry["size"], entry["sha256"])
    draw_note("INR_100_mg_back").save(accepted_note := tmp_path / "note.png")
    status, third_manifest = publish("--currency", "INR", "--foreign", accepted_note)
    assert (status != 0, third_manifest) == (True, second_manifest)


def test_export_command_writes_a_report_and_an_example_that_runs_the_self_test(command, tmp_path):
    output_directory = tmp_path / "out"
    options = "--currency", "usd", "--method", "hierarchical", "--json"
    status, (report,), _ = command("export-edge", "--out", output_directory, *options)
    assert (status, report) == (0, json.loads((output_directory / "report.json").read_text()))
    assert min(report["others"], report["pieced"]) > 0
    assert "USD_10_1999_front" in report["one_sided_designs"]
    source = (output_directory / "tellerline_model.c").read_text()
    assert PACKAGE.manifest.checksum in source
    image = simulate_sensor_image(
        RandomSampler(2), np.asarray(draw_note("USD_5_2006_front")), Sensor(), is_upside_down=True
    )
    Image.fromarray(image[..., 0]).save(tmp_path / "five.pgm")
    (tmp_path / "short.pgm").write_bytes(b"P5\n# a comment\n128 48\n255\nabc")

    def run_example(*names):
        subprocess.run(["make", "-s", "-C", output_directory / "example", "CFLAGS="], check=True)
        return subprocess.run(
            [output_directory / "example/classify", *names],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    completed = run_example("short.pgm", "five.pgm")
    assert (completed.returncode, completed.stdout) == (1, "refused\nUSD_5_2006_front 180\n")
    assert "short.pgm: truncated" in completed.stderr
    sample_frame = output_directory / "example/sample.pgm"
    assert run_example(sample_frame).stdout == f"{report['designs'][0]} 0\n"
    start = source.index("{", source.index("blob_USD["))
    (output_directory / "tellerline_model.c").write_text(
        f"{source[: start + 1]}1 +{source[start + 1 :]}"
    )
    (output_directory / "example/classify").unlink()
    assert run_example("five.pgm").stderr == "classify: the self-test failed\n"


def test_an_export_that_loses_accuracy_writes_nothing(tmp_path, monkeypatch):
    quantize = Validator.quantize_weights

    def quantize_with_precision_loss(self):
        model = quantize(self).classifier
        return replace(self, classifier=replace(model, output_weights=model.output_weights // 64))

    monkeypatch.setattr(Validator, "quantize_weights", quantize_with_precision_loss)
    with pytest.raises(TellerlineError, match="Quantizing reduced"):
        export.export_edge(PACKAGE, "1", ["USD"], ExportOptions(), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "arguments", [["--currency", "XXX"], ["--size", "20x9"], ["--version", "7"]]
)
def test_invalid_arguments_exit_with_status_2(command, tmp_path, arguments):
    assert command("export-edge", "--currency", "USD", "--out", tmp_path, *arguments)[0] == 2
