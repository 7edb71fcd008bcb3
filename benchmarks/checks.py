"""Measure end-to-end decisions on checks.

Usage: `python -m benchmarks.checks DIRECTORY... [--benchmark NAME]`.

Each directory holds `labels.jsonl` files. Only totals are printed, unless `--reasons` is given.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image, ImageDraw, ImageFont

import tellerline
from tellerline.checks.grammars.check_digits import is_valid_routing
from tellerline.domain.countries import COUNTRIES
from tellerline.domain.result import Result
from tellerline_training.evaluation.measures import Rate
from tellerline_training.evaluation.outcomes import matches_label

Label = dict[str, Any]
_STAMP_TEXTS = ("VOID", "CANCELLED", "NON-NEGOTIABLE", "COPY", "NOT NEGOTIABLE", "Void", "SPECIMEN")
_STAMP_COLORS = ("black", "red", "blue", "green", "gray", "purple", "orange")
_STAMPS_PER_CHECK = 3


def load_labels(directories: list[Path]) -> list[Label]:
    """Return the labels of checks of the supported countries, each with its image's `path`."""
    return [
        label | {"path": labels_path.with_name(label["file"])}
        for directory in directories
        for labels_path in sorted(directory.rglob("labels.jsonl"))
        for label in map(json.loads, labels_path.read_text().splitlines())
        if label.get("kind") == "check" and label.get("country") in COUNTRIES
    ]


def is_payable(label: Label) -> bool:
    """Return whether `label` is payable: complete, not voided, and with a valid routing number."""
    routing, country = label.get("routing"), COUNTRIES[label["country"]]
    return (
        all(label.get(field) for field in ("amount", "date"))
        and all(label.get(field, True) for field in ("payee", "signed", "account"))
        and bool(routing and is_valid_routing(routing, country))
        # "marked" names a voiding mark on the face, such as "non-negotiable".
        and not label.get("marked")
    )


class Processor:
    """Processes each check as of its own date, in one temporary home."""

    def __init__(self, temporary_directory: Path) -> None:
        self._temporary_directory, self._indexes = temporary_directory, count()

    def process(self, label: Label, image: Image.Image | None = None) -> Result:
        path = label["path"]
        if image:
            image.save(path := self._temporary_directory / f"{next(self._indexes)}.jpg", quality=88)
        results = tellerline.process(
            path,
            country=label["country"],
            as_of=label.get("date"),
            home=self._temporary_directory / "home",
        )
        return results[min(label.get("document_index", 1), len(results)) - 1]


def get_hold_codes(result: Result) -> set[str]:
    """Return the reason codes of `result`, except those of a repeated presentment."""
    return {str(reason.code) for reason in result.reasons} - {"duplicate", "serial_reused"}


def measure_straight_through(labels: list[Label], processor: Processor) -> Iterator[str]:
    """Measure how many payable checks are accepted with no review, and count the hold reasons."""
    results = [(label, processor.process(label)) for label in labels if is_payable(label)]
    accepted = [(label, result.check) for label, result in results if not get_hold_codes(result)]
    wrong_count = sum(
        not matches_label(field, getattr(check, field).value, label[field])
        for label, check in accepted
        for field in ("amount", "routing", "account")
        if field in label
    )
    yield f"{Rate(len(accepted), len(results))}; with a wrong amount or number {wrong_count}"
    hold_counts = Counter(code for _, result in results for code in get_hold_codes(result))
    yield f"reasons: {dict(hold_counts.most_common())}"


def measure_accounts(labels: list[Label], processor: Processor) -> Iterator[str]:
    """Measure account numbers on code lines with a valid routing number and a nonzero account."""
    readings = [
        (label["account"], getattr(processor.process(label).check, "account", None))
        for label in labels
        if (label.get("account") or "").strip("0")
        and is_valid_routing(label.get("routing") or "", COUNTRIES[label["country"]])
    ]
    outcomes = [
        matches_label("account", r.value, truth) for truth, r in readings if r and r.accepted
    ]
    yield f"right and accepted {Rate(sum(outcomes), len(readings))}; wrong {outcomes.count(False)}"


def _draw_stamp(image: Image.Image, text: str, font_path: Path, rng: Random) -> Image.Image:
    size = min(image.height * rng.uniform(0.1, 0.4), 1.1 * image.width / len(text))
    center = image.width * rng.uniform(0.4, 0.6), image.height * rng.uniform(0.35, 0.65)
    mask = Image.new("L", image.size)
    opacity = round(255 * rng.uniform(0.4, 1))
    ImageDraw.Draw(mask).text(center, text, opacity, ImageFont.truetype(font_path, size), "mm")
    mask = mask.rotate(
        rng.uniform(-35, 35) * rng.randint(0, 1), Image.Resampling.BICUBIC, False, center
    )
    stamp_colour = Image.new("RGB", image.size, rng.choice(_STAMP_COLORS))
    return Image.composite(stamp_colour, image.convert("RGB"), mask)


def measure_stamps(labels: list[Label], processor: Processor) -> Iterator[str]:
    """Measure the detection of voiding stamps, drawn by a renderer that training does not use."""
    rng, fonts = Random(1), sorted(Path("/usr/share/fonts").glob("truetype/[cdfl]*/*.ttf"))
    results = [
        processor.process(
            label, _draw_stamp(Image.open(label["path"]), text, rng.choice(fonts), rng)
        )
        for label in filter(is_payable, labels)
        for text in rng.sample(_STAMP_TEXTS, _STAMPS_PER_CHECK)
        if not (text == "NOT NEGOTIABLE" and COUNTRIES[label["country"]].has_crossings)
    ]
    detected_count = sum("marked_void" in get_hold_codes(result) for result in results)
    accepted_count = sum(not get_hold_codes(result) for result in results)
    rates = (Rate(count, len(results)) for count in (detected_count, accepted_count))
    yield "detected {}; accepted {}".format(*rates)


def measure_rotations(labels: list[Label], processor: Processor) -> Iterator[str]:
    """Measure the amounts of checks that are rotated at random on a plain background."""
    rng, outcomes = Random(1), []
    for label in (label for label in labels if label.get("amount")):
        image, background = Image.open(label["path"]).convert("L"), rng.randrange(256)
        image = image.rotate(
            rng.uniform(0, 360), Image.Resampling.BICUBIC, True, fillcolor=background
        )
        amount = getattr(processor.process(label, image).check, "amount", None)
        outcomes.append(amount.value == label["amount"] if amount and amount.accepted else None)
    rate = Rate(outcomes.count(True), len(outcomes))
    yield f"amounts right and accepted {rate}; wrong {outcomes.count(False)}"


BENCHMARKS: dict[str, Callable[[list[Label], Processor], Iterator[str]]] = {
    "straight_through": measure_straight_through,
    "accounts": measure_accounts,
    "stamps": measure_stamps,
    "rotations": measure_rotations,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--benchmark", action="append", choices=BENCHMARKS)
    parser.add_argument("--reasons", action="store_true", help="count why payable checks are held")
    arguments = parser.parse_args()
    for name in arguments.benchmark or BENCHMARKS:
        with TemporaryDirectory() as temporary_directory:
            for line in BENCHMARKS[name](
                load_labels(arguments.directories), Processor(Path(temporary_directory))
            ):
                if arguments.reasons or not line.startswith("reasons"):
                    print(f"{name}: {line}", flush=True)
