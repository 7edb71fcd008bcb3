"""Warm latency benchmarks of the Python API, from the file to the recorded decision."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from PIL import Image

import tellerline
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measuring import measure_latency
from tellerline.domain.result import Result
from tellerline_training.evaluation.labels import LabelledImage

_MAX_WIDTH = 1600


def process_image(image: LabelledImage, **options: Any) -> Result:
    return tellerline.process(image.path, country=image.country, **options)[0]


def measure_api(inputs: Inputs) -> Iterator[str]:
    checks = [image for image in inputs.checks if Image.open(image.path).width <= _MAX_WIDTH]
    sampled_checks, temporary_directory = checks[::6], inputs.temporary_directory
    yield f"a real check: {measure_latency(process_image, checks)}"
    for group in sorted({image.group for image in checks}):
        group_checks = [image for image in checks if image.group == group][:21]
        operation = partial(process_image, home=temporary_directory / group)
        yield f"  of {group}: {measure_latency(operation, group_checks)}"
    yield f"a generated bitonal TIFF: {measure_latency(process_image, inputs.list_tiffs(41))}"
    photos = [inputs.write_photo(image) for image in sampled_checks[::2]]
    latency = measure_latency(partial(process_image, home=temporary_directory / "photos"), photos)
    yield f"a 12-megapixel photo: {latency}"
    yield f"a note: {measure_latency(process_image, inputs.notes)}"
    for count in (10, 100_000):
        operation = partial(
            process_image,
            payees=inputs.write_payees(count),
            home=temporary_directory / f"payees-{count}",
        )
        latency = measure_latency(operation, sampled_checks)
        yield f"a real check, with a file of {count:,} payees: {latency}"
    for count in (1000, 1_000_000):
        operation = partial(process_image, home=inputs.create_home(count))
        latency = measure_latency(operation, sampled_checks)
        yield f"a real check, with {count:,} items in the ledger: {latency}"
    account_checks = [image for image in checks if image.truth.get("routing") == "500211012"]
    tellerline.enroll(
        *(image.path for image in account_checks[:3]),
        country="IN",
        home=temporary_directory / "known",
    )
    operation = partial(process_image, home=temporary_directory / "known")
    yield f"a real check, with three references: {measure_latency(operation, account_checks[3:24])}"
    names = [image.truth.get("payee") or "Pat Example" for image in checks]
    latency = measure_latency(lambda name: tellerline.match_names(name, names[0]), names)
    yield f"two names: {latency}"
    yield f"a name's aliases: {measure_latency(tellerline.aliases, names)}"
