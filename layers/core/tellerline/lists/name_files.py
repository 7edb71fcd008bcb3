"""Read lists of names from text files and spreadsheets."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tellerline.domain.errors import UsageError
from tellerline.domain.lists import PayeeList
from tellerline.names.words import MAX_NAME_LENGTH, normalize_name
from tellerline.tables.files import Row, report_skipped_rows
from tellerline.tables.reading import Table, normalize_heading, read_tables

# No pattern ends in a wildcard, so that the name "Business Partners Ltd" is not a heading.
_PARTY = "(?:payee|vendor|beneficiary|supplier|party|counterparty)"
NAME_HEADINGS = (
    f"{_PARTY}(?:full)?name1?|nameof{_PARTY}|fullname|printoncheckas",
    "payees?(?:line)?1?",
    "names?",
    f"{_PARTY}s?|beneficiaries|(?:pay|paid|payable|issued)to(?:theorderof|name)?",
    "(?:employee|customer|legal|primary|whole|sdn|display|recipient|individual|person)name",
)
_NAME_COLUMNS = {
    "name": NAME_HEADINGS,
    "given": ["firstnames?|givennames?|forenames?|prenom|vorname|nombre", "first"],
    "middle": ["middlenames?|patronymic", "middle"],
    "surname": ["lastnames?|surnames?|familynames?|secondname|nom|nachname|apellidos?", "last"],
    "company": ["(?:company|organi[sz]ation|entity|business)(?:name)?"],
}
_ALIAS_HEADING = re.compile(
    r"\w*(?:alias|knownas|businessas|tradingas)\w*|(?:akas?|fka|dba|nicknames?)(?:name)?\d*"
    r"|(?:(?:other|alt|alternate|alternative|former|previous|maiden|trade|trading|short|native"
    r"|original|local|additional)names?|names?)\d*|"
    + "|".join([*NAME_HEADINGS, *_NAME_COLUMNS["company"]])
)
_NAME_PART = re.compile("first|given|middle|last|surname|family", re.IGNORECASE)
_ALIAS_SEPARATOR = re.compile(r"[;|\n]|(?<=\w\w) ?/ ?(?=\w\w)")
_PARTY_TYPE = re.compile("individual|person|entity|company|business|vendor|supplier|customer")
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_COMMENT_LINE = re.compile(r"# [^\d]")
_PLACEHOLDER = re.compile(r"n/?a|none|null|unknown|-0-", re.IGNORECASE)
# Matches U+FFFD, and UTF-8, Cyrillic or Greek text that was decoded as Windows-1252.
_GARBLED_TEXT = re.compile("\ufffd|[ÃÂ][\xa1-\xbf]|â€|[À-ÿ]{4}|[a-z][ŽŒŸ‡†ˆ‰‹›¡£¥³¹¿][a-z]")  # noqa: RUF001


def clean_name(text: str, source: object, line_number: int) -> str:
    """Return `text` with single spaces. Raise UsageError if it is garbled or too long."""
    name = " ".join(_TERMINAL_ESCAPE.sub("", text).split())
    if len(name) > MAX_NAME_LENGTH:
        raise UsageError(
            f"{source}, line {line_number}: the name is longer than {MAX_NAME_LENGTH} characters."
        )
    if _GARBLED_TEXT.search(name):
        raise UsageError(
            f"{source}, line {line_number}: the name is garbled by a wrong text encoding. "
            'Save the file as "CSV UTF-8" or .xlsx.'
        )
    return name


def _collect_names(rows: Iterable[tuple[int, Iterable[str]]], source: object) -> list[str]:
    """Return the names in `rows` of (line number, texts), and log the lines that have none."""
    names, skipped_lines = [], []
    for line_number, texts in rows:
        cleaned = (clean_name(text, source, line_number) for text in texts)
        if row_names := [
            name for name in cleaned if normalize_name(name) and not _COMMENT_LINE.match(name)
        ]:
            names += row_names
        else:
            skipped_lines.append(line_number)
    report_skipped_rows(source, skipped_lines, "no name in the row")
    return names


def _join_name_parts(cells: dict[str, str]) -> list[str]:
    """Return a row's full name, its joined given name and surname, and its company name."""
    name, given, middle, surname, company = (cells.get(column, "") for column in _NAME_COLUMNS)
    name_words = set(re.findall(r"\w+", name.casefold()))
    # If the row has only one of a given name and a surname, the Name column has the other.
    if bool(given) != bool(surname) and not name_words >= {*(given or surname).casefold().split()}:
        name, given, surname = "", given or name, surname or name
    are_parts_in_full_name = bool(name) and name_words >= {*f"{given} {surname}".casefold().split()}
    return [name, "" if are_parts_in_full_name else f"{given} {middle} {surname}", company]


