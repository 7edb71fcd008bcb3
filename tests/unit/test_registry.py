"""Publishing, promotion, rollback and integrity checks in the model registry."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tellerline.domain.errors import ModelRefusedError, UsageError
from tellerline.domain.model_versions import MODEL_NAMES
from tellerline.registry import versions
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline.registry.versions import Registry
from tellerline.storage.directory import DirectoryStore
from tests.specimens import build_notes_model


@pytest.fixture
def registry(home):
    registry = Registry(DirectoryStore(home))
    registry.install_bundled()
    return registry


@pytest.fixture
def install_next_release(tmp_path, monkeypatch):
    def install(registry):
        for name in MODEL_NAMES:
            package = (
                build_notes_model(threshold=0.97)
                if name == "notes"
                else Package.from_directory(BUNDLED_MODELS_DIRECTORY / name)
            )
            package.save(tmp_path / "release" / name)
        with monkeypatch.context() as patched:
            patched.setattr(versions, "BUNDLED_MODELS_DIRECTORY", tmp_path / "release")
            registry.install_bundled()

    return install


def test_installing_twice_changes_nothing(registry):
    assert (
        registry.install_bundled()
        == registry.get_production_versions()
        == dict.fromkeys(MODEL_NAMES, "1")
    )
    assert len(registry.read_pointer("notes").history) == 1


def test_rollbacks_undo_promotions_in_reverse_order(registry):
    for acceptance_threshold in (0.91, 0.92):
        registry.promote(
            "notes", registry.publish(build_notes_model(threshold=acceptance_threshold))
        )
    assert [registry.rollback("notes").version for _ in range(2)] == ["2", "1"]
    with pytest.raises(UsageError, match="before this one"):
        registry.rollback("notes")
    assert [change.version for change in registry.read_pointer("notes").history] == list("12321")


def test_concurrent_publishers_get_distinct_versions(registry):
    packages = [build_notes_model(threshold=0.9 + index / 100) for index in range(6)]
    with ThreadPoolExecutor(6) as pool:
        published_versions = list(pool.map(registry.publish, packages))
    assert [registry.load("notes", version) for version in published_versions] == packages


def test_a_running_process_sees_a_promotion_within_a_minute(registry, home, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(versions, "time", lambda: now[0])
    running_registry = Registry(DirectoryStore(home))
    assert running_registry.get_production_versions()["notes"] == "1"
    registry.promote("notes", registry.publish(build_notes_model(threshold=0.95)))
    now[0] = 59
    assert running_registry.get_production_versions()["notes"] == "2"


@pytest.mark.parametrize(
    ("file_name", "old_bytes", "new_bytes"),
    [
        ("USD.npz", b"PK", b"KP"),
        ("manifest.json", b"0.95,", b"0.05,"),
        ("manifest.json", b'"format": 2', b'"format": 1'),
    ],
)
def test_a_version_with_a_modified_file_is_refused(registry, home, file_name, old_bytes, new_bytes):
    path = home / "models/notes" / registry.publish(build_notes_model(threshold=0.95)) / file_name
    path.write_bytes(path.read_bytes().replace(old_bytes, new_bytes, 1))
    with pytest.raises(ModelRefusedError, match="notes version 2"):
        registry.promote("notes", "2")
    assert registry.get_production_versions()["notes"] == "1"


def test_a_new_release_replaces_the_bundled_model_and_an_older_release_does_not_revert_it(
    registry, install_next_release
):
    install_next_release(registry)
    registry.install_bundled()
    assert registry.get_production_versions()["notes"] == "2"


def test_a_new_release_does_not_replace_a_promoted_version(registry, install_next_release):
    registry.promote("notes", registry.publish(build_notes_model(threshold=0.95)))
    install_next_release(registry)
    assert (registry.list_versions("notes"), registry.get_production_versions()["notes"]) == (
        ["1", "2", "3"],
        "2",
    )


def test_the_check_models_fit_in_15_mb_and_every_manifest_lists_its_data():
    packages = {
        name: Package.from_directory(BUNDLED_MODELS_DIRECTORY / name) for name in MODEL_NAMES
    }
    assert (
        sum(len(data) for name in ("finder", "reader") for data in packages[name].files.values())
        <= 15_000_000
    )
    assert all(package.manifest.data for package in packages.values())
