"""Parsing of the code (MICR) line. ⑆ is the transit symbol, ⑈ on-us, ⑇ amount and ⑉ a dash."""

import pytest

from tellerline.checks.grammars.check_digits import is_valid_routing
from tellerline.checks.grammars.code_line import read_code_line, split_code_line
from tellerline.domain.countries import COUNTRIES, get_country
from tellerline.domain.errors import UsageError
from tests.specimens import build_slots

US = COUNTRIES["US"]


@pytest.mark.parametrize(
    ("line", "printed_number", "account", "serial", "cents"),
    [
        pytest.param(
            "⑆123456780⑆ 5501234567⑈ 1041", "1041", "5501234567", "1041", None, id="personal"
        ),
        pytest.param(
            "⑆123456780⑆ 5501234567⑈ 1041",
            None,
            "5501234567",
            "1041",
            None,
            id="personal, number unread",
        ),
        pytest.param(
            "⑈001041⑈ ⑆123456780⑆ 5501234567⑈",
            "1041",
            "5501234567",
            "001041",
            None,
            id="serial before routing",
        ),
        pytest.param(
            "⑈001041⑈ 4⑆123456780⑆ 5501234567⑈",
            None,
            "5501234567",
            "001041",
            None,
            id="external processing code",
        ),
        pytest.param(
            "⑆123456780⑆ 1041 5501234567⑈",
            "1041",
            "5501234567",
            "1041",
            None,
            id="serial, a space, account",
        ),
        pytest.param(
            "⑆123456780⑆0211⑉1234⑉56789⑈",
            "211",
            "123456789",
            "0211",
            None,
            id="serial, a dash, account",
        ),
        pytest.param(
            "⑆123456780⑆ 1041⑈5501234567⑈",
            "1041",
            "5501234567",
            "1041",
            None,
            id="serial, on-us, account",
        ),
        pytest.param(
            "⑆123456780⑆ 550 12⑉345 67⑈ 1041",
            "1041",
            "5501234567",
            "1041",
            None,
            id="spaces and dashes",
        ),
        pytest.param(
            "⑆123456780⑆ 5501234567⑈ 1041 22", "1041", "5501234567", "1041", None, id="process code"
        ),
        pytest.param(
            "⑆123456780⑆ 5501234567⑈10 1041", "1041", "5501234567", "1041", None, id="code, serial"
        ),
        pytest.param(
            "⑆123456780⑆ 1041⑈ 5501234567", "1041", "5501234567", "1041", None, id="account last"
        ),
        pytest.param(
            "⑆123456780⑆ 5501234567⑈ 1041 ⑇0000014275⑇",
            "1041",
            "5501234567",
            "1041",
            14275,
            id="amount field",
        ),
        pytest.param(
            "⑆123456780⑆ 1041 234567⑈ 1041",
            "1041",
            "1041234567",
            "1041",
            None,
            id="account starts like serial",
        ),
        pytest.param(
            "⑆1234 56780⑆ ⑈5501234567⑈ 1041",
            "1041",
            "5501234567",
            "1041",
            None,
            id="stray space and on-us",
        ),
    ],
)
def test_each_us_layout_is_split_into_account_serial_and_amount(
    line, printed_number, account, serial, cents
):
    parts = split_code_line(line, US, printed_number)
    assert (parts.routing, parts.account, parts.serial, parts.cents) == (
        "123456780",
        account,
        serial,
        cents,
    )
    assert parts.is_unambiguous


@pytest.mark.parametrize(
    ("line", "printed_number"),
    [
        ("⑆123456780⑆ 1041 5501234567⑈", None),
        ("⑆123456780⑆ 1041 5501234567⑈", "1047"),
        ("⑆123456780⑆ 1041⑉5501234567⑈", "1047"),
        ("⑆123456780⑆ 10415501234567⑈", "1041"),
        ("⑆123456780⑆ 550123", "1041"),
        ("⑈001041⑈ ⑆123456780⑆ 1041 5501234567⑈", "1041"),
        ("⑆123456780⑆ 5501234567⑈ 1044", "104"),
        ("⑆123456780⑆ 1041 5501234567⑈ 123", None),
        ("⑆123456780⑆ 1041⑈ 5501234567", None),
        ("⑆12345678⑆ 5501234567⑈ 1041", "1041"),
    ],
)
def test_a_line_with_several_possible_splits_is_ambiguous(line, printed_number):
    assert not split_code_line(line, US, printed_number).is_unambiguous


@pytest.mark.parametrize(
    ("country_code", "line", "expected"),
    [
        ("CA", "⑈184⑈ ⑆12345⑉004⑆ 70⑉5555⑈", ("12345004", "705555", "184")),
        ("IN", "⑈012345⑈ 400002001⑆ 123456⑈ 31", ("400002001", "123456", "012345")),
        ("GB", "⑈100123⑈ 20⑉4567⑆ 12345678⑈ 02", ("204567", "12345678", "100123")),
        ("IE", "⑈500123⑈ 90⑉1234⑆ 12345678⑈", ("901234", "12345678", "500123")),
        ("AU", "⑈000123⑈ 062⑉000⑆ 1234⑉5678⑈", ("062000", "12345678", "000123")),
        ("SG", "⑈300123⑈7171⑉001⑆0012345678⑈", ("7171001", "0012345678", "300123")),
        ("MY", "⑈12⑈300123⑈27⑉14011⑆1234567890⑈", ("2714011", "1234567890", "300123")),
        (
            "FR",
            "¦1234567 ¦075000003908¦ 123456789012¦",
            ("075000003908", "123456789012", "1234567"),
        ),
    ],
)
def test_code_lines_of_other_countries_are_split(country_code, line, expected):
    parts = split_code_line(line, COUNTRIES[country_code])
    assert (parts.routing, parts.account, parts.serial) == expected
    assert parts.is_unambiguous


def test_the_checksum_resolves_an_ambiguous_digit():
    line = build_slots("⑆1234567", {"3": 0.7, "8": 0.3}, "0⑆ 5501234567⑈ 1041")
    assert read_code_line([line], US, None).parts.routing == "123456780"


def test_the_checksum_does_not_change_a_confident_digit():
    line = build_slots("⑆1234567", {"3": 0.998, "8": 0.002}, "0⑆ 5501234567⑈ 1041")
    assert read_code_line([line], US, None).parts.routing == "123456730"


@pytest.mark.parametrize("routing", ["000000000", "123456789"])
def test_invalid_routing_numbers_are_rejected(routing):
    assert not is_valid_routing(routing, US)


def test_the_error_for_an_unknown_country_lists_the_supported_codes():
    assert get_country(" uk ").code == "GB"
    with pytest.raises(UsageError, match="US, CA, GB, IE, AU, SG, MY, IN, FR"):
        get_country("ZZ")


def test_an_account_that_a_second_on_us_symbol_may_continue_is_ambiguous():
    assert not split_code_line("⑈000123⑈ 062⑉000⑆ 1234⑈5678⑈", COUNTRIES["AU"]).is_unambiguous
