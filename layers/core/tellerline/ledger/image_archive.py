"""A copy of each check's images for the review desk, stored by item so that it can be purged."""

import io
import zipfile
from contextlib import suppress
from dataclasses import replace

from tellerline.domain.errors import ConflictError, UnknownFormatError
from tellerline.images.documents import Document, Picture
from tellerline.images.geometry import Quad, measure_sides, warp_quad
from tellerline.ledger.items import Item
from tellerline.storage import ObjectStore

_FORMAT_COMMENT = b"format 1"
_MAX_UPRIGHT_WIDTH = 1600


def get_archive_key(item_id: str) -> str:
    return f"images/{item_id}.zip"


def encode_jpeg(picture: Picture) -> bytes:
    data = io.BytesIO()
    (picture.colour or picture.image).save(data, "JPEG", quality=90)
    return data.getvalue()


def encode_upright_jpeg(picture: Picture, outline: Quad) -> bytes:
    """Return a JPEG of the region within `outline`, warped to an upright rectangle."""
    width, height = measure_sides(outline)
    scale = min(1, _MAX_UPRIGHT_WIDTH / width)
    size = round(width * scale), round(height * scale)
    return encode_jpeg(Picture(warp_quad(picture.colour or picture.image, outline, size), scale))


def save_images(
    objects: ObjectStore, item_id: str, images: dict[str, bytes], overwrite: bool = True
) -> None:
    """Store `images`, keyed by `front` and `back`. Existing ones are kept unless `overwrite`."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.comment = _FORMAT_COMMENT
        for side, image in images.items():
            archive.writestr(side, image)
    if overwrite:
        objects.write(get_archive_key(item_id), data.getvalue())
    else:
        with suppress(ConflictError):
            objects.compare_and_swap(get_archive_key(item_id), data.getvalue(), None)


def load_images(objects: ObjectStore, item_id: str) -> dict[str, bytes]:
    """Return the item's archived `front` and `back`. The result is empty once they expire."""
    if (stored := objects.read(get_archive_key(item_id))) is None:
        return {}
    with zipfile.ZipFile(io.BytesIO(stored.data)) as archive:
        if archive.comment != _FORMAT_COMMENT:
            raise UnknownFormatError(f"The images of {item_id} are newer than this release.")
        return {side: archive.read(side) for side in archive.namelist()}


def load_pictures(objects: ObjectStore, item: Item) -> dict[str, Picture]:
    """Return the item's archived `front` and `back` as decoded pictures."""
    if not (images := load_images(objects, item.result.id)):
        return {}
    pictures = {side: Document(data).decode_page(1) for side, data in images.items()}
    return pictures | {"front": replace(pictures["front"], scale=item.scale)}
