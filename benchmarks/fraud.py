"""Measure validity, quality and fraud on real paper: `python -m benchmarks.fraud DATA [PART]`."""

import json
import sys
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import combinations
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import tellerline
from benchmarks.scale import fill_ledger
from tellerline.checks.lines import LINE_HEIGHT
from tellerline.domain.options import Options
from tellerline.domain.result import Result
from tellerline.domain.settings import Settings
from tellerline.fraud.fingerprints import ImageFingerprint
from tellerline.fraud.signatures import compute_signature_distances, extract_signature
from tellerline.fraud.styles import LINE_NETWORK, score_different_writer
from tellerline.images.geometry import normalize_ink
from tellerline.ledger.items import Upload
from tellerline.operations.duplicates import register_presentment
from tellerline.pipeline.context import open_home
from tellerline.pipeline.preview import preview_items
from tellerline.pipeline.stages.score_fraud import score_fraud
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline.rules.duplicates import SAME_IMAGE_SIMILARITY
from tellerline.runtime import Networks
from tellerline_training.evaluation.measures import Rate

Label = dict[str, Any]
_REQUIRED_FIELDS = ("payee", "date", "courtesy_amount", "legal_amount", "signed")
_MISSING_FIELD_CODES = {
    f"{field}_missing" for field in (*_REQUIRED_FIELDS[:4], "amount", "signature")
}


def _load_labels(data_directory: Path, *set_names: str) -> list[Label]:
    tables = [
        data_directory / "checks" / set_name / "labels.jsonl" for set_name in set_names or ["*"]
    ]
    return [
        label | {"path": table.with_name(label["file"])}
        for pattern in tables
        for table in sorted(data_directory.glob(str(pattern.relative_to(data_directory))))
        for label in map(json.loads, table.read_text().splitlines())
        if label.get("country") in ("US", "CA", "IN", "FR")
    ]


def _filter_complete(labels: list[Label]) -> list[Label]:
    """Return the labels of the checks that have every required field."""
    return [
        entry
        for entry in labels
        if entry["kind"] == "check" and all(entry.get(field, 1) for field in _REQUIRED_FIELDS)
    ]


def _process_check(label: Label, home: Path, image: Image.Image | None = None) -> Result:
    path = label["path"]
    if image:
        image.save(path := home / "changed.bmp")
    return tellerline.process(path, country=label["country"], as_of=label.get("date"), home=home)[0]


def _get_reason_codes(result: Result) -> set[str]:
    return {reason.code for reason in result.reasons}


def measure_handwriting(data_directory: Path, home: Path) -> Iterator[str]:
    """Measure writer verification, enrolling each of four sets of three checks by writer w06."""
    account_labels = [
        entry
        for entry in _load_labels(data_directory, "india-pen")
        if entry["routing"] == "500211012"
    ]
    owner_labels = [entry for entry in account_labels if entry["writer"] == "w06"]
    for start in range(0, 12, 3):
        enrolled, groups = owner_labels[start : start + 3], defaultdict(list)
        tellerline.enroll(
            *(entry["path"] for entry in enrolled), country="IN", home=home / str(start)
        )
        for label in (entry for entry in account_labels if entry not in enrolled):
            fraud = _process_check(label, home / str(start)).fraud
            assert fraud is not None
            groups[label["writer"] == "w06"].append((fraud.groups.hand or 0, bool(fraud.signals)))
        above_threshold = sum(hand > max(groups[True])[0] for hand, _ in groups[False])
        flagged = [
            Rate(sum(is_flagged for _, is_flagged in groups[is_owner]), len(groups[is_owner]))
            for is_owner in (False, True)
        ]
        yield f"above all of w06's {Rate(above_threshold, len(groups[False]))}"
        yield f"  flagged: the others' {flagged[0]}, w06's {flagged[1]}"


def _load_networks() -> Networks:
    return Networks(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "fraud").files)


def _compute_equal_error_rate(genuine: list[float], forged: list[float]) -> float:
    genuine_scores, forged_scores = np.array(genuine), np.array(forged)
    return float(
        min(
            max((genuine_scores > threshold).mean(), (forged_scores <= threshold).mean())
            for threshold in np.sort(genuine_scores)[::5]
        )
    )


