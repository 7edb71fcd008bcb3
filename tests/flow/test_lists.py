"""Watch lists, positive pay and the names commands."""

from decimal import Decimal

import pytest

import tellerline
from tellerline.domain.lists import IssuedCheck, IssuedList
from tellerline.domain.result import Check, Payee, Reading
from tellerline.names.model import NamesModel
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline.rules.positive_pay import PositivePay
from tests.specimens import AS_OF, PRINTED, get_reason_codes

ISSUED_FILE_HEADER = "account,serial,amount,payee,void\n"


@pytest.fixture
def process_with_list(tmp_path):
    def write_and_process(kind, text, name="list.csv"):
        (tmp_path / name).write_text(text)
        return tellerline.process(PRINTED, as_of=AS_OF, **{kind: tmp_path / name})[0]

    return write_and_process


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("005501234567,1044,2318.40,Northern Gas Co.,", []),
        ("5501234567,1045,2318.40,Northern Gas Co.,", ["not_issued"]),
        ("5501234568,1044,2318.40,Northern Gas Co.,", ["not_issued"]),
        ("5501234567,1044,2318.40,Northern Gas Co.,Y", ["issued_void"]),
        ("5501234567,1044,318.40,Northern Gas Co.,", ["issued_amount_mismatch"]),
        ("5501234567,1044,2318.40,Southern Gas Company,", ["issued_payee_mismatch"]),
        ("5501234567,1044,2318.40,Northern,", ["issued_payee_mismatch"]),
    ],
)
def test_a_check_is_compared_with_its_issued_row(process_with_list, row, expected):
    result = process_with_list("issued", ISSUED_FILE_HEADER + row)
    assert [
        code for code in get_reason_codes(result) if code != "payee_unsure" or not expected
    ] == expected
    assert result.decision == ("review" if expected else "accept")


def test_positive_pay_reasons_depend_on_the_confidence_of_the_account_and_payee():
    issued = IssuedList(
        rows=[IssuedCheck("5501234567", "1044", Decimal("20.00"), "Northern Gas", False)]
    )
    positive_pay = PositivePay(
        issued, NamesModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "names"))
    )

    def verify_check(is_account_accepted, payee_confidence):
        check = Check(
            country="US",
            account=Reading(value="5501234561", confidence=0.8, accepted=is_account_accepted),
            serial=Reading(value="1044", confidence=1, accepted=True),
            amount=Reading(value="20.00", confidence=1, accepted=True),
            payee=Payee(value="Ann Lee", confidence=payee_confidence, accepted=False),
        )
        return [reason.code for reason in positive_pay.verify_check(check)[1]]

    assert verify_check(True, 0.8) == ["not_issued"]
    assert verify_check(False, 0.8) == ["issued_payee_mismatch"]
    assert verify_check(False, 0.01) == ["payee_unsure"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("NORTHERN GAS CO LTD", ["watchlist_payee"]),
        ("EXAMPLE, Patrick", ["watchlist_payer"]),
        ("Eastern Shipping Company", []),
    ],
)
def test_a_watch_list_screens_payee_and_payer(process_with_list, name, expected):
    result = process_with_list("watchlist", f"Someone Else\n{name}\n", "list.txt")
    assert get_reason_codes(result) == expected
    assert all(name in reason.message for reason in result.reasons)


def test_the_first_row_of_a_list_without_a_heading_is_read_as_a_name(process_with_list):
    names = ["Northern Gas Company", "Ivan Petrov", "Business Partners Ltd", "Ann Lee"]
    assert get_reason_codes(process_with_list("watchlist", "\n".join(names))) == ["watchlist_payee"]


def test_a_stop_payment_in_the_notes_column_holds_the_check(process_with_list):
    text = "Check No,Amount,Party Name,Notes\n1044,2318.40,Northern Gas Co.,Stopped 12/30\n"
    assert "issued_void" in get_reason_codes(process_with_list("issued", text))


def test_an_empty_list_is_refused_and_a_corrupt_standing_list_fails_the_item(
    command, tmp_path, home
):
    (tmp_path / "good.txt").write_text("Pat Example\n")
    (tmp_path / "empty.txt").touch()
    assert command("lists", "set", "watchlist", tmp_path / "good.txt")[0] == 0
    assert command("lists", "set", "watchlist", tmp_path / "empty.txt")[0] == 2
    assert [
        (change["rows"], change["current"]) for change in command("lists", "show", "--json")[1]
    ] == [(1, True)]
    (list_path,) = (home / "lists/watchlist").iterdir()
    list_path.write_text('{"rows": []}')
    (result,) = tellerline.process(PRINTED, as_of=AS_OF)
    assert (result.decision, result.processed) == ("review", False)
    assert "missing or damaged" in result.reasons[0].message


def test_the_names_commands_match_pairs_and_list_aliases(command, tmp_path):
    (tmp_path / "pairs.tsv").write_text(
        'id\ta\tb\n1\t"CA" Gas\tCalifornia Gas\n2\tLocal 32\tLocal 23\n'
    )
    status, (matching_pair, different_pair), _ = command(
        "names", "match", "--pairs", tmp_path / "pairs.tsv", "--json"
    )
    assert (status, matching_pair["a"], matching_pair["b"]) == (0, '"CA" Gas', "California Gas")
    assert different_pair["probability"] < 0.5 < matching_pair["probability"]
    assert command("names", "match", "Local 32", "Local 23", "--json")[1] == [different_pair]
    assert tellerline.match_names("Local 32", "Local 23") == pytest.approx(
        different_pair["probability"], abs=1e-5
    )
    assert command("names", "match", "alone")[0] == 2
    assert "Internal Revenue Service" in command("names", "aliases", "IRS")[1]


def test_train_names_ranks_keyed_spellings_first_among_aliases(command, tmp_path):
    (tmp_path / "keyed.txt").write_text("Harbor Light Books\n" * 3 + "Harbor Light Bookks\n" * 2)
    assert command("train", "names", tmp_path / "keyed.txt", "--promote")[0] == 0
    assert tellerline.aliases("Harbor Light Books")[0] == "Harbor Light Bookks"
