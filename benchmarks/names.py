"""Measure the names model: `python -m benchmarks.names DATA [BENCHMARK...]`.

The benchmarks are pairs, aliases, screening, search and thesaurus.
"""

import csv
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from time import process_time

import numpy as np

from tellerline.domain.lists import WatchList
from tellerline.domain.result import Check, Payee
from tellerline.lists.watch_files import read_watch_list
from tellerline.names.hit_rules import compute_hit_threshold
from tellerline.names.model import NamesModel
from tellerline.names.screening import WatchListScreen
from tellerline.names.search import NameList
from tellerline.names.words import normalize_name
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline.tables.reading import read_table
from tellerline_training.evaluation.measures import Rate
from tellerline_training.names.pairs import Corpus, add_typo, load_corpus
from tellerline_training.names.thesaurus import build_thesaurus

MODEL = NamesModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "names"))
_FULL_SCAN_COUNT, _FULL_SCAN_SIZE = 20, 10_000
_SCREENED_NAME_COUNT = 2000


def measure_pairs(directory: Path) -> Iterator[str]:
    """Measure alias recall at fixed false positive rates, and the calibration of probabilities."""
    columns = {name: [name] for name in ("source", "a", "b", "kind")}
    rows = [row for _, row in read_table(directory / "pairs-dev.tsv", columns)]
    probabilities = np.array(MODEL.score_pairs([(row["a"], row["b"]) for row in rows]))
    sources, kinds = (np.array([row[name] for row in rows]) for name in ("source", "kind"))
    for source in dict.fromkeys(sources):
        rates = []
        for kind, false_positive_rate in (("random", 0.003), ("random", 0.0005), ("hard", 0.05)):
            negatives = probabilities[(sources == source) & (kinds == kind)]
            positives = probabilities[(sources == source) & (kinds == "alias")]
            hits = positives > np.quantile(negatives, 1 - false_positive_rate)
            rates.append(
                f"{Rate(int(hits.sum()), len(hits))} at {false_positive_rate:.2%} of {kind}"
            )
        yield f"{source}: {', '.join(rates)}"
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.1)):
        is_alias = kinds[(probabilities >= low) & (probabilities < high)] == "alias"
        yield f"aliases among probabilities from {low}: {Rate(int(is_alias.sum()), len(is_alias))}"
    matches_by_category = defaultdict(list)
    with (directory / "opensanctions-cases.csv").open(encoding="utf-8") as file:
        for case in csv.DictReader(file):
            (probability,) = MODEL.score_pairs([(case["name1"], case["name2"])])
            origin = "synthetic" if case["case_group"].startswith("synth") else "real"
            matches_by_category[origin, case["is_match"]].append(probability >= 0.5)
    for (origin, is_match), matches in sorted(matches_by_category.items()):
        yield f"OpenSanctions, {origin}, {is_match}: {Rate(sum(matches), len(matches))} match"


def measure_aliases(directory: Path) -> Iterator[str]:
    """Measure how many of a party's real aliases the model generates from its commonest name."""
    for source, groups in load_corpus(directory, "dev").alias_groups.items():
        found_count = total_count = 0
        for primary_name, *other_names in groups:
            expected = set(map(normalize_name, other_names)) - {normalize_name(primary_name)}
            generated = {
                normalize_name(alias) for alias, _ in MODEL.generate_aliases(primary_name, 15)
            }
            found_count += len(expected & generated)
            total_count += len(expected)
        yield f"{source}: {Rate(found_count, total_count)} of real aliases are in the top 15"


def _generate_person(corpus: Corpus, rng: Random) -> str:
    """Return a random name from the census lists, biased towards common names."""
    return " ".join(
        rng.choice(names[: int(len(names) ** rng.uniform(0.5, 1))])
        for names in (corpus.first_names, corpus.surnames)
    )


def _count_hits(screen: WatchListScreen, names: list[str]) -> Rate:
    payees = (Payee(value=name, confidence=1, accepted=True) for name in names)
    hits = [any(screen.screen_check(Check(country="US", payee=payee))) for payee in payees]
    return Rate(sum(hits), len(hits))


