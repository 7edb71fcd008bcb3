"""Export a note model as blobs and a directory of C, after measuring the quantized model."""

import io
import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from PIL import Image

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline.domain.plurals import format_count
from tellerline.notes.currencies import (
    COMPACT_MODELS,
    CurrencyModel,
    get_array_prefix,
    load_currencies,
)
from tellerline.notes.designs import Method, get_denomination
from tellerline.registry.packages import Package
from tellerline_training.edge import samples as sample_sources
from tellerline_training.edge.blob import make_design_records, serialize_model
from tellerline_training.edge.design_sources import load_design_source
from tellerline_training.edge.region_training import train_verification_stage
from tellerline_training.edge.regions import CornerModel, RegionModel
from tellerline_training.edge.samples import SampleKind, SensorSample, render_designs
from tellerline_training.edge.sensor import Sensor
from tellerline_training.edge.sensor_images import simulate_sensor_image
from tellerline_training.edge.sources import render_sources
from tellerline_training.edge.validator import ACCEPTED, Validator
from tellerline_training.evaluation.measures import Rate
from tellerline_training.notes.augmentation import Sample
from tellerline_training.synthetic.sampling import RandomSampler

_log = logging.getLogger(__name__)
MAX_ACCURACY_LOSS, MAX_PIECED_ACCEPTANCE = 0.002, 0.02
Report = dict[str, Any]


@dataclass(frozen=True)
class ExportOptions:
    method: Method = "hybrid"
    sensor: Sensor = Sensor()  # noqa: RUF009
    samples_directory: Path | None = None
    """The directory of note images to evaluate on. By default they are generated from templates."""
    foreign: Sequence[Path] = ()
    """Images of notes that must be rejected, beside the generated ones."""


@dataclass(frozen=True)
class CurrencyExport:
    blob: bytes
    report: Report

    def find_defect(self) -> str | None:
        """Return why the model must not be shipped, if there is a reason."""
        report = self.report
        if report["wrong"]:
            sample_text = format_count(report["wrong"], "sample")
            return f"{report['currency']} accepts {sample_text} as another denomination"
        if report["pieced_accepted"] > MAX_PIECED_ACCEPTANCE * report["pieced"]:
            pieced = Rate(report["pieced_accepted"], report["pieced"])
            return f"{report['currency']} accepts {pieced} of pieced notes"
        return None


@dataclass(frozen=True)
class Accuracy:
    correct: Rate
    """The genuine notes that were accepted as their denomination."""
    false_accepts: Mapping[int, SampleKind]
    """The kind of each sample that was accepted as a denomination that it is not, by index."""


def measure_accuracy(validator: Validator, samples: Sequence[SensorSample]) -> Accuracy:
    correct_count, false_accepts = 0, {}
    for index, sample in enumerate(samples):
        if (result := validator.classify(sample.image)).status == ACCEPTED:
            if get_denomination(validator.designs[result.design]) == sample.denomination:
                correct_count += 1
            else:
                false_accepts[index] = sample.kind
    genuine_count = sum(sample.kind == "genuine" for sample in samples)
    return Accuracy(Rate(correct_count, genuine_count), false_accepts)


def _load_verification_stage(
    currencies: Mapping[str, CurrencyModel], code: str, has_colour: bool
) -> tuple[CornerModel, RegionModel]:
    """Return the stored verification models, or train them for format 1, which stores none."""
    currency = currencies[code]
    if get_array_prefix(CornerModel, False) + "weights" in currency.array_names:
        return (
            currency.get_compact_model(CornerModel, False),
            currency.get_compact_model(RegionModel, has_colour),
        )
    designs = {name: load_design_source(currency, i) for i, name in enumerate(currency.designs)}
    if unfitted := [name for name, source in designs.items() if source.corner_model is None]:
        _log.warning("These have only default limits against reprints: %s.", ", ".join(unfitted))
    foreign_samples = [
        variants[0]
        for other in sorted(currencies.keys() - {code})
        for variants in render_designs(currencies[other]).values()
    ]
    stage = train_verification_stage(RandomSampler(code), designs, foreign_samples)
    return stage.corner_model, stage.region_models[has_colour]


def make_validator(package: Package, code: str, method: Method, sensor: Sensor) -> Validator:
    currencies, has_colour = load_currencies(package), sensor.channels == 3
    if code not in currencies:
        raise UsageError(f"This version has no {code[:8]}. It has: {', '.join(currencies)}.")
    if has_colour and not currencies[code].has_colour:
        raise UsageError(f"{code} was trained on greyscale images, so it needs --channels 1.")
    return Validator(
        sensor,
        currencies[code].designs,
        currencies[code].get_compact_model(COMPACT_MODELS[method], has_colour),
        *_load_verification_stage(currencies, code, has_colour),
    )


