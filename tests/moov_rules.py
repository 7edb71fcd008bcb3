"""The rules by which the reader of moov-io/imagecashletter refuses a letter, by default.

They are taken from reading its source, for the record types that Tellerline writes. The reader
compares no control total with the items, and opens no image.
"""

import re
from datetime import datetime

ANY = ".*"
TEXT = "[ -_a-~]*"  # Printable ASCII without the backtick.
ALPHANUMERIC, NUMERIC, NOT_BLANK = "[ A-Za-z0-9]*", "[ 0-9]*", r"(?! *$)"
NOT_ZERO = r"(?![ 0]*$)"
POSITIVE = " *0*[1-9][0-9]* *"
DATE, TIME = "date", "([01][0-9]|2[0-3])[0-5][0-9]"
COLLECTION_TYPE, DOCUMENTATION_TYPE, ARCHIVE_TYPE = "0[0-6]|20|99", "[ A-M]", "[ A-I]"
INDICATORS = "[YN][ 0-8][^5-9]"  # Truncation, conversion and correction.
CREDIT_TOTAL = "[^2-9]"

# By record type, the pattern of each field by its first and last position, counted from 1.
_FIRST_ENDORSEMENT = {
    (3, 3): POSITIVE, (4, 12): NOT_ZERO + NUMERIC, (13, 20): DATE, (36, 73): TEXT,
    (74, 76): INDICATORS, (77, 77): TEXT,
}  # fmt: skip
_LATER_ENDORSEMENT = {
    (3, 4): POSITIVE, (5, 13): NOT_ZERO + NUMERIC, (14, 21): DATE, (37, 39): INDICATORS,
    (40, 40): ALPHANUMERIC, (41, 59): TEXT, (60, 60): "[^4-9]",
}  # fmt: skip
_COLLECTION_HEADER_FIELDS = {
    (3, 4): COLLECTION_TYPE, (5, 13): NOT_ZERO + ANY, (14, 22): NOT_ZERO + ANY, (23, 30): DATE,
    (31, 38): DATE,
}  # fmt: skip
FIELD_PATTERNS = {
    "01": {
        (3, 4): "03|30|35", (5, 5): "[TP]", (6, 14): NOT_ZERO + ANY, (15, 23): NOT_ZERO + ANY,
        (24, 31): DATE, (32, 35): TIME, (36, 36): "[YN]", (37, 72): TEXT, (73, 73): ALPHANUMERIC,
        (74, 80): "US.{4}[ 0-7]|CA.{4}[ A-J]|(?!US|CA).*", (76, 79): TEXT,
    },
    "10": _COLLECTION_HEADER_FIELDS | {
        (39, 42): TIME, (43, 43): "[EIF]", (44, 44): "[ A-MZ]", (45, 52): NOT_BLANK + ALPHANUMERIC,
        (53, 66): TEXT, (67, 76): NUMERIC, (77, 77): ALPHANUMERIC, (78, 78): "[ ERJN]",
        (79, 79): TEXT,
    },
    "20": _COLLECTION_HEADER_FIELDS | {
        (39, 48): ALPHANUMERIC, (49, 52): NOT_BLANK + ANY, (53, 54): ALPHANUMERIC, (64, 68): TEXT,
    },
    "25": {
        (19, 26): NOT_ZERO + ANY, (27, 27): NOT_BLANK + ANY, (58, 72): NOT_BLANK + ANY,
        (73, 73): DOCUMENTATION_TYPE, (74, 74): "[ 0-9A-F]", (75, 75): "[1-4]", (76, 76): "[YNU]",
        (79, 79): "[^5-9]", (80, 80): ARCHIVE_TYPE,
    },
    "26": _FIRST_ENDORSEMENT,
    "28": _LATER_ENDORSEMENT | {(22, 36): NOT_BLANK + ANY},
    "31": {
        (3, 10): NOT_ZERO + ANY, (11, 11): NOT_BLANK + ANY, (42, 42): "[A-Z0-9]",
        (45, 45): DOCUMENTATION_TYPE, (54, 68): NOT_BLANK + ANY, (70, 70): "[ 12]",
        (71, 71): ARCHIVE_TYPE, (72, 72): "[^4-9]",
    },
    "32": _FIRST_ENDORSEMENT | {(21, 35): NOT_BLANK + ANY},
    "33": {(3, 20): TEXT, (51, 58): DATE, (59, 80): TEXT},
    "35": _LATER_ENDORSEMENT | {(22, 36): NUMERIC},
    "50": {
        (3, 3): "[^4-9]", (4, 12): NOT_ZERO + ANY, (13, 20): DATE, (21, 22): "  |0[01]|2[023]",
        (23, 24): "  |0[0-2]|2[1-3]", (32, 32): "[^2-9]", (33, 34): "0[0-9]|1[0-4]",
        (35, 35): "[^2-9]", (36, 37): "  |0[0-5]", (57, 57): "[^2-9]", (58, 65): TEXT,
        (67, 67): "[ 01A-O]",
    },
    "52": {(3, 11): NOT_ZERO + ANY, (12, 19): DATE, (20, 21): ALPHANUMERIC, (37, 84): TEXT},
    "61": {
        (3, 17): r"[^/\\]*", (19, 27): "(?!0{9})" + NUMERIC, (28, 47): NOT_BLANK + ANY,
        (48, 57): POSITIVE, (58, 72): NUMERIC, (73, 73): "[ G]", (74, 74): "[ 0-5A-J]",
        (75, 75): "[ 3]",
    },
    "62": {
        (19, 27): NOT_ZERO + ANY, (62, 76): NOT_BLANK + ANY, (77, 77): "[ A-L]",
        (78, 78): "[0-5A-J]", (79, 80): "0[0-9]|1[01]|2[1-9]|[34][0-9]|50", (81, 96): TEXT,
    },
    "70": {(3, 6): POSITIVE, (7, 18): POSITIVE, (36, 55): TEXT, (56, 56): CREDIT_TOTAL},
    "90": {
        (9, 16): POSITIVE, (17, 30): POSITIVE, (40, 57): TEXT,
        (58, 65): "(?!0(?!0{7})|1[0-8]|19[0-8]|199[0-2]).*",  # No date before 1993.
        (66, 66): CREDIT_TOTAL,
    },
    "99": {
        (3, 8): POSITIVE, (9, 16): POSITIVE, (17, 24): POSITIVE, (25, 40): POSITIVE,
        (41, 54): TEXT, (55, 64): NUMERIC, (65, 65): CREDIT_TOTAL,
    },
}  # fmt: skip
_LENGTHS_BY_RECORD_TYPE = {
    "01": range(80, 81),
    "10": range(80, 81),
    "90": range(80, 81),
    "62": range(96, 999),
}
# The valid orders of record types in a file of one letter. The reader accepts others too.
_IMAGES = "(5[02] )*"
_CHECKS = f"((6[12] )*25 (26 ){{0,9}}(28 ){{0,99}}{_IMAGES})+"
_RETURNS = f"(31 (32 ){{0,9}}(33 )?(35 ){{0,99}}{_IMAGES})+"
_RECORD_TYPE_SEQUENCE = re.compile(f"01 10 ((6[12] )*20 ({_CHECKS}|{_RETURNS})(6[12] )*70 )+90 99 ")
_ADDENDUM_COUNT_FIELDS = {"25": slice(76, 78), "31": slice(42, 44)}


