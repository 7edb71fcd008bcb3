"""A strict validator of outgoing X9 cash letters, which shares no code with the writer."""

import io
import re

from PIL import Image

from tests.moov_rules import find_violations

ORIGIN, DESTINATION = "123456780", "011000015"
ROUTING_OPTIONS = ("--origin", ORIGIN, "--destination", DESTINATION)
_DATE, _ON_US = r"20\d\d[01]\d[0-3]\d", r"[\d /*-]"
_FIRST_ENDORSEMENT = rf"[1-9]\d{{9}}{_DATE}\d[\d ]{{14}}.{{38}}[YN][0-8][0-4] {{4}}"
_LATER_ENDORSEMENT = rf"\d\d\d{{9}}{_DATE}\d{{15}}[YN][0-8][0-4][A-Z\d ].{{19}}[0-3] {{20}}"
_CODE_LINE = rf"{_ON_US}{{15}}[\d ]\d{{9}}{_ON_US}{{19}}[\d/]"
_PATTERNS_BY_RECORD_TYPE = {
    "01": rf"(03|30|35)[TP]\d{{18}}{_DATE}\d{{4}}[NY].{{36}}[A-Z\d] {{7}}",
    "10": rf"0[13]\d{{18}}{_DATE}{_DATE}\d{{4}}IG\d{{8}}.{{14}}[\d ]{{10}}(C | R)  ",
    "20": rf"0[13]\d{{18}}{_DATE}{_DATE}\d{{14}} {{28}}",
    "25": rf"{_CODE_LINE}\d{{25}}G01[YN]\d\d[0-4]B",
    "26": _FIRST_ENDORSEMENT,
    "28": _LATER_ENDORSEMENT,
    "31": rf"\d{{9}}{_ON_US}{{20}}\d{{10}}[A-Z]\d\d[GK]{_DATE}\d{{15}}[\d ]2B {{9}}",
    "32": _FIRST_ENDORSEMENT,
    "33": rf".{{18}}{_ON_US}{{15}}\d{{15}}{_DATE}.{{22}}",
    "35": _LATER_ENDORSEMENT,
    "50": rf"1\d{{9}}{_DATE}0000\d{{7}}[01]000 {{45}}",
    "52": rf"\d{{9}}{_DATE}  \d{{15}} {{48}}0 {{16}}0{{9}}\d{{7}}",
    "61": rf"{_CODE_LINE}\d{{25}} {{8}}",
    "62": rf"{_CODE_LINE}\d{{29}}K000 {{20}}",
    "70": r"\d{33} {20}[01] {24}",
    "90": rf"\d{{37}}\S.{{17}}{_DATE}[01] {{14}}",
    "99": r"\d{38}.{14}[\d ]{10}[01] {15}",
}
_ITEM_RECORD_TYPES = "((6[12] )?25 (26 )*(28 )*|31 (32 )*33 (35 )+)(50 52 ){0,2}"
_RECORD_TYPE_SEQUENCE = re.compile(f"01 10 (20 ({_ITEM_RECORD_TYPES})+70 )+90 99 ")


def split_records(data, codec="cp037"):
    """Return each record's text and image."""
    stream, records = io.BytesIO(data), []
    while prefix := stream.read(4):
        record = stream.read(int.from_bytes(prefix, "big"))
        # An image record (type 52) has 117 characters of text before its image.
        text_length = 117 if record[:2].decode(codec) == "52" else len(record)
        records.append((record[:text_length].decode(codec), record[text_length:]))
    return records


def assert_conforming_tiff(data):
    image = Image.open(io.BytesIO(data))
    tags = image.tag_v2
    assert data[:4] == b"II*\0" and image.n_frames == 1 and image.width > image.height
    # Group 4 compression, white as zero, and 200 pixels per inch in x and y.
    assert (tags[259], tags[262], tags[296], tags[282], tags[283]) == (4, 0, 2, 200, 200)
    # One strip with every row, the most significant bit first, and no rotation.
    assert (len(tags[273]), tags[278], tags.get(266, 1), tags[274]) == (1, image.height, 1, 1)
    assert image.convert("L").histogram()[255] > 0.7 * image.width * image.height


def parse_conforming_letter(data, codec="cp037"):
    """Assert the order, fields, counts and images of a letter, and return its records' text."""
    records = split_records(data, codec)
    texts = [text for text, _ in records]
    record_types = "".join(f"{text[:2]} " for text in texts)
    assert _RECORD_TYPE_SEQUENCE.fullmatch(record_types), record_types
    assert list(find_violations(texts)) == []
    for index, (text, image) in enumerate(records):
        assert re.fullmatch(_PATTERNS_BY_RECORD_TYPE[text[:2]], text[2:]), text
        if image:
            assert int(text[110:]) == int(texts[index - 1][24:31]) == len(image)
            assert_conforming_tiff(image)
    # The file control record has the record count, and the letter's has the image count.
    assert int(texts[-1][8:16]) == len(texts)
    assert int(texts[-2][30:39]) == record_types.split().count("52")
    return texts


def select_records(texts, *record_types):
    """Return the record `texts` whose two-digit X9 type is one of `record_types`."""
    return [text for text in texts if text.startswith(record_types)]
