"""`send`, returns and `end-of-day`."""

import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import pytest

from tellerline.domain.result import Deposit
from tellerline.ledger.image_archive import get_archive_key
from tellerline.operations import export, purge, reference_learning, sending
from tellerline_training.synthetic.letters import CashLetterItem
from tests.letters import ROUTING_OPTIONS, parse_conforming_letter, select_records
from tests.operations import (
    correct_field,
    get_outcome,
    get_payments,
    home_only,
    submit_decision,
)
from tests.specimens import (
    HANDWRITTEN,
    MISMATCH,
    PHOTO,
    PRINTED,
    ROOT,
    build_cash_letter,
    draw_back,
    encode_group_4,
    load_printed_check,
)

MOOV_MODULE = "github.com/moov-io/imagecashletter v0.13.5"


@cache
def build_printed_item():
    return CashLetterItem(
        231840, encode_group_4(load_printed_check()), encode_group_4(draw_back(endorsed=True))
    )


def process_letter(installation, name, **fields):
    letter = build_cash_letter(replace(build_printed_item(), **fields))
    return installation.process(installation.write_file(name, letter))[0]


def send_letter(installation, name, *options, expected_status=0):
    """Run `send`, and return the text of each written record, or None if it wrote no file."""
    path = installation.directory / name
    installation.run("send", path, *ROUTING_OPTIONS, *options, expected_status=expected_status)
    return parse_conforming_letter(path.read_bytes()) if path.exists() else None


def write_profile(installation, text="require_back = false"):
    """Write `text` as a bank profile, and return the command-line option that selects it."""
    return "--profile", installation.write_file("bank.toml", text)


def get_day_section_totals(installation):
    """Return the (count, amount) of the sections received, sent, held and rejected."""
    (report,) = installation.run("end-of-day")
    assert report["reconciled"]
    sections = ("received", "sent", "held", "rejected")
    return [(report[name]["items"], report[name]["amount"]) for name in sections]


def test_a_check_is_sent_once_returned_and_redeposited(installation):
    original = process_letter(installation, "forward.x937")
    texts = send_letter(installation, "first.x937")
    (detail_record,) = select_records(texts, "25")
    # The routing number, the on-us field and the amount in cents.
    assert detail_record[18:57] == "123456780     5501234567/10440000231840"
    assert send_letter(installation, "second.x937") is None
    assert installation.export("--only", "accept") == []
    assert get_day_section_totals(installation) == [(1, "2318.40")] * 2 + [(0, "0.00")] * 2

    return_result = process_letter(installation, "return.x937", type="31")
    assert get_outcome(return_result) == ("reject", ["not_payable"])
    original_record = installation.stores.items.get(original["id"])
    assert (original_record.returned_by, original_record.result.reason_codes) == (
        return_result["id"],
        ["returned"],
    )
    assert original_record.is_result_published
    assert get_payments(installation.export("--only", "accept")) == [("adjustment", "-2318.40")]

    assert get_outcome(process_letter(installation, "redeposit.x937")) == ("accept", [])
    assert len(select_records(send_letter(installation, "third.x937"), "25")) == 1
    assert get_day_section_totals(installation) == [
        (2, "4636.80"),
        (1, "2318.40"),
        (0, "0.00"),
        (1, "2318.40"),
    ]


@home_only
def test_a_paid_check_is_a_reference_until_it_is_returned(installation):
    def enroll_cleared_checks(*options):
        return [
            reference["account"] for reference in installation.run("accounts", "learn", *options)
        ]

    process_letter(installation, "forward.x937")
    (overridden,) = installation.process(HANDWRITTEN, "--as-of", "2030-01-01")
    assert submit_decision(installation.desk, overridden["id"], accept=True).decision == "accept"
    assert enroll_cleared_checks("--clearing-days", "0") == []
    installation.export()
    assert enroll_cleared_checks() == []
    assert enroll_cleared_checks("--clearing-days", "0") == ["5501234567"]
    assert enroll_cleared_checks("--clearing-days", "0") == []
    process_letter(installation, "return.x937", type="31")
    assert (
        installation.run("accounts", "list") == enroll_cleared_checks("--clearing-days", "0") == []
    )


@home_only
@pytest.mark.parametrize("is_returned", [True, False])
def test_a_paid_check_is_in_the_account_history_until_it_is_returned_or_purged(
    installation, monkeypatch, is_returned
):
    monkeypatch.setattr(reference_learning, "TARGET_REFERENCE_COUNT", 1)
    installation.run("accounts", "enroll", PRINTED)
    item_id = process_letter(installation, "forward.x937")["id"]
    installation.export()
    assert installation.run("accounts", "learn", "--clearing-days", "0") == []
    check, references = (
        installation.stores.items.get(item_id).result.check,
        installation.stores.references,
    )
    assert [past_check.serial for past_check in references.list_history(check)] == [1044]
    if is_returned:
        process_letter(installation, "return.x937", type="31")
    else:
        purge.execute_purge(
            purge.plan_item_purge(installation.stores, [item_id]), installation.stores
        )
    assert (references.list_history(check), len(references.list_for_check(check))) == ([], 1)


