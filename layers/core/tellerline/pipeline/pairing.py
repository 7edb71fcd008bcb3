"""Pairing of a page with the next one as its back."""

import numpy as np

from tellerline.images.finder import orient_landscape
from tellerline.images.geometry import make_rectangle, measure_sides
from tellerline.ledger.items import Item
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.page_roles import get_page_role

_MAX_ASPECT_RATIO_DIFFERENCE = 0.15


def _is_duplex_back(front: Item, page: Item, context: PipelineContext) -> bool:
    """Return whether `page` is the back of `front`, in a duplex run.

    A page that shows a check's front is never a back, so one missing page does not misalign the
    later pairs. Banknotes and illegible pages are paired by page number: odd pages are fronts.
    """
    front_role, page_role = get_page_role(front, context), get_page_role(page, context)
    if page_role.is_front:
        return False
    if front_role.is_front or front_role.stub:
        return page_role.may_be_back
    is_odd = (front.upload.page_offset + front.result.source.item) % 2 == 1
    return is_odd and not front_role.may_be_back and not page_role.stub


def is_back_of(front: Item, page: Item, context: PipelineContext) -> bool:
    """Return whether `page`, the first document on the page after `front`, is its back.

    Without `duplex`, a check's back must have the front's aspect ratio, be sharp, and show no code
    line or filled-in fields. A banknote's two sides are paired only in a file of exactly two pages.
    """
    if not (front.result.processed and page.result.processed):
        return False
    if front.upload.options.duplex:
        return _is_duplex_back(front, page, context)
    if front.document_count > 1 or page.document_count > 1:
        return False
    front_role, page_role = get_page_role(front, context), get_page_role(page, context)
    if front.result.kind != "check":
        is_pair = context.loader.open_document(front.upload).page_count == 2
        return is_pair and {front_role.note_side, page_role.note_side} == {"front", "back"}
    whole_page = orient_landscape(make_rectangle(0, 0, *context.loader.load_front(page).image.size))
    front_ratio, *page_ratios = (
        np.divide(*measure_sides(outline))
        for outline in (np.array(front.outline), np.array(page.outline), whole_page)
    )
    return (
        any(abs(ratio / front_ratio - 1) < _MAX_ASPECT_RATIO_DIFFERENCE for ratio in page_ratios)
        and page_role.may_be_back
        and front_role.is_front
    )
