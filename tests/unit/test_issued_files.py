"""Reading files of issued checks: the payer's lists that positive pay compares checks with."""

from decimal import Decimal

import openpyxl
import pytest

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import IssuedCheck, IssuedList
from tellerline.lists.issued_files import read_issued_list

EXPECTED_CHECKS = [
    IssuedCheck("123456", "1044", Decimal("1234.50"), "Café, Inc.", False),
    IssuedCheck("123456", "1045", None, "", True),
]
VOID_CHECK = IssuedCheck("", "7", None, "", True)
ISSUED_CHECK = IssuedCheck("", "7", Decimal("5.00"), "Bob", False)


@pytest.fixture
def read_checks(tmp_path):
    def read_content(text, file_name="list.csv", encoding="utf-8"):
        (tmp_path / file_name).write_bytes(text.encode(encoding))
        return read_issued_list([tmp_path / file_name]).rows

    return read_content


@pytest.mark.parametrize(
    "text",
    [
        "account,serial,amount,payee,date,void\n"
        '123456,1044,1234.50,"Café, Inc.",2026-12-31,\n'
        "123456,1045,9.00,Bob,2026-12-31,yes\n",
        "Check register\n"
        "\n"
        "Check #;Acct No.;Issue Date;Payee Name;AMOUNT (USD);Status\n"
        "001044;00012-3456;31.12.2026;Café, Inc.;1.234,50;Issued\n"
        "1045;123456;;;;Voided\n"
        ";;;;1.234,50;\n",
        "Num\tName\tAmount\tAccount\n"
        "1044.0\tCafé, Inc.\t($1,234.50)\t'0123456\n"
        "1045\tBob\t-9\t123456\n"
        "1045\t**VOID**\t0\t123456\n"
        "Total\t\t-1243.50\t\n",
        "Serial No\tCheque No\tA/C No\tParty Name\tAmount (cents)\tMemo\r\n"
        '1\t1044\t123456\t"Café, Inc."\t123450\t"12"" pipe"\r\n'
        '2\t1045\t123456\tBob\t900\t"Lost in mail\nVOID"\r\n',
        "Account Name|Account Number|Warrant Number|Payable To|Issue Amt|Issue/Void\n"
        "Payroll 2|123456|1044|Café, Inc.|1234.5|I\n"
        "Payroll 2|123456|1045|Bob|9|V\n",
    ],
    ids=["clean", "report", "register", "spreadsheet", "bank"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_exports_of_accounting_programs_give_the_same_checks(read_checks, text, encoding):
    assert read_checks(text, "list.txt", encoding) == EXPECTED_CHECKS


def test_an_issued_list_serializes_amounts_as_json_strings():
    stored = (
        '{"format":1,"rows":[["123456","1044","1234.50","Café, Inc.",false],'
        '["123456","1045","","",true]]}'
    )
    assert IssuedList(rows=EXPECTED_CHECKS).model_dump_json() == stored
    assert IssuedList.model_validate_json(stored).rows == EXPECTED_CHECKS


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Type", "Void"),
        ("Type", "Stop Payment"),
        ("Record Type", "S"),
        ("Issue Code", "V"),
        ("Action", "Delete"),
        ("Action", "Cancel issue"),
        ("Status", "Stop Pay"),
        ("Status", "Spoiled"),
        ("Stop Payment", "Y"),
        ("Void Date", "1/2/2027"),
        ("Voided By", "Ann"),
        ("Memo", "VOID: lost"),
        ("Memo", "Lost in mail - VOID"),
        ("Memo", "Rent (voided 1/2)"),
        ("Memo", "Wrong amount. Check was cancelled."),
        ("Notes", "Stopped 12/30"),
        ("Notes", "stop pmt placed per Ann"),
        ("Comment", "STOP"),
        ("Comment", "Duplicate; do not pay"),
        ("Anything", "S"),
        ("Deleted", "Yes"),
        ("Active", "N"),
        ("Type", "Hold"),
        ("Payee Line 2", "c/o Ann VOID"),
        ("", "V"),
    ],
)
def test_a_void_is_detected_in_any_column(read_checks, heading, cell):
    assert read_checks(f"Num,Name,Amount,{heading}\n7,Bob,5,{cell}\n") == [VOID_CHECK]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Action", "C"),
        ("Action", "R"),
        ("Action", "Modify"),
        ("Record Type", "D"),
        ("Transaction Code", "370"),
        ("Status", "C"),
        ("Void", "maybe"),
        ("Anything", "X"),
        ("Memo", "Replaces voided check 6"),
        ("Memo", "Bank asked to put a stop on it"),
        ("Memo", "Lost in mail"),
        ("Notes", "not void"),
        ("Notes", "S/P 12/30"),
        ("Vendor Notes", "put a stop on it"),
        ("Notes", "replaced by 9"),
    ],
)
def test_an_ambiguous_void_indicator_is_refused_with_its_line_and_value(read_checks, heading, cell):
    with pytest.raises(UsageError, match=f"line 2: the {heading.lower()} '{cell}'"):
        read_checks(f"Num,Name,Amount,{heading}\n7,Bob,5,{cell}\n")


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Memo", "Bus stop shelter"),
        ("Memo", "Void after 90 days"),
        ("Memo", "Stop & Shop gift cards"),
        ("Memo", "Cancellation fee"),
        ("Memo", "Invoice total"),
        ("Memo,Void", "Replaces voided check 6,no"),
        ("Type", "Bill Pmt -Check"),
        ("Transaction Type", "Check"),
        ("Action", "A"),
        ("Clr", "C"),
        ("Active,Code,Void After", "Y,6100,2027-06-01"),
        ("State,Zip Code,Mail Stop", "SC,29401,12"),
        ("Void Date", "N/A"),
    ],
)
def test_values_that_only_resemble_void_indicators_do_not_void_a_check(
    read_checks, headings, cells
):
    assert read_checks(f"Num,Name,Amount,{headings}\n7,Bob,5,{cells}\n") == [ISSUED_CHECK]


