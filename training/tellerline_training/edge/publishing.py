"""Publish blobs in the registry's store, with a manifest that devices poll."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from tellerline.domain.errors import ModelRefusedError
from tellerline.storage import ObjectStore, retry_on_conflict
from tellerline_training.edge.blob import PREAMBLE
from tellerline_training.edge.sensor import Sensor


class BlobEntry(BaseModel):
    file: str
    """The blob's path, relative to the manifest. A file's content never changes."""
    blob_format: int
    size: int
    crc32: int
    sha256: str
    model_version: str
    published_at: datetime


class DeviceManifest(BaseModel):
    """The blob of each currency that devices with one kind of sensor should run."""

    format: Literal[1] = 1
    sequence: int = 0
    """A counter that every change increments, including a rollback."""
    currencies: dict[str, BlobEntry] = {}


def get_manifest_key(sensor: Sensor) -> str:
    return f"models/notes/edge/{sensor.width}x{sensor.height}x{sensor.channels}/devices.json"


def _make_entry(code: str, blob: bytes, model_version: str) -> BlobEntry:
    _, blob_format, size, crc32 = PREAMBLE.unpack_from(blob)
    sha256 = hashlib.sha256(blob).hexdigest()
    return BlobEntry(
        file=f"{code}-{sha256[:16]}.bin",
        blob_format=blob_format,
        size=size,
        crc32=crc32,
        sha256=sha256,
        model_version=model_version,
        published_at=datetime.now(UTC),
    )


def publish_blobs(
    objects: ObjectStore, sensor: Sensor, blobs: Mapping[str, bytes], model_version: str
) -> DeviceManifest:
    """Store `blobs`, and then list them in the manifest, which keeps its other currencies."""
    key = get_manifest_key(sensor)
    entries = {code: _make_entry(code, blob, model_version) for code, blob in blobs.items()}
    for code, entry in entries.items():
        objects.write(f"{key.rpartition('/')[0]}/{entry.file}", blobs[code])

    def update_manifest() -> DeviceManifest:
        stored = objects.read(key)
        try:
            manifest = DeviceManifest.model_validate_json(stored.data if stored else "{}")
        except ValidationError:
            raise ModelRefusedError(f"{key} is damaged, or newer than this release.") from None
        published_files = {entry.file for entry in manifest.currencies.values()}
        if changed := {c: e for c, e in entries.items() if e.file not in published_files}:
            manifest.sequence += 1
            manifest.currencies |= changed
            data = manifest.model_dump_json(indent=1).encode() + b"\n"
            objects.compare_and_swap(key, data, stored.tag if stored else None)
        return manifest

    return retry_on_conflict(update_manifest)
