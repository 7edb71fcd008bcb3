"""Reading payee lists and watch lists."""

import pytest

from tellerline.domain.errors import UsageError
from tellerline.lists.reading import read_list
from tellerline.tables import files

NAMES = ["Acme, Inc.", "José Núñez", "Smith & Sons"]
# The US sanctions list (OFAC) has the primary names in SDN.CSV and their aliases in ALT.CSV.
SDN_ROW = '{},"DOE, John","individual","SDGT] [IRAN"' + ",-0- " * 7 + ',"{}"\r\n'
SDN = SDN_ROW.format(36, "DOB 1970; a.k.a. 'JACK O'NEIL'; f.k.a. 'SA'ID'.") + "\x1a"
ALT = '36,12,"aka","ROE, Jack",-0- \r\n\x1a'
SDN_XML = """<?xml version="1.0" standalone="yes"?>
<sdnList xmlns="http://tempuri.org/sdnList.xsd">
  <publshInformation><Record_Count>1</Record_Count></publshInformation>
  <sdnEntry>
    <uid>36</uid><firstName>John</firstName><lastName>DOE</lastName>
    <programList><program>SDGT</program><program>IRAN</program></programList>
    <akaList>
      <aka><uid>1</uid><category>weak</category><lastName>JACK O'NEIL</lastName></aka>
      <aka><uid>2</uid><category>weak</category><lastName>SA'ID</lastName></aka>
      <aka><uid>12</uid><lastName>ROE</lastName><firstName>Jack</firstName></aka>
    </akaList>
  </sdnEntry>
</sdnList>"""
OFAC_ENTRIES = {
    ("DOE, John", "OFAC 36, SDGT, IRAN"),
    *(
        (alias, "OFAC 36, SDGT, IRAN, also known as DOE, John")
        for alias in ("JACK O'NEIL", "SA'ID", "ROE, Jack")
    ),
}


@pytest.fixture
def read_rows(tmp_path):
    def read_content(kind, content, file_name="list.csv"):
        (tmp_path / file_name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return read_list(kind, [tmp_path / file_name]).rows

    return read_content


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("list.txt", "Acme, Inc.\nJosé Núñez\nSmith & Sons"),
        ("list.TXT", "Name\r\nAcme, Inc.\r\n\r\n José Núñez \r\nSmith & Sons\r\n"),
        ("list.txt", "No\tSupplier\r\n1\tAcme, Inc.\r\n2\tJosé Núñez\r\n3\tSmith & Sons\r\n"),
        ("list.csv", 'name\n"Acme, Inc."\nJosé Núñez\nSmith & Sons\n'),
        ("list.csv", '"Acme, Inc."\rJosé Núñez\rSmith & Sons\r'),
        ("list.csv", "Payees 2027;\n;\nNo;Payee Name\n1;Acme, Inc.\n2;José Núñez\n3;Smith & Sons"),
        ("list.csv", 'sep=,\n"Acme, Inc."\nJosé Núñez\nSmith & Sons\n'),
        ("list.txt", "```text\n# Exported today\nAcme, Inc.\nJosé Núñez\nSmith & Sons\n```"),
        ("list.tsv", 'PAYEE\tcity\n"Acme, Inc."\t"X" Town\nJosé Núñez\nSmith & Sons\tZ\n'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_file_format_and_encoding_gives_the_same_names(read_rows, file_name, text, encoding):
    assert read_rows("payees", text.encode(encoding), file_name) == NAMES
    assert [row.name for row in read_rows("watchlist", text.encode(encoding), file_name)] == NAMES


@pytest.mark.parametrize(
    "name", ["Business Partners Ltd", "Entity Holdings", "Pay Today Inc", "Organization for Peace"]
)
@pytest.mark.parametrize("index", [0, 2])
def test_a_name_that_starts_with_a_heading_word_is_not_skipped(read_rows, name, index):
    names = ["Northern Gas Company", "Ivan Petrov", "Ann Lee"]
    names.insert(index, name)
    assert read_rows("payees", "\n".join(names)) == names
    assert [row.name for row in read_rows("watchlist", "\n".join(names))] == names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("First Name,Last Name,Company\nJohn,Doe,\n,,Acme\n", ["John Doe", "Acme"]),
        ("Name,Surname\nJohn,Doe\nAnn Lee,Lee\n,Roe\n", ["John Doe", "Ann Lee", "Roe"]),
        ("Name,First Name\nDoe,John\n", ["John Doe"]),
        ("Last,First,Middle\nDoe,John,Q\n", ["John Q Doe"]),
        ("Full Name,First Name,Last Name\nJohn Q Doe,John,Doe\n", ["John Q Doe"]),
        ("Name,Alias\nAcme,Zenith; Apex Ltd\nBob,n/a\n", ["Acme", "Zenith", "Apex Ltd", "Bob"]),
        ("Name,AKA 1,AKA 2,DBA\n,Zenith,Apex,Acme\n", ["Zenith", "Apex", "Acme"]),
        ('Name,Aliases\nA B,"Al Roe, Jo Poe"\n', ["A B", "Al Roe", "Jo Poe", "Al Roe, Jo Poe"]),
        ('Name,Also Known As\nA B,"ROE, Al"\n', ["A B", "ROE, Al"]),
        ("Name,Alias First Name,Alias Surname\nA B,Al,Roe\n", ["A B", "Al Roe"]),
        ("Ivan Petrov\nName\nAnn Lee\n", ["Ivan Petrov", "Ann Lee"]),
        ('"Al Roe\nJo Poe"\n', ["Al Roe Jo Poe", "Al Roe", "Jo Poe"]),
    ],
)
def test_a_watch_list_takes_names_from_every_name_column(read_rows, text, expected):
    assert [row.name for row in read_rows("watchlist", text)] == expected


