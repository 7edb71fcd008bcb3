"""Write a forward or return cash letter one item at a time, in constant memory.

Each record is a format string that starts with its two-digit X9.100-187 record type. The constant
codes in them are, by record type:

- 10: `I` (has images), `G` (images, no paper), then `C` (Fed work type) or `R` (customer returns).
- 25: `G`, `0` (accepts no electronic returns), `1` (code line read), and `B` (image archive).
- 31: `G` or `K` (no images), `2` (final notification), and `B`.
- 50: `1` (image present), `0000` (TIFF, Group 4), and `000` (full view, unsigned).
- 62: `K`, and `000` (unknown account type and source).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import BinaryIO, NamedTuple

from tellerline.domain.errors import UnsendableItemError
from tellerline.x9.code_lines import (
    ON_US_LENGTH,
    CodeLineFields,
    fit_on_us_field,
    has_routing_number,
)
from tellerline.x9.endorsements import (
    FIRST_BANK_INDICATORS,
    LATER_BANK_INDICATORS,
    is_valid_date,
    repair_endorsements,
)
from tellerline.x9.entries import MAX_ITEMS, TransitData
from tellerline.x9.profiles import INVALID_CHARACTER, BankProfile

MAX_FILE_BYTES = 2_000_000_000
_CODECS = {"ebcdic": "cp037", "ascii": "ascii"}
_RECORD_LENGTH, _CREDIT_ITEM_LENGTH = 80, 100
_DEPOSIT_ACCOUNT_LENGTH = 18
_UNREADABLE_CHARACTER = "*"
_MAX_BUNDLE_CENTS = 10**12 - 1
_CONTROL_RECORD_BYTES = 3 * (4 + _RECORD_LENGTH)
_FILE_ID_MODIFIERS = "0ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789"
# The types of the first bank's endorsement and of a later bank's, forward and in a return.
_FORWARD_ENDORSEMENT_TYPES, _RETURN_ENDORSEMENT_TYPES = ("26", "28"), ("32", "35")
# The values of an endorsement's conversion indicator.
_PAPER_TO_IMAGE, _IMAGE_TO_IMAGE, _IMAGE_UNCHANGED = "2", "6", "7"
# The values of an endorsement's endorsing bank identifier.
_COLLECTING_BANK, _PAYOR_BANK = "1", "3"


@dataclass(frozen=True)
class LetterHeader:
    origin: str
    destination: str
    number: int
    """Unique among the origin's letters. The letter id and each item sequence contain it."""
    created_at: datetime
    business_day: date
    is_return: bool = False
    is_test: bool = False
    is_resend: bool = False


@dataclass(frozen=True)
class OutgoingCheck:
    code_line: CodeLineFields
    cents: int
    images: Sequence[bytes]
    """Conforming TIFFs of the front and, if there is one, the back."""
    is_transcoded: bool = True
    """Whether `images` were converted, and so differ from the archived images."""
    transit: TransitData | None = None
    """The fields from the check's incoming letter, or None if the origin scanned the paper."""
    deposit_account: str = ""
    return_reason: str = ""


class ControlTotals(NamedTuple):
    """The totals in a control record."""

    item_count: int = 0
    cents: int = 0
    image_count: int = 0

    def add_item(self, cents: int, image_count: int) -> "ControlTotals":
        return ControlTotals(
            self.item_count + 1, self.cents + cents, self.image_count + image_count
        )


@dataclass
class _WriterState:
    record_count: int = 0
    bundle_count: int = 0
    sequence_count: int = 0
    bundle_check_count: int = 0
    is_bundle_open: bool = False
    bundle: ControlTotals = field(default_factory=ControlTotals)
    letter: ControlTotals = field(default_factory=ControlTotals)


def _format_amount(cents: int, width: int) -> str:
    if not 0 < cents < 10**width:
        raise UnsendableItemError(f"Its amount is zero, or exceeds the record's {width} digits.")
    return f"{cents:0{width}}"


def _format_code_line(fields: CodeLineFields) -> str:
    leading_fields = f"{fields.auxiliary_on_us:>15}{fields.processing_code:1}"
    return f"{leading_fields}{fields.routing:9}{fields.on_us:>20}"


def _format_correction_indicator(check: OutgoingCheck) -> str:
    """Return the correction indicator: no repair, or a repair of unspecified kind."""
    return str(int(check.code_line.is_repaired))


