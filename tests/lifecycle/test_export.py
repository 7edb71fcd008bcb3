"""The export, the day's totals and `find`."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from tellerline.domain.policy import Policy
from tellerline.ledger.records import STATUSES
from tellerline.operations.export import Exporter, ExportSupersededError
from tellerline.rules.business_days import get_business_day
from tellerline_cli import export as export_command
from tests.operations import correct_field, get_payments, home_only, read_csv, submit_decision
from tests.specimens import HANDWRITTEN, MISMATCH, PRINTED

# Runs the command, and exits without any cleanup before or after a call of the named function.
KILL_SCRIPT = """
import os, pkgutil, sys
from tellerline_cli.main import main

patch_target, function_name, exit_phase, *arguments = sys.argv[1:]
original = getattr(pkgutil.resolve_name(patch_target), function_name)

def call_and_exit(*args):
    if exit_phase == "after":
        original(*args)
    os._exit(9)

setattr(pkgutil.resolve_name(patch_target), function_name, call_and_exit)
main(arguments)
"""


def test_an_export_writes_only_unexported_items(installation):
    (first,) = installation.process(PRINTED)
    (row,) = installation.export()
    assert (row["id"], row["decision"], row["export_id"]) == (first["id"], "accept", "export-1")
    installation.process(PRINTED)
    installation.process(HANDWRITTEN)
    assert get_payments(installation.export()) == [("accept", "142.75")]
    assert installation.export() == []
    assert installation.export("--id", "export-1") == [row]
    assert (
        len(installation.export("--all"))
        == len(installation.export("--day", row["business_day"]))
        == 2
    )


def test_a_change_after_the_export_is_an_adjustment_and_the_totals_reconcile(installation):
    (result,), desk = installation.process(PRINTED), installation.desk
    rows = installation.export()
    correct_field(desk, result["id"], "amount", "2300")
    assert installation.export() == []
    submit_decision(desk, result["id"], accept=True)
    rows += installation.export("--only", "accept")
    (day_totals,) = installation.run("status")[0]["days"]
    assert (
        day_totals["exported"]
        == day_totals["accept"]
        == {"items": 1, "amount": "2300.00", "amounts": {"USD": "2300.00"}}
    )
    assert sum(Decimal(row["amount"]) for row in rows) == Decimal("2300.00")
    submit_decision(desk, result["id"], accept=False)
    assert get_payments(rows + installation.export()) == [
        ("accept", "2318.40"),
        ("adjustment", "-18.40"),
        ("adjustment", "-2300.00"),
    ]


@home_only
def test_the_export_lists_the_reviewer_of_each_correction_and_of_the_decision(installation):
    (result,), desk = installation.process(MISMATCH), installation.desk
    correct_field(replace(desk, reviewer="alice"), result["id"], "amount", "250")
    correct_field(replace(desk, reviewer="bob"), result["id"], "payee", "Corner Shop")
    submit_decision(replace(desk, reviewer="carol"), result["id"], accept=True)
    (row,) = installation.export()
    assert (row["keyed_by"], row["reviewed_by"]) == ("amount: alice, payee: bob", "carol")


@home_only
def test_an_xlsx_export_stores_text_as_string_cells_and_has_owner_only_permissions(
    installation, monkeypatch
):
    monkeypatch.chdir(installation.directory)
    installation.process(installation.write_file("=1+1.tif", PRINTED).name)
    installation.run("export", path := installation.directory / "day.xlsx")
    cells = {heading.value: cell for heading, cell in load_workbook(path).active.columns}
    assert (cells["source"].value, cells["source"].data_type) == ("=1+1.tif", "s")
    assert (cells["account"].value, cells["amount"].value) == ("5501234567", 2318.4)
    assert path.stat().st_mode & 0o077 == 0


@home_only
@pytest.mark.parametrize("second_file_name", ["day.csv", "other.csv"])
@pytest.mark.parametrize(
    ("patch_target", "function_name", "exit_phase"),
    [
        ("tellerline_cli.export", "format_row", "before"),
        ("pathlib:Path", "replace", "before"),
        ("pathlib:Path", "replace", "after"),
        ("tellerline.operations.export", "_confirm_claim", "before"),
    ],
)
def test_a_killed_export_neither_loses_nor_duplicates_a_row(
    installation, patch_target, function_name, exit_phase, second_file_name
):
    installation.process(PRINTED)
    path, second_path = (
        installation.write_file("day.csv", "yesterday\n"),
        installation.directory / second_file_name,
    )
    arguments = [
        sys.executable,
        "-c",
        KILL_SCRIPT,
        patch_target,
        function_name,
        exit_phase,
        "export",
        path,
    ]
    assert subprocess.run(arguments).returncode == 9
    installation.run("export", second_path)
    assert "yesterday\n" in [file.read_text() for file in installation.directory.glob("day.csv*")]
    rows = [row for file in installation.directory.glob("*.csv") for row in read_csv(file)]
    rows += installation.export()
    assert [(row["amount"], row["export_id"]) for row in rows] == [("2318.40", "export-1")]
    assert list(installation.directory.glob(".*")) == []


@pytest.mark.parametrize("second_export_start", ["while writing", "before the rename"])
def test_only_one_of_two_concurrent_exports_writes_the_item(
    installation, monkeypatch, second_export_start
):
    installation.process(PRINTED)
    exporter = Exporter(installation.stores, installation.context.screener, "pat", print)
    path, second_export_rows, original_rename = (
        installation.directory / "first.csv",
        [],
        type(PRINTED).replace,
    )

    def write_file(target, rows):
        target.write_text(str(len(list(rows))))
        if second_export_start == "while writing":
            second_export_rows.extend(installation.export())

    def export_before_rename(source, target):
        if target == path:
            second_export_rows.extend(installation.export())
        return original_rename(source, target)

    monkeypatch.setattr(type(PRINTED), "replace", export_before_rename)
    with pytest.raises(ExportSupersededError):
        exporter.export_items(path, STATUSES, write_file)
    assert (path.exists(), get_payments(second_export_rows)) == (False, [("accept", "2318.40")])
    assert installation.export() == []


@home_only
def test_a_concurrent_export_to_the_same_path_fails_and_keeps_the_first_file(
    installation, monkeypatch
):
    installation.process(PRINTED)
    path, acquire_lock = installation.directory / "day.csv", export_command.acquire_lock

    def export_before_locking(*arguments):
        monkeypatch.setattr(export_command, "acquire_lock", acquire_lock)
        installation.run("export", path)
        return acquire_lock(*arguments)

    monkeypatch.setattr(export_command, "acquire_lock", export_before_locking)
    installation.run("export", path, expected_status=1)
    assert len(read_csv(path)) == 1


def test_an_item_that_is_accepted_during_an_export_is_in_the_next_export(installation, monkeypatch):
    installation.process(PRINTED)
    (held,), format_row = installation.process(MISMATCH), export_command.format_row

    def accept_during_export(*arguments):
        monkeypatch.setattr(export_command, "format_row", format_row)
        correct_field(installation.desk, held["id"], "amount", "250")
        submit_decision(installation.desk, held["id"], accept=True)
        return format_row(*arguments)

    monkeypatch.setattr(export_command, "format_row", accept_during_export)
    rows = installation.export() + installation.export()
    assert [row["amount"] for row in rows if row["decision"] == "accept"] == ["2318.40", "250.00"]


def test_find_selects_by_amount_account_serial_and_day(installation):
    (printed,), (handwritten,) = installation.process(PRINTED), installation.process(HANDWRITTEN)
    for options, expected in (
        (("--amount", "$2,318.40"), [printed]),
        (("--serial", "001041"), [handwritten]),
        (("--account", "550-1234567", "--serial", "1044"), [printed]),
        (("--day", printed["business_day"], "--only", "accept"), [printed, handwritten]),
        (("--amount", "142.75", "--serial", "1044"), []),
        (("--day", "2001-01-01"), []),
    ):
        found_items = installation.run("find", *options)
        assert [item["id"] for item in found_items] == [result["id"] for result in expected]
        assert all(datetime.fromisoformat(item["received_at"]).tzinfo for item in found_items)
    for options in ((), ("--amount", "x"), ("--serial", "x"), ("--day", "1/8/27")):
        installation.run("find", *options, expected_status=2)


@pytest.mark.parametrize(
    ("received_at", "settings", "expected"),
    [
        ("2027-01-08T21:59", {"cutoff_hour": 17}, "2027-01-08"),
        ("2027-01-08T22:00", {"cutoff_hour": 17}, "2027-01-09"),
        ("2027-01-08T22:00", {"cutoff_hour": 17, "skip_weekends": True}, "2027-01-11"),
        ("2027-07-08T21:00", {"cutoff_hour": 17}, "2027-07-09"),
        ("2027-01-09T04:59", {}, "2027-01-08"),
    ],
)
def test_the_business_day_follows_the_time_zone_and_the_cutoff(received_at, settings, expected):
    policy = Policy.model_validate({"time_zone": "America/New_York", **settings})
    received_time = datetime.fromisoformat(received_at).replace(tzinfo=UTC)
    assert get_business_day(received_time, policy) == date.fromisoformat(expected)


def test_the_standing_policy_sets_an_items_business_day(installation):
    policy_path = installation.write_file(
        "policy.toml", 'time_zone = "Pacific/Kiritimati"\ncutoff_hour = 1'
    )
    (policy_report,) = installation.run("policy", "set", policy_path)
    installation.process(PRINTED)
    (found_item,) = installation.run("find", "--serial", "1044")
    policy = installation.stores.lists.load_policy(policy_report["version"])
    expected = get_business_day(datetime.fromisoformat(found_item["received_at"]), policy)
    assert (
        found_item["business_day"]
        == installation.run("status")[0]["days"][0]["day"]
        == str(expected)
    )


@home_only
def test_totals_are_reported_separately_for_each_currency(installation, command, tmp_path):
    installation.process(PRINTED)
    (canadian_check,) = installation.process(HANDWRITTEN, "--country", "CA")
    correct_field(installation.desk, canadian_check["id"], "routing", "12345001")
    correct_field(installation.desk, canadian_check["id"], "account", "7654321")
    submit_decision(installation.desk, canadian_check["id"], accept=True)
    assert "To pay: 142.75 CAD, 2318.40 USD." in command("export", tmp_path / "day.csv")[1]
    assert "2 for 142.75 CAD, 2318.40 USD" in command("status")[1]
    (status_report,), (day_report,) = installation.run("status"), installation.run("end-of-day")
    for total in (
        status_report["days"][0]["exported"],
        status_report["exports"][0],
        day_report["sent"],
    ):
        assert (total["amount"], total["amounts"]) == (None, {"CAD": "142.75", "USD": "2318.40"})
    assert day_report["reconciled"]
