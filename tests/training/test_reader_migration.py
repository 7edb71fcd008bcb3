"""Migration of reader models that users trained and stored in package format 1."""

import json

import pytest

torch = pytest.importorskip("torch", reason="the train extra is not installed")

import tellerline
from tellerline.checks.lines import ALPHABET, Field
from tellerline.checks.migration import migrate_reader
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.checks.export import export_lines, restore_weights
from tellerline_training.checks.networks import LineNetwork
from tests.specimens import AS_OF, PRINTED

READER = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "reader")
FORMAT_1_CLASS_COUNT, FORMAT_1_FIELD_COUNT = ALPHABET.index("¦") + 1, Field.TEXT.channel


@pytest.fixture(scope="module")
def digit_swapping_network():
    """A format 1 recognizer, in ONNX, whose outputs for the digits 3 and 7 are swapped."""
    network = restore_weights(LineNetwork(), READER.files["lines.onnx"])
    class_order = list(range(FORMAT_1_CLASS_COUNT))
    index_of_3, index_of_7 = ALPHABET.index("3"), ALPHABET.index("7")
    class_order[index_of_3], class_order[index_of_7] = index_of_7, index_of_3
    for name, rows in (("head.1.weight", class_order), ("head.1.bias", class_order)):
        network.get_parameter(name).data = network.get_parameter(name).data[rows]
    network.embed_field.weight.data = network.embed_field.weight.data[:FORMAT_1_FIELD_COUNT]
    return export_lines(network)


def build_format_1_package(**files):
    files = {"locator.onnx": b"unused", "spelling.npz": READER.files["spelling.npz"], **files}
    return Package.build(READER.manifest.model_copy(update={"format": 1}), files)


def test_migration_keeps_a_fine_tuned_recognizer(command, digit_swapping_network, tmp_path):
    fields = json.dumps(["courtesy_amount"]).encode()
    files = {"lines.onnx": b"unused", "taught.onnx": digit_swapping_network, "taught.json": fields}
    build_format_1_package(**files).save(tmp_path / "old")
    assert command("models", "publish", tmp_path / "old")[0] == 0
    assert command("models", "promote", "reader", "2", "--force")[0] == 0
    (result,) = tellerline.process(PRINTED, as_of=AS_OF)
    assert result.models["reader"] == "2"
    assert "718.40" in result.check.courtesy_amount.text
    assert result.check.date.value == "2026-12-31"


def test_a_retrained_recognizer_is_used_for_every_format_1_field(digit_swapping_network):
    files = migrate_reader(build_format_1_package(**{"lines.onnx": digit_swapping_network})).files
    assert files["taught.onnx"] == digit_swapping_network
    assert set(json.loads(files["taught.json"])) == set(Field) - {"signature", "text"}


def test_training_resumes_from_a_network_of_format_1(digit_swapping_network):
    scores = restore_weights(LineNetwork(), digit_swapping_network).eval()(
        torch.rand(1, 1, 32, 64), torch.tensor([0])
    )
    assert scores.shape[2] == len(ALPHABET)
    assert scores[..., FORMAT_1_CLASS_COUNT:].exp().max() < 1e-6
