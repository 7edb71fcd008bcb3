"""Text line images labelled with keyed (operator-typed) values.

A keyed value may differ from the text as written: 12.00 may be written as "12" or "12 00/100".
"""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from PIL import Image

from tellerline.checks.lattice import decode_greedily, fold_text
from tellerline.checks.lines import Field
from tellerline.checks.recognizer import LineRecognizer
from tellerline.images.geometry import Quad

ALPHANUMERIC_FIELDS = (
    Field.PAYEE,
    Field.LEGAL_AMOUNT,
    Field.MEMO,
    Field.PAYER_NAME,
    Field.PAYER_ADDRESS,
    Field.BANK_NAME,
)


def normalize_keyed_text(field: Field, text: str) -> str:
    """Return only the digits of `text` and, in an alphanumeric field, its lower-case letters."""
    return re.sub("[^a-z0-9]" if field in ALPHANUMERIC_FIELDS else "[^0-9]", "", fold_text(text))


def list_spellings(field: Field, value: str) -> tuple[str, ...]:
    """Return the normalized texts that `value` may have been written as."""
    if field is Field.COURTESY_AMOUNT:
        whole_units, cents = value.split(".")
        endings = [cents, f"{cents}100", *(["", "100"] if cents == "00" else [])]
        return tuple(whole_units + ending for ending in endings)
    if field is Field.DATE:
        parsed_date = date.fromisoformat(value)
        days, months = ({str(part), f"{part:02}"} for part in (parsed_date.day, parsed_date.month))
        # A month that is written as a word contributes no digits.
        orders = (
            (day_text + month_text, month_text + day_text, day_text)
            for day_text in days
            for month_text in months
        )
        prefixes = {prefix for order in orders for prefix in order}
        years = str(parsed_date.year), str(parsed_date.year)[2:]
        return (
            *sorted(prefix + year for prefix in prefixes for year in years),
            f"{parsed_date:%Y%m%d}",
        )
    return (normalize_keyed_text(field, value),)


@dataclass(frozen=True)
class KeyedLine:
    """A training sample: a line's image and the normalized texts that it may contain."""

    item_id: str
    """The item's id, or a digest of the image. All of an item's lines are in the same split."""
    field: Field
    texts: tuple[str, ...]
    image: Image.Image
    quad: Quad
    """The region of `image` that the recognizer crops."""

    def is_recognized_by(self, recognizer: LineRecognizer) -> bool:
        """Return whether the greedy transcription by `recognizer` matches one of `texts`."""
        text = decode_greedily(recognizer.recognize(self.image, self.quad, self.field))
        return normalize_keyed_text(self.field, text) in self.texts


def serialize_lines(samples: Sequence[KeyedLine], quality: int | None = None) -> bytes:
    """Return `samples` as an npz file. The images are lossless unless `quality` is given."""
    images = [io.BytesIO() for _ in samples]
    for sample, data in zip(samples, images, strict=True):
        sample.image.save(data, "WEBP", lossless=quality is None, quality=quality or 50)
    rows = [[sample.item_id, sample.field, " ".join(sample.texts)] for sample in samples]
    file = io.BytesIO()
    np.savez_compressed(
        file,
        format=np.array(1),
        rows=np.array(rows),
        quads=np.array([sample.quad for sample in samples], np.float32),
        lengths=np.array([data.tell() for data in images], int),
        images=np.frombuffer(b"".join(data.getvalue() for data in images), np.uint8),
    )
    return file.getvalue()


def deserialize_lines(data: bytes) -> Iterable[KeyedLine]:
    arrays = np.load(io.BytesIO(data), allow_pickle=False)
    images = np.split(arrays["images"], arrays["lengths"].cumsum())
    for (item_id, field, texts), quad, image in zip(
        arrays["rows"].tolist(), arrays["quads"], images, strict=False
    ):
        picture = Image.open(io.BytesIO(image.tobytes()), formats=["WEBP"]).convert("L")
        yield KeyedLine(item_id, Field(field), tuple(texts.split(" ")), picture, quad.astype(float))
