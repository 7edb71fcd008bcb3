"""Migrate a stored reader model package to the current format."""

import json

from tellerline.checks.lines import Field
from tellerline.checks.recognizer import FINE_TUNED_FIELDS_FILE, FINE_TUNED_NETWORK, FIRST
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package

READER_FORMAT = 2
_FORMAT_1_BUNDLED_RECOGNIZER_CHECKSUM = (
    "4780703d8af03376e79859c60701190df2e7fcc6d81d13d7ed48ff0571afed8b"
)
"""The SHA-256 of format 1's bundled recognizer. Any other checksum means a user trained it."""
_FORMAT_1_FIELDS = [field for field in Field if field not in (Field.SIGNATURE, Field.TEXT)]


def migrate_reader(package: Package) -> Package:
    """Return `package` converted to READER_FORMAT. The stored version is not changed.

    Format 1 lacks the detectors, the line classifier and all but one recognizer. The result has the
    bundled networks and their decision models, and keeps the spelling model of `package` and any
    recognizer that the user trained.
    """
    if package.manifest.format == READER_FORMAT:
        return package
    bundled, stored_files = (
        Package.from_directory(BUNDLED_MODELS_DIRECTORY / "reader"),
        package.files,
    )
    retained_files = {
        name: stored_files[name]
        for name in ("spelling.npz", FINE_TUNED_NETWORK, FINE_TUNED_FIELDS_FILE)
        if name in stored_files
    }
    if (
        FINE_TUNED_NETWORK not in stored_files
        and package.manifest.files[FIRST] != _FORMAT_1_BUNDLED_RECOGNIZER_CHECKSUM
    ):
        retained_files |= {
            FINE_TUNED_NETWORK: stored_files[FIRST],
            FINE_TUNED_FIELDS_FILE: json.dumps(_FORMAT_1_FIELDS).encode(),
        }
    extra_data_sets = [
        data_set for data_set in package.manifest.data if data_set not in bundled.manifest.data
    ]
    changes = {
        "format": READER_FORMAT,
        "thresholds": bundled.manifest.thresholds,
        "data": bundled.manifest.data + extra_data_sets,
    }
    return Package.build(
        package.manifest.model_copy(update=changes), bundled.files | retained_files
    )
