"""Store the validation sets of fine-tuning, and compare two reader versions on them."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from importlib import resources

from tellerline.checks.migration import migrate_reader
from tellerline.checks.recognizer import LineRecognizer
from tellerline.registry.packages import Package
from tellerline.storage import ObjectStore
from tellerline_training.site.keyed import KeyedLine, deserialize_lines, serialize_lines

_KEY_PREFIX = "held_back/"
"""The stored key prefix of validation sets."""
# The tolerated accuracy loss on the general lines. On a site's own lines the tolerance is 0.
_MAX_GENERAL_ACCURACY_LOSS = 0.03


def load_general_lines(name: str) -> list[KeyedLine]:
    """Load synthetic lines: "rehearsal" for replay in training, or "examination" for testing."""
    return list(deserialize_lines((resources.files(__package__) / f"{name}.npz").read_bytes()))


def save_validation_set(store: ObjectStore, checksum: str, samples: Sequence[KeyedLine]) -> None:
    """Store `samples` outside the model version: they are customer data and must be purgeable."""
    store.write(f"{_KEY_PREFIX}{checksum}.npz", serialize_lines(samples))


def _load_validation_sets(store: ObjectStore) -> Iterator[tuple[str, list[KeyedLine]]]:
    for key in list(store.list_keys(_KEY_PREFIX)):
        if stored := store.read(key):
            yield key, list(deserialize_lines(stored.data))


def purge_validation_items(store: ObjectStore, item_ids: Collection[str]) -> None:
    """Remove the lines of `item_ids` from every stored validation set."""
    for key, samples in _load_validation_sets(store):
        remaining = [sample for sample in samples if sample.item_id not in item_ids]
        if len(remaining) < len(samples):
            store.delete(key)
            if remaining:
                store.write(key, serialize_lines(remaining))


def find_line_regressions(
    production: Package, candidate: Package, store: ObjectStore, report: Callable[[str], None]
) -> Iterator[str]:
    """Yield a message for each line set on which `candidate` is less accurate than `production`.

    `report` receives both versions' counts for every set.
    """
    candidate_files, production_files = (
        migrate_reader(package).files for package in (candidate, production)
    )
    if candidate_files == production_files:
        return
    recognizers = LineRecognizer(candidate_files), LineRecognizer(production_files)
    site_sets = [
        (f"held-back lines {key[len(_KEY_PREFIX) :][:8]}", site_samples, 0.0)
        for key, site_samples in _load_validation_sets(store)
    ]
    for name, samples, tolerance in [
        *site_sets,
        ("generated lines", load_general_lines("examination"), _MAX_GENERAL_ACCURACY_LOSS),
    ]:
        candidate_correct, production_correct = (
            sum(sample.is_recognized_by(recognizer) for sample in samples)
            for recognizer in recognizers
        )
        report(
            f"Of {len(samples)} {name}, the candidate reads {candidate_correct} "
            f"and production reads {production_correct}."
        )
        if candidate_correct < production_correct - math.floor(tolerance * len(samples)):
            yield f"it reads fewer of the {name}"