@pytest.mark.parametrize("payee", ["Stop & Shop", "One Stop Auto", "Full Stop Press"])
def test_a_payee_may_have_stop_in_its_name(read_checks, payee):
    assert read_checks(f"Num,Name,Amount\n7,{payee},5\n")[0].payee == payee


@pytest.mark.parametrize(
    ("text", "file_name"),
    [
        ("Num,Name,Amount\n7,Bob,5\n7,Bob,-5\n", "list.csv"),
        ("Num,Name,Amount,Void,Stop Payment\n7,Bob,5,N,Y\n", "list.csv"),
        ("Num,Name,Amount,Void,Memo\n7,Bob,5,N,VOID\n", "list.csv"),
        ("Account,Num,Name,Amount,Print Status,Status\nChecking,7,Bob,5,Printed,Voided", "a.csv"),
        ("Voided Checks Report\nNum,Name,Amount\n7,Bob,5\n", "list.csv"),
        ("Num,Name,Amount\n7,Bob,5\n", "stop_payments_2027.csv"),
    ],
)
def test_any_void_indicator_overrides_an_issued_status(read_checks, text, file_name):
    assert read_checks(text, file_name) == [VOID_CHECK]


@pytest.mark.parametrize(
    "title",
    [
        "StopPayments",
        "Stop payments Jan 2027",
        "Stop payments as of 01-04-2027",
        "stop_orders",
        "VoidedChecks",
        "stops - Copy",
        "void_log",
        "stoppay",
        "Voids & stops",
    ],
)
def test_a_void_file_name_or_title_voids_every_row(read_checks, title):
    assert read_checks("Num,Name,Amount\n7,Bob,5\n", f"{title}.csv") == [VOID_CHECK]
    assert read_checks(f"{title}\nNum,Name,Amount,Status\n7,Bob,5,Active\n") == [VOID_CHECK]


@pytest.mark.parametrize(
    "title", ["Acme stop payments", "achstops", "checks_and_voids", "Do not pay", "LostChecks"]
)
@pytest.mark.parametrize(
    ("heading", "cell"), [("Memo", "Rent"), ("Status", ""), ("Status", "Active"), ("Action", "Add")]
)
def test_an_ambiguous_title_is_refused_without_an_explicit_status(
    read_checks, title, heading, cell
):
    with pytest.raises(UsageError, match=f"line 2: the name or title '{title}' .* headed Void"):
        read_checks(f"Num,Name,Amount,{heading}\n7,Bob,5,{cell}\n", f"{title}.csv")


@pytest.mark.parametrize(
    ("heading", "issued_cell", "void_cell"),
    [("Status", "Issued", "Void"), ("Void", "no", "yes"), ("Void", "", "yes"), ("Code", "I", "V")],
)
def test_an_explicit_status_overrides_an_ambiguous_title(
    read_checks, heading, issued_cell, void_cell
):
    text = f"Num,Name,Amount,{heading}\n7,Bob,5,{issued_cell}\n8,Al,6,{void_cell}\n"
    assert [check.void for check in read_checks(text, "checks_and_voids.csv")] == [False, True]


def test_an_issued_status_under_a_void_title_is_refused(read_checks):
    with pytest.raises(UsageError, match=r"line 2: .* marked as issued, .* 'voids' means"):
        read_checks("Num,Name,Amount,Status\n7,Bob,5,Issued\n", "voids.csv")


@pytest.mark.parametrize("title", ["Christopher Ltd", "ChecksToPrint", "Void after 90 days"])
def test_a_title_that_only_resembles_a_void_title_is_ignored(read_checks, title):
    assert read_checks(f"{title}\nNum,Name,Amount\n7,Bob,5\n") == [ISSUED_CHECK]


def test_a_sheet_title_applies_to_its_own_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for title, status in (("Issued and voided", "Issued"), ("Stops", None)):
        sheet = workbook.create_sheet(title)
        sheet.append(["Num", "Amount", "Status"])
        sheet.append([len(workbook.worksheets), 5, status])
    workbook.remove(workbook.active)
    workbook.save(tmp_path / "list.xlsx")
    assert [row.void for row in read_issued_list([tmp_path / "list.xlsx"]).rows] == [False, True]


