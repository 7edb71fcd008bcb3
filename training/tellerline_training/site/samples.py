"""Collect labelled line images for fine-tuning, from reviewed items, X9 files and label tables.

The labels are keyed values: those that an operator or the sending bank typed.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tellerline.checks.layout import get_line_crop_quad
from tellerline.checks.lines import Field, find_line
from tellerline.domain.errors import UsageError
from tellerline.domain.options import Options
from tellerline.images.documents import Document
from tellerline.images.files import read_file
from tellerline.images.geometry import Quad, measure_sides
from tellerline.ledger.image_archive import load_pictures
from tellerline.ledger.items import Item, Upload
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.preview import preview_items
from tellerline.storage.local_files import list_input_files
from tellerline.x9.entries import format_code_line
from tellerline.x9.framing import HEAD_BYTES, detect_framing
from tellerline_training.evaluation.labels import TEXT_LABEL, LabelledImage, load_labelled_images
from tellerline_training.site.keyed import KeyedLine, list_spellings, normalize_keyed_text

_KEYED_FIELDS = {
    "amount": Field.COURTESY_AMOUNT,
    "date": Field.DATE,
    "payee": Field.PAYEE,
    "micr": Field.MICR,
}
_EVALUATION_SPLITS = ("dev", "test")


def _crop_sample(
    item_id: str, field: Field, texts: tuple[str, ...], image: Image.Image, quad: Quad
) -> KeyedLine:
    """Return a sample whose image is cropped to `quad`, plus a margin for augmentation."""
    margin = 0.6 * measure_sides(quad)[1]
    top_left = np.maximum(quad.min(axis=0) - margin, 0).astype(int)
    bottom_right = np.maximum(
        np.minimum(quad.max(axis=0) + margin, image.size).astype(int), top_left + 1
    )
    return KeyedLine(item_id, field, texts, image.crop((*top_left, *bottom_right)), quad - top_left)


def _extract_check_samples(
    item: Item, image: Image.Image, keyed_values: Mapping[str, str | None]
) -> Iterator[KeyedLine]:
    """Yield a sample for each field of `item` that was located and is in `keyed_values`."""
    check, layout = item.result.check, item.layout
    for name, field in _KEYED_FIELDS.items():
        if (
            check
            and layout
            and field in layout.lines
            and (value := keyed_values.get(field) or keyed_values.get(name))
        ):
            texts = list_spellings(field, value)
            if field is Field.MICR and (amount := keyed_values.get("amount")):
                # The code line may also end with the encoded amount, in ten digits.
                texts += (texts[0] + amount.replace(".", "").zfill(10),)
            quad = get_line_crop_quad(layout.corners, layout.lines[field][0])
            yield _crop_sample(item.result.id, field, texts, image, quad)


def _is_cash_letter(path: Path) -> bool:
    with path.open("rb") as file:
        return detect_framing(file.read(HEAD_BYTES)) is not None


@dataclass(frozen=True)
class SampleLoader:
    """Loads labelled lines from the ledger of `context`, or from files."""

    context: PipelineContext
    options: Options
    field: str | None
    """The field that each labelled image is a crop of, or None for images of whole checks."""
    split: str | None
    temporary_directory: str

    def load_reviewed(self) -> Iterator[KeyedLine]:
        """Yield the lines of accepted checks: the amount and any field that a reviewer keyed."""
        stores = self.context.stores
        for item in (record.item for record in stores.items.scan() if record.status == "accept"):
            check, review = item.result.check, item.result.review
            if check and review and (images := load_pictures(stores.results, item)):
                fields = {"amount", *(action.field for action in review)}
                keyed_values = {
                    name: str(reading.value)
                    for name, reading in check.get_readings().items()
                    if name in fields
                }
                yield from _extract_check_samples(item, images["front"].image, keyed_values)

    def _load_cash_letter(self, path: Path) -> Iterator[KeyedLine]:
        for item in preview_items(Upload.from_path(path, self.options), self.context, "read_check"):
            if item.layout and (record := item.result.source.record):
                keyed_values = {"amount": record.amount, "micr": format_code_line(record)}
                # An asterisk marks a character that the sending bank could not read.
                if "*" in record.on_us + record.auxiliary_on_us + record.routing:
                    del keyed_values["micr"]
                yield from _extract_check_samples(
                    item, self.context.loader.load_front(item).image, keyed_values
                )

    def _load_labelled_image(self, labelled_image: LabelledImage) -> Iterator[KeyedLine]:
        if self.field is None:
            options = self.options.model_copy(
                update={"country": labelled_image.country or self.options.country}
            )
            for item in preview_items(
                Upload.from_path(labelled_image.path, options), self.context, "read_check"
            ):
                source = item.result.source
                if item.layout and (source.item, source.document_index) == (
                    1,
                    labelled_image.document_index,
                ):
                    yield from _extract_check_samples(
                        item, self.context.loader.load_front(item).image, labelled_image.truth
                    )
            return
        field, data = Field(self.field), read_file(labelled_image.path)
        value, text = labelled_image.truth.get(field), labelled_image.truth.get(TEXT_LABEL)
        if field is Field.LEGAL_AMOUNT and not text:
            raise UsageError("An amount in words is learned from its `text`, as it is written.")
        texts = (
            (normalize_keyed_text(field, text),)
            if text
            else list_spellings(field, value)
            if value
            else ()
        )
        if any(texts):
            image = Document(data).decode_page(1).image
            digest = hashlib.sha256(data).hexdigest()[:32]
            yield _crop_sample(digest, field, texts, image, find_line(image, field).to_quad())

    def load_path(self, source: Path) -> Iterator[KeyedLine]:
        """Yield the lines of `source`: a cash letter, a label file, or a directory of either."""
        if not source.exists():
            raise UsageError(f"There is no {source}.")
        if cash_letters := [path for path in list_input_files([source]) if _is_cash_letter(path)]:
            yield from (sample for path in cash_letters for sample in self._load_cash_letter(path))
            if not any(source.rglob("labels.*")):
                return
        labelled_images = load_labelled_images(
            source, self.field, self.split, self.temporary_directory
        )
        if not self.field and any(
            TEXT_LABEL in labelled_image.truth for labelled_image in labelled_images
        ):
            raise UsageError(f"{source} has a `text` column: say which --field its images show.")
        for labelled_image in labelled_images:
            if self.split or labelled_image.split not in _EVALUATION_SPLITS:
                yield from self._load_labelled_image(labelled_image)
