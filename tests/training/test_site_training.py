"""Fine-tuning on an installation's own labelled checks, and the comparison before promotion."""

import json
from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")


import tellerline
from tellerline.checks.lines import Field
from tellerline.domain.options import Options
from tellerline.domain.settings import Settings
from tellerline.pipeline.context import open_home
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.checks.export import export_lines, restore_weights
from tellerline_training.checks.networks import LineNetwork
from tellerline_training.site.keyed import deserialize_lines, list_spellings
from tellerline_training.site.samples import SampleLoader
from tellerline_training.site.tuning import _add_fine_tuned_network
from tellerline_training.site.validation_sets import load_general_lines
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import open_desk
from tests.specimens import AS_OF, MISMATCH, PRINTED, build_cash_letter


@pytest.fixture
def sample_loader(tmp_path):
    return SampleLoader(
        open_home(Settings.from_environment()), Options(), None, None, str(tmp_path)
    )


@pytest.fixture
def write_labels(tmp_path):
    def write(transform_text=str):
        lines = [
            sample
            for sample in load_general_lines("examination")
            if sample.field is Field.COURTESY_AMOUNT
        ]
        rows = ["file,text,split"]
        for index, line in enumerate(lines[:70]):
            line.image.save(tmp_path / f"{index}.png")
            rows.append(
                f"{index}.png,{transform_text(line.texts[0])},{'train' if index < 60 else 'dev'}"
            )
        (tmp_path / "labels.csv").write_text("\n".join(rows))
        return tmp_path / "labels.csv", "--field", "courtesy_amount", "--work", tmp_path / "runs"

    return write


@pytest.mark.parametrize(
    ("field", "value", "expected_spellings"),
    [
        (Field.COURTESY_AMOUNT, "120.00", {"120", "12000", "12000100"}),
        (Field.DATE, "2027-01-04", {"1427", "04012027", "42027", "20270104"}),
        (Field.PAYEE, "Café O'Neil", {"cafeoneil"}),
    ],
)
def test_a_keyed_value_expands_to_each_of_its_spellings(field, value, expected_spellings):
    assert expected_spellings <= set(list_spellings(field, value))


def test_cash_letter_records_label_amounts_and_code_lines(sample_loader, tmp_path):
    valid_item = CashLetterItem(231840, PRINTED.read_bytes())
    items = valid_item, replace(valid_item, on_us="55*1/1044"), CashLetterItem(5)
    (tmp_path / "day").write_bytes(build_cash_letter(*items))
    assert [
        (sample.field, sample.texts[0]) for sample in sample_loader.load_path(tmp_path / "day")
    ] == [
        ("courtesy_amount", "231840"),
        ("micr", "12345678055012345671044"),
        ("courtesy_amount", "231840"),
    ]


def test_only_fields_confirmed_by_a_reviewer_become_samples(sample_loader):
    _, flagged = tellerline.process(PRINTED, MISMATCH, as_of=AS_OF)
    desk = open_desk(sample_loader.context)
    desk.correct_field(flagged.id, 1, "payee", "Corner Shop")
    desk.correct_field(flagged.id, 2, "amount", "950")
    assert list(sample_loader.load_reviewed()) == []
    desk.submit_decision(flagged.id, 3, accept=True)
    labels = {sample.field: sample.texts[0] for sample in sample_loader.load_reviewed()}
    assert labels == {"courtesy_amount": "95000", "payee": "cornershop"}


def test_fine_tuning_publishes_a_version_that_changes_only_its_fields(command, write_labels, home):
    (before,) = tellerline.process(PRINTED, as_of=AS_OF)
    status, stdout, _ = command("train", "reader", *write_labels(), "--minutes", 0.02)
    assert (status, stdout) == (0, "reader version 2 is published.\n")
    metrics = json.loads((home / "models/reader/2/manifest.json").read_text())["metrics"]
    (validation_set,) = (
        list(deserialize_lines(path.read_bytes())) for path in home.glob("held_back/*")
    )
    assert (
        len(validation_set) == metrics["held_back"] > 0
        and 50 < metrics["taught"] + len(validation_set) <= 60
    )
    command("models", "promote", "reader", "2", "--force")
    (after,) = tellerline.process(PRINTED, as_of=AS_OF)
    assert (after.models["reader"], after.check.amount.value) == ("2", "2318.40")
    assert (after.check.date, after.check.micr) == (before.check.date, before.check.micr)


def test_a_copy_of_the_first_recognizer_does_not_replace_a_better_number_recognizer():
    package = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "reader")
    validation_set = [line for line in load_general_lines("examination") if line.field == "date"]
    untrained_network, fields = LineNetwork(), {Field.PAYEE, Field.DATE}
    files = _add_fine_tuned_network(package, untrained_network, fields, validation_set[:3])
    assert json.loads(files["taught.json"]) == ["payee"]


def test_labels_that_do_not_match_the_images_are_refused(command, write_labels):
    status, _, errors = command("train", "reader", *write_labels(lambda text: "9876543210" * 2))
    assert (status, "resemble their values" in errors) == (2, True)


def test_a_degraded_version_is_not_promoted(command, tmp_path):
    package = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "reader")
    network = restore_weights(LineNetwork(), package.files["lines.onnx"])
    with torch.no_grad():
        network.head[1].bias[0] += 6
    degraded_files = package.files | {"lines.onnx": export_lines(network)}
    Package.build(package.manifest, degraded_files).save(tmp_path / "worse")
    status, _, errors = command("models", "publish", tmp_path / "worse", "--promote")
    assert (status, "version 2 reads worse, and was not promoted" in errors) == (1, True)
    assert tellerline.process(PRINTED)[0].models["reader"] == "1"