@pytest.mark.parametrize(
    ("void_amount", "status"), [("0.00", "Issued"), ("0.00", ""), ("", ""), ("9", "Issued")]
)
def test_a_void_row_does_not_determine_the_sign_of_payments(read_checks, void_amount, status):
    text = f"Num,Amount,Name,Status\n6,{void_amount},Al,Void\n7,-5,Bob,{status}\n"
    assert read_checks(text) == [VOID_CHECK._replace(serial="6"), ISSUED_CHECK]


def test_a_stop_without_an_account_voids_the_serial_in_every_account(tmp_path):
    (tmp_path / "a.csv").write_text("Account,Num,Name,Amount\n12,7,Bob,5\n")
    (tmp_path / "b.csv").write_text("Num,Amount,Action\n7,5,Stop\n")
    rows = read_issued_list([tmp_path / "a.csv", tmp_path / "b.csv"]).rows
    assert [(row.account, row.void) for row in rows] == [("12", True), ("", True)]


def test_each_skipped_row_is_reported_with_its_cause(read_checks, caplog):
    lines = ["December", "Num,Name,Amount", "EFT,Al,9", "Num,Name,Amount", "7,Bob,5"]
    assert read_checks("\n".join([*lines, ",Report Total,5", "1/2/2027 10:00"])) == [ISSUED_CHECK]
    assert sorted(message.partition("skipped ")[2] for message in caplog.messages) == [
        "1 row (line 1): above the headings.",
        "1 row (line 3): not a payment by check.",
        "1 row (line 4): the headings are repeated.",
        "2 rows (lines 6, 7): a total, or no check number, at the end.",
    ]


def test_a_workbook_is_read_from_every_visible_sheet(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    workbook.active.append(["Exported in 2027"])
    sheet, hidden_sheet = workbook.create_sheet(), workbook.create_sheet("Old")
    hidden_sheet.sheet_state = "hidden"
    hidden_sheet.append([1, 2])
    for row in (
        ["December"],
        ["Account", "Serial", "Amount", "Payee", "Void"],
        [123456, 1044, 1234.4999999999998, "Café, Inc.", False],
        [123456.0, "1045", None, None, True],
    ):
        sheet.append(row)
    workbook.save(tmp_path / "issued.dat")
    assert read_issued_list([tmp_path / "issued.dat"]).rows == EXPECTED_CHECKS
    assert "sheet 'Old': skipped 1 row (line 1): the sheet is hidden" in caplog.text


@pytest.mark.parametrize("cell", [1044, "Check 1044 was stopped"])
def test_a_sheet_without_headings_is_refused_if_it_may_contain_a_check_number(tmp_path, cell):
    workbook = openpyxl.Workbook()
    for row in (["Serial", "Amount"], [1044, 5]):
        workbook.active.append(row)
    workbook.create_sheet("Notes").append([cell])
    workbook.save(tmp_path / "issued.xlsx")
    with pytest.raises(UsageError, match="sheet 'Notes' has no row of headings"):
        read_issued_list([tmp_path / "issued.xlsx"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("serial,amount\n", "no checks"),
        ("serial,payee\n1,Bob\n", "no row of headings with 'serial' and 'amount'"),
        ("serial,amount,recipient\n1,5,Bob\n", "no column headed 'payee'"),
        ("serial,amount,\n1,5,Bob\n", "no column headed 'payee'"),
        ("serial,amount,payee\n1,5,\n", "line 2: the payee is empty"),
        ("serial,amount\n1,1.2E+03\n", "line 2: the amount"),
        ("serial,amount\n1,1.234\n", "line 2: the amount '1.234' is unclear"),
        ("serial,amount\n1,12.345\n2,1\n", "line 2: the amount"),
        ("serial,amount in cents\n1,12.50\n", "line 2: the amount .* cents"),
        ("serial,amount,account\n1,5,1.23E+11\n", "line 2: the account .* rounded"),
        ("serial,amount,account\n1,5,XXXX1234\n", "line 2: the account"),
        ("serial,amount\n1,5\n1,6\n", "line 3: this check has another amount .* line 2"),
        ("serial,amount\n1,5\nNote: check 1 was stopped\n", "line 3: the serial"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(read_checks, text, cause):
    with pytest.raises(UsageError, match=cause):
        read_checks(text)


@pytest.mark.parametrize("amount", ["5,-", "5.-", "5/-", "5,-- €"])
def test_a_dash_for_zero_cents_is_not_a_negative_sign(read_checks, amount):
    text = f"serial;amount;payee\n5;1,00;Al\n6;2,00;Di\n7;{amount};Bob\n"
    assert read_checks(text)[-1] == ISSUED_CHECK


def test_a_dash_between_digits_is_an_error(read_checks):
    with pytest.raises(UsageError, match="'12-50' is unclear"):
        read_checks("serial,amount,payee\n7,12-50,Bob\n")


@pytest.mark.parametrize("heading", ["MI", "Middle Initial", "Middle name"])
def test_the_initial_v_does_not_void_a_check(read_checks, heading):
    assert read_checks(f"serial,amount,payee,{heading}\n7,5.00,Bob,V\n") == [ISSUED_CHECK]
