"""The model registry: publish, load, promote and roll back model versions in an object store."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from time import time

from pydantic import ValidationError

from tellerline.domain.errors import ConflictError, ModelRefusedError, UsageError
from tellerline.domain.model_versions import MODEL_NAMES
from tellerline.registry.packages import (
    BUNDLED_MODELS_DIRECTORY,
    MANIFEST_FILE,
    Manifest,
    Package,
    parse_manifest,
)
from tellerline.registry.pointers import Attribution, Pointer, PointerAction, PointerChange
from tellerline.storage import ObjectStore, retry_on_conflict

POINTER_CACHE_SECONDS = 30
"""How long a process caches the pointers, which name the production and shadow versions."""
_INSTALL_ATTRIBUTION = Attribution(by="tellerline")


def _get_pointer_key(name: str) -> str:
    return f"models/{name}/production.json"


class Registry:
    """The versions and pointers of every model, stored under `models/` in `objects`."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self._cached_pointers: dict[str, Pointer] = {}
        self._cached_at = 0.0

    def _read_file(self, name: str, version: str, file_name: str) -> bytes | None:
        stored = self._objects.read(f"models/{name}/{version}/{file_name}")
        return stored.data if stored else None

    def list_versions(self, name: str) -> list[str]:
        matches = (
            re.fullmatch(rf"models/{name}/(\d+)/{MANIFEST_FILE}", key)
            for key in self._objects.list_keys(f"models/{name}/")
        )
        return sorted((match[1] for match in matches if match), key=int)

    def require_version(self, name: str, version: str) -> None:
        if version not in (known_versions := self.list_versions(name)):
            raise UsageError(
                f"{name} has no version {version}. It has: {', '.join(known_versions) or 'none'}."
            )

    def read_manifest(self, name: str, version: str) -> Manifest:
        return parse_manifest(
            self._read_file(name, version, MANIFEST_FILE), f"{name} version {version}"
        )

    def load(self, name: str, version: str) -> Package:
        return Package.load(
            lambda file_name: self._read_file(name, version, file_name), f"{name} version {version}"
        )

    def publish(self, package: Package) -> str:
        """Store `package` under the next unused version number, and return that version."""
        name = package.manifest.name
        # Reserve a version number by creating its empty `claim` object, which only one writer can
        # do.
        for number in count(max(map(int, self.list_versions(name)), default=0) + 1):
            with suppress(ConflictError):
                self._objects.compare_and_swap(f"models/{name}/{number}/claim", b"", None)
                break
        for file_name, data in package.serialize_files().items():
            self._objects.compare_and_swap(f"models/{name}/{number}/{file_name}", data, None)
        return str(number)

    def _read_pointer_with_tag(self, name: str) -> tuple[Pointer, str | None]:
        """Return the model's pointer, and the stored object's tag for `compare_and_swap`."""
        if (stored := self._objects.read(_get_pointer_key(name))) is None:
            return Pointer(), None
        try:
            return Pointer.model_validate_json(stored.data), stored.tag
        except ValidationError:
            raise ModelRefusedError(
                f"production.json of {name} is damaged, or newer than this release. "
                "`tellerline models promote` writes a new one."
            ) from None

    def read_pointer(self, name: str) -> Pointer:
        return self._read_pointer_with_tag(name)[0]

    def _update_pointer(
        self,
        name: str,
        action: PointerAction,
        version: str,
        pointer_and_tag: tuple[Pointer, str | None],
        attribution: Attribution | None,
    ) -> PointerChange:
        """Append a change to the pointer. Raise ConflictError if its stored tag has changed."""
        if action != "stop_shadow":
            self.load(name, version)
        (pointer, tag), fields = pointer_and_tag, dict(attribution or Attribution())
        change = PointerChange(action=action, version=version, **fields)
        data = Pointer(history=[*pointer.history, change]).model_dump_json(indent=1).encode()
        self._objects.compare_and_swap(_get_pointer_key(name), data, tag)
        self._cached_pointers = {}
        return change

    def promote(
        self, name: str, version: str, attribution: Attribution | None = None
    ) -> PointerChange | None:
        """Put `version` into production. A damaged pointer is backed up and then replaced."""
        self.require_version(name, version)
        try:
            pointer, tag = self._read_pointer_with_tag(name)
        except ModelRefusedError:
            damaged_object = self._objects.read(_get_pointer_key(name))
            assert damaged_object is not None
            self._objects.write(f"models/{name}/production.damaged.json", damaged_object.data)
            pointer, tag = Pointer(), damaged_object.tag
        if pointer.version == version:
            self.load(name, version)
            return None
        return self._update_pointer(name, "promote", version, (pointer, tag), attribution)

    def rollback(self, name: str, attribution: Attribution | None = None) -> PointerChange:
        """Put the previous production version of model `name` back into production."""
        pointer_and_tag = self._read_pointer_with_tag(name)
        if len(versions := pointer_and_tag[0].rollback_stack) < 2:
            raise UsageError(f"No version of {name} was in production before this one.")
        return self._update_pointer(name, "rollback", versions[-2], pointer_and_tag, attribution)

    def set_shadow(
        self, name: str, version: str | None, attribution: Attribution | None = None
    ) -> PointerChange | None:
        """Run `version` in shadow or, for None, stop. Return None if that changes nothing."""
        pointer_and_tag = self._read_pointer_with_tag(name)
        current_version = pointer_and_tag[0].shadow_version
        if version is None:
            if current_version is None:
                return None
            return self._update_pointer(
                name, "stop_shadow", current_version, pointer_and_tag, attribution
            )
        self.require_version(name, version)
        if version == pointer_and_tag[0].version:
            raise UsageError(f"{name} version {version} is in production.")
        if version == current_version:
            return None
        return self._update_pointer(name, "shadow", version, pointer_and_tag, attribution)

    def _find_version(self, name: str, checksum: str, verify: bool) -> str | None:
        """Return the newest version with the manifest `checksum`.

        With `verify`, check its files too.
        """
        for version in reversed(self.list_versions(name)):
            with suppress(ModelRefusedError):
                if self.read_manifest(name, version).checksum == checksum:
                    if verify:
                        self.load(name, version)
                    return version
        return None

    def _install_version(self, name: str, version: str) -> None:
        """Put the bundled `version` into production, unless a user or a newer release chose one."""
        try:
            pointer, tag = self._read_pointer_with_tag(name)
        except ModelRefusedError:
            return  # Only `promote` replaces a damaged pointer.
        if all(
            change.action == "install" and int(change.version) < int(version)
            for change in pointer.production_history
        ):
            self._update_pointer(name, "install", version, (pointer, tag), _INSTALL_ATTRIBUTION)

    def install_bundled(self, verify: bool = True) -> dict[str, str]:
        """Publish this release's models unless they are stored already. Return their versions.

        Each goes into production too, unless a user has promoted or rolled back that model.
        With `verify`, a damaged copy does not count as stored. Raise ModelRefusedError if a
        version cannot be read back.
        """
        versions: dict[str, str] = {}
        for name in MODEL_NAMES:
            manifest = parse_manifest(
                (BUNDLED_MODELS_DIRECTORY / name / MANIFEST_FILE).read_bytes(), name
            )
            version = self._find_version(name, manifest.checksum, verify)
            versions[name] = version or self.publish(
                Package.from_directory(BUNDLED_MODELS_DIRECTORY / name)
            )
            retry_on_conflict(partial(self._install_version, name, versions[name]))
        return versions

    def _get_cached_pointers(self) -> dict[str, Pointer]:
        now = time()
        if self._cached_pointers and 0 <= now - self._cached_at < POINTER_CACHE_SECONDS:
            return self._cached_pointers
        pointers = {name: self.read_pointer(name) for name in map(str, MODEL_NAMES)}
        for name, pointer in pointers.items():
            if pointer.version is None:
                raise ModelRefusedError(
                    f"No version of {name} is in production: "
                    "run `tellerline models publish --bundled`."
                )
        self._cached_pointers, self._cached_at = pointers, now
        return pointers

    def get_production_versions(self) -> dict[str, str]:
        """Return the production version of each model, by model name."""
        return {
            name: version
            for name, pointer in self._get_cached_pointers().items()
            if (version := pointer.version)
        }

    def get_shadow_versions(self) -> dict[str, str]:
        pointers = self._get_cached_pointers()
        return {
            name: version
            for name, pointer in pointers.items()
            if (version := pointer.shadow_version)
        }

    def resolve_versions(self, pinned: Mapping[str, str]) -> dict[str, str]:
        """Return the versions in production, replaced by the `pinned` ones, which must exist."""
        for name, version in pinned.items():
            self.require_version(name, version)
        return self.get_production_versions() | dict(pinned)
