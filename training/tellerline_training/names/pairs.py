"""Sample and generate the labelled pairs of names that the detector is trained on."""

import csv
import string
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from random import Random

from nicknames import NickNamer

from tellerline.names.abbreviations import REGIONS
from tellerline.names.alias_rules import generate_rule_aliases
from tellerline.names.index import NameIndex
from tellerline.names.words import parse_name
from tellerline_training.name_lists import read_first_names, read_surnames

LabelledPair = tuple[str, str, bool]
"""Two names, and whether they are one party."""
_MAX_PAIRS_PER_GROUP = 8
_RANDOM_NEGATIVES_PER_NAME = 6
_HARD_NEGATIVE_PROBABILITY = 0.35
# This source's licence allows evaluation but not training.
_EVALUATION_ONLY_SOURCE = "canlobby"


@dataclass(frozen=True)
class Corpus:
    """The training data: parties' names, and census names by descending frequency."""

    alias_groups: dict[str, list[list[str]]]
    """For each data source, one list of names per party, the most frequent name first."""
    first_names: list[str]
    surnames: list[str]


def load_corpus(directory: Path, split: str = "train") -> Corpus:
    """Load one `split` of nests.tsv, the table of alias groups, and the census name lists."""
    parties = defaultdict[str, dict[str, list[str]]](lambda: defaultdict(list))
    with (directory / "nests.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        for row in sorted(rows, key=lambda row: -int(row["count"])):
            if row["split"] == split and (row["source"], split) != (
                _EVALUATION_ONLY_SOURCE,
                "train",
            ):
                parties[row["source"]][row["entity_id"]].append(row["name"])
    groups = {source: list(by_id.values()) for source, by_id in parties.items()}
    return Corpus(groups, read_first_names(directory), read_surnames(directory))


def sample_keyed_pairs(corpus: Corpus, rng: Random) -> Iterator[LabelledPair]:
    """Yield positive pairs within each alias group, and random and hard negatives across groups."""
    for groups in corpus.alias_groups.values():
        for group in groups:
            pairs = [
                (a, b, True) for a, b in combinations(group, 2) if a.casefold() != b.casefold()
            ]
            yield from rng.sample(pairs, min(len(pairs), _MAX_PAIRS_PER_GROUP))
        names = [(name, party) for party, group in enumerate(groups) for name in group]
        parsed_names = [parse_name(name) for name, _ in names]
        name_index = NameIndex(parsed_names)
        for (name, party), parsed in zip(names, parsed_names, strict=True):
            others = rng.sample(names, _RANDOM_NEGATIVES_PER_NAME)
            if rng.random() < _HARD_NEGATIVE_PROBABILITY:
                # The sources list some parties twice, so a name with equal words is excluded.
                similar_names = [
                    names[index]
                    for index in name_index.find_nearest(parsed, 12)
                    if names[index][1] != party
                    and {*parsed_names[index].core_words} != {*parsed.core_words}
                ]
                others += rng.sample(similar_names, min(len(similar_names), 1))
            yield from (
                (name, other, False) for other, other_party in others if other_party != party
            )


def add_typo(rng: Random, word: str) -> str:
    """Return `word` with one letter inserted, deleted, replaced or transposed."""
    index, letter = rng.randrange(1, max(len(word), 2)), rng.choice(string.ascii_lowercase)
    prefix, suffix = word[:index], word[index:]
    return prefix + rng.choice(
        [letter + suffix, suffix[1:], letter + suffix[1:], suffix[1:2] + suffix[:1] + suffix[2:]]
    )


def _choose_common_name(rng: Random, ranked_names: list[str]) -> str:
    """Return one of about the first 3,000 `ranked_names`, with a log-uniform rank."""
    return ranked_names[int(3000 ** rng.random()) + rng.randrange(30) - 1]


def _generate_person_pairs(
    corpus: Corpus, rng: Random, nicknamer: NickNamer
) -> Iterator[LabelledPair]:
    """Yield a random person's name paired with an alias, and with a different person's name."""
    first_name, middle_name = (_choose_common_name(rng, corpus.first_names) for _ in range(2))
    surname, other_surname = (_choose_common_name(rng, corpus.surnames) for _ in range(2))
    name = f"{first_name} {surname}"
    nickname = rng.choice(sorted(nicknamer.nicknames_of(first_name)) or [first_name])
    aliases = [
        f"{surname}, {first_name}",
        f"{surname} {first_name}",
        f"{first_name} {rng.choice('ABCDEJLMRT')}. {surname}",
        f"{nickname} {surname}",
        f"{nickname} {surname}",
        f"{first_name[0]}. {surname}",
        f"{first_name} {add_typo(rng, surname)}",
        f"{first_name} {middle_name} {surname}",
        f"Mr {name}",
    ]
    yield name, rng.choice(aliases), True
    other_first_name = next(
        candidate
        for candidate in rng.sample(corpus.first_names[:1500], 1500)
        if candidate[0] == first_name[0] or rng.random() < 0.05
    )
    other_initial = rng.choice("BKPSW".replace(first_name[0], ""))
    other_name = rng.choice(
        [
            *[f"{other_first_name} {surname}"] * 2,
            f"{first_name} {other_surname}",
            f"{other_initial}. {surname}",
        ]
    )
    variants = nicknamer.nicknames_of(first_name) | nicknamer.canonicals_of(first_name)
    if other_name != name and other_first_name.lower() not in variants:
        yield name, other_name, False


def _generate_company_pairs(
    companies: list[str], words: list[str], rng: Random
) -> Iterator[LabelledPair]:
    """Yield a company paired with an alias and its acronym, and a pair with a region or number."""
    company, number = rng.choice(companies), rng.randint(1, 999)
    if aliases := [alias for alias, _ in generate_rule_aliases(company)]:
        yield company, rng.choice(aliases), True
    if 2 < len(core := parse_name(company).core_words) < 6:
        yield company, "".join(word[0] for word in core).upper(), True
    region, other_region = rng.sample(sorted(REGIONS), 2)
    other_region = rng.choice([other_region, REGIONS[other_region][0]])
    word, region_code = rng.choice(words), rng.choice(REGIONS[region])
    stem = rng.choice([company, word, f"{word} {rng.choice(words)}"])
    other_number = rng.choice(
        [str(number)[::-1], str(rng.randint(1, 999)), f"{number}{rng.randint(0, 9)}"]
    )
    yield rng.choice(
        [
            (f"{region} {word}", f"{region_code} {word}", True),
            (f"{region} {stem}", f"{stem} of the {region}", True),
            (f"{region} {word}", f"{other_region} {word}", False),
            (f"{stem} {number}", f"{stem} #{number}", True),
            *[(f"{stem} {number}", f"{stem} {other_number}", int(other_number) == number)] * 2,
        ]
    )


def generate_synthetic_pairs(corpus: Corpus, rng: Random, count: int) -> Iterator[LabelledPair]:
    """Yield `count` sets of the pairs that `corpus` lacks: relatives, nicknames and branches."""
    companies = [
        group[0]
        for source, groups in corpus.alias_groups.items()
        if not source.startswith("ofac")
        for group in groups
    ]
    words = [
        word
        for company in companies
        for word in parse_name(company).core_words
        if len(word) > 2 and word.isalpha()
    ]
    nicknamer = NickNamer()
    for _ in range(count):
        yield from _generate_person_pairs(corpus, rng, nicknamer)
        yield from _generate_company_pairs(companies, words, rng)
