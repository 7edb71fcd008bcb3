"""The stage that detects each page's documents, pairs fronts with backs, and archives images."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import ImageDraw

from tellerline.checks.documents import detect_documents
from tellerline.checks.endorsements import find_back_outline
from tellerline.checks.layout import OUTLINE_DECIMALS
from tellerline.checks.reader import CheckReader
from tellerline.checks.tickets import is_ticket_image
from tellerline.domain.errors import UnreadableFileError
from tellerline.domain.failures import describe_error
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Check, Reason
from tellerline.images.documents import Picture, make_picture
from tellerline.images.finder import DocumentDetection, Finder
from tellerline.images.geometry import make_rectangle
from tellerline.ledger.image_archive import encode_jpeg, save_images
from tellerline.ledger.items import Item
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.page_roles import get_page_role
from tellerline.pipeline.pairing import is_back_of
from tellerline.pipeline.stages import Part

# A single-page image file smaller than this is archived without being re-encoded.
_MAX_VERBATIM_IMAGE_BYTES = 1_000_000


def _detect_documents(item: Item, context: PipelineContext) -> list[DocumentDetection]:
    models = item.result.models
    return detect_documents(
        context.loader.load_front(item).image,
        context.model_cache.load(Finder, "finder", models),
        lambda: context.model_cache.load(CheckReader, "reader", models),
    )


def _apply_detection(item: Item, detection: DocumentDetection, context: PipelineContext) -> Item:
    scale = context.loader.load_front(item).scale
    outline = detection.outline.round(OUTLINE_DECIMALS).tolist()
    item = item.model_copy(update={"outline": outline, "scale": scale})
    if detection.document_count > 1:
        message = (
            f"The picture seems to hold {detection.document_count} documents; only one was read."
        )
        item = item.with_result(Reason(code=ReasonCode.SEVERAL_DOCUMENTS, message=message))
    return item


def _split_page(page: Item, context: PipelineContext) -> list[Item]:
    """Return an item for each document on `page`, top to bottom."""
    try:
        detect = partial(_detect_documents, page, context)
        detections = context.loader.get_or_compute(page, "documents", detect)
    except UnreadableFileError as error:
        return [page.with_failure(describe_error(error, "intake"))]
    page = page.model_copy(update={"document_count": len(detections)})
    return [
        _apply_detection(
            page.at_position(page.result.source.item, index), detection, context
        ).with_result(kind=detection.kind)
        for index, detection in enumerate(detections, 1)
    ]


def _attach_back(front: Item, back: Item, context: PipelineContext) -> Item:
    outline = back.outline
    if front.result.kind == "check":
        finder = context.model_cache.load(Finder, "finder", front.result.models)
        back_outline = find_back_outline(context.loader.load_front(back).image, finder)
        outline = back_outline.round(OUTLINE_DECIMALS).tolist()
    item = front.model_copy(update={"back_outline": outline})
    if front.document_count > 1:
        message = "The page holds several checks, which cannot be matched with their backs."
        item = item.with_result(Reason(code=ReasonCode.SEVERAL_DOCUMENTS, message=message))
    is_in_next_file = back.upload.run_id != front.upload.run_id
    back_name = back.result.source.name if is_in_next_file else None
    return item.with_source(back=back.result.source.item, back_name=back_name)


def _reclassify_document(item: Item, context: PipelineContext) -> Item:
    """Correct the finder's classification of `item`, and add its rows if it is a stub.

    A back that was classified as a check becomes `unknown`. A deposit ticket becomes a `check`, so
    that the read_check stage reads it and changes its kind to `credit`.
    """
    if not item.result.processed or item.result.kind == "note" or item.document_count > 1:
        return item
    role = get_page_role(item, context)
    if item.result.kind == "check":
        return (
            item.with_result(kind="unknown") if role.is_end_of_paper and not role.is_front else item
        )
    if not role.note_side:
        reader = context.model_cache.load(CheckReader, "reader", item.result.models)
        if is_ticket_image(reader, context.loader.load_front(item), np.array(item.outline)):
            return item.with_result(kind="check")
    return item.with_result(remittance=role.stub.rows) if role.stub else item


def _hold_if_back_missing(item: Item) -> Item:
    """Return `item`, with a hold if it is a check in a duplex run and has no back."""
    if not item.upload.options.duplex or item.back_outline or item.result.kind != "check":
        return item
    message = "Its back is missing: no page follows it, or that page is not a legible back."
    return item.with_result(Reason(code=ReasonCode.BACK_MISSING, message=message))


def _split_adjacent_page(page: Item, is_next: bool, context: PipelineContext) -> list[Item]:
    """Return the documents on the next file's first page, or on the previous file's last."""
    upload = page.upload.next_file if is_next else page.upload.previous_file
    try:
        if upload is None or context.loader.open_letter(upload):
            return []
        page_count = context.loader.open_document(upload).page_count
    except UnreadableFileError:
        return []
    if not is_next:
        upload = upload.model_copy(update={"page_offset": page.upload.page_offset - page_count})
    adjacent_item = Item.from_upload(upload).with_result(models=page.result.models)
    return _split_page(adjacent_item.at_position(1 if is_next else page_count), context)


def _read_pages(part: Part, context: PipelineContext) -> Iterator[Item]:
    """Yield the documents on the pages of `part`, each with its back.

    Whether a page is a back depends only on the page before it, so parts are independent.
    """
    document = context.loader.open_document(part[0].upload)

    @cache
    def get_documents(page_number: int) -> list[Item]:
        if not 0 < page_number <= document.page_count:
            return _split_adjacent_page(part[0], page_number > 0, context)
        items = _split_page(part[0].at_position(page_number), context)
        return [item.with_source(entry=document.get_entry_name(page_number)) for item in items]

    @cache
    def has_back(page_number: int) -> bool:
        fronts = get_documents(page_number)
        next_page_documents = get_documents(page_number + 1) if fronts else []
        return bool(next_page_documents) and is_back_of(fronts[0], next_page_documents[0], context)

    for page_number in (page.result.source.item for page in part):
        if has_back(page_number - 1):
            continue
        documents = [_reclassify_document(item, context) for item in get_documents(page_number)]
        if has_back(page_number):
            back = get_documents(page_number + 1)[0]
            documents = [_attach_back(front, back, context) for front in documents]
        _archive_page(documents, context)
        yield from map(_hold_if_back_missing, documents)


def _read_letter_entry(item: Item, context: PipelineContext) -> Item:
    """Locate and archive the images of a cash letter's entry. Its record determines its kind."""
    if item.result.kind != "check":
        return item
    try:
        first, *others = _detect_documents(item, context)
    except UnreadableFileError as error:
        message = f"Its front cannot be read. {error}"
        reason = Reason(code=ReasonCode.IMAGE_UNREADABLE, message=message)
        return item.with_result(reason, check=Check(country=item.upload.options.country))
    item = _apply_detection(
        item, replace(first, document_count=first.document_count + len(others)), context
    )
    try:
        if back := context.loader.load_back(item):
            outline = make_rectangle(0, 0, *back.image.size).tolist()
            item = item.model_copy(update={"back_outline": outline})
    except UnreadableFileError as error:
        message = f"Its back cannot be read. {error}"
        item = item.model_copy(update={"spans": {"front": item.spans["front"]}})
        item = item.with_result(Reason(code=ReasonCode.BACK_UNREADABLE, message=message))
    _archive_page([item], context)
    return _hold_if_back_missing(item)


