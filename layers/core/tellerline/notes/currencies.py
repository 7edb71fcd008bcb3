"""Load one currency's part of a note model from its file of arrays.

The arrays' names, and so the fields of Hybrid and Hierarchical, are part of the stored format.
"""

import io
from collections.abc import Callable
from dataclasses import fields
from functools import cache, cached_property
from typing import Any

import numpy as np

from tellerline.confidence import DecisionModel
from tellerline.images.geometry import Floats
from tellerline.notes.designs import Method
from tellerline.notes.faces import normalize_contrast
from tellerline.notes.hierarchical import Hierarchical
from tellerline.notes.hybrid import Hybrid
from tellerline.notes.templates import PrintTolerance, Template
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package

COMPACT_MODELS: dict[Method, type[Hybrid] | type[Hierarchical]] = {
    "hybrid": Hybrid,
    "hierarchical": Hierarchical,
}
_MIN_SAME_TEMPLATE_CORRELATION = 0.8


def get_array_prefix(model_class: type, has_colour: bool) -> str:
    """Return the prefix of the names of the arrays that hold the fields of `model_class`."""
    return f"{model_class.__name__.lower()}_{'colour' if has_colour else 'grey'}_"


class CurrencyModel:
    """One currency's designs, templates and compact models, each loaded on first use."""

    def __init__(self, data: bytes) -> None:
        self._arrays = np.load(io.BytesIO(data), allow_pickle=False)
        self.array_names: list[str] = self._arrays.files
        self.designs: list[str] = self._arrays["designs"].tolist()
        self.get_template = cache(self._load_template)
        self.get_compact_model: Callable[[type, bool], Any] = cache(self._load_compact_model)
        self.get_calibration = cache(self._load_calibration)

    def _load_floats(self, name: str) -> Floats:
        return np.asarray(self._arrays[name], np.float32)

    @property
    def has_colour(self) -> bool:
        """Whether every design was trained in colour."""
        return get_array_prefix(Hybrid, True) + "mask" in self._arrays

    @cached_property
    def descriptors(self) -> Floats:
        """The coarse descriptor of each design. "sketches" is its name in the stored format."""
        return self._load_floats("sketches")

    @cached_property
    def block_weights(self) -> Floats:
        """Each design's block weights. "telling" is their name in the stored format."""
        return self._load_floats("telling")

    def find_fitted_design(self, design: int) -> tuple["CurrencyModel", int] | None:
        """Return the currency model and design index that hold the `PrintTolerance` of `design`.

        A model of format 1 stores no tolerances. It uses those of the bundled design that has the
        same name and template. Return None if there is no such design.
        """
        if f"block_tolerances{design}" in self._arrays:
            return self, design
        name = self.designs[design]
        bundled = load_bundled_currencies().get(name[:3])
        if bundled is None or name not in bundled.designs:
            return None
        index = bundled.designs.index(name)
        own_detail, bundled_detail = (
            normalize_contrast(model._load_floats(f"greys{i}")[0]).ravel()
            for model, i in ((self, design), (bundled, index))
        )
        is_same = np.corrcoef(own_detail, bundled_detail)[0, 1] >= _MIN_SAME_TEMPLATE_CORRELATION
        return (bundled, index) if is_same else None

    def _load_tolerance(self, design: int) -> PrintTolerance:
        max_altered_area = float(self._arrays[f"max_altered_area{design}"])
        return PrintTolerance(self._load_floats(f"block_tolerances{design}"), max_altered_area)

    def _load_template(self, design: int) -> Template:
        colours = self._load_floats(name) if (name := f"colours{design}") in self._arrays else None
        fitted = self.find_fitted_design(design)
        tolerance = fitted[0]._load_tolerance(fitted[1]) if fitted else None
        return Template(self._load_floats(f"greys{design}"), colours, tolerance)

    def _load_compact_model(self, model_class: type, has_colour: bool) -> Any:
        """Return an instance of the dataclass `model_class`, built from the stored arrays."""
        prefix = get_array_prefix(model_class, has_colour)
        arrays = (self._arrays[prefix + field.name] for field in fields(model_class))
        return model_class(*(a.astype(float) if a.dtype.kind == "f" else a for a in arrays))

    def _load_calibration(self, method: Method) -> DecisionModel:
        """Return the model that maps a margin of `method` to a probability."""
        weight, bias = self._arrays[f"confidence_{method}"].tolist()
        return DecisionModel(weights={"margin": weight}, bias=bias)


def load_currencies(package: Package) -> dict[str, CurrencyModel]:
    return {
        name.removesuffix(".npz"): CurrencyModel(data)
        for name, data in sorted(package.files.items())
    }


@cache
def load_bundled_currencies() -> dict[str, CurrencyModel]:
    return load_currencies(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes"))