def _collect_samples(
    currencies: Mapping[str, CurrencyModel], code: str, options: ExportOptions
) -> list[SensorSample]:
    directory, sensor = options.samples_directory, options.sensor
    samples = list(
        sample_sources.load_directory_samples(directory, code, sensor)
        if directory
        else sample_sources.generate_genuine_samples(currencies[code], sensor)
    )
    if not any(sample.kind == "genuine" for sample in samples):
        example = currencies[code].designs[0]
        raise UsageError(f"{directory} has no subdirectory named like {example} with images in it.")
    foreign_samples = list(sample_sources.load_foreign_samples(options.foreign, sensor))
    if options.foreign and not foreign_samples:
        raise UsageError(f"There are no images in {', '.join(map(str, options.foreign))}.")
    return [
        *samples,
        *foreign_samples,
        *sample_sources.generate_negative_samples(currencies, code, sensor),
    ]


def _export_currency(
    package: Package, version: str, code: str, options: ExportOptions
) -> CurrencyExport:
    validator = make_validator(package, code, options.method, options.sensor)
    quantized_validator, currencies = validator.quantize_weights(), load_currencies(package)
    samples = _collect_samples(currencies, code, options)
    float_accuracy, quantized_accuracy = (
        measure_accuracy(v, samples) for v in (validator, quantized_validator)
    )
    float_false_accepts, quantized_false_accepts = (
        {index for index, kind in accuracy.false_accepts.items() if kind != "pieced"}
        for accuracy in (float_accuracy, quantized_accuracy)
    )
    accuracy_loss = float_accuracy.correct.fraction - quantized_accuracy.correct.fraction
    new_false_accepts = quantized_false_accepts - float_false_accepts
    if accuracy_loss > MAX_ACCURACY_LOSS or new_false_accepts:
        raise TellerlineError(
            f"Quantizing reduced the accuracy from {float_accuracy.correct} "
            f"to {quantized_accuracy.correct}, "
            f"and added {format_count(len(new_false_accepts), 'false accept')}. "
            "Nothing was written."
        )
    first_sample, last_sample = (
        Sample.from_template(currencies[code].get_template(index), 0)
        for index in (0, len(validator.designs) - 1)
    )
    test_notes = first_sample.pixels, last_sample.rotate_upside_down().pixels
    blob = serialize_model(quantized_validator, test_notes, version, package.manifest.checksum)
    sample_counts = Counter(sample.kind for sample in samples)
    accepted_counts = Counter(quantized_accuracy.false_accepts.values())
    records = make_design_records(validator.designs)
    report = {
        "currency": code,
        "method": options.method,
        "version": version,
        "checksum": package.manifest.checksum,
        **vars(options.sensor),
        "designs": validator.designs,
        "one_sided_designs": [record.name for record in records if not record.has_other_face],
        "table_bytes": len(blob),
        "samples": str(options.samples_directory or "generated from the version's templates"),
        "notes": quantized_accuracy.correct.total,
        "right_before_quantizing": float_accuracy.correct.count,
        "right": quantized_accuracy.correct.count,
        "others": sample_counts["foreign"],
        "others_accepted": accepted_counts["foreign"],
        "wrong_before_quantizing": len(float_false_accepts),
        "wrong": len(quantized_false_accepts),
        "pieced": sample_counts["pieced"],
        "pieced_accepted": accepted_counts["pieced"],
    }
    return CurrencyExport(blob, report)


def _encode_sample_frame(currency: CurrencyModel, sensor: Sensor) -> bytes:
    """Return a PGM or PPM image of the first design, as `sensor` sees it."""
    note = Sample.from_template(currency.get_template(0), 0).pixels
    frame, data = simulate_sensor_image(RandomSampler(0), note, sensor, False), io.BytesIO()
    Image.fromarray(frame.squeeze()).save(data, "PPM")
    return data.getvalue()


def _read_runtime_files() -> dict[str, bytes]:
    runtime = resources.files(__package__) / "runtime"
    return {
        prefix + file.name: file.read_bytes()
        for directory, prefix in ((runtime, ""), (runtime / "example", "example/"))
        for file in directory.iterdir()
        if file.is_file()
    }


def export_edge(
    package: Package,
    version: str,
    codes: Sequence[str],
    options: ExportOptions,
    output_directory: Path,
) -> dict[str, CurrencyExport]:
    """Write the C library, a blob for each currency in `codes`, and the report.

    Raise TellerlineError, and write nothing, if quantizing loses accuracy or adds a false accept.
    """
    exports = {
        code: _export_currency(package, version, code, options) for code in dict.fromkeys(codes)
    }
    reports = [export.report for export in exports.values()]
    blobs = {code: export.blob for code, export in exports.items()}
    designs = [name for report in reports for name in report["designs"]]
    texts = render_sources(options.sensor, blobs, designs, version, package.manifest.checksum)
    texts["report.json"] = json.dumps(reports if len(reports) > 1 else reports[0], indent=1) + "\n"
    files = _read_runtime_files() | {name: text.encode() for name, text in texts.items()}
    files |= {f"{code}.bin": blob for code, blob in blobs.items()}
    frame_name = f"example/sample.{'ppm' if options.sensor.channels == 3 else 'pgm'}"
    files[frame_name] = _encode_sample_frame(load_currencies(package)[codes[0]], options.sensor)
    (output_directory / "example").mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (output_directory / name).write_bytes(data)
    return exports