@home_only
def test_one_return_permits_one_redeposit(installation):
    process_letter(installation, "forward.x937")
    process_letter(installation, "return.x937", type="31")
    assert get_outcome(process_letter(installation, "forward.x937")) == ("reject", ["returned"])
    (redeposit,) = installation.process(PRINTED)
    assert get_outcome(redeposit) == ("accept", [])
    process_letter(installation, "return.x937", type="31")
    resent = process_letter(installation, "return-again.x937", type="31")
    assert "return_unmatched" in get_outcome(resent)[1]
    assert installation.stores.items.get(redeposit["id"]).status == "accept"
    assert get_outcome(process_letter(installation, "again.x937")) == ("review", ["duplicate"])


@home_only
def test_a_rejected_check_is_returned_once_and_is_held_if_presented_again(installation):
    presented = process_letter(installation, "forward.x937")
    installation.run("lists", "set", "issued", installation.write_issued_file("stops.csv", True))
    assert send_letter(installation, "stopped.x937") is None
    assert send_letter(installation, "early.x937", "--returns") is None
    submit_decision(installation.desk, presented["id"], accept=False)
    (detail_record,) = select_records(send_letter(installation, "returns.x937", "--returns"), "31")
    # Routing, on-us, amount, reason C (stop payment), 2 addenda, G (has images), bundle date.
    assert detail_record[2:53] == "123456780     5501234567/10440000231840C02G20270104"
    assert send_letter(installation, "again.x937", "--returns") is None
    assert submit_decision(installation.desk, presented["id"], accept=True).decision == "reject"
    installation.run("lists", "clear", "issued")
    assert get_outcome(installation.process(PRINTED)[0]) == ("review", ["returned_before"])


@home_only
def test_a_return_without_a_serial_is_matched_only_if_exactly_one_check_fits(installation):
    def process_records(name, *on_us_fields, record_type="25"):
        items = (CashLetterItem(500, on_us=on_us, type=record_type) for on_us in on_us_fields)
        return installation.process(installation.write_file(name, build_cash_letter(*items)))

    originals = process_records("forward.x937", "55012/101", "55012/102", "66012/103")
    process_records("returns.x937", "55012/", "66012/", "77012/104", record_type="31")
    records = installation.stores.items.get_many(result["id"] for result in originals)
    assert [record.returned_by is not None for record in records] == [False, False, True]
    assert installation.run("end-of-day")[0]["other"]["unmatched_returns"]["items"] == 2
    # A copy of a file at another path is not a new presentment, so rejecting it sends no return.
    copies = process_records("copy.x937", "55012/101", "55012/102", "66012/103")
    submit_decision(installation.desk, copies[0]["id"], accept=False)
    assert send_letter(installation, "back.x937", "--returns") is None


@home_only
def test_scans_and_photographs_round_trip_through_an_outgoing_cash_letter(
    installation, monkeypatch, tmp_path
):
    expected_checks = [installation.process(path)[0]["check"] for path in (HANDWRITTEN, PHOTO)]
    installation.process(MISMATCH)
    assert send_letter(installation, "no-backs.x937", expected_status=1) is None
    profile_option = write_profile(
        installation, 'require_back = false\ncredit_record = 61\ncredit_account = "55-00123"'
    )
    # Character 4 of the file header is T for a test file.
    assert send_letter(installation, "test.x937", *profile_option, "--test")[0][4] == "T"
    texts = send_letter(installation, "day.x937", *profile_option)
    copy_texts = send_letter(installation, "copy.x937", *profile_option, "--id", "export-1")
    # Character 35 of the file header is Y for a resent file.
    assert (copy_texts[0][35], copy_texts[1:]) == ("Y", texts[1:])
    assert [count for count, _ in get_day_section_totals(installation)] == [3, 2, 1, 0]

    monkeypatch.setenv("TELLERLINE_HOME", str(tmp_path / "receiver"))
    results = installation.process(tmp_path / "day.x937")
    assert [get_outcome(result) for result in results] == [("accept", [])] * 4
    for result, check in zip(results[1::2], expected_checks, strict=True):
        for field in ("amount", "routing", "account", "serial"):
            values = result["source"]["record"][field], result["check"][field]["value"]
            assert values == (check[field]["value"],) * 2


@home_only
def test_a_table_export_is_sent_only_while_its_checks_are_unchanged(installation, command):
    def get_send_error():
        path = installation.directory / "outdated.x937"
        status, _, errors = command("send", path, *ROUTING_OPTIONS, "--id", "export-1")
        assert (status, path.exists()) == (2, False)
        return " ".join(errors.split())

    item_id = process_letter(installation, "forward.x937")["id"]
    installation.export()
    assert len(select_records(send_letter(installation, "day.x937", "--id", "export-1"), "25")) == 1
    correct_field(installation.desk, item_id, "amount", "2318.00")
    assert "is no longer accepted" in get_send_error()
    submit_decision(installation.desk, item_id, accept=True)
    assert "has been corrected" in get_send_error()
    submit_decision(installation.desk, item_id, accept=False)
    installation.export()
    assert "is no longer accepted" in get_send_error()


