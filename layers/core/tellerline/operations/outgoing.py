"""Conversion of a recorded check into an item of an outgoing cash letter."""

from dataclasses import replace

import numpy as np

from tellerline.domain.errors import UnreadableFileError, UnsendableItemError
from tellerline.domain.money import to_cents
from tellerline.images.documents import Document
from tellerline.ledger.image_archive import load_images
from tellerline.ledger.items import Item
from tellerline.storage import ObjectStore
from tellerline.x9.code_lines import CodeLineFields, build_code_line_fields, has_routing_number
from tellerline.x9.tiff import (
    encode_exchange_image,
    estimate_size,
    find_back_outline,
    find_exchange_outline,
    is_conforming_tiff,
)
from tellerline.x9.writer import OutgoingCheck


def _convert_images(item: Item, archived_images: dict[str, bytes]) -> list[bytes]:
    """Return the front and the back as conforming TIFFs, unchanged if they already conform."""
    is_from_letter = item.result.source.record is not None
    if is_from_letter and all(map(is_conforming_tiff, archived_images.values())):
        return [archived_images[side] for side in ("front", "back") if side in archived_images]
    front = Document(archived_images["front"]).decode_page(1)
    has_layout = item.layout is not None and not is_from_letter
    outline = find_exchange_outline(
        front.image, item.layout.corners if item.layout and has_layout else None
    )
    # An archived JPEG has no dpi, so compute it from the size that was measured on the upload.
    quality = item.result.quality
    dpi = quality.pixels / quality.inches if quality and quality.inches else None
    dpi = front.dpi or dpi
    size = estimate_size(outline, dpi and dpi / item.scale)
    images = [encode_exchange_image(front.image, outline, size)]
    if "back" in archived_images:
        back = Document(archived_images["back"]).decode_page(1).image
        detected_outline = np.array(item.back_outline) if item.back_outline else None
        images.append(encode_exchange_image(back, find_back_outline(back, detected_outline), size))
    return images


def _build_check(
    item: Item, archived_images: dict[str, bytes], code_line: CodeLineFields, cents: int
) -> OutgoingCheck:
    try:
        images = _convert_images(item, archived_images) if archived_images else []
    except UnreadableFileError as error:
        raise UnsendableItemError(f"Its archived image cannot be read. {error}") from None
    is_transcoded = images != list(archived_images.values())
    return OutgoingCheck(code_line, cents, images, is_transcoded, item.transit)


def build_forward_check(
    item: Item, cents: int, archive: ObjectStore, require_back: bool
) -> OutgoingCheck:
    """Return `item` for a forward letter. Raise UnsendableItemError if it cannot be in one."""
    if item.result.check is None or item.result.check.country != "US":
        raise UnsendableItemError("It is not a US check.")
    if not (archived_images := load_images(archive, item.result.id)):
        raise UnsendableItemError("Its images are not in the archive.")
    if require_back and "back" not in archived_images:
        raise UnsendableItemError("It has no image of its back.")
    code_line = build_code_line_fields(
        item.result, item.transit.processing_code if item.transit else ""
    )
    return _build_check(item, archived_images, code_line, cents)


def build_returned_check(item: Item, archive: ObjectStore) -> OutgoingCheck:
    """Return `item` as it was presented, with its archived images, if any."""
    record = item.result.source.record
    assert record is not None and item.transit is not None
    code_line = CodeLineFields.from_record(record, item.transit.processing_code)
    if not has_routing_number(code_line) and (check := item.result.check) and check.routing:
        code_line = replace(code_line, routing=check.routing.value)
    archived_images = load_images(archive, item.result.id)
    return _build_check(item, archived_images, code_line, to_cents(record.amount or "0"))
