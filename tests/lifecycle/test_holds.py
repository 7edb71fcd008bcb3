"""A hold ends only by a reviewer's override, or by a list change that removes its cause."""

import json

from tellerline.ledger.outbox import get_result_key
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import (
    correct_field,
    get_outcome,
    get_payments,
    home_only,
    stack_only,
    submit_decision,
)
from tests.specimens import PRINTED, build_cash_letter

STOP_PAYMENT_OUTCOME = ("review", ["issued_void"])
WATCH_LIST_OUTCOME = ("review", ["watchlist_payee"])


def set_watch_list(installation, *names):
    installation.run(
        "lists", "set", "watchlist", installation.write_file("w.txt", "\n".join(names))
    )


def test_a_stop_payment_hold_persists_on_a_repeat_without_the_issued_file(installation):
    stopped_path = installation.write_issued_file("stopped.csv", is_stopped=True)
    assert (
        get_outcome(installation.process(PRINTED, "--issued", stopped_path)[0])
        == STOP_PAYMENT_OUTCOME
    )
    assert get_outcome(installation.process(PRINTED)[0]) == STOP_PAYMENT_OUTCOME
    assert (installation.run("rescreen"), installation.export("--only", "accept")) == ([], [])
    unstopped_path = installation.write_issued_file("released.csv", is_stopped=False)
    assert list(map(get_outcome, installation.run("rescreen", "--issued", unstopped_path))) == [
        ("accept", [])
    ]


@home_only
def test_a_hold_persists_on_a_repeat_with_different_options(installation):
    policy_path = installation.write_file("policy.toml", "amount_limit = 5")
    expected = "review", {"amount_over_limit", "post_dated"}
    for options in (("--policy", policy_path, "--as-of", "2026-12-01"), ()):
        decision, codes = get_outcome(installation.process(PRINTED, *options)[0])
        assert (decision, set(codes)) == expected


def test_a_watch_list_override_is_recorded_and_applies_only_to_the_matched_entry(installation):
    set_watch_list(installation, "Northern Gas Co")
    (held,) = installation.process(PRINTED)
    submit_decision(installation.desk, held["id"], accept=True)
    stored_result = json.loads(installation.stores.results.read(get_result_key(held["id"])).data)
    assert (get_outcome(stored_result), stored_result["overridden"]) == (
        ("accept", []),
        held["reasons"],
    )
    set_watch_list(installation, "Northern Gas Co", "Ivan Sidorov")
    assert installation.run("rescreen") == []
    set_watch_list(installation, "Northern Gas Co", "Pat Example")
    assert list(map(get_outcome, installation.run("rescreen"))) == [("review", ["watchlist_payer"])]
    (found_item,) = installation.run("find", "--serial", "1044")
    assert [(entry["cause"], entry["decision"]) for entry in found_item["decisions"]] == [
        ("process", "review"),
        ("review", "accept"),
        ("rescreen", "review"),
    ]


@home_only
def test_keying_another_payee_does_not_clear_a_watch_list_hit(installation):
    set_watch_list(installation, "Northern Gas Co")
    (held,) = installation.process(PRINTED)
    corrected = correct_field(installation.desk, held["id"], "payee", "Corner Shop")
    assert "watchlist_payee" in corrected.reason_codes


def test_a_stop_payment_that_arrives_after_acceptance_is_applied_by_rescreen(installation):
    issued_path = installation.write_issued_file("issued.csv", is_stopped=False)
    assert installation.process(PRINTED, "--issued", issued_path)[0]["decision"] == "accept"
    installation.run(
        "lists", "set", "issued", installation.write_issued_file("s.csv", is_stopped=True)
    )
    assert list(map(get_outcome, installation.run("rescreen"))) == [STOP_PAYMENT_OUTCOME]
    assert installation.export("--only", "accept") == []


def test_a_name_that_is_listed_after_acceptance_is_screened_at_export(installation):
    installation.process(PRINTED)
    set_watch_list(installation, "Northern Gas Co")
    (row,) = installation.export()
    assert (row["decision"], row["reasons"]) == ("review", "watchlist_payee")
    set_watch_list(installation, "Ivan Sidorov")
    assert list(map(get_outcome, installation.run("rescreen"))) == [("accept", [])]
    assert get_payments(installation.export()) == [("accept", "2318.40")]


def test_the_watchlist_option_applies_in_addition_to_the_standing_watch_list(installation):
    set_watch_list(installation, "Northern Gas Co")
    watch_list_path = installation.write_file("given.txt", "Pat Example")
    (result,) = installation.process(PRINTED, "--watchlist", watch_list_path)
    assert sorted(get_outcome(result)[1]) == ["watchlist_payee", "watchlist_payer"]
    assert result["lists"].keys() == {"watchlist", "standing_watchlist"}


@stack_only
def test_each_decision_change_emits_exactly_one_event(installation):
    installation.process(PRINTED)
    set_watch_list(installation, "Northern Gas Co")
    for _ in range(2):
        assert get_outcome(installation.process(PRINTED)[0]) == WATCH_LIST_OUTCOME
    installation.run("lists", "clear", "watchlist")
    installation.run("rescreen")
    details = [event["detail"] for event in installation.stack.receive_events()]
    assert [(detail["sequence"], detail["decision"]) for detail in details] == [
        (1, "accept"),
        (2, "review"),
        (3, "accept"),
    ]


@home_only
def test_the_x9_record_of_a_check_without_an_image_is_screened_against_the_issued_file(
    installation,
):
    issued_csv = "Serial,Amount,Stop\n1101,5.00,yes\n1102,5.00,no\n"
    installation.run("lists", "set", "issued", installation.write_file("issued.csv", issued_csv))
    items = (CashLetterItem(500, on_us=f"5501234567/{serial}") for serial in (1101, 1102, 1103))
    results = installation.process(installation.write_file("day.x937", build_cash_letter(*items)))
    assert [get_outcome(result)[1] for result in results] == [
        ["image_unreadable", "issued_void"],
        ["image_unreadable"],
        ["image_unreadable", "not_issued"],
    ]


@home_only
def test_a_stop_payment_on_the_x9_records_serial_applies_even_if_the_image_serial_differs(
    installation,
):
    issued_path = installation.write_file("issued.csv", "Serial,Amount,Stop\n1045,2318.40,yes\n")
    letter = build_cash_letter(
        CashLetterItem(231840, PRINTED.read_bytes(), on_us="5501234567/1045")
    )
    (result,) = installation.process(
        installation.write_file("a.x937", letter), "--issued", issued_path
    )
    assert "issued_void" in get_outcome(result)[1]
