"""Reading of uploads from S3, and the retained copies that outlive the bucket's lifecycle rule."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from botocore.exceptions import ClientError

from tellerline.aws.clients import get_client
from tellerline.aws.runs import get_run_id
from tellerline.domain.settings import Settings
from tellerline.ledger.items import Upload

INCOMING_PREFIX = "incoming/"
# HeadObject's response has no body, so botocore reports its error code as "404".
_NOT_FOUND_CODES = ("404", "NoSuchKey", "NoSuchVersion")
# A retained copy is rewritten at this age, since the work bucket deletes objects after 15 days.
_RENEWAL_AGE = timedelta(days=7)
_Address = dict[str, str]
"""The boto3 parameters that identify an object: `Bucket`, `Key` and optionally `VersionId`."""


def _get_error_code(error: ClientError) -> str:
    return str(error.response["Error"]["Code"])


def get_retained_key(key: str, version: str | None) -> str:
    """Return the work bucket's key for the copy of the upload with this `key` and `version`."""
    return f"retained/{get_run_id(key, version)}"


class UploadStore:
    """Reads an upload from the uploads bucket or, once it has expired, from its retained copy."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._latest_metadata: dict[str, Mapping[str, str]] = {}
        """The S3 metadata of the most recently fetched upload, keyed by its run id."""

    def _get_address(self, upload: Upload) -> _Address:
        version = {"VersionId": upload.version} if upload.version else {}
        return {"Bucket": self._settings.uploads_bucket, "Key": upload.location, **version}

    def _get_retained_address(self, upload: Upload) -> _Address:
        key = get_retained_key(upload.location, upload.version)
        return {"Bucket": self._settings.work_bucket, "Key": key}

    def _get_object(self, upload: Upload, **parameters: str) -> Any:
        try:
            return get_client("s3").get_object(**self._get_address(upload), **parameters)
        except ClientError as error:
            if _get_error_code(error) not in _NOT_FOUND_CODES:
                raise
        return get_client("s3").get_object(**self._get_retained_address(upload), **parameters)

    def fetch_range(self, upload: Upload, offset: int, length: int) -> tuple[bytes, int]:
        """Return at most `length` bytes from `offset`, and the upload's size."""
        try:
            response = self._get_object(upload, Range=f"bytes={offset}-{offset + length - 1}")
        except ClientError as error:
            if _get_error_code(error) != "InvalidRange":
                raise
            response = self._get_object(upload)  # An empty object has no first byte.
        self._latest_metadata = {upload.run_id: response["Metadata"]}
        with response["Body"]:
            data = response["Body"].read()
        return data, int(response.get("ContentRange", f"/{len(data)}").rsplit("/", 1)[1])

    def read_metadata(self, upload: Upload) -> dict[str, str]:
        """Return the upload's S3 metadata, reusing the response of the last `fetch_range` call."""
        if upload.run_id not in self._latest_metadata:
            self.fetch_range(upload, 0, 1)
        return {name.lower(): value for name, value in self._latest_metadata[upload.run_id].items()}

    def _head_object(self, address: _Address) -> Any:
        """Return HeadObject's response, or None if there is no such object."""
        try:
            return get_client("s3").head_object(**address)
        except ClientError as error:
            if _get_error_code(error) not in _NOT_FOUND_CODES:
                raise
            return None

    def retain(self, upload: Upload) -> None:
        """Copy `upload` to the work bucket, or rewrite an old copy, so that it does not expire."""
        source, destination = self._get_address(upload), self._get_retained_address(upload)
        if copy := self._head_object(destination):
            if datetime.now(UTC) - copy["LastModified"] < _RENEWAL_AGE:
                return
            source = destination | {"VersionId": copy["VersionId"]}
        elif not self._head_object(source):
            return
        get_client("s3").copy_object(**destination, CopySource=source, TaggingDirective="REPLACE")
