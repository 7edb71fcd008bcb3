"""Measure the edge export on a Cortex-M3: `python -m benchmarks.edge DATA`.

It needs the packages in infra/cortex_m3/debian-packages.txt, and emlearn as a baseline.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.neural_network import MLPClassifier

from benchmarks.note_forgeries import generate_forgeries
from infra import cortex_m3
from tellerline.notes.currencies import load_currencies
from tellerline.notes.designs import Method, get_denomination
from tellerline.notes.hybrid import Hybrid, compute_block_means
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.edge.export import ExportOptions, export_edge, make_validator
from tellerline_training.edge.samples import (
    SensorSample,
    load_directory_samples,
    load_foreign_samples,
)
from tellerline_training.edge.sensor import Sensor
from tellerline_training.edge.sensor_images import simulate_sensor_image
from tellerline_training.edge.validator import ACCEPTED, ValidatorResult, classify_with_models
from tellerline_training.evaluation.measures import Rate
from tellerline_training.notes.augmentation import load_note_image, load_sample
from tellerline_training.notes.training import find_design_images
from tellerline_training.notes.training_set import TrainingSet
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels

_PACKAGE, _SENSOR = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes"), Sensor()
_USD_MODEL = load_currencies(_PACKAGE)["USD"]
_MAX_BACKGROUND_LEVEL = 90
_CONFIGURATIONS: list[tuple[str, Method]] = [
    ("USD", "hybrid"),
    ("USD", "hierarchical"),
    ("EUR", "hybrid"),
    ("INR", "hybrid"),
]


def _crop_from_background(path: Path) -> Pixels:
    """Return the note in the image at `path` without its dark background."""
    pixels = np.asarray(load_note_image(path))
    is_bright = pixels.max(axis=2) > _MAX_BACKGROUND_LEVEL
    rows, columns = (np.flatnonzero(is_bright.mean(axis=axis) > 0.2) for axis in (1, 0))
    return pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _load_forgeries(notes: Path, code: str) -> dict[str, list[SensorSample]]:
    """Return sets of frames that the model of `code` must reject: real notes and forgeries."""
    rng, foreign_paths = RandomSampler("forgeries"), sorted(notes.glob("foreign/*"))[1::2]
    foreign_paths += [path for path in notes.glob("*/dev") if path.parent.name != code.lower()]
    sets = {
        "foreign": list(load_foreign_samples(foreign_paths, _SENSOR)),
        "play money": list(load_foreign_samples([notes / "replicas"], _SENSOR)),
        "pieced": [
            SensorSample(simulate_sensor_image(rng, note, _SENSOR, is_upside_down), "pieced")
            for note in map(_crop_from_background, sorted(notes.glob("pieced/*")))
            for is_upside_down in (False, True) * 8
        ],
    }
    for name, forgeries in generate_forgeries(notes / code.lower() / "dev", 400).items():
        frames = (simulate_sensor_image(rng, n, _SENSOR, rng.bernoulli(0.5)) for n in forgeries)
        sets[name] = [SensorSample(frame, "pieced") for frame in frames]
    return sets


def _describe_runs(
    runs: list[cortex_m3.EmulatorRun], expected: list[ValidatorResult], sizes: tuple[int, int]
) -> str:
    identical_count = sum(run.result == result for run, result in zip(runs, expected, strict=True))
    instruction_counts, (flash, static_ram) = [run.instruction_count for run in runs], sizes
    return (
        f"the same as Python {identical_count}/{len(runs)}; flash {flash:,}; "
        f"RAM {static_ram + max(run.stack_bytes for run in runs):,}; "
        f"instructions median {np.median(instruction_counts):,.0f}, max {max(instruction_counts):,}"
    )


def measure_exports(notes: Path, temporary_directory: Path) -> Iterator[str]:
    """Measure the C with each currency alone, and then with all of them loaded as blobs."""
    all_images, validators, blobs = [], [], []
    for code, method in _CONFIGURATIONS:
        dev_directory, directory = notes / code.lower() / "dev", temporary_directory / "export"
        options = ExportOptions(method, _SENSOR, dev_directory)
        export = export_edge(_PACKAGE, "bundled", [code], options, directory)[code]
        validator = make_validator(_PACKAGE, code, method, _SENSOR).quantize_weights()
        dev_samples = list(load_directory_samples(dev_directory, code, _SENSOR))
        images = [sample.image for sample in dev_samples]
        runs = cortex_m3.classify_images(directory, images, temporary_directory)
        sizes = cortex_m3.measure_footprint(directory, temporary_directory)
        yield f"{code}, {method}: {_describe_runs(runs, [*map(validator.classify, images)], sizes)}"
        correct_rate = Rate(export.report["right"], len(dev_samples))
        yield f"  right {correct_rate}, wrong {export.report['wrong']}, blob {len(export.blob):,}"
        for name, samples in _load_forgeries(notes, code).items():
            frames = [sample.image for sample in samples]
            runs = cortex_m3.classify_images(directory, frames, temporary_directory)
            accepted_count = sum(run.result.status == ACCEPTED for run in runs)
            yield f"  {name}: accepted {Rate(accepted_count, len(runs))}"
        if method == "hybrid":
            all_images += images[::7]
            validators.append(validator)
            blobs.append(export.blob)
    runs = cortex_m3.classify_images(directory, all_images, temporary_directory, blobs)
    expected = [classify_with_models(validators, image) for image in all_images]
    flash = sizes[0] + sum(map(len, blobs[:-1]))
    yield f"all three: {_describe_runs(runs, expected, (flash, sizes[1]))}"


def measure_emlearn(notes: Path, temporary_directory: Path) -> Iterator[str]:
    """Measure emlearn perceptrons on the hybrid model's inputs. They never reject a note."""
    import emlearn

    samples_by_design = {
        n: list(map(load_sample, f)) for n, f in find_design_images([notes / "usd"]).items()
    }
    vectors, classes = TrainingSet.simulate(
        RandomSampler(1), samples_by_design, [], False
    ).build_classification_set()
    hybrid = _USD_MODEL.get_compact_model(Hybrid, False)
    samples = load_directory_samples(notes / "usd/dev", "USD", _SENSOR)
    detections = ((sample, _SENSOR.find_corners(sample.image)) for sample in samples)
    dev_samples = [(sample, corners) for sample, corners in detections if corners is not None]
    dev_vectors = [
        _SENSOR.sample_features(_SENSOR.sum_boxes(s.image), corners) for s, corners in dev_samples
    ]
    inputs = (compute_block_means(np.array(dev_vectors))[:, hybrid.mask] / 32).astype(np.float32)
    inputs.tofile(temporary_directory / "inputs.bin")
    expected, denominations = (
        [sample.denomination for sample, _ in dev_samples],
        np.array([get_denomination(name) for name in samples_by_design]).repeat(2),
    )
    is_correct = denominations[hybrid.predict_classes(np.array(dev_vectors))] == expected
    yield f"ours, recognition alone: {Rate(int(is_correct.sum()), len(dev_samples))}"
    for hidden_unit_count in (4, 8, 16, 32):
        network = MLPClassifier(
            (hidden_unit_count,), learning_rate_init=0.01, max_iter=30, random_state=1
        )
        with warnings.catch_warnings(action="ignore"):
            network.fit(compute_block_means(vectors)[:, hybrid.mask] / 32, classes)
        with chdir(temporary_directory):  # emlearn writes files to the working directory.
            code = emlearn.convert(network, method="loadable").save(name="peer")
        (temporary_directory / "peer.h").write_text(f"#define INPUTS {inputs.shape[1]}\n{code}")
        source = Path(cortex_m3.__file__).with_name("peer.c")
        predictions, instruction_counts = np.array(
            cortex_m3.run_emulated(
                [source], [temporary_directory, emlearn.includedir], temporary_directory
            )
        ).T
        correct_rate = Rate(int((denominations[predictions] == expected).sum()), len(dev_samples))
        yield (
            f"emlearn, {hidden_unit_count} hidden: right {correct_rate}, "
            f"instructions {np.median(instruction_counts):,.0f}"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as directory_name:
        for benchmark in (measure_exports, measure_emlearn)[: 1 + bool(find_spec("emlearn"))]:
            for line in benchmark(Path(sys.argv[1]) / "notes", Path(directory_name)):
                print(line, flush=True)
