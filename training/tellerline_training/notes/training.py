"""Train note designs from a directory with a subdirectory of images for each."""

import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from tellerline import __version__
from tellerline.domain.errors import UsageError
from tellerline.notes.aligned import DesignVerifier
from tellerline.notes.cells import NumericArray
from tellerline.notes.currencies import get_array_prefix, load_currencies
from tellerline.notes.designs import DESIGN_NAME_PATTERN, METHODS, Method, get_denomination
from tellerline.notes.hierarchical import Hierarchical
from tellerline.notes.hybrid import Hybrid
from tellerline.notes.templates import Template
from tellerline.registry.packages import DataSet, Manifest, Package
from tellerline.storage.local_files import list_input_files
from tellerline_training.edge.design_sources import DesignSource, load_design_source
from tellerline_training.edge.region_training import train_verification_stage
from tellerline_training.notes.augmentation import (
    Sample,
    load_sample,
    sample_corner_offsets,
    simulate_capture,
)
from tellerline_training.notes.hierarchical import train_hierarchical
from tellerline_training.notes.hybrid import train_hybrid
from tellerline_training.notes.limits import (
    Impostor,
    compute_template_descriptor,
    fit_verifier,
    match_impostors,
)
from tellerline_training.notes.templates import (
    MIN_IMAGES_FOR_OUTLIERS,
    fit_template,
    matches_design,
)
from tellerline_training.notes.training_set import TrainingSet
from tellerline_training.regression import fit_logistic_regression
from tellerline_training.synthetic.sampling import RandomSampler

_log = logging.getLogger(__name__)
_TRIALS_PER_DESIGN = 6
# A worn note seldom reaches a limit above this.
_MAX_REACHABLE_SCORE = 0.9
SamplesByDesign = dict[str, list[Sample]]


def find_design_images(directories: Sequence[Path]) -> dict[str, list[Path]]:
    """Return each design's image files, by the name of its subdirectory."""
    designs: dict[str, list[Path]] = {}
    for directory in directories:
        # Use only the `train` subdirectory if there is one: its siblings are evaluation splits.
        directory = directory / "train" if (directory / "train").is_dir() else directory
        subdirectories = sorted(path for path in directory.glob("[!._]*") if path.is_dir())
        if not subdirectories:
            raise UsageError(f"{directory} must have a subdirectory of images for each design.")
        for path in subdirectories:
            files = list_input_files([path])
            if not files or not DESIGN_NAME_PATTERN.fullmatch(path.name):
                raise UsageError(
                    f"{path} must hold images, and be named like USD_5_2006_front or USD_1_back."
                )
            designs.setdefault(path.name, []).extend(files)
    return dict(sorted(designs.items()))


def _train_design(name: str, files: Sequence[Path]) -> tuple[Template, list[Sample]]:
    """Return the template of the design `name`, and its usable images, upright."""
    samples = [load_sample(path) for path in files]
    for path, sample in zip(files, samples, strict=True):
        if sample.face.grey.std() < 2:
            raise UsageError(f"{path} is blank.")
    if len(samples) < MIN_IMAGES_FOR_OUTLIERS:
        # With so few images, an outlier would dominate the mean and go undetected.
        for (path, first), (other_path, second) in pairwise(zip(files, samples, strict=True)):
            if not matches_design(fit_template([first.face])[0], second.face):
                raise UsageError(f"{path} and {other_path.name} do not seem to show one design.")
    template, rotations = fit_template([sample.face for sample in samples])
    outliers = [path.name for path, rotation in zip(files, rotations, strict=True) if rotation < 0]
    if outliers:
        _log.warning(
            "%s: ignored images that do not match the others: %s", name, ", ".join(outliers)
        )
    usable = [
        sample.rotate_upside_down() if rotation else sample
        for sample, rotation in zip(samples, rotations, strict=True)
        if rotation >= 0
    ]
    return template, usable or [Sample.from_template(template, 0)]


