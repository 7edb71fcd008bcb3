"""Output files and messages of `process`, `export` and `send`, and backups of existing files."""

import pytest

from tellerline_cli.comparisons import _format_change
from tellerline_training.synthetic.letters import CashLetterItem
from tests.letters import ROUTING_OPTIONS
from tests.operations import get_payments, home_only, read_csv, submit_decision
from tests.specimens import (
    AS_OF,
    MISMATCH,
    NOTE,
    PRINTED,
    build_cash_letter,
    build_notes_model,
    encode_group_4,
)
from tests.trays import draw_check


@home_only
@pytest.mark.parametrize("file_name", ["day.csv", "day.xlsx"])
def test_an_existing_export_is_backed_up_before_its_path_is_overwritten(installation, file_name):
    installation.process(PRINTED)
    path = installation.directory / file_name
    installation.run("export", path)
    exported_bytes = path.read_bytes()
    for arguments in (
        ("export", path),
        ("export", path, "--all"),
        ("process", installation.directory / "missing.tif", "--csv", path),
    ):
        path.write_bytes(exported_bytes)
        installation.command(*arguments)
        assert path.read_bytes() != exported_bytes
    # Reports and exports without rows are replaced without a backup.
    for options in ((), (), ("--all",), ("--all",)):
        installation.run("export", path, *options)
    backups = {
        file.name: file.read_bytes() for file in installation.directory.glob(f"{file_name}.*")
    }
    assert backups == {f"{file_name}.{number}": exported_bytes for number in (1, 2, 3)}


@home_only
def test_an_export_renames_an_existing_cash_letter_at_its_path(installation):
    path = installation.write_file("day.x937", letter := build_cash_letter(CashLetterItem(500)))
    assert "renamed to" in installation.command("export", path)[2]
    assert (installation.directory / "day.x937.1").read_bytes() == letter


@home_only
def test_the_amount_column_of_an_export_is_empty_for_held_and_rejected_items(installation):
    (held,) = installation.process(MISMATCH)
    rows = installation.export()
    submit_decision(installation.desk, held["id"], accept=False)
    rows += installation.export()
    submit_decision(installation.desk, held["id"], accept=True)
    rows += installation.export()
    assert get_payments(rows) == [("review", ""), ("reject", ""), ("accept", "250.00")]
    assert [row["unpaid_amount"] for row in rows] == ["250.00", "250.00", ""]


def test_an_item_of_a_test_letter_is_labelled_in_every_output(command, tmp_path):
    item = CashLetterItem(2500, encode_group_4(draw_check(2500, 1044)))
    (path := tmp_path / "test.x937").write_bytes(build_cash_letter(item, is_test=True))
    output = command("process", path, "--as-of", AS_OF, "--csv", tmp_path / "results.csv")[1]
    assert "accept (test)" in output and "1 item came in a cash letter that has the test" in output
    assert [row["test"] for row in read_csv(tmp_path / "results.csv")] == ["yes"]
    assert "accept (test)" in command("find", "--serial", "1044")[1]


def test_a_count_of_one_has_a_singular_noun(command, tmp_path):
    command("process", PRINTED, "--as-of", AS_OF)
    (tmp_path / "bank.toml").write_text("require_back = false")
    options = *ROUTING_OPTIONS, "--profile", tmp_path / "bank.toml", "--test"
    assert "has 1 check for" in command("send", tmp_path / "day.x937", *options)[1]
    assert "has 1 new row." in command("export", tmp_path / "day.csv")[1]
    assert "has 1 row." in command("export", tmp_path / "all.csv", "--all")[1]


@home_only
def test_the_printed_totals_include_notes_and_credits(installation, command, tmp_path):
    (note,) = installation.process(NOTE)
    letter = build_cash_letter(CashLetterItem(700, type="61"), CashLetterItem(700))
    installation.process(installation.write_file("day.x937", letter))
    output = command("export", tmp_path / "day.csv", "--only", "accept")[1]
    assert "To pay: 0.00 in checks, and 5.00 USD in notes." in output
    (report,) = installation.run("end-of-day")
    assert [report["other"][line]["amount"] for line in ("notes", "credits")] == ["5.00", "7.00"]
    assert (report["reconciled"], report["received"]["items"]) == (True, 1)
    submit_decision(installation.desk, note["id"], accept=False)
    assert "-5.00 USD in notes." in command("export", tmp_path / "next.csv", "--only", "accept")[1]
    assert get_payments(read_csv(tmp_path / "next.csv")) == [("adjustment", "-5")]


@home_only
def test_a_recreated_export_has_the_amount_of_a_note_that_was_rejected_later(installation):
    (note,) = installation.process(NOTE)
    installation.export()
    submit_decision(installation.desk, note["id"], accept=False)
    installation.export()
    rows = installation.export("--id", "export-1") + installation.export("--id", "export-2")
    assert get_payments(rows) == [("accept", "5"), ("adjustment", "-5")]
    assert [row["currency"] for row in rows] == ["USD", "USD"]


@pytest.mark.parametrize("options", [(), ("--to", "77")], ids=["alone", "in a deposit"])
def test_send_names_the_file_and_amount_of_an_unsent_check(command, tmp_path, options):
    command("process", PRINTED, "--as-of", AS_OF, *options)
    errors = command("send", tmp_path / "day.x937", *ROUTING_OPTIONS)[2]
    assert f"({PRINTED}, for 2318.40)" in errors and "no image of its back" in errors


@home_only
def test_a_command_with_nothing_to_list_prints_a_message(installation, command):
    version = installation.stores.registry.publish(build_notes_model(threshold=1.1))
    assert "No unreviewed" in command("models", "reprocess", "notes", version, "--dry-run")[1]
    assert command("users", "list")[1] == "There are no users.\n"


def test_a_comparison_prints_an_unchanged_count_once():
    assert (_format_change(2, 2), _format_change(5, 1200)) == ("2", "5 -> 1,200")
