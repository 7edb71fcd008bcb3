"""A model package: the model's files and their manifest."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)

from tellerline.domain.errors import ModelRefusedError
from tellerline.domain.model_versions import ModelName

MANIFEST_FILE = "manifest.json"
BUNDLED_MODELS_DIRECTORY = Path(__file__).parent.parent / "models"
FileName = Annotated[str, Field(pattern=r"^[\w-]+\.(onnx|npz|json)$")]


class DataSet(BaseModel):
    """A data set that a model was trained on."""

    name: str
    licence: str


class Parent(BaseModel):
    """The model version from which a training job was initialized."""

    version: str
    checksum: str


class Lineage(BaseModel):
    """The provenance of a trained model: its parent, its training data and the command."""

    created_at: datetime
    parent: Parent | None
    data_checksum: str
    command: str


class Manifest(BaseModel):
    """The metadata of a model version, stored as MANIFEST_FILE."""

    format: Literal[1, 2] = 1
    name: ModelName
    files: dict[FileName, str] = {}
    """Each file's SHA-256."""
    thresholds: dict[str, Any] = {}
    """The model's fitted parameters and settings, other than the weights in its files."""
    metrics: dict[str, float] = {}
    data: list[DataSet]
    seed: int
    code_version: str
    lineage: Lineage | None = None
    checksum: str = ""
    """The SHA-256 of the other fields, so that a changed threshold is detected too."""

    @model_serializer(mode="wrap")
    def _omit_absent_lineage(self, serialize: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Omit `lineage` if it is None, so that an older manifest keeps its checksum."""
        return {name: value for name, value in serialize(self).items() if value is not None}


def _compute_checksum(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def parse_manifest(data: bytes | None, label: str) -> Manifest:
    """Parse `data` and verify its checksum. `label` identifies the package in error messages."""
    if data is None:
        raise ModelRefusedError(f"{label} has no {MANIFEST_FILE}.")
    try:
        manifest = Manifest.model_validate_json(data)
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"])) or "its JSON"
        raise ModelRefusedError(
            f"The manifest of {label} is damaged, or newer than this release: see {location}."
        ) from None
    if manifest.checksum != _compute_checksum(json.loads(data)):
        raise ModelRefusedError(f"The manifest of {label} fails its checksum.")
    return manifest


@dataclass(frozen=True)
class Package:
    """A model version's manifest, and the content of its files by name."""

    manifest: Manifest
    files: dict[str, bytes]

    @classmethod
    def build(cls, manifest: Manifest, files: dict[str, bytes]) -> Self:
        """Return a package of `files`, with every checksum of `manifest` computed."""
        manifest = manifest.model_copy(
            update={
                "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
            }
        )
        return cls(
            manifest.model_copy(
                update={"checksum": _compute_checksum(manifest.model_dump(mode="json"))}
            ),
            files,
        )

    @classmethod
    def load(cls, read_file: Callable[[str], bytes | None], label: str) -> Self:
        """Load a package with `read_file`, and verify its checksums.

        `label` is for error messages.
        """
        manifest, files = parse_manifest(read_file(MANIFEST_FILE), label), {}
        for name, checksum in manifest.files.items():
            if (data := read_file(name)) is None:
                raise ModelRefusedError(f"{label} has no {name}.")
            if hashlib.sha256(data).hexdigest() != checksum:
                raise ModelRefusedError(f"{name} of {label} fails its checksum.")
            files[name] = data
        return cls(manifest, files)

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        return cls.load(
            lambda name: (directory / name).read_bytes() if (directory / name).is_file() else None,
            str(directory),
        )

    def serialize_files(self) -> dict[str, bytes]:
        """Return each file's content by name.

        The manifest is last, since writing it commits a version.
        """
        return {
            **self.files,
            MANIFEST_FILE: self.manifest.model_dump_json(indent=1).encode() + b"\n",
        }

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        for name, data in self.serialize_files().items():
            (directory / name).write_bytes(data)
