"""The detectors that compare a check's values with its account's history, and its storage."""

from datetime import date, timedelta
from decimal import Decimal
from types import SimpleNamespace

from tellerline.checks.layout import Layout
from tellerline.domain.result import Check, Payee, Reading
from tellerline.fraud.content import run_content_detectors
from tellerline.fraud.history import MAX_HISTORY_LENGTH, PastCheck
from tellerline.ledger.references import ReferenceRepository, get_account_id
from tellerline.storage.directory import DirectoryStore
from tellerline.storage.sqlite import SqliteRowStore

FIRST_DAY = date(2026, 1, 1)
LAYOUT = Layout(outline=[], lines={}, detection_scores={}, field_masses={})


def make_check(days, serial, amount="100.00", payee="Acme Supply"):
    values = {
        "date": str(FIRST_DAY + timedelta(days)),
        "serial": str(serial),
        "amount": amount,
        "routing": "123456780",
        "account": "55012",
    }
    readings = {
        name: Reading(value=value, confidence=1, accepted=True) for name, value in values.items()
    }
    return Check(country="US", payee=Payee(value=payee, confidence=1, accepted=True), **readings)


def measure_content(check, history):
    query, reference = (
        SimpleNamespace(check=c, layout=LAYOUT) for c in (check, make_check(0, 1000))
    )
    outputs = run_content_detectors(query, [reference], list(map(PastCheck.from_check, history)))
    return {name: value for output in outputs.values() for name, value in output.measures.items()}


REGULAR_HISTORY = [make_check(days, 1000 + 10 * days) for days in range(10, 100, 10)]


def test_a_serial_is_compared_with_the_trend_of_the_history():
    assert measure_content(make_check(200, 3000), REGULAR_HISTORY)["trend_error"] == 0
    assert measure_content(make_check(200, 1500), REGULAR_HISTORY)["trend_error"] > 1


def test_an_amount_is_more_unusual_for_an_account_with_steady_amounts():
    varied_history = [make_check(0, 1000, amount) for amount in ("2.00", "5000.00") * 5]
    query = make_check(100, 2000, "3000.00")
    scores = [
        measure_content(query, history)["z_score"] for history in (REGULAR_HISTORY, varied_history)
    ]
    assert scores[0] > 3 > 1.5 > scores[1]


def test_a_new_payee_has_high_surprisal_only_if_the_account_has_regular_payees():
    varied_history = [
        make_check(0, 1000, payee=name) for name in ("Bob Ray", "City Water", "Dr Quill")
    ]
    unfamiliar, misread = (
        make_check(100, 2000, payee=name) for name in ("Zed Fox", "Acrne Supply")
    )
    assert measure_content(unfamiliar, REGULAR_HISTORY)["surprisal"] > 2
    assert measure_content(unfamiliar, varied_history)["surprisal"] == 0
    assert measure_content(misread, REGULAR_HISTORY)["is_new"] == 0


def test_the_history_keeps_the_latest_checks_of_an_account_with_references(tmp_path):
    rows = SqliteRowStore(tmp_path / "ledger.db")
    repository, check = ReferenceRepository(DirectoryStore(tmp_path), rows), make_check(0, 0)
    repository.add_to_history("first", FIRST_DAY, check)
    assert repository.list_history(check) == []
    # A row of the first release has no history field.
    key = f"account#{get_account_id('123456780', '55012')}"
    rows.compare_and_swap(key, {"format": "1", "references": "[]"}, 0)
    for days in [*range(MAX_HISTORY_LENGTH + 2), 5, 0]:
        repository.add_to_history(
            f"item{days}", FIRST_DAY + timedelta(days), make_check(days, days)
        )
    repository.remove_from_history("item2", check)
    history = repository.list_history(check)
    assert [past.serial for past in history] == [*range(MAX_HISTORY_LENGTH + 1, 2, -1)]
    assert history[-1] == PastCheck(3, date(2026, 1, 4), Decimal("100.00"), "Acme Supply")
