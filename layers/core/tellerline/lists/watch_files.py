"""Read watch lists: tables of names, and the files of the US sanctions list (OFAC)."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import WatchList, WatchListEntry
from tellerline.lists.name_files import read_names
from tellerline.lists.ofac import OfacList, is_ofac_csv
from tellerline.tables.files import decode_text, is_workbook, read_bytes

_OFAC_FILE_NAME = re.compile(r"(sdn|alt|cons_prim|cons_alt)((?![a-z]).*\.(?:csv|pip))")
_COMPANION_PREFIXES = {"sdn": "alt", "alt": "sdn", "cons_prim": "cons_alt", "cons_alt": "cons_prim"}
_OFFICIAL_FILE_NAMES = frozenset(f"{prefix}.csv" for prefix in _COMPANION_PREFIXES)
# A renamed file with this many parties is treated as the full published list, not an extract.
_MIN_FULL_LIST_PARTY_COUNT = 100
_XML_START = re.compile(r"\s*<[?!\w]")
_log = logging.getLogger(__name__)


def _find_companion_files(path: Path) -> list[Path]:
    """Return the other file of an OFAC pair in the directory of `path`.

    SDN.CSV pairs with ALT.CSV, and "sdn (1).csv" with "alt (1).csv".
    """
    if not (match := _OFAC_FILE_NAME.fullmatch(path.name.lower())):
        return []
    companion_name = _COMPANION_PREFIXES[match[1]] + match[2]
    return [other for other in path.parent.glob("*") if other.name.lower() == companion_name]


def add_companion_files(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` without duplicates, plus the companion file of each OFAC SDN or ALT file."""
    companions = [other for path in paths for other in _find_companion_files(path)]
    return list({path.resolve(): path for path in (*paths, *companions)}.values())


def _require_both_files(ofac: OfacList, csv_paths: list[Path]) -> None:
    """Raise UsageError if OFAC's primary file was given without its alias file, or the reverse."""
    if ofac.has_primary_rows == ofac.has_alias_rows:
        return
    missing_file = "ALT.CSV, which has the aliases" if ofac.has_primary_rows else "SDN.CSV"
    message = f"{csv_paths[0]} is only part of OFAC's list: it lacks {missing_file}."
    if len(ofac.parties) >= _MIN_FULL_LIST_PARTY_COUNT or any(
        path.name.lower() in _OFFICIAL_FILE_NAMES for path in csv_paths
    ):
        raise UsageError(f"{message} Put that file beside it, give both, or use SDN.XML.")
    _log.warning(message)


def read_watch_list(paths: Sequence[Path]) -> WatchList:
    """Return one watch list from `paths`, and from the companion of each OFAC CSV file."""
    entries: list[WatchListEntry] = []
    ofac_csv, ofac_xml, csv_paths = OfacList(), OfacList(), []
    for path in add_companion_files(paths):
        data = read_bytes(path)
        text = "" if is_workbook(data) else decode_text(data, path)
        if _XML_START.match(text):
            ofac_xml.add_xml(text, path)
        elif is_ofac_csv(text) or path.name.lower() in _OFFICIAL_FILE_NAMES:
            ofac_csv.add_csv(text, path)
            csv_paths.append(path)
        else:
            entries += map(WatchListEntry, read_names(path, with_aliases=True))
    _require_both_files(ofac_csv, csv_paths)
    entries += [*ofac_csv.get_entries(), *ofac_xml.get_entries()]
    return WatchList(rows=list(dict.fromkeys(entries)))
