"""Measure the note model: `python -m benchmarks.notes DATA [BENCHMARK...]`.

It uses the home's production model, which `tellerline train notes --promote` can add to.
"""

import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import product, repeat
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import tellerline
from benchmarks.note_forgeries import generate_forgeries
from benchmarks.speed.measuring import measure_latency
from tellerline.domain.settings import Settings
from tellerline.images.documents import Document, Picture, make_picture
from tellerline.images.finder import Finder
from tellerline.images.geometry import Quad
from tellerline.notes.aligned import AlignedClassifier, DesignVerifier
from tellerline.notes.classifier import NoteClassifier
from tellerline.notes.designs import get_denomination
from tellerline.pipeline.context import open_home
from tellerline_training.evaluation.measures import Rate
from tellerline_training.notes.augmentation import Sample, load_sample
from tellerline_training.notes.limits import fit_verifier, match_impostors
from tellerline_training.notes.training import find_design_images

_MODELS = open_home(Settings.from_environment()).model_cache
_FINDER = _MODELS.load(Finder, "finder")
_CLASSIFIER = _MODELS.load(NoteClassifier, "notes")
Transform = Callable[[Image.Image], Image.Image]


def _convert_to_grey(image: Image.Image) -> Image.Image:
    return image.convert("L")


def _binarize_on_page(image: Image.Image) -> Image.Image:
    page = Image.new("L", (image.width * 2, image.height * 3), 255)
    page.paste(image.convert("L").point(lambda level: 255 * (level > 128)), (image.width // 5, 40))
    return page


def _detect_note(path: Path, transform: Transform | None) -> tuple[Picture, Quad]:
    picture = Document(path.read_bytes()).decode_page(1)
    if transform:
        picture = make_picture(transform(picture.colour or picture.image))
    return picture, _FINDER.find(picture.image).outline


def _encode_png(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "PNG", compress_level=0)
    return buffer.getvalue()


def _measure_accuracy(
    sources: Iterable[Path | bytes], denominations: Iterable[str | None] = repeat(None)
) -> str:
    """Run `sources` through the pipeline. A source whose denomination is None must be rejected."""
    counts: Counter[str] = Counter()
    for source, expected in zip(sources, denominations, strict=False):
        results = tellerline.recognize(source)
        counts.update(["all", *{result.kind for result in results}])
        for note in (r.note for r in results if r.note and r.decision == "accept"):
            counts["right" if f"{note.currency}_{note.value}" == expected else "wrong"] += 1
    return (
        f"accepted and right {Rate(counts['right'], counts['all'])}, "
        f"wrongly accepted {counts['wrong']}, taken for a check {counts['check']}"
    )


def _measure_labelled(paths: list[Path], transform: Transform | None = None) -> str:
    sources = (
        _encode_png(transform(Image.open(path).convert("RGB"))) if transform else path
        for path in paths
    )
    return _measure_accuracy(sources, (get_denomination(path.parent.name) for path in paths))


def measure_data_sets(data_directory: Path) -> Iterator[str]:
    """Measure accuracy on each set of real images, with no transformation."""
    notes = data_directory / "notes"
    for pattern in (*(f"{c.lower()}/dev/*/*" for c in _CLASSIFIER.currencies), "photos/[A-Z]*/*"):
        yield f"{pattern}: {_measure_labelled(sorted(notes.glob(pattern)))}"
    yield f"odd: {_measure_labelled(sorted(notes.glob('odd/*/*')))}"
    yield f"foreign, unseen: {_measure_accuracy(sorted(notes.glob('foreign/*'))[1::2])}"
    for name in ("replicas", "pieced"):
        yield f"{name}: {_measure_accuracy(sorted(notes.glob(f'{name}/*')))}"


def measure_unknown_currencies(data_directory: Path) -> Iterator[str]:
    """Measure the currencies that the model has not learned, all of which must be rejected."""
    for directory in sorted(data_directory.glob("notes/*/dev")):
        if (code := directory.parent.name.upper()) not in _CLASSIFIER.currencies:
            yield f"{code}, unlearned: {_measure_accuracy(sorted(directory.glob('*/*')))}"


def measure_transformed(data_directory: Path) -> Iterator[str]:
    """Measure every fourth note upside down, in greyscale and binarized."""
    transforms: dict[str, Transform] = {
        "upside down": lambda image: image.rotate(180),
        "in grey": _convert_to_grey,
        "in one bit": _binarize_on_page,
    }
    for code, (name, transform) in product(_CLASSIFIER.currencies, transforms.items()):
        if code == "USD" or transform != _binarize_on_page:
            paths = sorted(data_directory.glob(f"notes/{code.lower()}/dev/*/*"))[::4]
            yield f"{code}, {name}: {_measure_labelled(paths, transform)}"


def measure_forgeries(data_directory: Path) -> Iterator[str]:
    """Measure how many forgeries are accepted, each on a dark background."""
    for code in _CLASSIFIER.currencies:
        for name, notes in generate_forgeries(
            data_directory / "notes" / code.lower() / "dev", 100
        ).items():
            images = (ImageOps.expand(Image.fromarray(note), 60, "#282828") for note in notes)
            yield f"{code}, {name}: {_measure_accuracy(map(_encode_png, images))}"


def measure_leave_one_out(data_directory: Path) -> Iterator[str]:
    """Measure false accepts of each denomination when the limits are fitted without it."""
    files = find_design_images(
        [data_directory / "notes" / code.lower() for code in _CLASSIFIER.currencies]
    )
    templates = {
        name: currency.get_template(index)
        for currency in _CLASSIFIER.currencies.values()
        for index, name in enumerate(currency.designs)
    }
    samples = {
        name: [Sample.from_template(template, 0), *map(load_sample, files[name][:5])]
        for name, template in templates.items()
    }
    trial_count = accepted_count = 0
    for held_out_denomination in sorted({get_denomination(name) for name in templates}):
        indexes = [
            index
            for index, name in enumerate(templates)
            if get_denomination(name) != held_out_denomination
        ]
        names = [name for name in templates if get_denomination(name) != held_out_denomination]

        @cache
        def make_verifier(index: int, names: tuple[str, ...] = tuple(names)) -> DesignVerifier:
            own_template = {names[index]: templates[names[index]]}
            impostors = match_impostors(own_template, {name: samples[name] for name in names})
            return fit_verifier(templates[names[index]], impostors[names[index]])

        aligned = AlignedClassifier(
            _CLASSIFIER.aligned.descriptors[np.array(indexes)], make_verifier
        )
        paths = [
            *data_directory.glob(f"notes/*/dev/{held_out_denomination}_*/*"),
            *data_directory.glob(f"notes/photos/{held_out_denomination}/*"),
        ]
        paths += [
            design_paths[0]
            for name, design_paths in files.items()
            if get_denomination(name) == held_out_denomination
        ]
        for path, transform in product(sorted(paths), (None, _convert_to_grey)):
            alignment = aligned.classify(*_detect_note(path, transform))
            trial_count, accepted_count = trial_count + 1, accepted_count + (alignment.margin >= 0)
            if alignment.margin > -0.02:
                yield f"  {path.parent.name} as {names[alignment.design]}: {alignment.margin:.3f}"
    yield f"left out, in colour and in grey: accepted {Rate(accepted_count, trial_count)}"


def measure_speed(data_directory: Path) -> Iterator[str]:
    """Measure the time from a file's bytes to its classification."""
    files = [path.read_bytes() for path in sorted(data_directory.glob("notes/usd/dev/*/*"))]

    def classify_file(file: bytes) -> None:
        picture = Document(file).decode_page(1)
        _CLASSIFIER.classify(picture, _FINDER.find(picture.image).outline)

    yield f"a flat note: {measure_latency(classify_file, files)}"


if __name__ == "__main__":
    benchmarks = {
        "sets": measure_data_sets,
        "unlearned": measure_unknown_currencies,
        "transformed": measure_transformed,
        "forgeries": measure_forgeries,
        "left_out": measure_leave_one_out,
        "speed": measure_speed,
    }
    for benchmark in sys.argv[2:] or benchmarks:
        for line in benchmarks[benchmark](Path(sys.argv[1])):
            print(line, flush=True)
