"""Search a list of names for a variant spelling, or for text with recognition errors."""

from collections.abc import Sequence
from functools import cached_property

from rapidfuzz import process
from rapidfuzz.distance import Indel

from tellerline.names.index import NameIndex
from tellerline.names.model import NamesModel
from tellerline.names.words import is_equal_after_normalization, normalize_name, parse_name

# The number of candidates that resolve_name, find_matches and find_near_spellings consider.
_RESOLVE_CANDIDATE_COUNT = 12
_MATCH_CANDIDATE_COUNT = 6
_NEAR_SPELLING_CANDIDATE_COUNT = 30
_ALIAS_EXPANSION_COUNT = 3
"""The number of most similar names whose aliases `find_near_spellings` adds."""


class NameList:
    """A searchable list of names. Its indexes are built on first use."""

    def __init__(self, names: Sequence[str], model: NamesModel) -> None:
        self.names, self._model, self.is_same_party = names, model, model.is_same_party

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex([parse_name(name) for name in self.names])

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        """The first listed name for each normalized name."""
        return {key: name for name in reversed(self.names) if (key := normalize_name(name))}

    @cached_property
    def _keys_and_names(self) -> tuple[list[str], list[str]]:
        """Parallel lists: each normalized name or thesaurus alias, and its listed name."""
        names_by_key = {
            normalize_name(alias): name
            for key, name in self._names_by_key.items()
            for alias, _ in self._model.alias_groups.get(key, [])
        } | self._names_by_key
        return list(names_by_key), list(names_by_key.values())

    def _find_candidates(self, text: str, count: int) -> list[int]:
        return list(self._index.find_nearest(self._model.get_profile(text).name, count).tolist())

    def find_matches(self, text: str) -> list[tuple[float, int]]:
        """Return the probability and index of the names nearest to `text`, the likeliest first."""
        indexes = self._find_candidates(text, _MATCH_CANDIDATE_COUNT)
        probabilities = self._model.score_pairs([(text, self.names[index]) for index in indexes])
        return sorted(zip(probabilities, indexes, strict=True), reverse=True)

    def _find_related_names(self, text: str, count: int) -> list[str]:
        """Return the listed names that resemble `text` or one of its thesaurus aliases."""
        members = [name for name, _ in self._model.find_alias_group(text)]
        listed_members = (self._names_by_key.get(normalize_name(name)) for name in members)
        similar_names = (
            self.names[index]
            for spelling in (text, *members[:3])
            for index in self._find_candidates(spelling, count)
        )
        return list(dict.fromkeys([*filter(None, listed_members), *similar_names]))

    def resolve_name(self, text: str) -> str | None:
        """Return the listed name equivalent to `text`, or None if no unique party matches."""
        exact_name = self._names_by_key.get(normalize_name(text))
        if exact_name and is_equal_after_normalization(text, exact_name):
            return exact_name
        related_names = self._find_related_names(text, _RESOLVE_CANDIDATE_COUNT)
        matches = [name for name in related_names if self.is_same_party(text, name)]
        is_unique = matches and all(self.is_same_party(matches[0], name) for name in matches[1:])
        return matches[0] if is_unique else None

    def find_near_spellings(self, recognized_text: str) -> dict[str, str]:
        """Map each spelling that is similar to `recognized_text` to its listed name.

        The spellings include the aliases of the _ALIAS_EXPANSION_COUNT most similar names.
        """
        keys, listed_names = self._keys_and_names
        matches = process.extract(
            normalize_name(recognized_text),
            keys,
            scorer=Indel.normalized_similarity,
            limit=_NEAR_SPELLING_CANDIDATE_COUNT,
        )
        similar_names = [listed_names[index] for _, _, index in matches]
        expanded_names = similar_names[:_ALIAS_EXPANSION_COUNT]
        expanded_names += self._find_related_names(recognized_text, _ALIAS_EXPANSION_COUNT)
        aliases = {
            alias: name
            for name in reversed(expanded_names)
            for alias in self._model.get_safe_aliases(name)
        }
        return aliases | {name: name for name in (*similar_names, *expanded_names)}