def _warn_if_inseparable(
    name: str, verifier: DesignVerifier, impostors: Sequence[Impostor]
) -> None:
    is_unreachable_in_grey, is_unreachable_in_colour = verifier.limits > _MAX_REACHABLE_SCORE
    if is_unreachable_in_grey:
        nearest = max(
            impostors, key=lambda impostor: max(match.correlation for match in impostor.matches)
        )
        qualifier = " in grey" * bool(
            verifier.template.is_colourful and not is_unreachable_in_colour
        )
        _log.warning(
            "%s cannot be distinguished from %s%s, and will be rejected.",
            name,
            nearest.name,
            qualifier,
        )


def _serialize_model(model: object, has_colour: bool) -> dict[str, NumericArray]:
    """Return the fields of the dataclass `model`, by their names in a currency's file."""
    arrays = {}
    for field, values in vars(model).items():
        dtype = np.float16 if np.abs(values).max() < 200 else np.float32
        stored = values.astype(dtype) if values.dtype.kind == "f" else values
        arrays[get_array_prefix(type(model), has_colour) + field] = stored
    return arrays


@dataclass(frozen=True)
class _CurrencyTrainer:
    rng: RandomSampler
    seed: int
    sources: Mapping[str, DesignSource]
    verifiers: Mapping[str, DesignVerifier]
    impostors: Mapping[str, list[Impostor]]
    foreign_samples: Sequence[Sample]

    @property
    def _samples(self) -> SamplesByDesign:
        return {name: list(source.samples) for name, source in self.sources.items()}

    def _run_calibration_trials(
        self, compact_models: Mapping[Method, Hybrid | Hierarchical]
    ) -> Iterator[tuple[Method, float, bool]]:
        """Yield the method, margin and correctness for new views and for impostors."""
        names = list(self.sources)
        for name, samples in self._samples.items():
            verifier = self.verifiers[name]
            for impostor in self.impostors[name]:
                yield "aligned", verifier.compute_margin(self.rng.choice(impostor.matches)), False
            for sample in self.rng.choices(samples, k=_TRIALS_PER_DESIGN):
                face = simulate_capture(self.rng, sample, False, sample_corner_offsets(self.rng))
                match = verifier.template.match_face(face.detail, None)
                yield "aligned", verifier.compute_margin(match), True
                for method, model in compact_models.items():
                    classification = model.classify(face.cells)
                    predicted = get_denomination(names[classification.design])
                    yield method, classification.margin, predicted == get_denomination(name)
        for sample in self.foreign_samples[:100]:
            for method, model in compact_models.items():
                yield method, model.classify(sample.face.cells.grey_cells).margin, False

    def train_models(self) -> bytes:
        """Train the compact models and the calibrations, and return the currency's file."""
        verifiers = [self.verifiers[name] for name in self.sources]
        arrays: dict[str, NumericArray] = {
            "designs": np.array(list(self.sources)),
            # "sketches" (descriptors) and "telling" (block weights) are stored-format names.
            "sketches": np.stack(
                [compute_template_descriptor(verifier.template) for verifier in verifiers]
            ).astype(np.float16),
            "telling": np.stack([verifier.block_weights for verifier in verifiers]),
        }
        for design, template in enumerate(verifier.template for verifier in verifiers):
            arrays[f"greys{design}"] = template.grayscale_images.astype(np.uint8)
            arrays[f"block_tolerances{design}"] = template.tolerance.blocks.astype(np.float16)
            arrays[f"max_altered_area{design}"] = np.array(template.tolerance.max_altered_area)
            if template.colours is not None:
                arrays[f"colours{design}"] = template.colours.clip(0, 255).astype(np.uint8)
        are_all_in_colour = all(
            any(sample.has_colour for sample in samples) for samples in self._samples.values()
        )
        stage = train_verification_stage(self.rng, self.sources, self.foreign_samples)
        arrays |= _serialize_model(stage.corner_model, has_colour=False)
        for has_colour in [True] * are_all_in_colour + [False]:
            training_set = TrainingSet.simulate(
                self.rng, self._samples, self.foreign_samples, has_colour, stage.unaligned_vectors
            )
            compact_models: dict[Method, Hybrid | Hierarchical] = {
                "hybrid": train_hybrid(training_set, self.seed),
                "hierarchical": train_hierarchical(training_set),
            }
            for model in (*compact_models.values(), stage.region_models[has_colour]):
                arrays |= _serialize_model(model, has_colour)
        trials = list(self._run_calibration_trials(compact_models))
        for method in METHODS:
            margins, labels = zip(
                *((margin, is_correct) for name, margin, is_correct in trials if name == method),
                strict=True,
            )
            weight, bias = fit_logistic_regression(
                20 * np.clip(margins, -1, 1)[:, None], np.array(labels), "+"
            )
            arrays[f"confidence_{method}"] = np.array([20 * weight, bias])
        data = io.BytesIO()
        np.savez_compressed(data, allow_pickle=False, **arrays)
        return data.getvalue()


