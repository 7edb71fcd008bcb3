"""An upload, and an item as it passes from stage to stage."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from tellerline.checks.layout import Layout
from tellerline.domain.hashing import hash_values
from tellerline.domain.options import Options
from tellerline.domain.reasons import ReasonCode
from tellerline.domain.result import Payee, Reason, Result, Source
from tellerline.x9.entries import TransitData


def replace_invalid_unicode(name: str) -> str:
    """Return `name` with "?" for each undecodable byte of a file name, which JSON cannot hold."""
    return name.encode(errors="replace").decode()


def get_file_version(path: Path) -> str:
    """Return the file's size and modification time, as text that changes when the file does."""
    file_stat = path.stat()
    return f"{file_stat.st_size} {file_stat.st_mtime_ns}"


def get_file_origin(path: Path) -> str:
    """Return a hash of the resolved `path`, which distinguishes files with the same name."""
    return hash_values(str(path.resolve()))


class Upload(BaseModel):
    """An input file, with the id and options of one processing run over it.

    Each `validation_alias` also accepts the field's name in stored format 1.
    """

    model_config = ConfigDict(frozen=True)

    run_id: str = Field(validation_alias=AliasChoices("run_id", "run"))
    """The id of this run. It stays the same when a stage is retried, but not in a replay."""
    name: str
    """The S3 key, or a local file's base name. It is part of each item's id."""
    location: str
    """The S3 key, or the local path as it was given."""
    working_directory: str = Field(
        default="", validation_alias=AliasChoices("working_directory", "folder")
    )
    spool_path: str = ""
    """The temporary file of an upload that was passed as bytes. `location` is then only a name."""
    origin: str = ""
    """A hash of the file's resolved path. Empty for an upload that its S3 key alone identifies."""
    version: str | None = None
    """The S3 version id, or the result of `get_file_version`. None if the file cannot be opened."""
    options: Options
    """The caller's options, without the standing lists. `effective_options` includes those."""
    standing_lists: dict[str, str] = {}
    """The versions of the standing lists that apply, by kind."""
    item_numbers: list[int] | None = None
    """The page or entry numbers to replay, or None for all. `split_upload` resets it to None."""
    reprocessed_by: str | None = None
    """The user who started this run with `models reprocess`, or None for any other run."""
    is_replay: bool = False
    """Whether the run has only some of the upload's items. `split_upload` sets it."""
    previous_file: "Upload | None" = None
    next_file: "Upload | None" = None
    """The adjacent files of a duplex run. They may hold the other side of a first or last page."""
    page_offset: int = 0
    """The number of pages in the duplex run's earlier files."""
    received_at: datetime = Field(
        default_factory=lambda: datetime.now(UTC),
        validation_alias=AliasChoices("received_at", "received"),
    )

    @classmethod
    def from_path(cls, path: Path, options: Options, run_id: str | None = None) -> Self:
        """Return the upload for the local file at `path`."""
        version = None
        with suppress(OSError), path.open("rb"):
            version = get_file_version(path)
        # Not validated, because a file's name need not be valid Unicode.
        return cls.model_construct(
            run_id=run_id or uuid.uuid4().hex,
            name=path.name,
            location=str(path),
            working_directory="" if path.is_absolute() else str(Path.cwd()),
            origin=get_file_origin(path) if version else "",
            version=version,
            options=options,
        )

    @property
    def path(self) -> Path:
        return Path(self.working_directory, self.spool_path or self.location)

    @property
    def effective_options(self) -> Options:
        """`options`, with the standing list filled in for each list kind that `options` lacks."""
        return self.options.with_default_lists(self.standing_lists)

    @property
    def list_versions(self) -> dict[str, str]:
        """The versions of the lists that apply, by kind.

        If the caller gave another watch list or issued list, the standing one is included too, as
        `standing_watchlist` or `standing_issued`.
        """
        versions = self.effective_options.list_versions
        return versions | {
            f"standing_{kind}": version
            for kind, version in self.standing_lists.items()
            if kind in ("watchlist", "issued") and version != versions[kind]
        }

    def with_lists(self, given: Mapping[str, str], standing: Mapping[str, str]) -> Self:
        """Return a copy with the `given` lists in its options, and `standing` as standing lists."""
        options = self.options.model_copy(update=given)
        return self.model_copy(update={"options": options, "standing_lists": dict(standing)})

    def for_replay(self, item_numbers: list[int] | None) -> Self:
        """Return a copy with a new run id, restricted to `item_numbers` unless that is None."""
        update = {"run_id": uuid.uuid4().hex, "item_numbers": item_numbers, "reprocessed_by": None}
        return self.model_copy(update=update)

    def with_valid_unicode(self) -> Self:
        fields = ("name", "location", "working_directory")
        adjacent_files = {name: getattr(self, name) for name in ("previous_file", "next_file")}
        return self.model_copy(
            update={field: replace_invalid_unicode(getattr(self, field)) for field in fields}
            | {name: other and other.with_valid_unicode() for name, other in adjacent_files.items()}
        )


