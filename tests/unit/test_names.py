"""The alias detector, the alias generator and the thesaurus."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellerline.checks.grammars.free_text import SpellingModel
from tellerline.checks.grammars.payees import read_listed_payee
from tellerline.domain.errors import ModelRefusedError
from tellerline.names.model import NamesModel
from tellerline.names.search import NameList
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.names.jobs import train_names
from tests.specimens import ROOT, build_slots

PACKAGE = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "names")
MODEL = NamesModel(PACKAGE)
NAME_STRATEGY = st.text(max_size=40) | st.lists(
    st.sampled_from(["Acme", "of", "Inc.", "&", "J.", "Bob", "32", "NY", "(The)", ","]), max_size=6
).map(" ".join)


def score_without_thesaurus(name_a, name_b):
    return MODEL.detector.score_profiles([(MODEL.get_profile(name_a), MODEL.get_profile(name_b))])[
        0
    ]


@pytest.mark.parametrize(
    ("name_a", "name_b"),
    [
        ("California Gas", "CA Gas"),
        ("AT&T", "AT and T"),
        ("United States Treasury", "Treasury of the United States"),
        ("Texas Lumber Supply", "TX Lumber Supply, Inc."),
        ("Northern Gas Company", "Nothern Gas Co"),
        ("William T. Okafor", "Okafor, Bill"),
        ("José Núñez", "JOSE NUNEZ"),
        ("Second Street Bakery", "2nd St. Bakery"),
    ],
)
def test_aliases_match_without_the_thesaurus(name_a, name_b):
    assert score_without_thesaurus(name_a, name_b) > 0.8
    assert MODEL.is_same_party(name_a, name_b)


@pytest.mark.parametrize(
    ("name_a", "name_b"),
    [
        ("John Smith", "Jane Smith"),
        ("Local 32", "Local 23"),
        ("Texas Power", "Ohio Power"),
        ("", ""),
        ("Acme", "?"),
    ],
)
def test_different_parties_have_a_low_match_probability(name_a, name_b):
    assert MODEL.score_pairs([(name_a, name_b)])[0] < 0.3


@pytest.mark.parametrize(
    ("name_a", "name_b"),
    [
        ("John Smith", "John Smith Trucking"),
        ("John Smith", "John Smith or Carl Doe"),
        ("John Smith", "J. Smith"),
        ("John A. Smith", "John B. Smith"),
        ("Robert Smith", "Bill Smith"),
        ("Acme Inc", "Acme LLC"),
        ("Northern Gas", "Northern Gap"),
        ("Northern Gas", "Southern Gas"),
        ("Plan", "Plan B"),
        ("IRS", "Ideal Roofing Services LLC"),
        ("Kevin Le", "Kevin To"),
        ("Maria", "Maria Sa"),
        ("Chase Bank", "Chase LLC"),
        ("Mr John Smith", "Mrs John Smith"),
        ("Local 1-23", "Local 12-3"),
        ("Acme LLC Pension", "Acme Inc Pension"),
    ],
)
def test_similar_names_are_not_the_same_payee(name_a, name_b):
    assert not MODEL.is_same_party(name_a, name_b)


@given(NAME_STRATEGY, NAME_STRATEGY)
def test_the_match_probability_is_symmetric(name_a, name_b):
    forward, backward = MODEL.score_pairs([(name_a, name_b), (name_b, name_a)])
    assert 0 <= forward <= 1
    assert forward == pytest.approx(backward, abs=1e-5)
    assert len(MODEL.generate_aliases(name_a)) <= 15


@pytest.mark.parametrize(
    ("name_a", "name_b"),
    [
        ("Yevgeniy Zhukovskiy", "JOUKOVSKI, Evgueni"),
        ("Abdurrahman Qasimi", "KASSEMI, Abd al-Rahman"),
        ("Pak Kyongsok", "Kyong Sok Pak"),
    ],
)
def test_a_person_is_matched_across_romanizations_and_name_orders(name_a, name_b):
    assert score_without_thesaurus(name_a, name_b) > 0.8


def test_a_model_of_format_1_gives_the_probabilities_that_it_was_released_with():
    package = Package.from_directory(ROOT / "tests/data/names-format-1")
    pairs = [
        ("Northern Gas Company", "Nothern Gas Supply"),
        ("HEJEIJ, Kassem", "HUJAYJ, Qasim Muhammad"),
        ("John Smith", "Jane Smith"),
    ]
    expected = pytest.approx([0.85815, 0.25219, 0.18186], abs=1e-4)
    assert NamesModel(package).score_pairs(pairs) == expected
    assert NamesModel(train_names(["Acme"], "keyed", package, 1)).score_pairs(pairs) == expected


def test_a_model_that_needs_an_unknown_feature_is_refused():
    features = [*PACKAGE.manifest.thresholds["features"][1:], "added_later"]
    manifest = PACKAGE.manifest.model_copy(update={"thresholds": {"features": features}})
    with pytest.raises(ModelRefusedError, match="added_later"):
        NamesModel(Package.build(manifest, PACKAGE.files))


def test_an_acronym_matches_its_full_name():
    assert score_without_thesaurus("International Widget Makers", "IWM") > 0.8


def test_aliases_come_from_the_thesaurus_or_else_from_rules():
    assert [alias for alias, _ in MODEL.generate_aliases("Pacific Gas & Electric Co.", 2)] == [
        "Pacific Gas and Electric",
        "PG&E",
    ]
    assert {"Smith and Sons Co.", "The Smith & Sons"} <= {
        alias for alias, _ in MODEL.generate_aliases("The Smith & Sons Co.")
    }


def test_a_spelling_resolves_to_its_listed_name_unless_it_is_ambiguous():
    name_list = NameList(
        ["Acme, Inc.", "Acme LLC", "United States Treasury", "Smith & Sons"], MODEL
    )
    resolved = [
        name_list.resolve_name(name)
        for name in ("ACME INCORPORATED", "IRS", "Smith and Sons Ltd", "Acme", "Smith")
    ]
    assert resolved == ["Acme, Inc.", "United States Treasury", "Smith & Sons", None, None]


def test_a_payee_list_resolves_an_uncertain_letter_but_not_a_confident_one():
    name_list = NameList(["John Smith", "Joan Smart"], MODEL)
    hypothesis = read_listed_payee([build_slots("John Sm", {"y": 0.6, "i": 0.4}, "th")], name_list)
    assert hypothesis.best == "John Smith"
    assert (
        hypothesis.misfit < 1 < 8 < read_listed_payee([build_slots("John Smyth")], name_list).misfit
    )
    assert read_listed_payee([build_slots("ORDER OF John Smith")], name_list).misfit < 1
    assert read_listed_payee([build_slots("Estate of John Smith")], name_list).misfit > 8


def test_aliases_of_a_listed_name_match_and_their_probabilities_are_summed():
    name_list = NameList(["Pacific Gas and Electric", "Acme Co", "Acme", "Acne Care"], MODEL)
    assert (
        read_listed_payee([build_slots("P", {"C": 0.6, "G": 0.4}, "&E")], name_list).best == "PG&E"
    )
    hypothesis = read_listed_payee(
        [build_slots("Acme ", {"C": 0.5, "": 0.5}, {"o": 0.5, "": 0.5})], name_list
    )
    assert hypothesis.probabilities[hypothesis.best] > 0.99


def test_the_spelling_model_resolves_an_uncertain_letter_but_not_a_confident_one():
    spelling = SpellingModel((BUNDLED_MODELS_DIRECTORY / "reader/spelling.npz").read_bytes(), "US")
    assert spelling.read(build_slots("Mar", {"h": 0.6, "k": 0.4}, "et"))[0][0] == "Market"
    assert spelling.read(build_slots("Marhet Xq7"))[0][0] == "Marhet Xq7"


def test_the_thesaurus_is_built_with_alias_groups_and_frequencies(monkeypatch):
    monkeypatch.setattr("tellerline_training.names.thesaurus._FREQUENT_NAME_COUNT", 5)
    name_frequencies = {
        "Harbor Light Books": 60,
        "HARBOR LIGHT BOOKS": 10,
        "Harbor Light Books Inc": 20,
        "Harbor Light Boats": 15,
        "Comcast": 12,
        "Lone Name": 9,
        "Harbor Light Bookks": 8,
        "The Harbor Light Books": 1,
        "Rare Name": 1,
        "Rare Name Co": 1,
    }
    package = train_names(
        [name for name, frequency in name_frequencies.items() for _ in range(frequency)],
        "keyed",
        PACKAGE,
        1,
    )
    groups = {group[0][0]: group for group in json.loads(package.files["thesaurus.json"])}
    assert groups["Harbor Light Books"] == [
        ["Harbor Light Books", 70],
        ["Harbor Light Books Inc", 20],
        ["Harbor Light Bookks", 8],
    ]
    assert ["Xfinity", 8] in groups["Comcast"]
    assert not {"Harbor Light Boats", "Lone Name", "Rare Name"} & groups.keys()