def _split_aliases(cell: str) -> Iterator[str]:
    """Yield each alias in `cell`. A comma may separate aliases, or a surname from a given name."""
    for alias in _ALIAS_SEPARATOR.split(cell):
        parts = [part.strip() for part in alias.split(",")]
        if len(parts) > 2 or (len(parts) > 1 and any(" " in part for part in parts)):
            yield from (part for part in parts if " " in part or len(parts) > 2)
        if len(parts) <= 3 and not _PLACEHOLDER.fullmatch(alias.strip()):
            yield alias


def _iter_names_and_aliases(table: Table) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, names) for each row of `table`, aliases included."""
    alias_indexes = [
        index
        for index, heading in enumerate(table.headings)
        if index not in table.column_indexes.values()
        and _ALIAS_HEADING.fullmatch(normalize_heading(heading))
    ]
    # Alias First Name and Alias Last Name are the parts of one alias.
    part_indexes = [index for index in alias_indexes if _NAME_PART.search(table.headings[index])]
    alias_indexes = [index for index in alias_indexes if index not in part_indexes]
    for row in table.rows:
        names = _join_name_parts(table.get_cells(row))
        # Unintended quotes can merge several lines of a list into one cell.
        names += [line for name in names if "\n" in name for line in name.split("\n")]
        names += [alias for index in alias_indexes for alias in _split_aliases(row.cells[index])]
        yield row.line, [*names, " ".join(row.cells[index] for index in part_indexes)]


def _get_rows_above_heading(table: Table) -> list[Row]:
    """Return the rows above the header if they may be names.

    That requires a table of one column, and no blank line between those rows and the header.
    """
    if table.header is None or sum(map(bool, table.headings)) > 1 or not table.title_rows:
        return []
    return table.title_rows if table.title_rows[-1].line + 1 == table.header.line else []


def _validate_name_column(table: Table) -> None:
    """Raise UsageError if a data row, such as "Acme,Entity", was mistaken for the header."""
    if table.header is None or len(table.column_indexes) > 1 or len(table.headings) < 2:
        return
    (index,) = table.column_indexes.values()
    values = [table.headings[index], *(row.cells[index] for row in table.rows)]
    if sum(bool(_PARTY_TYPE.fullmatch(value.lower())) for value in values) > max(
        len(values) / 2, 1
    ):
        raise UsageError(
            f"{table.source}: column {index + 1} holds types of party and not names. "
            "Give the column of names the heading Name."
        )


def read_names(path: Path, *, with_aliases: bool = False) -> list[str]:
    """Return the names in a table, or in a .txt file that has one on each line.

    With `with_aliases`, also return the names in alias columns, for a watch list.
    """
    names = []
    for table in read_tables(path, {}, _NAME_COLUMNS):
        _validate_name_column(table)
        if rows_above := _get_rows_above_heading(table):
            names += _collect_names(rows_above, table.source)
        else:
            table.report_title_rows()
        rows = ((row.line, _join_name_parts(table.get_cells(row))) for row in table.rows)
        names += _collect_names(
            _iter_names_and_aliases(table) if with_aliases else rows, table.source
        )
    if not names:
        raise UsageError(f"{path} has no names in it.")
    return names


def build_payee_list(names: Iterable[str]) -> PayeeList:
    rows = _collect_names(enumerate(([name] for name in names), 1), "The list")
    if not rows:
        raise UsageError("The list has no names in it.")
    return PayeeList(rows=list(dict.fromkeys(rows)))
