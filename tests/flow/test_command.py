"""The command line: output, exit statuses, `read`, `models` and `evaluate`."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from tests.specimens import (
    AS_OF,
    EXAMPLES,
    HANDWRITTEN,
    NOTE,
    PRINTED,
    ROOT,
    build_notes_model,
    load_printed_check,
    read_printed_boxes,
)


def test_json_output_has_the_result_schema_and_is_in_input_order(command):
    status, (note, check), _ = command("process", NOTE, PRINTED, "--as-of", AS_OF, "--json")
    assert status == 0
    assert note["source"] == {"name": str(NOTE), "item": 1, "document_index": 1}
    assert {
        "schema",
        "id",
        "kind",
        "decision",
        "reasons",
        "check",
        "fraud",
        "note",
        "models",
    } <= check.keys()
    assert (check["schema"], check["note"], check["models"]["reader"]) == (1, None, "1")
    assert {"value", "confidence", "accepted", "box"} <= check["check"]["amount"].keys()
    assert check["fraud"]["groups"].keys() == {"stock", "hand", "content"}


def test_one_bad_file_sets_the_exit_status_and_the_others_are_processed(command, tmp_path):
    status, results, _ = command("process", tmp_path / "absent.jpg", NOTE, "--json")
    assert (status, [result["decision"] for result in results]) == (1, ["reject", "accept"])
    assert "No such file" in results[0]["reasons"][0]["message"]


def test_a_nonexistent_path_is_not_recorded_in_the_ledger(command, tmp_path, home):
    assert command("process", tmp_path / "absent.jpg")[0] == 1
    assert command("status", "--json")[1][0]["reject"] == 0
    assert not (home / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--country", "XX"], "The known ones are US, CA"),
        (["--as-of", "01/02/2027"], "YYYY-MM-DD"),
        (["--substitution-rate", "5"], "substitution-rate"),
        (["--payees", "absent.csv"], "absent.csv cannot be opened"),
        (["--nonsense"], "unrecognized"),
    ],
)
def test_a_usage_error_exits_with_2_and_names_the_cause(command, arguments, cause):
    status, output, errors = command("process", NOTE, *arguments)
    assert (status, output) == (2, "")
    assert cause in errors


def test_markup_and_control_characters_in_a_file_name_are_not_interpreted(command, tmp_path):
    directory = tmp_path / "scans"
    directory.mkdir()
    shutil.copy(NOTE, directory / os.fsdecode(b"[bold]\x1b[2J\xe9.jpg"))
    (directory / ".DS_Store").touch()
    status, output, _ = command("process", directory)
    assert status == 0
    assert re.search(r"\[bold\]\?\[2J\?\.jpg +note +accept +5 USD", output)


def test_the_draw_option_outlines_fields_in_a_file_with_owner_only_permissions(command, tmp_path):
    _, (result,), _ = command("process", PRINTED, "--draw", tmp_path / "drawn", "--json")
    (drawing_path,) = (tmp_path / "drawn").iterdir()
    assert drawing_path.stat().st_mode & 0o077 == drawing_path.parent.stat().st_mode & 0o077 == 0
    left, _, _, bottom = result["check"]["amount"]["box"]
    red, green, _ = Image.open(drawing_path).getpixel((left + 20, bottom))
    assert green > red + 50


@pytest.mark.parametrize(
    ("field", "expected_text", "expected_value"),
    [
        ("micr", "⑆123456780⑆ 5501234567⑈ 1044", "⑆123456780⑆ 5501234567⑈ 1044"),
        ("courtesy_amount", "2,318.40", "2318.40"),
        ("legal_amount", "Eighteen and 40/100", "2318.40"),
        ("date", "12/31/2026", "2026-12-31"),
        ("payee", "Northern Gas Company", "Northern Gas Company"),
    ],
)
def test_a_cropped_field_is_read(command, tmp_path, field, expected_text, expected_value):
    box = read_printed_boxes()[field]
    padded = Image.new("L", (box[2] - box[0] + 120, box[3] - box[1] + 60), 255)
    padded.paste(load_printed_check().crop(box), (60, 30))
    padded.save(tmp_path / "crop.png")
    status, (reading,), _ = command(
        "read", field, tmp_path / "crop.png", "--as-of", AS_OF, "--json"
    )
    assert (status, reading["value"], reading["source"]["item"]) == (0, expected_value, 1)
    assert expected_text in reading["text"]
    assert reading["confidence"] > 0.8


def test_an_empty_crop_has_no_value_and_a_bad_file_has_an_error(command, tmp_path):
    Image.new("L", (200, 50), 240).save(tmp_path / "a.png")
    (tmp_path / "b.png").touch()
    status, (empty_reading, failed_reading), _ = command(
        "read", "date", tmp_path / "a.png", tmp_path / "b.png", "--json"
    )
    assert (status, empty_reading["value"], failed_reading["error"]) == (
        1,
        None,
        "The file is empty.",
    )


def test_a_version_is_published_promoted_and_rolled_back(command, tmp_path):
    def process_note():
        _, (result,), _ = command("process", NOTE, "--json")
        return result["models"]["notes"], result["decision"]

    build_notes_model(threshold=1.1).save(tmp_path / "strict")
    assert command("models", "publish", tmp_path / "strict")[:2] == (
        0,
        "notes version 2 is published.\n",
    )
    assert process_note() == ("1", "accept")
    command("models", "promote", "notes", "2")
    assert process_note() == ("2", "reject")
    (manifest,) = command("models", "show", "notes", "--json")[1]
    assert manifest["thresholds"]["limits"]["USD_1_front"] == [1.1, 1.1]
    command("models", "rollback", "notes")
    assert process_note() == ("1", "accept")
    notes_versions = [
        (entry["version"], entry["production"])
        for entry in command("models", "list", "--json")[1]
        if entry["name"] == "notes"
    ]
    assert notes_versions == [("1", True), ("2", False)]
    assert command("models", "promote", "notes", "../9")[0] == 2


def test_promote_and_publish_repair_a_corrupt_registry(command, home):
    command("models", "list")
    (home / "models/notes/1/USD.npz").write_bytes(b"other")
    (home / "models/finder/production.json").write_text("{")
    assert "promote" in command("models", "list")[2]
    assert command("models", "promote", "finder", "1")[0] == 0
    assert "notes version 2 is in production" in command("models", "publish", "--bundled")[1]
    assert command("process", NOTE, "--json")[1][0]["decision"] == "accept"


def test_a_damaged_model_in_production_is_refused(command, home):
    command("models", "list")
    (home / "models/notes/1/USD.npz").write_bytes(b"other")
    status, (result,), _ = command("process", NOTE, "--json")
    assert (status, result["decision"]) == (1, "review")
    assert result["reasons"][0]["message"] == "USD.npz of notes version 1 fails its checksum."


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        (
            "labels.csv",
            'File;Amount;Payee\na.tif;$2,318.40;<script>\nb.jpg;142,70;"maple street market"\n',
        ),
        (
            "labels.jsonl",
            "\n".join(
                map(
                    json.dumps,
                    [
                        {"file": "a.tif", "amount": "2318.40", "payee": "<script>"},
                        {"file": "b.jpg", "amount": 142.7, "payee": "Maple Street Market"},
                        {"file": "c", "kind": "blank_check"},
                    ],
                )
            ),
        ),
    ],
)
def test_evaluate_scores_labels_and_writes_an_owner_only_report(
    command, tmp_path, home, file_name, text
):
    shutil.copy(PRINTED, tmp_path / "a.tif")
    shutil.copy(HANDWRITTEN, tmp_path / "b.jpg")
    (tmp_path / file_name).write_text(text)
    status, (amount_measures, payee_measures), _ = command(
        "evaluate", tmp_path / file_name, "--report", tmp_path / "report.html", "--json"
    )
    assert (
        status,
        amount_measures["read"]["count"],
        amount_measures["subs"]["count"],
        amount_measures["rec"]["count"],
    ) == (
        0,
        2,
        1,
        1,
    )
    assert payee_measures["top"]["rate"] == 0.5
    page = (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.html").stat().st_mode & 0o077 == 0
    assert page.count("<img") == 2
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert not (home / "results").exists()


@pytest.mark.parametrize(
    ("column", "label"), [("amount", "1.234"), ("date", "01/02/2027"), ("account", "5.5E+09")]
)
def test_an_ambiguous_label_is_refused(command, tmp_path, column, label):
    (tmp_path / "labels.csv").write_text(f"file,{column}\n{PRINTED},{label}\n")
    status, _, errors = command("evaluate", tmp_path / "labels.csv")
    assert status == 2
    assert f"line 2: the {column} '{label}' is unclear" in errors


def test_the_command_and_python_examples_in_the_readme_succeed(command, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    (line, *_) = re.findall(r"^\.venv/bin/tellerline (.*)", readme, re.MULTILINE)
    status, output, _ = command(*shlex.split(line, comments=True))
    assert (status, "142.75" in output) == (0, True)
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "accept 142.75\n"


def test_a_local_run_opens_no_socket_and_imports_no_aws_or_training_module():
    script = f"""
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
from tellerline_cli.main import main
assert main(["process", {str(EXAMPLES)!r}, "--json"]) == 0
assert not {{"boto3", "torch", "sklearn", "cv2", "scipy"}} & sys.modules.keys()
"""
    completed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (completed.returncode, completed.stderr, len(completed.stdout.splitlines())) == (
        0,
        "",
        5,
    )
