"""Serialize one currency's quantized model as the blob that tellerline_blob.c loads."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import cv2
import numpy as np

from tellerline.domain.errors import UsageError
from tellerline.notes.cells import NumericArray
from tellerline.notes.hybrid import Hybrid
from tellerline_training.edge.regions import ZONES
from tellerline_training.edge.sensor_images import draw_test_vector
from tellerline_training.edge.validator import Validator
from tellerline_training.synthetic.text_masks import Pixels

BLOB_FORMAT = 1
PREAMBLE = struct.Struct("<4sIII")
"""The blob's first fields: magic number, format version, size, and CRC-32 of the rest."""
_HEADER = struct.Struct("<9h3sx15sx64sx")
"""Nine 16-bit counts and flags, then the currency code, model version and checksum."""
_TEST_VECTOR_SIZE = (40, 14)
"""The width and height of a self-test thumbnail, in pixels."""


@dataclass(frozen=True)
class DesignRecord:
    """The counterpart of tl_design in the C."""

    name: str
    cents: int
    note: int
    """An identifier that the front and the back of one note share."""
    is_back: bool
    has_other_face: bool


def make_design_records(designs: Sequence[str]) -> list[DesignRecord]:
    notes, records = [name.rsplit("_", 1)[0] for name in designs], []
    for name, note in zip(designs, notes, strict=True):
        cents = int(Decimal(name.split("_")[1]) * 100)
        if cents >= 2**32:
            raise UsageError(f"The value of {name} does not fit 32 bits.")
        is_back, has_other_face = name.endswith("back"), notes.count(note) > 1
        records.append(DesignRecord(name, cents, notes.index(note), is_back, has_other_face))
    return records


def _pack_array(values: NumericArray, dtype: str) -> bytes:
    if not np.array_equal(values, packed := values.astype(dtype)):
        raise UsageError(f"The model's weights do not fit {np.dtype(dtype)}: train it again.")
    return packed.tobytes()


def _list_classifier_sections(validator: Validator) -> list[tuple[NumericArray, str]]:
    """Return each array of the classifier with its stored dtype, in the blob's order."""
    model = validator.classifier
    if isinstance(model, Hybrid):
        return [
            (model.mask, "<i2"),
            (model.hidden_weights, "i1"),
            (model.hidden_biases, "<i4"),
            (model.output_weights, "i1"),
            (model.output_biases, "<i4"),
        ]
    return [
        (model.rough_points, "<i2"),
        (model.rough_templates, "i1"),
        (model.points, "<i2"),
        (model.templates, "i1"),
    ]


def _make_self_test(
    validator: Validator, notes: Sequence[Pixels]
) -> list[tuple[NumericArray, str]]:
    """Return the sections of the self-test: a thumbnail of each RGB note, and its result."""
    thumbnails, expected = [], []
    for note in notes:
        thumbnail = cv2.resize(note, _TEST_VECTOR_SIZE, interpolation=cv2.INTER_AREA)
        if validator.sensor.channels == 1:
            thumbnail = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)[..., None]
        result = validator.classify(draw_test_vector(np.asarray(thumbnail), validator.sensor))
        thumbnails.append(thumbnail)
        expected.append([result.status, result.design, result.rotation, *result.distances])
    return [(np.array(thumbnails), "u1"), (np.array(expected), "<i4")]


def serialize_model(
    validator: Validator, test_notes: tuple[Pixels, Pixels], version: str, checksum: str
) -> bytes:
    """Return the blob of a quantized `validator`, with test vectors drawn from `test_notes`."""
    sensor, corner_model, region_model = (
        validator.sensor,
        validator.corner_model,
        validator.region_model,
    )
    classifier_sections = _list_classifier_sections(validator)
    name_bytes = max(map(len, validator.designs)) + 1
    header = _HEADER.pack(
        *(sensor.width, sensor.height, sensor.channels),
        not isinstance(validator.classifier, Hybrid),
        len(validator.designs),
        name_bytes,
        len(classifier_sections[0][0]),
        len(classifier_sections[2][0]),
        corner_model.weights.shape[1],
        *(text.encode() for text in (validator.designs[0][:3], version, checksum)),
    )
    records = b"".join(
        struct.pack(
            f"<IHBB{name_bytes}s", r.cents, r.note, r.is_back, r.has_other_face, r.name.encode()
        )
        for r in make_design_records(validator.designs)
    )
    corner_weights = corner_model.weights.astype(int)
    sections = [
        *classifier_sections,
        # Pairs of 4-bit values are packed into one byte, here and for the discriminant weights.
        (16 * corner_weights[:, ::2] + corner_weights[:, 1::2] + 8, "i1"),
        (corner_model.biases, "<i4"),
        (corner_model.modes, "<i2"),
        (region_model.means, "i1"),
        (16 * region_model.discriminant_weights.astype(int) + region_model.gains, "i1"),
        (region_model.limits, "<i4"),
        (ZONES[: region_model.means.shape[1]], "u1"),
        *_make_self_test(validator, test_notes),
    ]
    body = header + records + b"".join(_pack_array(*section) for section in sections)
    return PREAMBLE.pack(b"TLNM", BLOB_FORMAT, PREAMBLE.size + len(body), zlib.crc32(body)) + body