def _erase_documents(picture: Picture, documents: list[Item]) -> Picture:
    image = (picture.colour or picture.image).copy()
    for document in documents:
        ImageDraw.Draw(image).polygon(np.ravel(document.outline).tolist(), fill="white")
    return make_picture(image)


def _encode_side(item: Item, side: str, picture: Picture, context: PipelineContext) -> bytes:
    """Return the original file of `side` if it is one small image, and otherwise a JPEG."""
    document = context.loader.open_side(item, side)
    is_small = document.page_count == 1 and len(document.data) < _MAX_VERBATIM_IMAGE_BYTES
    return document.data if is_small else encode_jpeg(picture)


def _archive_page(documents: list[Item], context: PipelineContext) -> None:
    """Archive each check with the page's other documents erased, so that each can be purged."""
    for item in documents:
        if context.is_preview or item.result.kind != "check":
            continue
        front, other_documents = (
            context.loader.load_front(item),
            [document for document in documents if document is not item],
        )
        images = {
            "front": encode_jpeg(_erase_documents(front, other_documents))
            if other_documents
            else _encode_side(item, "front", front, context)
        }
        if back := context.loader.load_back(item):
            images["back"] = _encode_side(item, "back", back, context)
        # A repeat of the front alone must not discard a back that is archived.
        save_images(
            context.stores.results, item.result.id, images, overwrite=bool(back or other_documents)
        )


def intake(part: Part, context: PipelineContext) -> Part:
    if not any(item.result.processed for item in part):
        return part
    if any(item.result.source.record for item in part):
        return [_read_letter_entry(item, context) for item in part]
    return list(_read_pages(part, context))
