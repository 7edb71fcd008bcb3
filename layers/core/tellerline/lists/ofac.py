"""Read the sanctions lists of the US Office of Foreign Assets Control (OFAC).

SDN.CSV has the primary names, ALT.CSV has their aliases, and SDN.XML has both.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import WatchListEntry
from tellerline.lists.name_files import clean_name
from tellerline.names.words import normalize_name
from tellerline.tables.files import Row, report_skipped_rows, split_rows

# Matches a row of SDN.CSV by its empty field (-0-), or a row of ALT.CSV by the alias type (aka, fka
# or nka) in its third column. Group 1 is the separator.
_CSV_ROW = re.compile(
    r'^"?\d+"?([,;\t|])(?: ?"?\d+"?\1 ?"?[afn]ka"?\1|.*\1 ?"?-0- ?"?\1)', re.MULTILINE
)
_EMPTY_FIELD, _END_OF_FILE = "-0-", "\x1a"
_PRIMARY_COLUMN_COUNT, _ALIAS_COLUMN_COUNT = 12, 5
_REMARK_ALIAS = re.compile(r"\b[afn]\.k\.a\.,? ['\"](.+?)['\"](?=[;.]?\s*$|;|\. )")


@dataclass
class OfacParty:
    """A sanctioned person, organisation or vessel."""

    name: str = ""
    """Empty if only alias rows were read."""
    programs: list[str] = field(default_factory=list)
    """The codes of the sanctions programs that list the party."""
    aliases: list[str] = field(default_factory=list)


@dataclass
class OfacList:
    """The parties in one or more OFAC files, keyed by OFAC's unique id (`uid`)."""

    parties: dict[str, OfacParty] = field(default_factory=dict)
    has_primary_rows: bool = False
    has_alias_rows: bool = False

    def _add_party(self, uid: str, name: str, programs: list[str], remarks: str) -> OfacParty:
        party = self.parties.setdefault(uid, OfacParty())
        # If two files give one uid different names, the earlier name is kept as an alias.
        party.aliases += [party.name] if party.name not in ("", name) else []
        party.name, party.programs = name, programs
        party.aliases += _REMARK_ALIAS.findall(remarks)
        return party

    def add_csv(self, text: str, path: Path) -> None:
        """Add the rows of SDN.CSV or ALT.CSV, which have no headings."""
        match = _CSV_ROW.search(text)
        rows = split_rows(text.replace(_END_OF_FILE, ""), match[1] if match else ",", path)
        title_rows = list(takewhile(_is_title_row, rows))
        report_skipped_rows(path, [row.line for row in title_rows], "above OFAC's first row")
        if len(rows) == len(title_rows):
            raise UsageError(f"{path} has no rows in OFAC's layout.")
        for line_number, cells in rows[len(title_rows) :]:
            is_alias = len(cells) >= _ALIAS_COLUMN_COUNT and cells[2] in ("aka", "fka", "nka")
            is_valid = cells[0].isdigit() and (is_alias or len(cells) >= _PRIMARY_COLUMN_COUNT)
            name = clean_name(cells[3 if is_alias else 1], path, line_number) if is_valid else ""
            if name == _EMPTY_FIELD or not normalize_name(name):
                raise UsageError(
                    f"{path}, line {line_number}: this is not a row of OFAC's SDN.CSV or ALT.CSV."
                )
            if is_alias:
                self.parties.setdefault(cells[0], OfacParty()).aliases.append(name)
            else:
                programs = [] if cells[3] == _EMPTY_FIELD else cells[3].split("] [")
                self._add_party(cells[0], name, programs, " ".join(cells[11:]))
            self.has_alias_rows |= is_alias
            self.has_primary_rows |= not is_alias

    def add_xml(self, text: str, path: Path) -> None:
        """Add the entries of SDN.XML or CONSOLIDATED.XML, which include their aliases."""
        try:
            root = ElementTree.fromstring(text.lstrip())
        except ElementTree.ParseError as error:
            raise UsageError(f"{path} is not well-formed XML: {error}.") from None
        if (root_name := root.tag.rpartition("}")[2]) != "sdnList":
            raise UsageError(
                f"{path} is XML with the root <{root_name}>. Only OFAC's SDN.XML format, with the "
                "root <sdnList>, is supported: use that file, or a table of names."
            )
        if not (entries := root.findall("{*}sdnEntry")):
            raise UsageError(f"{path} has no names in it.")
        for number, entry in enumerate(entries, 1):
            name, *aliases = map(_get_xml_name, [entry, *entry.iterfind("{*}akaList/{*}aka")])
            if not normalize_name(name):
                raise UsageError(f"{path}: sdnEntry {number} has no firstName or lastName.")
            programs = [_get_text(element) for element in entry.iterfind(".//{*}program")]
            uid, remarks = (_get_text(entry.find(tag)) for tag in ("{*}uid", "{*}remarks"))
            party = self._add_party(uid or f"entry {number}", name, programs, remarks)
            party.aliases += filter(normalize_name, aliases)

    def get_entries(self) -> Iterator[WatchListEntry]:
        """Yield an entry for each name and alias, labelled with the party's uid and programs."""
        for uid, party in self.parties.items():
            label = ", ".join([f"OFAC {uid}", *party.programs])
            if party.name:
                yield WatchListEntry(party.name, label)
                label += f", also known as {party.name}"
            yield from (WatchListEntry(alias, label) for alias in party.aliases)


def _is_title_row(row: Row) -> bool:
    """Return whether `row` is a title or a header that a user inserted above the data rows."""
    return not row.cells[0].isdigit() and _EMPTY_FIELD not in row.cells


def _get_text(element: ElementTree.Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())


def _get_xml_name(element: ElementTree.Element) -> str:
    """Return the name of an sdnEntry or an aka as the CSV files have it: "SURNAME, Given"."""
    parts = (_get_text(element.find(tag)) for tag in ("{*}lastName", "{*}firstName"))
    return ", ".join(filter(None, parts))


def is_ofac_csv(text: str) -> bool:
    """Return whether `text` has a row of SDN.CSV or ALT.CSV near its start."""
    return bool(_CSV_ROW.search(text[:4000]))
