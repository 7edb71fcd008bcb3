"""The names model: the alias detector, the alias rules and the thesaurus.

The thesaurus is a list of alias groups, each of which has the known names of one party.
"""

import json
from collections.abc import Hashable
from functools import cached_property, lru_cache

from tellerline.names.alias_rules import generate_rule_aliases
from tellerline.names.detector import DETECTOR_FILE, Detector, get_feature_names
from tellerline.names.equivalence import matches_all_tokens
from tellerline.names.index import NameIndex
from tellerline.names.profiles import NameProfile
from tellerline.names.words import (
    ParsedName,
    is_equal_after_normalization,
    normalize_name,
    parse_name,
)
from tellerline.registry.packages import Package

THESAURUS_FILE = "thesaurus.json"
AliasGroup = list[tuple[str, int]]
"""The (name, frequency) pairs of one party, the most frequent first."""
_SAME_PARTY_THRESHOLD = 0.8
_SAME_GROUP_PROBABILITY = 0.99


def get_match_key(name: ParsedName) -> Hashable:
    """Return a key that is equal for names that differ only in words such as "the" and "of"."""
    return name.core_words, name.legal_forms, name.titles, name.particles


def are_equivalent(a: NameProfile, b: NameProfile, detector: Detector) -> bool:
    """Return whether `a` and `b` match in every word and score at least _SAME_PARTY_THRESHOLD."""
    if get_match_key(a.name) == get_match_key(b.name):
        return bool(a.letters)
    return (
        matches_all_tokens(a.name, b.name, detector.vocabulary)
        and detector.score_profiles([(a, b)])[0] >= _SAME_PARTY_THRESHOLD
    )


class NamesModel:
    """Scores pairs of names, and generates aliases, with the files of a names `package`."""

    def __init__(self, package: Package) -> None:
        self.detector = Detector(package.files[DETECTOR_FILE], get_feature_names(package))
        self._thesaurus_json = package.files[THESAURUS_FILE]
        self.get_profile = lru_cache(maxsize=100_000)(self._make_profile)
        self.find_alias_group = lru_cache(maxsize=10_000)(self._find_alias_group)
        self.get_safe_aliases = lru_cache(maxsize=10_000)(self._generate_safe_aliases)
        """Returns the aliases of a name that are certain enough to accept as the same payee."""

    def _make_profile(self, text: str) -> NameProfile:
        return self.detector.make_profile(parse_name(text))

    @cached_property
    def alias_groups(self) -> dict[str, AliasGroup]:
        """The thesaurus's alias groups, keyed by the normalized name of each member."""
        alias_groups = json.loads(self._thesaurus_json)
        return {normalize_name(name): group for group in alias_groups for name, _ in group}

    @cached_property
    def _indexed_members(self) -> tuple[list[str], NameIndex]:
        """Every name in the thesaurus, and a search index over them."""
        members = list(
            dict.fromkeys(name for group in self.alias_groups.values() for name, _ in group)
        )
        return members, NameIndex([parse_name(member) for member in members])

    def _find_alias_group(self, text: str) -> AliasGroup:
        """Return the alias group that contains `text` or an equivalent name, or an empty list."""
        if group := self.alias_groups.get(normalize_name(text)):
            return group
        (members, member_index), query = self._indexed_members, self.get_profile(text)
        for index in member_index.find_nearest(query.name, 3, min_score=0.4):
            member = self.get_profile(members[index])
            # An added legal form may indicate another company: "Chase LLC" is not "Chase".
            has_new_legal_form = not query.name.legal_forms <= member.name.legal_forms
            if not has_new_legal_form and are_equivalent(query, member, self.detector):
                return self.alias_groups[normalize_name(members[index])]
        return []

    def score_pairs(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Return the probability that each pair of names is one party."""
        profiles = [(self.get_profile(a), self.get_profile(b)) for a, b in pairs]
        probabilities = self.detector.score_profiles(profiles)
        for index, (a, b) in enumerate(pairs):
            group = self.alias_groups.get(normalize_name(a))
            if is_equal_after_normalization(a, b) or (
                group and group is self.alias_groups.get(normalize_name(b))
            ):
                probabilities[index] = max(probabilities[index], _SAME_GROUP_PROBABILITY)
        return probabilities

    def is_same_party(self, a: str, b: str) -> bool:
        """Return whether the payee names `a` and `b` are interchangeable."""
        return (
            is_equal_after_normalization(a, b)
            or are_equivalent(self.get_profile(a), self.get_profile(b), self.detector)
            or (bool(group := self.find_alias_group(a)) and group is self.find_alias_group(b))
        )

    def generate_aliases(self, text: str, count: int = 15) -> list[tuple[str, float]]:
        """Return up to `count` (alias, weight) pairs: from the thesaurus first, then from rules."""
        group = self.find_alias_group(text)
        total_frequency = sum(frequency for _, frequency in group)
        ranked = [(name, 0.5 + 0.5 * frequency / total_frequency) for name, frequency in group]
        ranked += [(name, weight / 2) for name, weight in generate_rule_aliases(text)]
        aliases_by_key = {normalize_name(text): (text, 0.0)}
        for name, weight in ranked:
            aliases_by_key.setdefault(normalize_name(name), (name, round(weight, 3)))
        return list(aliases_by_key.values())[1 : count + 1]

    def _generate_safe_aliases(self, text: str) -> list[str]:
        """Return the top aliases of `text` that are in its alias group or match all its words."""
        members = {name for name, _ in self.find_alias_group(text)}
        name, vocabulary = self.get_profile(text).name, self.detector.vocabulary
        return [
            alias
            for alias, _ in self.generate_aliases(text, 10)
            if alias in members or matches_all_tokens(name, parse_name(alias), vocabulary)
        ]