class Item(BaseModel):
    """One document on a page, or one entry of a cash letter, with its result so far."""

    upload: Upload
    checksum: str = Field(validation_alias=AliasChoices("checksum", "content"))
    """The SHA-256 of the upload, or its version if it could not be fetched."""
    id_salt: str = ""
    """An extra input to the item's id, which is usually empty.

    It is the upload's origin if a file from another path has the same name and checksum.
    """
    result: Result
    shadow_versions: dict[str, str] = {}
    """The candidate versions that shadow this item, by model name."""
    document_count: int = 1
    """The number of documents that were detected on the item's page."""
    spans: dict[str, tuple[int, int]] = {}
    """The byte offset and length of the item's `front` and `back` images in its cash letter."""
    transit: TransitData | None = None
    """The fields from the item's incoming cash letter that an outgoing letter must copy."""
    scale: float = 1.0
    """The factor from the decoded picture's pixels to the pixels of the uploaded image."""
    outline: list[list[float]] = []
    """The document's four corners as (x, y), in the decoded picture's pixels."""
    back_outline: list[list[float]] = []
    layout: Layout | None = None
    reference_ids: list[str] = []
    """The ids of the reference checks that the fraud score was computed against."""
    recognized_payee: Payee | None = None
    """The payee that the model read. It is set only after a reviewer has corrected the payee."""
    image_fingerprint: str = ""
    """The check's `ImageFingerprint` as JSON, for duplicate detection. The ledger omits it."""
    deposit_size: int | None = None
    """The number of items in this item's deposit. It is set only for a cash letter's item."""
    is_ticket_missing: bool = False
    """Whether the item's deposit follows a page that may be an unrecognised deposit ticket."""
    is_amount_from_total: bool = False
    """Whether an unsure amount was accepted because it made the deposit balance."""

    @classmethod
    def from_upload(cls, upload: Upload, checksum: str | None = None, id_salt: str = "") -> Self:
        """Return the upload's first item, with an empty result."""
        result = Result(
            id="",
            source=Source(name=replace_invalid_unicode(upload.location)),
            reference=upload.options.reference,
            metadata=upload.options.metadata,
        )
        checksum = checksum or upload.version or ""
        return cls(upload=upload, checksum=checksum, id_salt=id_salt, result=result).at_position(1)

    @property
    def _id_components(self) -> tuple[str, ...]:
        """The values that are hashed into the upload's id and into each item's id."""
        return self.upload.name, self.checksum, *filter(None, [self.id_salt])

    @property
    def upload_id(self) -> str:
        """The id of the upload and of its summary. It is the same in every run over the file."""
        return hash_values(*self._id_components)

    def at_position(self, item_number: int, document_index: int = 1) -> Self:
        """Return a copy with the id and source of another position in the same upload."""
        position = [item_number] if document_index == 1 else [item_number, document_index]
        source = Source(
            name=self.result.source.name, item=item_number, document_index=document_index
        )
        return self.with_result(id=hash_values(*self._id_components, *position), source=source)

    def with_result(self, *added_reasons: Reason, **fields: object) -> Self:
        """Return a copy whose result has `added_reasons` appended and `fields` replaced."""
        update = {"reasons": [*self.result.reasons, *added_reasons], **fields}
        return self.model_copy(update={"result": self.result.model_copy(update=update)})

    def with_source(self, **fields: object) -> Self:
        return self.with_result(source=self.result.source.model_copy(update=fields))

    def with_upload(self, upload: Upload) -> Self:
        return self.model_copy(update={"upload": upload}).with_result(
            lists=upload.list_versions,
            reference=upload.options.reference,
            metadata=upload.options.metadata,
        )

    def with_failure(self, reason: Reason) -> Self:
        kind = "unknown" if reason.code is ReasonCode.UNREADABLE_FILE else self.result.kind
        return self.with_result(reason, processed=False, kind=kind)
