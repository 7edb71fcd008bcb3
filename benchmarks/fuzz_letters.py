"""Fuzz the cash letter parser: `python -m benchmarks.fuzz_letters MINUTES [FILE...]`.

It stops at any exception except UnreadableFileError, and at any image whose byte range extends
beyond the file.
"""

import io
import random
import sys
import time
from collections import Counter
from pathlib import Path

from tellerline.domain.errors import UnreadableFileError
from tellerline.x9.controls import reconcile_letter
from tellerline.x9.entries import Entry, parse_letter, split_on_us
from tellerline_training.synthetic.letters import CashLetterItem, encode_cash_letter

_MAX_SEED_BYTES = 200_000
_SPECIAL_BYTES = [*(bytes([byte]) for byte in b"\0\xff @9\xf9\n-/\xb2"), b"52", b"\xf5\xf2"]


def make_seed_letters() -> list[bytes]:
    """Return one valid letter in each encoding and framing."""
    image = bytes(range(256))
    items = [
        CashLetterItem(9, type="61"),
        CashLetterItem(4, image, image),
        CashLetterItem(5, image, auxiliary="12"),
    ]
    items += [
        CashLetterItem(7, type="62"),
        CashLetterItem(7, image),
        CashLetterItem(3, image, type="31"),
    ]
    return [
        b"".join(records)
        for encoding in ("cp037", "ascii")
        for records in (
            encode_cash_letter(items, encoding),
            encode_cash_letter(items, encoding, "little"),
            encode_cash_letter(items, encoding, None),
            encode_cash_letter(items, encoding, None, b"\r\n"),
        )
    ]


def mutate_letter(rng: random.Random, seed_letters: list[bytes]) -> bytes:
    """Return one of `seed_letters` with bytes replaced, inserted or removed."""
    data = bytearray(rng.choice(seed_letters))
    for _ in range(rng.choice([1, 1, 2, 5, 30])):
        # A real file's records are mostly near its start, before the first image.
        offset = rng.randrange(min(len(data), rng.choice([1000, _MAX_SEED_BYTES])) + 1)
        length, donor = rng.choice([1, 1, 2, 4, 7, 20, 84, 500]), rng.choice(seed_letters)
        excerpt = donor[rng.randrange(len(donor)) :][:length]
        patch = rng.choice(
            [rng.randbytes(length), rng.choice(_SPECIAL_BYTES) * length, excerpt, b""]
        )
        data[offset : offset + rng.choice([len(patch)] * 3 + [0, length])] = patch
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


def check_invariants(data: bytes) -> int:
    """Parse `data`, assert what must hold of any letter, and return its item count."""
    entries = [parsed for parsed in parse_letter(io.BytesIO(data)) if isinstance(parsed, Entry)]
    reconciliation = reconcile_letter(io.BytesIO(data))
    assert [entry.number for entry in entries] == list(range(1, reconciliation.item_count + 1))
    for entry in entries:
        assert all(start + length <= len(data) for start, length in entry.images.values() if length)
        if entry.record:
            entry.record.model_dump_json()
            split_on_us(entry.record, "1044")
        else:
            assert entry.damage and not reconciliation.is_consistent
    return len(entries)


def main(minutes: float, paths: list[Path]) -> None:
    seed_letters = [*make_seed_letters(), *(path.read_bytes()[:_MAX_SEED_BYTES] for path in paths)]
    rng, counts, max_seconds = random.Random(0), Counter[str](), 0.0
    while (start_time := time.process_time()) < 60 * minutes:
        try:
            counts["items"] += check_invariants(mutate_letter(rng, seed_letters))
        except UnreadableFileError:
            counts["refused"] += 1
        counts["letters"] += 1
        max_seconds = max(max_seconds, time.process_time() - start_time)
    print(dict(counts), f"slowest {1000 * max_seconds:.0f} ms")


if __name__ == "__main__":
    main(float(sys.argv[1]), list(map(Path, sys.argv[2:])))
