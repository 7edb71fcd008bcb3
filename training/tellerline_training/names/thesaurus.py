"""Build the thesaurus by clustering keyed (operator-typed) names into alias groups.

An alias group has the names of one party. The seed groups come from starter.txt. The method is from
section 20.3.3.3 of Gorski's chapter on bank check recognition.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import accumulate
from pathlib import Path

from tellerline.names.detector import Detector
from tellerline.names.equivalence import matches_all_tokens
from tellerline.names.index import NameIndex
from tellerline.names.model import AliasGroup, are_equivalent, get_match_key
from tellerline.names.words import ParsedName, normalize_name, parse_name

_FREQUENT_NAME_COUNT = 20_000
_MIN_COVERAGE, _MAX_GROUP_SIZE = 0.98, 15
_MAX_SEED_FREQUENCY = 10


def load_seed_groups() -> list[AliasGroup]:
    """Return the alias groups of common US payees, whose frequencies only encode their order."""
    lines = Path(__file__).with_name("starter.txt").read_text(encoding="utf-8").splitlines()
    groups = (line.split(" | ") for line in lines if not line.startswith("#"))
    return [
        [(name, max(1, _MAX_SEED_FREQUENCY - 2 * rank)) for rank, name in enumerate(group)]
        for group in groups
    ]


def _merge_spellings(members: Iterable[tuple[str, int]]) -> AliasGroup:
    """Merge names that differ only in case or punctuation into their most frequent spelling."""
    spellings: dict[str, str] = {}
    frequencies: Counter[str] = Counter()
    for name, frequency in sorted(members, key=lambda member: -member[1]):
        frequencies[spellings.setdefault(normalize_name(name), name)] += frequency
    return frequencies.most_common()


def _prune_group(group: AliasGroup, required_names: set[str]) -> AliasGroup:
    """Keep the most frequent names up to _MIN_COVERAGE of the total, and any `required_names`."""
    ranked = _merge_spellings(group)
    totals = list(accumulate(frequency for _, frequency in ranked))
    count = min(_MAX_GROUP_SIZE, 1 + sum(total < _MIN_COVERAGE * totals[-1] for total in totals))
    return ranked[:count] + [member for member in ranked[count:] if member[0] in required_names]


class _AliasGroupFinder:
    """Finds a name's alias group by comparing it with each group's representative name.

    `names` are the possible representatives. The first `seed_count` belong to the seed groups.
    """

    def __init__(self, detector: Detector, names: list[str], seed_count: int) -> None:
        self._detector, self._seed_count = detector, seed_count
        self.names = [parse_name(name) for name in names]
        self._index = NameIndex(self.names)
        self._groups_by_representative: dict[int, AliasGroup] = {}
        self._groups_by_key: dict[Hashable, AliasGroup] = {}

    def add_representative(self, index: int, group: AliasGroup) -> None:
        self._groups_by_representative[index] = group
        self._groups_by_key.setdefault(get_match_key(self.names[index]), group)

    def find_alias_group(self, name: ParsedName, candidate_count: int) -> AliasGroup | None:
        """Return the group whose representative name is equivalent to `name`, or None.

        Only representatives are compared, so that a chain of small differences cannot join
        unrelated names.
        """
        if group := self._groups_by_key.get(get_match_key(name)):
            return group
        detector = self._detector
        for index in self._index.find_nearest(name, candidate_count, min_score=0.35).tolist():
            representative = self.names[index]
            # A name must not join a seed group if it adds a legal form: "Chase LLC" is not "Chase".
            is_vetoed = (
                index < self._seed_count and not name.legal_forms <= representative.legal_forms
            )
            if (
                index in self._groups_by_representative
                and not is_vetoed
                # This cheap test rejects most candidates before their profiles are computed.
                and matches_all_tokens(name, representative, detector.vocabulary)
                and are_equivalent(
                    detector.make_profile(name), detector.make_profile(representative), detector
                )
            ):
                return self._groups_by_representative[index]
        return None


def build_thesaurus(keyed_names: Iterable[str], detector: Detector) -> list[AliasGroup]:
    """Return the seed groups with `keyed_names` added, and new groups of two or more names."""
    members, groups = _merge_spellings(Counter(keyed_names).items()), load_seed_groups()
    frequent_members, rare_members = members[:_FREQUENT_NAME_COUNT], members[_FREQUENT_NAME_COUNT:]
    seeds = [(name, group) for group in groups for name, _ in group]
    finder = _AliasGroupFinder(
        detector, [name for name, _ in (*seeds, *frequent_members)], len(seeds)
    )
    for index, (_, seed_group) in enumerate(seeds):
        finder.add_representative(index, seed_group)
    # Each frequent name joins the most similar group, or starts a new one.
    for index, member in enumerate(frequent_members, len(seeds)):
        if (group := finder.find_alias_group(finder.names[index], 8)) is None:
            groups.append(group := [])
            finder.add_representative(index, group)
        group.append(member)
    # A rare name may join a group, but never starts one.
    for member in rare_members:
        if group := finder.find_alias_group(parse_name(member[0]), 3):
            group.append(member)
    # Prune last, so that the frequencies include the rare names.
    seed_names = {name for name, _ in seeds}
    pruned_groups = (_prune_group(group, seed_names) for group in groups)
    return [group for group in pruned_groups if len(group) > 1]
