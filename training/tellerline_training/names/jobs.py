"""Build a names model package from keyed (operator-typed) names, which may repeat."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tellerline import __version__
from tellerline.domain.errors import UsageError
from tellerline.names.detector import DETECTOR_FILE, Detector, get_feature_names
from tellerline.names.model import THESAURUS_FILE
from tellerline.registry.packages import DataSet, Manifest, Package
from tellerline_training.names.thesaurus import build_thesaurus
from tellerline_training.sources import NAME_SOURCES, list_data_sets

_THESAURUS_SOURCE_PREFIX = "Thesaurus: "


def _train_detector_file(data_directory: Path, seed: int) -> tuple[bytes, list[str]]:
    """Return the detector's file, and the names of its inputs."""
    # Imported lazily, because only detector training needs scikit-learn.
    from tellerline_training.names.detector import train_detector
    from tellerline_training.names.pairs import load_corpus

    if not (data_directory / "names/nests.tsv").is_file():
        raise UsageError(f"{data_directory} has no names/nests.tsv: see docs/training.md.")
    arrays, feature_names = train_detector(load_corpus(data_directory / "names"), seed)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue(), feature_names


def train_names(
    keyed_names: Iterable[str], source_name: str, detector: Package | Path, seed: int
) -> Package:
    """Return a names model whose thesaurus is built from `keyed_names`.

    `source_name` identifies their source in the manifest. `detector` is a package whose detector is
    reused, or a data directory on which to train a new one.
    """
    if isinstance(detector, Package):
        weights, feature_names = detector.files[DETECTOR_FILE], get_feature_names(detector)
        data_sets = [
            data_set
            for data_set in detector.manifest.data
            if not data_set.name.startswith(_THESAURUS_SOURCE_PREFIX)
        ]
    else:
        weights, feature_names = _train_detector_file(detector, seed)
        data_sets = list_data_sets(NAME_SOURCES)
    if source_name:
        data_sets.append(
            DataSet(name=_THESAURUS_SOURCE_PREFIX + source_name, licence="the user's own")
        )
    alias_groups = build_thesaurus(keyed_names, Detector(weights, feature_names))
    manifest = Manifest(
        format=2,
        name="names",
        thresholds={"features": feature_names},
        # "nests" is the stored name for alias groups.
        metrics={"nests": len(alias_groups), "names": sum(map(len, alias_groups))},
        data=data_sets,
        seed=seed,
        code_version=__version__,
    )
    files = {DETECTOR_FILE: weights, THESAURUS_FILE: json.dumps(alias_groups).encode()}
    return Package.build(manifest, files)
