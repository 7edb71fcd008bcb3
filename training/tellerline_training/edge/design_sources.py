"""Collect the training inputs of the device's verification stage for one design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tellerline.notes.currencies import CurrencyModel
from tellerline.notes.templates import Template
from tellerline_training.edge.regions import CornerModel, RegionModel
from tellerline_training.notes.augmentation import Sample

_Model = TypeVar("_Model")


@dataclass(frozen=True)
class DesignSource:
    """A design's template and images, and any models that were fitted to it before.

    The images of a stored design are drawn from its template, and lack the variation of real notes.
    So its corner model and print limits are kept, and only its discriminants are fitted again.
    """

    template: Template
    samples: Sequence[Sample]
    corner_model: CornerModel | None = None
    region_models: Mapping[bool, RegionModel] = field(default_factory=dict)
    """The stored region models, keyed by whether the sensor has colour."""


def load_design_source(currency: CurrencyModel, design: int) -> DesignSource:
    """Return the source of the stored `design` of `currency`."""
    template = currency.get_template(design)
    samples = Sample.from_variants(template)
    if (fitted := currency.find_fitted_design(design)) is None:
        return DesignSource(template, samples)
    model, index = fitted

    def select_design(model_class: type[_Model], has_colour: bool) -> _Model:
        arrays = vars(model.get_compact_model(model_class, has_colour)).values()
        return model_class(*(array[index : index + 1] for array in arrays))

    region_models = {
        has_colour: select_design(RegionModel, has_colour)
        for has_colour in {False, model.has_colour}
    }
    return DesignSource(template, samples, select_design(CornerModel, False), region_models)
