"""Objects in an S3 bucket."""

import mimetypes
from collections.abc import Iterator
from typing import Any

from botocore.exceptions import ClientError

from tellerline.domain.errors import ConflictError
from tellerline.storage import StoredObject

# S3 returns 409 for the later of two concurrent writes, and 404 if the object has been deleted.
_CONFLICT_CODES = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class S3Store:
    def __init__(self, client: Any, bucket: str) -> None:
        self._client, self._bucket = client, bucket

    def read(self, key: str) -> StoredObject | None:
        try:
            response = self._client.get_object(Bucket=self._bucket, Key=key)
        except self._client.exceptions.NoSuchKey:
            return None
        return StoredObject(response["Body"].read(), response["ETag"])

    def write(self, key: str, data: bytes, **condition: str) -> None:
        content_type = mimetypes.guess_type(key)[0] or "application/octet-stream"
        self._client.put_object(
            Bucket=self._bucket, Key=key, Body=data, ContentType=content_type, **condition
        )

    def compare_and_swap(self, key: str, data: bytes, tag: str | None) -> None:
        try:
            self.write(key, data, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
        except ClientError as error:
            if error.response["Error"]["Code"] in _CONFLICT_CODES:
                raise ConflictError(f"Another writer has changed {key}.") from None
            raise

    def delete(self, key: str, version: str | None = None) -> None:
        for page in self._client.get_paginator("list_object_versions").paginate(
            Bucket=self._bucket, Prefix=key
        ):
            for entry in (*page.get("Versions", []), *page.get("DeleteMarkers", [])):
                if entry["Key"] == key and version in (None, entry["VersionId"]):
                    self._client.delete_object(
                        Bucket=self._bucket, Key=key, VersionId=entry["VersionId"]
                    )

    def list_keys(self, prefix: str) -> Iterator[str]:
        for page in self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix
        ):
            yield from (entry["Key"] for entry in page.get("Contents", []))