def _is_valid_field(value, pattern):
    if pattern != DATE:
        return re.fullmatch(pattern, value, re.DOTALL)
    try:
        return value.isdecimal() and datetime.strptime(value, "%Y%m%d") > datetime.min
    except ValueError:
        return False


def find_violations(texts):
    """Yield a description of each rule that the records in `texts` break."""
    record_types = "".join(f"{text[:2]} " for text in texts)
    if not _RECORD_TYPE_SEQUENCE.fullmatch(record_types):
        yield f"order {record_types}"
    for index, text in enumerate(texts):
        # The reader slices UTF-8 by byte, so a character outside ASCII shifts the later fields.
        if (
            len(text) not in _LENGTHS_BY_RECORD_TYPE.get(text[:2], range(80, 999))
            or not text.isascii()
        ):
            yield f"length or encoding of {text!r}"
        for (first, last), pattern in FIELD_PATTERNS.get(text[:2], {}).items():
            if not _is_valid_field(text[first - 1 : last], pattern):
                yield f"record {text[:2]}, positions {first}-{last}: {text[first - 1 : last]!r}"
        if count_field := _ADDENDUM_COUNT_FIELDS.get(text[:2]):
            addenda = re.match("(2[6-8] |3[2-5] )*", record_types[3 * index + 3 :])[0].split()
            if int(text[count_field].strip() or 0) != len(addenda):
                yield f"addendum count of {text!r}"
