"""Marker files that distinguish an interrupted local run from one that is running or has finished.

A run holds a lock file while it runs, and deletes its marker file once its results are output. A
marker whose lock is not held therefore belongs to an interrupted run.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tellerline.domain.errors import ConflictError
from tellerline.storage.locks import acquire_lock

_MARKER_RETENTION_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class LocalRun:
    token: str
    """The name of the run's marker file without its suffix, and the prefix of its run ids."""
    interrupted_tokens: frozenset[str]

    def get_run_id(self, file_index: int) -> str:
        return f"{self.token}-{file_index}"

    def is_interrupted(self, run_id: str) -> bool:
        return run_id.partition("-")[0] in self.interrupted_tokens


def _list_interrupted_markers(runs_directory: Path) -> Iterator[Path]:
    for marker in runs_directory.glob("*.running"):
        with suppress(ConflictError, FileNotFoundError):
            with acquire_lock(marker.with_suffix(".lock"), timeout_seconds=0):
                age_seconds = time.time() - marker.stat().st_mtime
            if age_seconds < _MARKER_RETENTION_SECONDS:
                yield marker
            else:
                _delete_marker_and_lock(marker)


def _delete_marker_and_lock(marker: Path) -> None:
    for path in marker.parent.glob(f"{marker.stem}.*"):
        path.unlink(missing_ok=True)


@contextmanager
def start_run(home: Path, inputs_digest: str) -> Iterator[LocalRun]:
    """Create a marker file for a new run, and delete it if the `with` block ends normally.

    The markers of interrupted runs with the same `inputs_digest` are then deleted too.
    """
    runs_directory = home / "runs"
    runs_directory.mkdir(exist_ok=True)
    interrupted_markers = list(_list_interrupted_markers(runs_directory))
    marker = runs_directory / f"{inputs_digest}{uuid.uuid4().hex}.running"
    with acquire_lock(marker.with_suffix(".lock"), timeout_seconds=0):
        marker.touch()
        yield LocalRun(marker.stem, frozenset(path.stem for path in interrupted_markers))
        marker.unlink()
    for path in (marker, *interrupted_markers):
        if path.stem.startswith(inputs_digest):
            _delete_marker_and_lock(path)
