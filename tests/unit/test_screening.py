"""Screening names against short and long watch lists."""

import pytest

from tellerline.domain.lists import WatchList, WatchListEntry
from tellerline.domain.result import Candidate, Check, Payee, Reading
from tellerline.names.model import NamesModel
from tellerline.names.screening import WatchListScreen
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package

MODEL = NamesModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "names"))
LISTED_NAMES = [
    "BARANOV, Viktor Anatolyevich",
    "REJON AGUILAR, Jesus Enrique",
    "RI, Tok Song",
    "AL-TIKRANI, Abd al-Rahman Muhammad Salim Hasan Ibrahim",
    "SMITH, John",
    "National Iranian Oil Company",
    "SINA SHIPPING COMPANY LIMITED",
    "NATIONAL BANK",
    "ZORVEX",
    "VISTA",
    "JULIA",
    "MPS",
]


def make_screen(entry_count):
    padding_names = (f"Vessel {number}" for number in range(entry_count - len(LISTED_NAMES)))
    rows = [WatchListEntry(name) for name in (*LISTED_NAMES, *padding_names)]
    return WatchListScreen(WatchList(rows=rows), MODEL)


SHORT_LIST_SCREEN, LONG_LIST_SCREEN = make_screen(20), make_screen(15_000)
parametrize_list_size = pytest.mark.parametrize(
    "screen", [SHORT_LIST_SCREEN, LONG_LIST_SCREEN], ids=["short", "long"]
)


def screen_names(screen, payee, payee_candidate=None, payer_confidence=None):
    candidates = [Candidate(value=payee_candidate, probability=0.2)] if payee_candidate else []
    check = Check(
        country="US",
        payee=Payee(value=payee, confidence=0.5, accepted=False, candidates=candidates),
        payer_name=payer_confidence
        and Reading(value="Xqz Wvv", confidence=payer_confidence, accepted=False),
    )
    return [reason.code for reason in screen.screen_check(check)]


@parametrize_list_size
@pytest.mark.parametrize(
    "payee",
    [
        "Viktor Baranov",
        "Baranov Viktor",
        "Anatolyevich Viktor Baranov",
        "Wiktor Anatolievitch Baranoff",
        "Jane Doe FBO Viktor Baranov",
        "Viktor and Anna Baranov",
        "Jane Doe or Zorvex",
        "Zorvex Trading",
        "Tok Ri",
        "Abd al-Rahman Muhammad Salim Hasan Ibrahim al-Tikrani",
        "John Smith Trucking",
        "Sina Shipping Co",
        "MPS",
    ],
)
def test_a_listed_party_is_found_when_reordered_respelled_or_in_a_longer_name(screen, payee):
    assert screen_names(screen, payee) == ["watchlist_payee"]


@parametrize_list_size
@pytest.mark.parametrize("payee", ["Raje Amit Soni", "Susan Spence", "Milton Barnes"])
def test_equal_initials_or_consonants_alone_are_not_a_hit(screen, payee):
    assert screen_names(screen, payee) == []


@pytest.mark.parametrize(
    "payee",
    ["Mesa Public Schools", "First National Bank of Ohio", "Julie Schwartz", "Avista", "NIOC"],
)
def test_a_chance_match_on_a_long_list_is_not_a_hit(payee):
    assert screen_names(LONG_LIST_SCREEN, payee) == []


@pytest.mark.parametrize("payee", ["NIOC", "First National Bank of Ohio", "Wiktor Baranoff"])
def test_a_weak_match_is_a_hit_on_a_short_list(payee):
    assert screen_names(SHORT_LIST_SCREEN, payee) == ["watchlist_payee"]


def test_the_payees_other_candidates_are_screened():
    assert screen_names(SHORT_LIST_SCREEN, "Milton Barnes", "Viktor Baranov") == ["watchlist_payee"]


@pytest.mark.parametrize(("confidence", "expected"), [(0.9, []), (0.01, ["payer_unsure"])])
def test_an_illegible_payer_name_does_not_pass_screening(confidence, expected):
    assert screen_names(SHORT_LIST_SCREEN, "Milton Barnes", payer_confidence=confidence) == expected