def measure_signatures(data_directory: Path, home: Path) -> Iterator[str]:
    """Measure the equal error rate (EER), with three draws of three references a writer."""
    import cv2  # Only the train extra has it, and the tests import this module without that.

    networks = _load_networks()
    for name in ("cedar", "ssbi"):
        signatures_by_writer = defaultdict(list)
        with zipfile.ZipFile(data_directory / f"fields/signatures-{name}.zip") as archive:
            for line in archive.read("labels.tsv").decode().splitlines()[1:]:
                file, writer, kind = line.split("\t")
                # The odd-numbered writers were used to choose the distance's weights.
                if int(writer) % 2 == 0:
                    grey = np.asarray(Image.open(BytesIO(archive.read(file))).convert("L"))
                    ink = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
                    signatures_by_writer[writer, kind == "genuine"].append(
                        extract_signature(ink > 0, networks)
                    )
        scores, rng = defaultdict[bool, list[float]](list), Random(1)
        for writer in [writer for writer, genuine in signatures_by_writer if not genuine] * 3:
            genuine_signatures = rng.sample(
                signatures_by_writer[writer, True], len(signatures_by_writer[writer, True])
            )
            for genuine, queries in (
                (True, genuine_signatures[3:]),
                (False, signatures_by_writer[writer, False]),
            ):
                scores[genuine] += [
                    compute_signature_distances(query, genuine_signatures[:3])[0]  # type: ignore[arg-type]
                    for query in queries
                ]
        rate = _compute_equal_error_rate(scores[True], scores[False])
        yield f"{name}: EER {rate:.1%}, {len(scores[True])} genuine, {len(scores[False])} forged"


