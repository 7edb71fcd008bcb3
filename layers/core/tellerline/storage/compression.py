"""zlib compression of long ledger values, since DynamoDB bills writes and storage by size.

The preset dictionary is the JSON of an item's record without its values. It is part of the stored
format: zlib refuses a stream whose dictionary has another checksum, so the file must never change.
"""

import zlib
from functools import cache
from importlib.resources import files


@cache
def _load_dictionary() -> bytes:
    return files(__package__).joinpath("compression_dictionary.txt").read_bytes()


def compress_text(text: str) -> bytes:
    compressor = zlib.compressobj(zlib.Z_BEST_COMPRESSION, zdict=_load_dictionary())
    return compressor.compress(text.encode()) + compressor.flush()


def decompress_text(data: bytes) -> str:
    return zlib.decompressobj(zdict=_load_dictionary()).decompress(data).decode()
