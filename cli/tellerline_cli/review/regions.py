"""Regions of an upright check, as left, top, right and bottom in fractions of its size."""

import numpy as np

from tellerline.checks.layout import PAGE_SIZE, Layout
from tellerline.checks.lines import Field
from tellerline.domain.result import Box
from tellerline.images.geometry import Quad, compute_homography, make_rectangle, project_points
from tellerline.ledger.items import Item

Region = list[float]
_LAYOUT_FIELDS_BY_NAME = {
    "amount": (Field.COURTESY_AMOUNT, Field.LEGAL_AMOUNT),
    "date": (Field.DATE,),
    "payee": (Field.PAYEE,),
    "routing": (Field.MICR,),
    "account": (Field.MICR,),
    "serial": (Field.MICR,),
    "payer_name": (Field.PAYER_NAME,),
    "signed": (Field.SIGNATURE,),
}


def _compute_bounds(points: Quad) -> Region:
    bounds: Region = np.clip([*points.min(axis=0), *points.max(axis=0)], 0, 1).round(4).tolist()
    return bounds


def get_front_outline(item: Item) -> list[list[float]]:
    return item.layout.outline if item.layout else item.outline


def list_field_regions(layout: Layout | None, field: str) -> list[Region]:
    """Return the regions that show `field`. The amount has two: the figures and the words."""
    quad_groups = (
        (layout.get_quads(layout_field) for layout_field in _LAYOUT_FIELDS_BY_NAME[field])
        if layout
        else ()
    )
    return [_compute_bounds(np.concatenate(quads) / PAGE_SIZE) for quads in quad_groups if quads]


def project_box(item: Item, box: Box) -> Region:
    """Return the region of a result's `box`, which is in the upload's pixels."""
    homography = compute_homography(np.array(get_front_outline(item)), make_rectangle(0, 0, 1, 1))
    return _compute_bounds(project_points(homography, make_rectangle(*box) / item.scale))