class LetterWriter:
    """Writes one file with one cash letter to a seekable `stream`."""

    def __init__(self, stream: BinaryIO, header: LetterHeader, profile: BankProfile) -> None:
        self._stream, self._header, self._profile = stream, header, profile
        self._state = _WriterState()
        self._business_day = f"{header.business_day:%Y%m%d}"
        self._collection_fields = (
            f"{'03' if header.is_return else '01'}{header.destination}{header.origin}"
            f"{self._business_day}{header.created_at:%Y%m%d}"
        )
        self._contact = f"{profile.contact_name:14}{profile.contact_phone:10}"
        self._write_headers()

    def _write_record(self, text: str, image: bytes = b"") -> None:
        text = INVALID_CHARACTER.sub(_UNREADABLE_CHARACTER, text.ljust(_RECORD_LENGTH))
        data = text.encode(_CODECS[self._profile.encoding]) + image
        self._stream.write(len(data).to_bytes(4, "big") + data)
        self._state.record_count += 1

    def _write_headers(self) -> None:
        header, profile = self._header, self._profile
        self._write_record(
            f"01{profile.standard_level}{'T' if header.is_test else 'P'}"
            f"{header.destination}{header.origin}{header.created_at:%Y%m%d%H%M}"
            f"{'Y' if header.is_resend else 'N'}{profile.destination_name:18}"
            f"{profile.origin_name:18}{_FILE_ID_MODIFIERS[header.number % len(_FILE_ID_MODIFIERS)]}"
        )
        self._write_record(
            f"10{self._collection_fields}{header.created_at:%H%M}IG{header.number:08}"
            f"{self._contact}{' R' if header.is_return else 'C'}"
        )

    def _close_bundle(self) -> None:
        state, (item_count, cents, image_count) = self._state, self._state.bundle
        if state.is_bundle_open:
            self._write_record(
                f"70{item_count:04}{cents:012}{cents:012}{image_count:05}{'':20}"
                f"{self._profile.credits_in_totals:d}"
            )
        state.is_bundle_open, state.bundle, state.bundle_check_count = False, ControlTotals(), 0

    def _start_item(self, cents: int, image_count: int, is_counted: bool = True) -> str:
        """Open a bundle with room for the item, add it to the totals, and return its sequence."""
        state = self._state
        is_full = state.bundle_check_count >= self._profile.bundle_size
        # A credit and its first check share a bundle, so there must be room for both.
        if state.bundle_check_count and (
            is_full or state.bundle.cents + 2 * cents > _MAX_BUNDLE_CENTS
        ):
            self._close_bundle()
        if not state.is_bundle_open:
            state.is_bundle_open, state.bundle_count = True, state.bundle_count + 1
            self._write_record(
                f"20{self._collection_fields}{self._header.number % 10**4:04}"
                f"{state.bundle_count:06}{state.bundle_count % 10**4:04}"
            )
        if is_counted:
            state.bundle = state.bundle.add_item(cents, image_count)
            state.letter = state.letter.add_item(cents, image_count)
        state.sequence_count += 1
        return f"{self._header.number:08}{state.sequence_count:07}"

    def _list_endorsements(self, check: OutgoingCheck, sequence: str) -> list[str]:
        """Return the earlier banks' endorsement records, followed by the origin's own."""
        header, correction = self._header, _format_correction_indicator(check)
        first_type, later_type = (
            _RETURN_ENDORSEMENT_TYPES if header.is_return else _FORWARD_ENDORSEMENT_TYPES
        )
        origin_fields = f"{header.origin}{self._business_day}{sequence}"
        if check.transit is None:
            # Omit an account number that is too long: the field is optional, and truncating it
            # would name another account.
            is_too_long = len(check.deposit_account) > _DEPOSIT_ACCOUNT_LENGTH
            depositor = f"{'' if is_too_long else check.deposit_account:38}"
            return [f"{first_type}1{origin_fields}{depositor}Y{_PAPER_TO_IMAGE}{correction}"]
        conversion = _IMAGE_TO_IMAGE if check.is_transcoded else _IMAGE_UNCHANGED
        role = _PAYOR_BANK if header.is_return else _COLLECTING_BANK
        transit = check.transit
        default_date = (
            transit.bundle_date if is_valid_date(transit.bundle_date) else self._business_day
        )
        first_fields = repair_endorsements(
            transit.first_endorsements, FIRST_BANK_INDICATORS, default_date
        )
        later_fields = [
            *repair_endorsements(transit.later_endorsements, LATER_BANK_INDICATORS, default_date),
            f"{origin_fields}N{conversion}{correction}{check.return_reason:1}{'':19}{role}",
        ]
        return [
            *(f"{first_type}{number}{text}" for number, text in enumerate(first_fields, 1)),
            *(f"{later_type}{number:02}{text}" for number, text in enumerate(later_fields, 1)),
        ]

    def _format_forward_records(self, check: OutgoingCheck, sequence: str) -> list[str]:
        addenda = self._list_endorsements(check, sequence)
        detail = (
            f"25{_format_code_line(check.code_line)}{_format_amount(check.cents, 10)}{sequence}"
            f"G01{'N' if check.transit else 'Y'}{len(addenda):02}"
            f"{_format_correction_indicator(check)}B"
        )
        return [detail, *addenda]

    def _format_return_records(self, check: OutgoingCheck, sequence: str) -> list[str]:
        assert check.transit is not None
        fields = check.code_line
        payor_record = (
            f"33{self._profile.origin_name:18}{fields.auxiliary_on_us:>15}"
            f"{sequence}{self._business_day}"
        )
        addenda = [payor_record, *self._list_endorsements(check, sequence)]
        addenda.sort(key=lambda record: record[:2])
        detail = (
            f"31{fields.routing:9}{fields.on_us:>20}{_format_amount(check.cents, 10)}"
            f"{check.return_reason}{len(addenda):02}{'G' if check.images else 'K'}"
            f"{check.transit.bundle_date:8}{sequence}{fields.processing_code:1}2B"
        )
        return [detail, *addenda]

    def write_check(self, check: OutgoingCheck) -> str:
        """Write `check` as a forward item or a return, and return its item sequence number."""
        if not has_routing_number(check.code_line):
            raise UnsendableItemError("Its routing number is missing or zero.")
        sequence = self._start_item(check.cents, len(check.images))
        self._state.bundle_check_count += 1
        format_records = (
            self._format_return_records if self._header.is_return else self._format_forward_records
        )
        for record in format_records(check, sequence):
            self._write_record(record)
        creator_fields = f"{self._header.origin}{self._business_day}"
        for side_index, image in enumerate(check.images):
            self._write_record(f"501{creator_fields}0000{len(image):07}{side_index}000")
            self._write_record(
                f"52{creator_fields}  {sequence}{'':48}0{'':16}{0:09}{len(image):07}", image
            )
        return sequence

    def write_credit(self, account: str, cents: int) -> None:
        """Write the profile's credit record, which precedes the checks that it covers."""
        profile = self._profile
        sequence = self._start_item(cents, 0, is_counted=profile.credits_in_totals)
        routing = profile.credit_routing or self._header.destination
        code_line = _format_code_line(
            CodeLineFields(routing, fit_on_us_field(f"{account}/", ON_US_LENGTH))
        )
        if profile.credit_record == 61:
            self._write_record(f"61{code_line}{_format_amount(cents, 10)}{sequence}")
        else:
            record = f"62{code_line}{_format_amount(cents, 14)}{sequence}K000"
            self._write_record(record.ljust(_CREDIT_ITEM_LENGTH))

    @contextmanager
    def write_atomically(self) -> Iterator[None]:
        """Undo the block's writes if it raises UnsendableItemError."""
        offset, state = self._stream.tell(), replace(self._state)
        try:
            yield
        except UnsendableItemError:
            self._stream.truncate(self._stream.seek(offset))
            self._state = state
            raise

    def require_capacity(self) -> None:
        """Raise UnsendableItemError if what has been written exceeds a limit of one file."""
        is_too_large = self._stream.tell() + _CONTROL_RECORD_BYTES > MAX_FILE_BYTES
        if is_too_large or self._state.sequence_count > MAX_ITEMS:
            raise UnsendableItemError("The file is full. Send again for the rest.")

    def write_controls(self) -> None:
        """End the last bundle, the cash letter and the file."""
        self._close_bundle()
        state, (item_count, cents, image_count) = self._state, self._state.letter
        name = self._profile.origin_name or self._header.origin
        credit_indicator = f"{self._profile.credits_in_totals:d}"
        self._write_record(
            f"90{state.bundle_count:06}{item_count:08}{cents:014}{image_count:09}"
            f"{name:18}{self._business_day}{credit_indicator}"
        )
        self._write_record(
            f"99{1:06}{state.record_count + 1:08}{item_count:08}{cents:016}"
            f"{self._contact}{credit_indicator}"
        )
