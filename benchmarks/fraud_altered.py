"""Measure real altered checks, with no references: `python -m benchmarks.fraud_altered DATA`.

Each pen-written check (the host) gets the figures and words of another on its stock (the donor).
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from PIL import Image

from tellerline.checks.layout import project_to_picture
from tellerline.checks.lines import Field
from tellerline.domain.options import Options
from tellerline.domain.policy import Policy
from tellerline.domain.settings import Settings
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.ink_maps import get_quad_slices
from tellerline.fraud.model import FraudModel
from tellerline.fraud.scoring import score_check
from tellerline.images.geometry import Floats, Quad, compute_homography, project_points
from tellerline.ledger.items import Upload
from tellerline.pipeline.context import PipelineContext, open_home
from tellerline.pipeline.preview import preview_items
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.evaluation.measures import Rate
from tellerline_training.synthetic.splicing import SPLICE_METHODS, paste_opaque, splice_patch

Label = dict[str, Any]
Sample = tuple[tuple[str, ...], RecognizedCheck]
"""The names of the groups that a check counts in, and the check."""
_AMOUNT_FIELDS = Field.COURTESY_AMOUNT, Field.LEGAL_AMOUNT
_RESIZED, _METHODS_PER_HOST = "resized", 3


def _paste_seamless(region: Floats, patch: Floats) -> Floats:
    """Blend by Poisson editing (Pérez, Gangnet and Blake, 2003)."""
    mask, centre = np.full(patch.shape[:2], 255, np.uint8), (patch.shape[1] // 2, len(patch) // 2)
    images = patch.astype(np.uint8), region.astype(np.uint8)
    return np.asarray(cv2.seamlessClone(*images, mask, centre, cv2.NORMAL_CLONE), np.float32)


# The generator has neither of the last two.
_METHODS = SPLICE_METHODS | {"seamless": _paste_seamless, _RESIZED: paste_opaque}


def _read_views(path: Path, label: Label, context: PipelineContext) -> list[RecognizedCheck]:
    upload = Upload.from_path(path, Options(country=label["country"]))
    return [
        RecognizedCheck(context.loader.load_front(item), item.result.check, item.layout)
        for item in preview_items(upload, context, "read_check")
        if item.result.check and item.layout
        if item.result.source.document_index == label.get("document_index", 1)
    ]


def read_good_checks(
    data_directory: Path, context: PipelineContext
) -> Iterator[tuple[Label, RecognizedCheck]]:
    tables = [
        *sorted(data_directory.glob("checks/*/labels.jsonl")),
        data_directory / "checks-pages/labels.jsonl",
    ]
    for table in tables:
        for label in map(json.loads, table.read_text().splitlines()):
            if label["kind"] == "check":
                for view in _read_views(table.with_name(label["file"]), label, context):
                    yield label | {"set": table.parent.name}, view


def _get_amount_quad(view: RecognizedCheck, field: Field) -> Quad:
    line = view.layout.lines[field][0]
    return project_to_picture(view.layout.corners, line.to_quad(0.2, 0.15, 0.2, 0.15))


def paste_amount(host: RecognizedCheck, donor: RecognizedCheck, method: str) -> Image.Image:
    """Return the host's picture with the donor's figures and words in place of its own."""
    pixels, donor_pixels = (
        np.array(view.picture.colour or view.picture.image.convert("RGB")) for view in (host, donor)
    )
    homography = compute_homography(donor.layout.corners, host.layout.corners)
    # Bilinear interpolation would smooth the donor's grain, and so make every paste easy to find.
    aligned = cv2.warpPerspective(
        donor_pixels, homography, host.picture.image.size, flags=cv2.INTER_NEAREST
    )
    for field in _AMOUNT_FIELDS:
        host_quad, donor_quad = (_get_amount_quad(view, field) for view in (host, donor))
        if method == _RESIZED:
            region = pixels[get_quad_slices(host_quad)]
            patch = cv2.resize(donor_pixels[get_quad_slices(donor_quad)], region.shape[1::-1])
        else:
            slices = get_quad_slices(np.vstack([host_quad, project_points(homography, donor_quad)]))
            region, patch = pixels[slices], aligned[slices]
        splice_patch(region, patch, _METHODS[method])  # type: ignore[arg-type]
    return Image.fromarray(pixels)


def generate_altered_checks(
    good_checks: list[tuple[Label, RecognizedCheck]], context: PipelineContext, work_directory: Path
) -> Iterator[Sample]:
    """Yield altered copies of each paper. `us-pen` names no writers, so a donor may be the same."""
    papers = {
        label.get("paper", label["file"]): (label, view)
        for label, view in good_checks
        if label["set"].endswith("-pen") and view.layout.lines.keys() >= set(_AMOUNT_FIELDS)
    }
    rng, methods, path = Random(1), cycle(_METHODS), work_directory / "altered.bmp"
    for label, host in papers.values():
        donors = [
            view
            for other, view in papers.values()
            if other["routing"] == label["routing"]
            if other.get("writer", other.get("paper")) != label.get("writer", label.get("paper"))
        ]
        for method in islice(methods, _METHODS_PER_HOST if donors else 0):
            paste_amount(host, rng.choice(donors), method).save(path)
            for view in _read_views(path, label, context):
                yield ("all", label["set"], f"{label['set']}, {method}"), view


def measure_hold_rates(samples: Iterable[Sample], model: FraudModel) -> Iterator[str]:
    flags_by_group, code_counts = defaultdict(list), Counter[str]()
    for groups, view in samples:
        signals = score_check(view, [], [], model, Policy().suspect_rate).signals
        code_counts.update(str(signal.code) for signal in signals)
        for group in groups:
            flags_by_group[group].append(bool(signals))
    for group, flags in sorted(flags_by_group.items()):
        yield f"{group}: {Rate(sum(flags), len(flags))}"
    yield f"signals: {dict(code_counts)}"


def main() -> None:
    model = FraudModel(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "fraud"))
    with TemporaryDirectory() as temporary_directory:
        context = open_home(Settings(home=Path(temporary_directory)))
        good_checks = list(read_good_checks(Path(sys.argv[1]), context))
        parts: dict[str, Iterable[Sample]] = {
            "good": [(("all", label["set"]), view) for label, view in good_checks],
            "altered": generate_altered_checks(good_checks, context, Path(temporary_directory)),
        }
        for name, samples in parts.items():
            for line in measure_hold_rates(samples, model):
                print(f"{name}, {line}", flush=True)


if __name__ == "__main__":
    main()