def measure_screening(directory: Path) -> Iterator[str]:
    """Measure the hit rate on the OFAC sanctions list, for ordinary payees and listed people."""
    rng, corpus = Random(0), load_corpus(directory, "dev")
    watch_list = read_watch_list([directory / "SDN.CSV"])
    screen = WatchListScreen(watch_list, MODEL)
    companies = [
        group[0] for source in ("osm-nsi", "nyc-council") for group in corpus.alias_groups[source]
    ]
    people = [_generate_person(corpus, rng) for _ in range(_SCREENED_NAME_COUNT)]
    yield f"everyday firms: {_count_hits(screen, companies)}"
    yield f"everyday people: {_count_hits(screen, people)}"
    listed = [row.name.split(", ") for row in watch_list.rows if row.name.count(", ") == 1]
    listed = rng.sample(listed, _SCREENED_NAME_COUNT // 4)
    for label, names in (
        ("given name first", [f"{given} {surname}" for surname, given in listed]),
        ("surname first", [f"{surname} {given}" for surname, given in listed]),
        ("without middle names", [f"{given.split()[0]} {surname}" for surname, given in listed]),
        ("with a typo", [f"{given} {add_typo(rng, surname)}" for surname, given in listed]),
    ):
        yield f"listed people, {label}: {_count_hits(screen, names)}"
    groups = [group for group in corpus.alias_groups["ofac-person"] if len(group) > 1]
    aliases = [" ".join(group[1].split(", ")[::-1]) for group in groups]
    alias_keys = {normalize_name(name) for group in groups for name in group[1:]}
    rows = [row for row in watch_list.rows if normalize_name(row.name) not in alias_keys]
    screen = WatchListScreen(WatchList(rows=rows), MODEL)
    yield f"listed people, by an alias taken off the list: {_count_hits(screen, aliases)}"


def _generate_names(corpus: Corpus, count: int, rng: Random) -> list[str]:
    """Return `count` different names: every party in `corpus`, then generated people."""
    names = dict.fromkeys(group[0] for groups in corpus.alias_groups.values() for group in groups)
    while len(names) < count:
        names[_generate_person(corpus, rng)] = None
    return list(names)


def measure_search(directory: Path) -> Iterator[str]:
    """Measure the speed of a search of 100,000 names, and its recall on a shorter list."""
    rng, corpus = Random(0), load_corpus(directory)
    names = _generate_names(corpus, 100_000, rng)
    name_list, threshold = NameList(names, MODEL), compute_hit_threshold(len(names))
    aliases = [
        group[1] for groups in corpus.alias_groups.values() for group in groups if len(group) > 1
    ]
    queries = [
        query
        for alias, name in zip(rng.sample(aliases, 150), rng.sample(names, 150), strict=True)
        for query in (alias, add_typo(rng, name))
    ]
    start_time = process_time()
    name_list.find_matches("warm")
    yield f"indexing 100,000 names: {process_time() - start_time:.1f} s"
    durations = []
    for query in queries:
        start_time = process_time()
        name_list.find_matches(query)
        durations.append(1000 * (process_time() - start_time))
    yield f"one search: median {statistics.median(durations):.1f} ms, max {max(durations):.1f} ms"
    name_list, found_count, total_count = NameList(names[:_FULL_SCAN_SIZE], MODEL), 0, 0
    for name in rng.sample(name_list.names, _FULL_SCAN_COUNT):
        query = add_typo(rng, name)
        probabilities = MODEL.score_pairs([(query, other) for other in name_list.names])
        expected = {
            index for index, probability in enumerate(probabilities) if probability >= threshold
        }
        found_count += len(expected & {index for _, index in name_list.find_matches(query)})
        total_count += len(expected)
    yield f"found of what {_FULL_SCAN_COUNT} full scans find: {Rate(found_count, total_count)}"


def measure_thesaurus(directory: Path) -> Iterator[str]:
    """Measure the time to fill a thesaurus from 300,000 different names."""
    rng = Random(0)
    parties = _generate_names(load_corpus(directory), 150_000, rng)
    keyed_names = dict.fromkeys(parties)
    while len(keyed_names) < 300_000:
        party = parties[int(len(parties) ** rng.uniform(0.5, 1)) - 1]
        keyed_names[rng.choice([add_typo(rng, party), f"{party} Inc", f"The {party}"])] = None
    start_time = process_time()
    groups = build_thesaurus(list(keyed_names), MODEL.detector)
    seconds = process_time() - start_time
    yield f"{len(keyed_names):,} names fill {len(groups):,} groups in {seconds:.0f} s"


_BENCHMARKS = {
    "pairs": measure_pairs,
    "aliases": measure_aliases,
    "screening": measure_screening,
    "search": measure_search,
    "thesaurus": measure_thesaurus,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[2:] or _BENCHMARKS:
        for line in _BENCHMARKS[benchmark_name](Path(sys.argv[1]) / "names"):
            print(line, flush=True)
