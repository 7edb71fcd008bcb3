"""Fine-tune the recognizer on one installation's (site's) labelled lines.

To limit catastrophic forgetting, each step also distills the original network (the teacher) on
synthetic lines (the rehearsal set).
"""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from joblib import cpu_count
from PIL import Image
from torch import Tensor
from torch.nn import functional

from tellerline import __version__
from tellerline.checks.lines import ALPHABET, FRAME_WIDTH, NUMERIC_FIELDS, Field, crop_line_ink
from tellerline.checks.migration import migrate_reader
from tellerline.checks.recognizer import (
    FINE_TUNED_FIELDS_FILE,
    FINE_TUNED_NETWORK,
    FIRST,
    NUMBER_NETWORK,
    LineRecognizer,
    get_fine_tuned_fields,
)
from tellerline.domain.errors import UsageError
from tellerline.domain.hashing import hash_values
from tellerline.images.geometry import Floats, measure_sides
from tellerline.registry.packages import DataSet, Package
from tellerline.storage import ObjectStore
from tellerline_training.checks.export import export_lines, restore_weights
from tellerline_training.checks.networks import LineNetwork
from tellerline_training.fitting import fit
from tellerline_training.site.confidences import recalibrate_confidences
from tellerline_training.site.keyed import KeyedLine, normalize_keyed_text
from tellerline_training.site.validation_sets import load_general_lines, save_validation_set
from tellerline_training.synthetic.capture import simulate_capture
from tellerline_training.synthetic.sampling import RandomSampler

_log = logging.getLogger(__name__)
_MIN_SAMPLE_COUNT, _VALIDATION_SPLIT_MODULUS = 10, 10
_SITE_BATCH_SIZE, _REHEARSAL_BATCH_SIZE, _BATCHES_PER_POOL = 24, 8, 8
_LEARNING_RATE, _REHEARSAL_WEIGHT = 1.2e-3, 0.5
# A small set is memorized in this many epochs, and further training only overfits.
_MAX_EPOCHS = 150
# In nats. A line with a higher loss is dropped as mislabelled.
_MAX_LOSS_PER_CHARACTER = 9.0
# In nats. Some values are keyed incorrectly, so a loss above this is down-weighted.
_ROBUST_LOSS_SCALE = 3.0
# The final weights are interpolated with this fraction of the initial weights. That gains more
# accuracy on general handwriting than it loses on the site's.
_INITIAL_WEIGHT_FRACTION = 0.15
_PADDING_MULTIPLE = 16
_SYMBOLS = "\0" + "0123456789abcdefghijklmnopqrstuvwxyz"
"""The classes that remain after `normalize_keyed_text`. The first is the CTC blank."""


@dataclass(frozen=True)
class _AugmentedLine:
    """The recognizer's input for one randomly augmented `sample`."""

    ink: Floats
    sample: KeyedLine


@cache
def _build_class_merge_matrix(field: Field) -> Tensor:
    """Return the 0/1 matrix that maps ALPHABET's classes to _SYMBOLS, and punctuation to blank."""
    symbol_indices = [
        _SYMBOLS.index(normalize_keyed_text(field, char) or "\0") for char in ALPHABET
    ]
    return functional.one_hot(torch.tensor(symbol_indices), len(_SYMBOLS)).float()