def test_a_payee_list_takes_only_the_likeliest_name_column(read_rows):
    assert read_rows("payees", "Vendor,Vendor Name,Alias\nV0042,Acme,Zenith\n") == ["Acme"]


def test_rows_without_a_name_are_reported(read_rows, caplog):
    assert read_rows("payees", "Payees 2027\n\nNo,Name\n1,Acme\n2,\n3,---\n") == ["Acme"]
    assert [message.partition("skipped ")[2] for message in caplog.messages] == [
        "1 row (line 1): above the headings.",
        "2 rows (lines 5, 6): no name in the row.",
    ]


@pytest.mark.parametrize(
    ("primary_file_name", "alias_file_name"),
    [("SDN.CSV", "alt.csv"), ("sdn (1).csv", "alt (1).csv"), ("cons_prim.csv", "cons_alt.csv")],
)
def test_either_ofac_file_loads_its_companion_file(
    read_rows, tmp_path, primary_file_name, alias_file_name
):
    (tmp_path / alias_file_name).write_text(ALT)
    assert set(read_rows("watchlist", SDN, primary_file_name)) == OFAC_ENTRIES
    assert set(read_rows("watchlist", ALT, alias_file_name)) == OFAC_ENTRIES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ofac_xml_gives_the_same_entries_as_ofac_csv(read_rows, encoding):
    assert set(read_rows("watchlist", SDN_XML.encode(encoding), "download")) == OFAC_ENTRIES


@pytest.mark.parametrize(
    ("file_name", "text", "cause"),
    [
        ("SDN.CSV", SDN, "lacks ALT.CSV"),
        ("ALT.CSV", ALT, "lacks SDN.CSV"),
        ("today.txt", "".join(SDN_ROW.format(uid, "") for uid in range(100)), "lacks ALT.CSV"),
    ],
    ids=["primary", "aliases", "renamed"],
)
def test_an_ofac_file_without_its_companion_is_refused(read_rows, file_name, text, cause):
    with pytest.raises(UsageError, match=cause):
        read_rows("watchlist", text, file_name)


def test_headings_above_ofac_rows_are_skipped(read_rows, tmp_path, caplog):
    (tmp_path / "ALT.CSV").write_text(ALT)
    assert set(read_rows("watchlist", "ent_num,SDN_Name\n" + SDN, "SDN.CSV")) == OFAC_ENTRIES
    assert "skipped 1 row (line 1)" in caplog.text


def test_a_short_ofac_extract_is_read_with_a_warning(read_rows, caplog):
    assert len(read_rows("watchlist", SDN, "extract.csv")) == 3
    assert "lacks ALT.CSV" in caplog.text


@pytest.mark.parametrize("file_name", ["list.txt", "list.csv"])
def test_too_many_rows_are_refused(read_rows, monkeypatch, file_name):
    monkeypatch.setattr(files, "MAX_ROWS", 3)
    assert len(read_rows("payees", "Al\nBo\nCy\n", file_name)) == 3
    with pytest.raises(UsageError, match="more than 3 rows"):
        read_rows("payees", "Al\nBo\nCy\nDi\n", file_name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no names"),
        ("name\n", "no names"),
        ("name\nЮлия Шиц\n".encode("cp1251"), "line 2: the name is garbled"),
        ("name\nJosÃ© Lee\n", "line 2: the name is garbled"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "Save it as"),
        ("name\nAcme, Inc.\n", "line 2: more cells"),
        ("a;b\nAcme;1\n", "no row of headings"),
        ("Acme,Entity\nIvan Petrov,Individual\n", "column 2 holds types of party"),
        ('name\n"Acme\nSmith\n', "line 2: a quote"),
        (SDN[:-1] + '37,"CUT SHO', "line 2: a quote"),
        (SDN[:-1] + "37,SHORT\r\n", "line 2: this is not a row of OFAC's"),
        (SDN_XML[:-30], "not well-formed XML"),
        ("<Sanctions><Party/></Sanctions>", "root <Sanctions>"),
        ("<sdnList><sdnEntry><uid>1</uid></sdnEntry></sdnList>", "sdnEntry 1 has no"),
    ],
    ids=range(14),
)
def test_an_unreadable_list_is_refused_with_its_cause(read_rows, content, cause):
    with pytest.raises(UsageError, match=cause):
        read_rows("watchlist", content)