def measure_writers(data_directory: Path, home: Path) -> Iterator[str]:
    """Measure the EER on pairs of real lines by writers that are excluded from training."""
    from tellerline_training.fraud.real_writers import load_writers  # It needs the train extra.

    network = _load_networks()[LINE_NETWORK]
    styles = []
    for writer, files in load_writers(data_directory, "validation").items():
        for data in files[:8] if writer.startswith("copiste") else ():
            line = Image.open(BytesIO(data)).convert("L")
            line = ImageOps.expand(line.crop((0, 0, min(line.width, 320), line.height)), 4, 255)
            ink = normalize_ink(line.resize((line.width // 6 * 4, LINE_HEIGHT)))
            spans = np.array([[0, 1]], np.float32)
            styles.append((writer, network({"ink": ink[None], "spans": spans})[0][0]))
    scores = defaultdict[bool, list[float]](list)
    for (writer, style), (other_writer, other_style) in combinations(styles, 2):
        scores[writer == other_writer].append(score_different_writer(style, other_style))
    rate = _compute_equal_error_rate(scores[True], scores[False])
    yield f"EER {rate:.1%}, {len(styles)} lines by {len(dict(styles))} writers"


def _erase_box(image: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    erased, region = image.convert("RGB"), np.asarray(image.convert("RGB").crop(box))
    ImageDraw.Draw(erased).rectangle(box, tuple(np.quantile(region, 0.6, (0, 1)).astype(int)))
    return erased


def measure_invalid_checks(
    data_directory: Path,
    home: Path,
    erased_fields: tuple[str, ...] = _REQUIRED_FIELDS,
    step: int = 1,
) -> Iterator[str]:
    """Test every `step`th complete check, and copies with one of `erased_fields` painted over."""
    labels, flagged = _load_labels(data_directory), defaultdict(list)
    for index, label in list(enumerate(_filter_complete(labels)))[::step]:
        result = _process_check(label, home)
        # Labels omit a redacted payee, and a signature on the wrong line.
        unscored = {
            f"{field}_missing".replace("signed", "signature")
            for field in _REQUIRED_FIELDS - label.keys()
        }
        flagged["complete"].append(
            bool(_get_reason_codes(result) & _MISSING_FIELD_CODES - unscored)
        )
        for field in (_REQUIRED_FIELDS[index % 5], _REQUIRED_FIELDS[(index + 2) % 5]):
            reading = getattr(result.check, field, None)
            if field in erased_fields and reading and reading.box:
                changed = _process_check(
                    label, home, _erase_box(Image.open(label["path"]), reading.box)
                )
                flagged[f"no {field}"].append(
                    bool(_get_reason_codes(changed) & _MISSING_FIELD_CODES)
                )
    for label in labels:
        if label["kind"] == "blank_check" or (
            label["kind"] == "check" and label.get("signed") is False
        ):
            flagged["real blanks and unsigned"].append(
                bool(_get_reason_codes(_process_check(label, home)) & _MISSING_FIELD_CODES)
            )
    flagged["all invalid"] = [
        flag for kind, flags in flagged.items() if kind != "complete" for flag in flags
    ]
    yield from (f"{kind}: {Rate(sum(flags), len(flags))}" for kind, flags in flagged.items())


def measure_recaptures(data_directory: Path, home: Path) -> Iterator[str]:
    """Measure duplicate detection on several images of the same physical checks."""
    labels, first_ids, counts = (
        _load_labels(data_directory, "us-pen"),
        dict[str, str](),
        Counter[str](),
    )
    for label in labels:
        result = _process_check(label, home)
        matched_ids = [
            signal.first_item
            for signal in (result.fraud.signals if result.fraud else [])
            if signal.first_item
        ]
        first_id = first_ids.setdefault(label["paper"], result.id)
        kind = "first image" if first_id == result.id else "recapture"
        match = (
            "same paper"
            if matched_ids == [first_id]
            else "other paper"
            if matched_ids
            else "no flag"
        )
        counts[f"{kind}: {match}"] += 1
    yield f"through the pipeline: {dict(counts)}"
    context, similarities = open_home(Settings(home=home)), defaultdict(list)
    items = [
        next(preview_items(Upload.from_path(entry["path"], Options()), context, "score_fraud"))
        for entry in labels
    ]
    fingerprints = [ImageFingerprint.model_validate_json(item.image_fingerprint) for item in items]
    for (label, query), (other_label, reference) in combinations(
        zip(labels, fingerprints, strict=True), 2
    ):
        similarities[label["paper"] == other_label["paper"]].append(
            query.measure_similarity(reference)
        )
    for is_same_paper, values in similarities.items():
        above_threshold = Rate(sum(value >= SAME_IMAGE_SIMILARITY for value in values), len(values))
        yield (
            f"{'same paper' if is_same_paper else 'different papers'}: {above_threshold}, "
            f"{min(values):.2f}-{max(values):.2f}"
        )


def _draw_shape(image: Image.Image, method_name: str, *shape: Any) -> Image.Image:
    image = image.copy()
    getattr(ImageDraw.Draw(image), method_name)(
        (np.array(shape) * image.height).ravel().tolist(), 0
    )
    return image


def _add_speckles(image: Image.Image) -> Image.Image:
    is_speck = np.random.default_rng(1).random(image.size[::-1]) < 0.04
    return Image.fromarray(np.where(is_speck, 0, np.asarray(image)).astype(np.uint8))


DEFECTS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "image_too_dark": lambda image: image.point(lambda level: level // 5),
    "image_too_light": lambda image: image.point(lambda level: 255 - (255 - level) // 7),
    "image_out_of_focus": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 350)),
    "image_skewed": lambda image: image.rotate(9, Image.Resampling.BILINEAR, True, fillcolor=0),
    "image_cut_off": lambda image: image.crop((0, 0, image.width * 0.72, image.height)),
    "corner_folded": lambda image: _draw_shape(image, "polygon", (0, 0), (0.25, 0), (0, 0.25)),
    "image_streaked": lambda image: _draw_shape(image, "rectangle", (0, 0.7), (4, 0.712)),
    "image_speckled": _add_speckles,
    "resolution_too_low": lambda image: image.resize((480, 480 * image.height // image.width)),
}


def measure_quality(data_directory: Path, home: Path) -> Iterator[str]:
    """Apply a severe case of each defect to real checks, and count the detections."""
    labels = _filter_complete(_load_labels(data_directory, "india-pen", "us-pen", "x9-fronts"))
    false_positive_count = sum(
        bool(_get_reason_codes(_process_check(label, home)) & DEFECTS.keys()) for label in labels
    )
    yield f"unmodified: {Rate(false_positive_count, len(labels))}"
    for code, apply_defect in DEFECTS.items():
        results = [
            _process_check(entry, home, apply_defect(Image.open(entry["path"]).convert("L")))
            for entry in labels[::7]
        ]
        detected_count = sum(code in _get_reason_codes(result) for result in results)
        held_count = sum(result.decision != "accept" for result in results)
        yield f"{code}: named {Rate(detected_count, len(results))}, not accepted {held_count}"


def measure_speed(data_directory: Path, home: Path) -> Iterator[str]:
    """Time the fraud step with three references, excluding image decoding."""
    labels = [
        entry
        for entry in _load_labels(data_directory, "india-pen")
        if entry["routing"] == "500211012"
    ]
    tellerline.enroll(*(entry["path"] for entry in labels[:3]), country="IN", home=home)
    context = open_home(Settings(home=home))
    for item_count, timed_labels in ((0, labels[3::2]), (1_000_000, labels[4::2])):
        fill_ledger(home, item_count)
        times = []
        for label in timed_labels:
            (item,) = preview_items(
                Upload.from_path(label["path"], Options(country="IN")), context, "read_check"
            )
            start = time.process_time()
            register_presentment(score_fraud(item, context), context.stores)
            times.append(1000 * (time.process_time() - start))
        yield f"{item_count:,} items: median {median(times):.0f} ms, maximum {max(times[1:]):.0f}"


if __name__ == "__main__":
    parts = {
        "handwriting": measure_handwriting,
        "writers": measure_writers,
        "signatures": measure_signatures,
        "invalid": measure_invalid_checks,
        "recaptures": measure_recaptures,
        "quality": measure_quality,
        "speed": measure_speed,
    }
    by_name = {name: partial(part, Path(sys.argv[1])) for name, part in parts.items()}
    for name in sys.argv[2:] or by_name:
        with TemporaryDirectory() as temporary_directory:
            for line in by_name[name](Path(temporary_directory)):
                print(f"{name}: {line}", flush=True)
