"""Record a trained model's provenance in its manifest: its parent, its data and the command."""

import hashlib
import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from tellerline.registry.packages import Lineage, Package, Parent
from tellerline.storage.local_files import compute_checksum, list_input_files

TRAINING_SUBDIRECTORIES = ("fields", "fonts", "names", "notes")
"""The subdirectories of a data directory that are used for training, not evaluation."""


def compute_data_checksum(paths: Iterable[Path], samples: Iterable[bytes] = ()) -> str:
    """Return a SHA-256 of `samples`, and of the relative names and contents of files in `paths`."""
    digest = hashlib.sha256()
    for root in paths:
        for path in list_input_files([root]):
            digest.update(
                f"{path.relative_to(root).as_posix()!a} {compute_checksum(path)}\n".encode()
            )
    for sample_digest in sorted(hashlib.sha256(sample).digest() for sample in samples):
        digest.update(sample_digest)
    return digest.hexdigest()


def format_command(arguments: Sequence[str]) -> str:
    """Return the command line with each path reduced to its file name, to keep paths private."""
    words = []
    for argument in arguments:
        option, separator, value = argument.rpartition("=")
        is_path = not argument.startswith("-") or bool(separator)
        is_local = is_path and (Path(value).is_absolute() or Path(value).parent.is_dir())
        words.append(option + separator + (Path(value).name or value) if is_local else argument)
    return shlex.join(["tellerline", *words]).encode(errors="replace").decode()


def add_lineage(
    package: Package,
    parent: Parent | None,
    data_checksum: str,
    arguments: Sequence[str],
    created_at: datetime,
) -> Package:
    """Return `package` with its provenance in its manifest. `arguments` is the command line."""
    lineage = Lineage(
        created_at=created_at,
        parent=parent,
        data_checksum=data_checksum,
        command=format_command(arguments),
    )
    return Package.build(package.manifest.model_copy(update={"lineage": lineage}), package.files)