def _load_stored_designs(base_model: Package | None) -> dict[str, DesignSource]:
    currencies = load_currencies(base_model).values() if base_model else ()
    return {
        name: load_design_source(currency, index)
        for currency in currencies
        for index, name in enumerate(currency.designs)
    }


def train_notes(
    directories: Sequence[Path],
    foreign: Sequence[Path],
    base_model: Package | None,
    method: Method | None,
    data: list[DataSet],
    seed: int,
) -> Package:
    """Return `base_model` with the designs in `directories` added.

    `foreign` holds images of notes that must be rejected. `data` names the data sets and their
    licences, for the manifest.
    """
    cv2.setNumThreads(1)
    files, sources = find_design_images(directories), _load_stored_designs(base_model)
    samples_by_name = {name: list(source.samples) for name, source in sources.items()}
    for name, paths in files.items():
        template, samples = _train_design(name, paths)
        template_sample = Sample.from_template(template, 0)
        if previous := sources.get(name):
            if not matches_design(previous.template, template_sample.face):
                raise UsageError(f"The images of {name} do not match the {name} in production.")
            _log.warning("%s replaces the design of that name in production.", name)
        sources[name], samples_by_name[name] = (
            DesignSource(template, samples),
            [template_sample, *samples],
        )
    templates = {name: source.template for name, source in sources.items()}
    foreign_by_name = {
        f"foreign_{index}": [load_sample(path)]
        for index, path in enumerate(list_input_files(foreign))
    }
    if len({*map(get_denomination, templates), *foreign_by_name}) < 2:
        raise UsageError(
            "Training needs negative examples: give a second denomination, or --foreign."
        )
    impostors = match_impostors(templates, samples_by_name | foreign_by_name)
    verifiers = {
        name: fit_verifier(template, impostors[name]) for name, template in templates.items()
    }
    limits: dict[str, list[float]] = {
        name: verifier.limits.tolist() for name, verifier in verifiers.items()
    }
    currency_files = dict(base_model.files) if base_model else {}
    for code in sorted({name[:3] for name in files}):
        currency_sources = {name: sources[name] for name in sorted(sources) if name[:3] == code}
        _log.info("%s: %d designs", code, len(currency_sources))
        foreign_samples = [
            sample[0]
            for name, sample in (samples_by_name | foreign_by_name).items()
            if name not in currency_sources
        ]
        foreign_samples += [sample.rotate_upside_down() for sample in foreign_samples]
        trainer = _CurrencyTrainer(
            RandomSampler(f"{seed} {code}"),
            seed,
            currency_sources,
            verifiers,
            impostors,
            foreign_samples,
        )
        currency_files[f"{code}.npz"] = trainer.train_models()
    for name in verifiers:
        if base_model and name not in files:
            # The stored limits were fitted on real images, so a new design may only raise them.
            limits[name] = np.maximum(
                limits[name], base_model.manifest.thresholds["limits"][name]
            ).tolist()
        if name in files or any(impostor.name in files for impostor in impostors[name]):
            _warn_if_inseparable(name, verifiers[name], impostors[name])
    data_sets = [*(base_model.manifest.data if base_model else []), *data]
    manifest = Manifest(
        format=2,
        name="notes",
        thresholds={
            "method": method
            or (base_model.manifest.thresholds["method"] if base_model else METHODS[0]),
            "limits": limits,
        },
        metrics={"designs": len(limits), "pictures": sum(map(len, files.values()))},
        data=list({data_set.name: data_set for data_set in data_sets}.values()),
        seed=seed,
        code_version=__version__,
    )
    return Package.build(manifest, currency_files)
