"""Stable identifiers derived from values."""

import hashlib
import json


def hash_values(*values: object) -> str:
    """Return 32 hexadecimal digits of the SHA-256 of `values` as JSON. Stored ids depend on it."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]
