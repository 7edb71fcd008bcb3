"""The sensor images that an export is measured on: genuine notes, and notes to be rejected."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from tellerline.notes.currencies import CurrencyModel, load_bundled_currencies
from tellerline.notes.designs import get_denomination
from tellerline.storage.local_files import list_input_files
from tellerline_training.edge.sensor import Sensor
from tellerline_training.edge.sensor_images import simulate_sensor_image
from tellerline_training.notes.augmentation import Sample, load_note_image, simulate_wear
from tellerline_training.notes.forgeries import generate_pieced_notes
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels

_SAMPLE_COUNT, _PIECED_COUNT, _VIEWS_PER_FOREIGN_DESIGN = 2000, 300, 4
SampleKind = Literal["genuine", "foreign", "pieced"]


class SensorSample(NamedTuple):
    image: Pixels
    kind: SampleKind
    denomination: str = ""
    """Empty unless the note is genuine."""


def render_designs(currency: CurrencyModel) -> dict[str, list[Sample]]:
    """Return an image of each variant of each design, drawn from its template."""
    return {
        name: Sample.from_variants(currency.get_template(index))
        for index, name in enumerate(currency.designs)
    }


def _simulate_worn_view(rng: RandomSampler, note: Pixels, sensor: Sensor) -> Pixels:
    return simulate_sensor_image(rng, simulate_wear(rng, note), sensor, rng.bernoulli(0.5))


def generate_genuine_samples(currency: CurrencyModel, sensor: Sensor) -> Iterator[SensorSample]:
    """Yield worn views of every design's template."""
    rng, designs = RandomSampler("genuine samples"), render_designs(currency)
    for name, variants in islice(cycle(designs.items()), max(_SAMPLE_COUNT, len(designs))):
        image = _simulate_worn_view(rng, rng.choice(variants).pixels, sensor)
        yield SensorSample(image, "genuine", get_denomination(name))


def generate_negative_samples(
    currencies: Mapping[str, CurrencyModel], code: str, sensor: Sensor
) -> Iterator[SensorSample]:
    """Yield the samples that the model of currency `code` must reject.

    They are the other currencies' designs, including bundled ones, and pieced notes of `code`.
    """
    rng, own_designs = RandomSampler("false samples"), render_designs(currencies[code])
    bundled = load_bundled_currencies()
    foreign_notes = []
    for currency in (c for other, c in {**bundled, **currencies}.items() if other != code):
        foreign_notes += [variants[0].pixels for variants in render_designs(currency).values()]
    for note in foreign_notes * _VIEWS_PER_FOREIGN_DESIGN:
        yield SensorSample(_simulate_worn_view(rng, note, sensor), "foreign")
    pixels = {name: [v.pixels for v in variants] for name, variants in own_designs.items()}
    for note in generate_pieced_notes(rng, pixels, _PIECED_COUNT):
        yield SensorSample(_simulate_worn_view(rng, note, sensor), "pieced")


def _load_views(rng: RandomSampler, path: Path, sensor: Sensor, pair_count: int) -> list[Pixels]:
    """Return the image at `path` unchanged if it has the sensor's size.

    Otherwise return `pair_count` pairs of simulated views, one upright and one upside down.
    """
    image = load_note_image(path)
    if image.size == (sensor.width, sensor.height):
        return [np.atleast_3d(np.asarray(image.convert("RGB" if sensor.channels == 3 else "L")))]
    scale, note = 3 * sensor.width / image.width, np.asarray(image.convert("RGB"))
    note = np.asarray(cv2.resize(note, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    return [
        simulate_sensor_image(rng, note, sensor, is_upside_down)
        for is_upside_down in (False, True) * pair_count
    ]


def load_directory_samples(directory: Path, code: str, sensor: Sensor) -> Iterator[SensorSample]:
    """Yield views of each image. It is foreign unless its subdirectory is a design of `code`."""
    rng, paths = RandomSampler("folder samples"), list_input_files([directory])
    # With few samples, one borderline sample would exceed the accuracy that quantizing may lose.
    pair_count = math.ceil(_SAMPLE_COUNT / 2 / max(len(paths), 1))
    for path in paths:
        is_genuine = path.parent.name.startswith(f"{code}_")
        for image in _load_views(rng, path, sensor, pair_count):
            yield (
                SensorSample(image, "genuine", get_denomination(path.parent.name))
                if is_genuine
                else SensorSample(image, "foreign")
            )


def load_foreign_samples(paths: Sequence[Path], sensor: Sensor) -> Iterator[SensorSample]:
    """Yield views of the images in `paths`, all of which must be rejected."""
    rng, pair_count = RandomSampler("foreign samples"), math.ceil(_VIEWS_PER_FOREIGN_DESIGN / 2)
    views = (_load_views(rng, path, sensor, pair_count) for path in list_input_files(paths))
    return (SensorSample(image, "foreign") for image in chain.from_iterable(views))
