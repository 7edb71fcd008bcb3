"""Generate image cash letters: the X9.37 files in which banks exchange check images.

A record starts with its two-digit type: 01, 10 and 20 are the file, letter and bundle headers; 25
is a check, 31 a return, and 61 and 62 are credits; 50 and 52 describe and contain an image; and 70,
90 and 99 are the bundle, letter and file control totals.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

_ITEMS_PER_BUNDLE = 250
_DESTINATION_AND_ORIGIN_ROUTING = "123456780" * 2


@dataclass(frozen=True)
class CashLetterItem:
    """One check, return or credit, with the values that the sending bank entered."""

    cents: int
    front: bytes = b""
    back: bytes = b""
    routing: str = "123456780"
    on_us: str = "5501234567/1044"
    """The code line's account and serial numbers. "/" stands for the on-us symbol."""
    auxiliary: str = ""
    """The auxiliary on-us field, which has the serial number of a business check."""
    type: Literal["25", "31", "61", "62"] = "25"
    """The X9 record type."""


Record = tuple[str, bytes]
"""A record's text, and the image that follows it."""


def _format_detail_record(item: CashLetterItem, sequence_number: int) -> str:
    """Return the text of the main record of `item`, which has its code line and amount."""
    if item.type == "31":
        return f"31{item.routing}{item.on_us:>20}{item.cents:010}A{'':11}{sequence_number:015}"
    amount = f"{item.cents:0{14 if item.type == '62' else 10}}"
    code_line = f"{item.auxiliary:>15} {item.routing}{item.on_us:>20}"
    return f"{item.type}{code_line}{amount}{sequence_number:015}"


def _generate_item_records(item: CashLetterItem, sequence_number: int) -> Iterator[Record]:
    """Yield the detail record of `item`, then records 50 and 52 for each of its images."""
    yield _format_detail_record(item, sequence_number).ljust(100 if item.type == "62" else 80), b""
    for side, image in enumerate((item.front, item.back)):
        if image:
            yield (
                f"501{_DESTINATION_AND_ORIGIN_ROUTING[:9]}202701040000{len(image):07}{side}".ljust(
                    80
                ),
                b"",
            )
            yield (
                f"52{_DESTINATION_AND_ORIGIN_ROUTING[:9]}20270104".ljust(101)
                + f"{0:09}{len(image):07}",
                image,
            )


def _generate_records(
    items: Iterable[CashLetterItem], is_test: bool, collection_type: str
) -> Iterator[Record]:
    yield (
        f"0103{'T' if is_test else 'P'}{_DESTINATION_AND_ORIGIN_ROUTING}202701040900N".ljust(80),
        b"",
    )
    yield (
        f"10{collection_type}{_DESTINATION_AND_ORIGIN_ROUTING}20270104202701040900IG".ljust(80),
        b"",
    )
    numbered_items = enumerate(items, 1)
    bundle_count = debit_count = total_cents = 0
    record_count = 4  # The header and control records of the file and of the letter.
    while bundle := list(islice(numbered_items, _ITEMS_PER_BUNDLE)):
        item_records = [
            record for number, item in bundle for record in _generate_item_records(item, number)
        ]
        debits = [item.cents for _, item in bundle if item.type in ("25", "31")]
        yield f"20{collection_type}{_DESTINATION_AND_ORIGIN_ROUTING}2027010420270104".ljust(80), b""
        yield from item_records
        yield f"70{len(debits):04}{sum(debits):012}".ljust(80), b""
        bundle_count, record_count = bundle_count + 1, record_count + len(item_records) + 2
        debit_count, total_cents = debit_count + len(debits), total_cents + sum(debits)
    yield f"90{bundle_count:06}{debit_count:08}{total_cents:014}".ljust(80), b""
    yield f"99{1:06}{record_count:08}{debit_count:08}{total_cents:016}".ljust(80), b""


def encode_cash_letter(
    items: Iterable[CashLetterItem],
    encoding: str = "cp037",
    prefix: Literal["big", "little", None] = "big",
    end: bytes = b"",
    is_test: bool = False,
    collection_type: str = "01",
) -> Iterator[bytes]:
    """Yield each encoded record, followed by `end`.

    `prefix` is the byte order of a 4-byte length before each record, or None for no length.
    """
    for text, image in _generate_records(items, is_test, collection_type):
        record = text.encode(encoding) + image
        yield (len(record).to_bytes(4, prefix) if prefix else b"") + record + end