def _pad_lines(lines: Sequence[Floats]) -> Tensor:
    """Stack `lines`, padded to a multiple of _PADDING_MULTIPLE to reuse cached kernels."""
    width = -(-max(line.shape[1] for line in lines) // _PADDING_MULTIPLE) * _PADDING_MULTIPLE
    padded = [np.pad(line, ((0, 0), (0, width - line.shape[1]))) for line in lines]
    return torch.from_numpy(np.stack(padded)[:, None])


def _compute_log_probabilities(network: LineNetwork, batch: Sequence[_AugmentedLine]) -> Tensor:
    device = network.embed_field.weight.device
    fields = torch.tensor([augmented.sample.field.channel for augmented in batch], device=device)
    log_probabilities: Tensor = network(
        _pad_lines([augmented.ink for augmented in batch]).to(device), fields
    )
    return log_probabilities


def _compute_losses(network: LineNetwork, batch: Sequence[_AugmentedLine]) -> Tensor:
    """Return each line's negative log probability of containing any of its texts."""
    log_probabilities = _compute_log_probabilities(network, batch)
    merge_matrices = torch.stack(
        [_build_class_merge_matrix(augmented.sample.field) for augmented in batch]
    ).to(log_probabilities.device)
    with torch.autocast(log_probabilities.device.type, enabled=False):
        log_probabilities = (log_probabilities.exp() @ merge_matrices + 1e-12).log()
    line_indexes, texts = zip(
        *(
            (index, candidate_text)
            for index, augmented in enumerate(batch)
            for candidate_text in augmented.sample.texts
        ),
        strict=True,
    )
    losses = functional.ctc_loss(
        log_probabilities[list(line_indexes)].transpose(0, 1),
        torch.tensor([_SYMBOLS.index(char) for text in texts for char in text]),
        torch.full((len(texts),), log_probabilities.shape[1]),
        torch.tensor([len(text) for text in texts]),
        reduction="none",
        zero_infinity=True,
    )
    # A text that is too long for its line has infinite loss, which `zero_infinity` makes 0.
    losses = torch.where(losses == 0, 200.0, losses)
    return torch.stack(
        [
            -(-line_losses).logsumexp(0)
            for line_losses in losses.split([len(augmented.sample.texts) for augmented in batch])
        ]
    )


def _augment_line(rng: RandomSampler, sample: KeyedLine) -> _AugmentedLine:
    """Randomly vary the letter shapes, the stroke width, the capture and the crop of `sample`."""
    height, grey = measure_sides(sample.quad)[1], np.asarray(sample.image)
    if rng.bernoulli(0.92):
        (row_count, column_count), coordinates = grey.shape, np.indices(grey.shape, np.float32)
        y, x = coordinates[0], coordinates[1]
        amplitude, period = height * rng.uniform(0.015, 0.06), height * rng.uniform(0.25, 0.7) + 1
        x += rng.gauss(0, 0.2) * (y - row_count / 2) + amplitude * rng.smooth_noise(
            row_count, column_count, period
        )
        y += amplitude * rng.smooth_noise(row_count, column_count, period)
        grey = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if rng.bernoulli(0.25):
        grey = cv2.addWeighted(
            grey, 0.4, rng.choice([cv2.erode, cv2.dilate])(grey, np.ones((2, 2))), 0.6, 0
        )
    if rng.bernoulli(0.3) and max(grey.shape) < 2000:
        grey = simulate_capture(rng, grey * np.float32(1 / 255), height * 0.6)
    quad = sample.quad + height * rng.white_noise(4, 2) * [0.02, 0.035]
    quad += (
        height
        * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        * [rng.uniform(-0.15, 0.3), rng.gauss(0, 0.04)]
    )
    ink = crop_line_ink(Image.fromarray(grey), quad, sample.field)
    width = max(round(ink.shape[1] * rng.log_uniform(0.8, 1.25) / FRAME_WIDTH), 8) * FRAME_WIDTH
    return _AugmentedLine(np.asarray(cv2.resize(ink, (width, len(ink)))), sample)


def _generate_batches(
    rng: RandomSampler, samples: Sequence[KeyedLine], batch_size: int
) -> Iterator[list[_AugmentedLine]]:
    """Yield batches of lines of similar width, to minimize padding."""
    while True:
        pool = [
            _augment_line(rng, sample)
            for sample in rng.choices(samples, k=batch_size * _BATCHES_PER_POOL)
        ]
        pool.sort(key=lambda augmented: augmented.ink.shape[1])
        yield from rng.sample(
            [pool[index : index + batch_size] for index in range(0, len(pool), batch_size)],
            _BATCHES_PER_POOL,
        )


def _drop_mislabelled(network: LineNetwork, samples: Sequence[KeyedLine]) -> list[KeyedLine]:
    """Return the `samples` whose label is plausible. Raise UsageError if too few remain."""
    with torch.no_grad():
        losses = (
            _compute_losses(
                network,
                [_AugmentedLine(crop_line_ink(sample.image, sample.quad, sample.field), sample)],
            )
            for sample in samples
        )
        retained_samples = [
            sample
            for sample, line_loss in zip(samples, losses, strict=True)
            if line_loss < _MAX_LOSS_PER_CHARACTER * len(sample.texts[0])
        ]
    if len(retained_samples) < max(len(samples) / 2, _MIN_SAMPLE_COUNT):
        raise UsageError(
            f"Of {len(samples)} keyed lines, {len(retained_samples)} resemble their values. "
            f"Fine-tuning needs at least half, and at least {_MIN_SAMPLE_COUNT}."
        )
    return retained_samples


def _collect_tuned_fields(base_package: Package, samples: Sequence[KeyedLine]) -> set[Field]:
    return get_fine_tuned_fields(base_package.files) | {sample.field for sample in samples}


def _select_teacher(fields: set[Field]) -> str:
    """Return the file name of the network that fine-tuning on `fields` starts from."""
    return NUMBER_NETWORK if fields.issubset(NUMERIC_FIELDS) else FIRST


def _add_fine_tuned_network(
    base_package: Package,
    network: LineNetwork,
    fields: set[Field],
    validation_set: Sequence[KeyedLine],
) -> dict[str, bytes]:
    """Return the files of `base_package` with `network`, which reads `fields`.

    A copy of FIRST replaces NUMBER_NETWORK only for a field that it reads better in validation.
    """
    files = base_package.files | {FINE_TUNED_NETWORK: export_lines(network)}

    def assign_fields(assigned_fields: set[Field]) -> dict[str, bytes]:
        return files | {FINE_TUNED_FIELDS_FILE: json.dumps(sorted(assigned_fields)).encode()}

    def count_recognized(field: Field, assigned_fields: set[Field]) -> int:
        recognizer = LineRecognizer(assign_fields(assigned_fields))
        return sum(
            line.is_recognized_by(recognizer) for line in validation_set if line.field is field
        )

    contested_fields = (
        fields.intersection(NUMERIC_FIELDS) if _select_teacher(fields) == FIRST else set()
    )
    return assign_fields(
        fields
        - {
            field
            for field in contested_fields
            if count_recognized(field, fields) <= count_recognized(field, set())
        }
    )


def _train_student_network(
    base_package: Package,
    samples: Sequence[KeyedLine],
    minutes: float,
    seed: int,
    checkpoint_path: Path,
) -> LineNetwork:
    """Return the fine-tuned network, initialized from the previous fine-tuning if there is one."""
    fields = _collect_tuned_fields(base_package, samples)
    teacher_file = base_package.files[_select_teacher(fields)]
    # A fine-tuned copy of NUMBER_NETWORK cannot initialize training on other fields.
    is_same_teacher = _select_teacher(get_fine_tuned_fields(base_package.files)) == _select_teacher(
        fields
    )
    student_file = (
        base_package.files.get(FINE_TUNED_NETWORK, teacher_file)
        if is_same_teacher
        else teacher_file
    )
    teacher, student = (
        restore_weights(LineNetwork(), file).eval() for file in (teacher_file, student_file)
    )
    rehearsal_set = [sample for sample in load_general_lines("rehearsal") if sample.field in fields]

    def generate_batch_pairs(
        stream_seed: str,
    ) -> Iterator[tuple[list[_AugmentedLine], list[_AugmentedLine]]]:
        rng = RandomSampler(f"site {seed} {stream_seed}")
        return zip(
            _generate_batches(rng, samples, _SITE_BATCH_SIZE),
            _generate_batches(rng, rehearsal_set, _REHEARSAL_BATCH_SIZE),
            strict=True,
        )

    def compute_loss(
        network: LineNetwork, batch_pair: tuple[list[_AugmentedLine], list[_AugmentedLine]]
    ) -> Tensor:
        # Freeze batch normalization: a site's lines are too uniform to estimate its statistics.
        network.stem.eval()
        site_batch, rehearsal_batch = batch_pair
        with torch.no_grad():
            teacher_log_probabilities = _compute_log_probabilities(
                teacher.to(network.embed_field.weight.device), rehearsal_batch
            )
        divergence = functional.kl_div(
            _compute_log_probabilities(network, rehearsal_batch),
            teacher_log_probabilities,
            reduction="sum",
            log_target=True,
        )
        character_counts = [
            sum(len(augmented.sample.texts[0]) + 1 for augmented in batch) for batch in batch_pair
        ]
        losses = _ROBUST_LOSS_SCALE * torch.log1p(
            _compute_losses(network, site_batch) / _ROBUST_LOSS_SCALE
        )
        return (
            losses.sum() / character_counts[0]
            + _REHEARSAL_WEIGHT * divergence / character_counts[1]
        )

    max_steps = _MAX_EPOCHS * len(samples) // _SITE_BATCH_SIZE
    initial_weights = [weight.detach().clone() for weight in student.parameters()]
    fit(
        student,
        generate_batch_pairs,
        compute_loss,
        minutes,
        _LEARNING_RATE,
        checkpoint_path,
        max_steps,
    )
    with torch.no_grad():
        for weight, initial_weight in zip(student.parameters(), initial_weights, strict=True):
            weight.lerp_(initial_weight, _INITIAL_WEIGHT_FRACTION)
    return student


def fine_tune(
    base_package: Package,
    samples: Sequence[KeyedLine],
    store: ObjectStore,
    minutes: float,
    seed: int,
    work_directory: Path,
) -> Package:
    """Return the fine-tuned package, and save its validation set in `store` for later promotion."""
    base_package = migrate_reader(base_package)
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(max(1, cpu_count() * 2 // 3))
    cv2.setNumThreads(1)
    usable_samples = _drop_mislabelled(
        restore_weights(LineNetwork(), base_package.files[FIRST]).eval(), samples
    )
    # Split by item id only, so that no later run trains on an earlier run's validation set.
    validation_set = [
        sample
        for sample in usable_samples
        if int(sample.item_id, 16) % _VALIDATION_SPLIT_MODULUS == 0
    ]
    training_set = [
        sample for sample in usable_samples if int(sample.item_id, 16) % _VALIDATION_SPLIT_MODULUS
    ]
    _log.info(
        "%d training lines, %d validation lines, %d dropped as mislabelled",
        len(training_set),
        len(validation_set),
        len(samples) - len(usable_samples),
    )
    run_hash = hash_values(
        base_package.manifest.checksum,
        seed,
        minutes,
        [(sample.item_id, sample.texts) for sample in training_set],
    )
    network = _train_student_network(
        base_package,
        training_set or validation_set,
        minutes,
        seed,
        work_directory / f"site-{run_hash[:12]}.pt",
    )
    fields = _collect_tuned_fields(base_package, training_set or validation_set)
    model_files = _add_fine_tuned_network(base_package, network, fields, validation_set)
    for field in sorted(fields - get_fine_tuned_fields(model_files)):
        _log.warning("%s stays with the number recognizer, which reads it no worse.", field)
    correct_before, correct_after = (
        sum(sample.is_recognized_by(recognizer) for sample in validation_set)
        for recognizer in map(LineRecognizer, (base_package.files, model_files))
    )
    _log.info(
        "Of the %d held back, it read %d and now reads %d.",
        len(validation_set),
        correct_before,
        correct_after,
    )
    site_data_set = DataSet(name="The site's own keyed checks", licence="the site's")
    changes = {
        "thresholds": recalibrate_confidences(
            base_package.manifest.thresholds, model_files, validation_set
        ),
        "metrics": {
            "taught": len(training_set),
            "held_back": len(validation_set),
            "read_before": correct_before,
            "read": correct_after,
        },
        "data": [
            *(data_set for data_set in base_package.manifest.data if data_set != site_data_set),
            site_data_set,
        ],
        "seed": seed,
        "code_version": __version__,
    }
    package = Package.build(
        type(base_package.manifest).model_validate(base_package.manifest.model_dump() | changes),
        model_files,
    )
    if validation_set:
        save_validation_set(store, package.manifest.checksum, validation_set)
    return package