def assign_to_deposit(installation, *results):
    deposit = Deposit(id="d" * 32, account="5500123", balanced=True, status="accepted")
    for result in results:
        installation.stores.items.update_existing(
            result["id"],
            lambda record: record.model_copy(
                update={"item": record.item.with_result(deposit=deposit)}
            ),
        )


@home_only
def test_no_check_of_a_deposit_is_sent_if_one_of_them_cannot_be_sent(installation, monkeypatch):
    (first,), (second,) = installation.process(PRINTED), installation.process(HANDWRITTEN)
    assign_to_deposit(installation, first, second)
    profile_option, build_check = write_profile(installation), sending.build_forward_check

    def assert_nothing_is_sent(exit_status):
        assert (
            send_letter(installation, "day.x937", *profile_option, expected_status=exit_status)
            is None
        )
        record = installation.stores.items.get(first["id"])
        assert (record.exports, record.export_claim) == ([], None)

    def correct_during_send(*arguments):
        monkeypatch.setattr(sending, "build_forward_check", build_check)
        correct_field(installation.desk, second["id"], "payee", "Corner Shop")
        return build_check(*arguments)

    monkeypatch.setattr(sending, "build_forward_check", correct_during_send)
    assert_nothing_is_sent(1)
    assert_nothing_is_sent(0)
    submit_decision(installation.desk, second["id"], accept=True)
    installation.stores.results.delete(get_archive_key(second["id"]))
    assert_nothing_is_sent(1)


@home_only
def test_an_interrupted_send_neither_loses_nor_duplicates_a_check(installation, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    process_letter(installation, "forward.x937")
    path = installation.write_file("yesterday.x937", "unsent")
    for options in ((), ("--test",)):
        installation.run("send", path, *ROUTING_OPTIONS, *options, expected_status=2)
    assert path.read_text() == "unsent"
    for patch_target, function_name in (
        (sending.LetterWriter, "write_controls"),
        (type(path), "replace"),
        (export, "_confirm_claim"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(patch_target, function_name, raise_interrupt)
            send_letter(installation, "day.x937", expected_status=130)
    assert len(select_records(send_letter(installation, "day.x937"), "25")) == 1
    assert send_letter(installation, "next.x937") is None
    assert [entry["id"] for entry in installation.run("status")[0]["exports"]] == ["export-1"]


@pytest.mark.parametrize(
    ("options", "profile_toml", "message"),
    [
        ((), "bundle_size = 5", "Give --origin and --destination"),
        (
            ("--origin", "123456789"),
            "bundle_size = 5",
            "--origin fails the routing number's checksum",
        ),
        (ROUTING_OPTIONS, "bundle = 5", "bundle: there is no such setting"),
        ((), 'origin_name = "Caf\\u00e9"', "origin_name: must be printable ASCII"),
        ((), "origin = 123456780", "origin: must be a string of nine digits"),
    ],
)
def test_the_error_names_an_invalid_setting(command, tmp_path, options, profile_toml, message):
    (tmp_path / "bank.toml").write_text(profile_toml)
    status, _, errors = command(
        "send", tmp_path / "a", "--profile", tmp_path / "bank.toml", *options
    )
    assert status == 2 and message in errors


@pytest.fixture
def moov_reader(tmp_path):
    """The path of a program that calls moov's reader, built offline from Go's module cache."""
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    directory = shutil.copytree(ROOT / "tests/data/moov_reader", tmp_path / "moov_reader")
    (directory / "go.mod").write_text(f"module moov_reader\n\nrequire {MOOV_MODULE}\n")
    environment = os.environ | {"GOPROXY": "off", "GOSUMDB": "off", "GOTOOLCHAIN": "local"}
    build = subprocess.run(
        ["go", "build", "-mod=mod"], cwd=directory, env=environment, capture_output=True, text=True
    )
    if "GOPROXY=off" in build.stderr:
        pytest.skip(f"{MOOV_MODULE} is not in Go's module cache")
    assert build.returncode == 0, build.stderr
    return directory / "moov_reader"


@home_only
@pytest.mark.parametrize("options", [(), ("--returns",)])
def test_the_moov_library_parses_forward_and_return_letters(moov_reader, installation, options):
    presented = process_letter(installation, "forward.x937")
    if options:
        submit_decision(installation.desk, presented["id"], accept=False)
    send_letter(installation, "day.x937", *options)
    output = subprocess.check_output([moov_reader, installation.directory / "day.x937"], text=True)
    assert output.split() == ["1", "231840"]
