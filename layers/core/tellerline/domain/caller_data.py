"""The caller's own reference and metadata, and their encoding as S3 object metadata."""

import json
from collections.abc import Collection, Mapping
from email.header import decode_header, make_header

from pydantic import BaseModel, ValidationError

from tellerline.domain.errors import UsageError

ENVELOPE_KEY = "tellerline-caller"
"""The S3 metadata key whose value (the envelope) is `CallerData` as ASCII JSON.

Plain S3 metadata cannot hold that data, since it must be ASCII and its keys are lowercased.
"""
MAX_ENVELOPE_BYTES = 1400
"""The envelope's maximum size, which leaves room for the options in S3's 2 kB of metadata."""


class CallerData(BaseModel):
    reference: str | None = None
    metadata: dict[str, str] = {}

    def encode_envelope(self) -> str:
        return json.dumps(self.model_dump(include=set(CallerData.model_fields)))


def _decode_header_value(value: str) -> str:
    """Decode the RFC 2047 encoding in which S3 returns a non-ASCII metadata value."""
    try:
        return str(make_header(decode_header(value)))
    except (LookupError, ValueError):
        return value


def extract_caller_data(
    object_metadata: Mapping[str, str], reserved_names: Collection[str]
) -> CallerData:
    """Return the caller's data from the value of `ENVELOPE_KEY` in `object_metadata`.

    Without that key, use the key `reference`, and every other key not in `reserved_names`.
    """
    if ENVELOPE_KEY in object_metadata:
        try:
            return CallerData.model_validate_json(object_metadata[ENVELOPE_KEY])
        except ValidationError:
            raise UsageError(f"The metadata key {ENVELOPE_KEY} is reserved.") from None
    metadata = {
        key: _decode_header_value(value)
        for key, value in object_metadata.items()
        if key.replace("-", "_") not in reserved_names
    }
    return CallerData(reference=metadata.pop("reference", None), metadata=metadata)
