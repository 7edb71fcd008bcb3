"""Posting several checks to one invoice. Recognition is mocked with each check's X9 record."""

from collections import Counter

import pytest

from tellerline.domain.result import Check, Payee, Reading, RemittanceRow, Signed
from tellerline.ledger import indexes
from tellerline.operations import screening
from tellerline.pipeline import workers
from tellerline.rules.letter_records import fill_from_record
from tellerline_training.synthetic.letters import CashLetterItem
from tests.operations import correct_field, home_only, submit_decision
from tests.specimens import AS_OF, build_cash_letter

pytestmark = home_only


def read_as_payment(item):
    """Return `item` as a check whose stub pays invoice A17."""
    record, accepted_fields = item.result.source.record, {"confidence": 1, "accepted": True}
    check = Check(
        country="US",
        date=Reading(value=AS_OF, **accepted_fields),
        payee=Payee(value="Corner Shop", **accepted_fields),
        signed=Signed(value=True, **accepted_fields),
    )
    remittance = [RemittanceRow(invoice="A17", amount=record.amount)]
    return item.with_result(check=fill_from_record(check, record), remittance=remittance)


@pytest.fixture(autouse=True)
def mock_recognition(installation, monkeypatch):
    monkeypatch.setattr(workers, "_read_part", lambda part, _: list(map(read_as_payment, part)))
    set_open_balance(installation, "100.00")


def set_open_balance(installation, amount):
    payers_csv = (
        f"Customer,Invoice,Open balance,Bank account\nPat Example,A17,{amount},5501234567\n"
    )
    installation.run("lists", "set", "payers", installation.write_file("open.csv", payers_csv))


def process_payments(installation, first_serial, *amounts_in_cents):
    """Process one check for each of `amounts_in_cents`, and return their results."""
    items = (
        CashLetterItem(cents, on_us=f"5501234567/{serial}")
        for serial, cents in enumerate(amounts_in_cents, first_serial)
    )
    path = installation.write_file(f"{first_serial}.x937", build_cash_letter(*items))
    return installation.process(path, "--workers", "1")


def list_invoices(results):
    return [result["postings"][0]["invoice"] for result in results]


def export_invoices(installation):
    return [row["invoice"] for row in installation.export("--postings", "--only", "accept")]


@pytest.mark.parametrize("max_indexed_invoices", [0, 20])
def test_checks_are_posted_to_an_invoice_up_to_its_balance(
    installation, monkeypatch, max_indexed_invoices
):
    monkeypatch.setattr(indexes, "_MAX_INDEXED_INVOICES", max_indexed_invoices)
    results = process_payments(installation, 1101, 6000, 5000, 4000)
    assert list_invoices(results) == ["A17", None, "A17"]
    assert results[1]["postings"][0]["payer"] == "Pat Example"
    assert export_invoices(installation) == ["A17", "", "A17"]
    assert list_invoices(process_payments(installation, 1104, 100)) == [None]


def test_rejecting_a_check_lets_another_check_be_posted_to_its_invoice(installation):
    first, _ = process_payments(installation, 1101, 10000, 10000)
    submit_decision(installation.desk, first["id"], accept=False)
    assert export_invoices(installation) == ["A17"]


def test_the_export_posts_only_one_of_two_concurrent_payments_to_an_invoice(
    installation, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(screening, "sum_applied_cents", lambda *_: Counter())
        assert list_invoices(process_payments(installation, 1101, 10000, 10000)) == ["A17"] * 2
    assert sorted(export_invoices(installation)) == ["", "A17"]


def test_exported_checks_keep_their_postings_and_are_not_deducted_from_a_new_balance(installation):
    process_payments(installation, 1101, 6000)
    installation.export()
    set_open_balance(installation, "40.00")
    assert list_invoices(process_payments(installation, 1102, 4000)) == ["A17"]
    assert list_invoices(process_payments(installation, 1101, 6000)) == ["A17"]


@pytest.mark.parametrize("is_corrected", [False, True])
def test_repeating_or_correcting_a_paid_check_does_not_deduct_it_from_a_new_balance(
    installation, is_corrected
):
    (paid,) = process_payments(installation, 1101, 6000)
    installation.export()
    set_open_balance(installation, "40.00")
    process_payments(installation, 1102, 4000)
    if is_corrected:
        correct_field(installation.desk, paid["id"], "payee", "Corner Store")
    else:
        process_payments(installation, 1101, 6000)
    assert export_invoices(installation) == ["A17"]
