"""Models that are loaded once per process."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeVar

from tellerline.registry.packages import Package
from tellerline.registry.versions import Registry

Model = TypeVar("Model")


class ModelCache:
    """An LRU cache of loaded models. Versions are immutable, so it needs no invalidation."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._get_or_build = lru_cache(maxsize=12)(
            lambda build, name, version: build(registry.load(name, version))
        )

    def load(
        self,
        build: Callable[[Package], Model],
        name: str,
        versions: Mapping[str, str] | None = None,
    ) -> Model:
        """Return `build(package)` for the model `name`. `versions` defaults to production's."""
        version = (versions or self._registry.get_production_versions())[name]
        model: Model = self._get_or_build(build, name, version)
        return model
