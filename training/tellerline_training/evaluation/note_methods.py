"""Compare the aligned, hybrid and hierarchical banknote classifiers on labelled images."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from PIL import Image, ImageDraw

from tellerline.domain.result import Note
from tellerline.images.documents import Document
from tellerline.images.files import read_file
from tellerline.images.finder import Finder
from tellerline.notes.cells import CELLS, GRID, Cells, NumericArray
from tellerline.notes.classifier import NoteClassifier
from tellerline.notes.currencies import CurrencyModel
from tellerline.notes.designs import METHODS, Method, get_denomination
from tellerline.notes.faces import Face
from tellerline.notes.hierarchical import Hierarchical
from tellerline.notes.hybrid import Z_UNIT, Hybrid
from tellerline.pipeline.context import PipelineContext
from tellerline_training.evaluation.labels import LabelledImage
from tellerline_training.evaluation.measures import Rate

Table = tuple[str, Sequence[str], list[list[str]]]
"""A report table: its title, its headings and its rows."""
# The prediction for a note that is not accepted, and the label of an unsupported note.
_REJECTED_PREDICTION, _UNSUPPORTED_LABEL = "refused", "other"
_REPORTED_PAIR_COUNT, _MIN_NOTES_FOR_VARIANCE, _TEMPLATE_SCALE = 8, 3, 8


@dataclass(frozen=True)
class _ClassifiedNote:
    """One labelled banknote image, with every method's prediction."""

    truth: str
    design: str | None
    """The aligned method's design, if its denomination agrees with the label."""
    cells: Cells
    """The note's block-averaged pixels, upright and in greyscale."""
    predictions_by_method: dict[Method, Note]


def _estimate_fraction_below(values: NumericArray, limit: float) -> float:
    """Return the fraction below `limit` of a Gaussian fitted to `values`."""
    return NormalDist().cdf((limit - values.mean()) / (values.std(ddof=1) + 1e-9)) or 1e-16


@dataclass(frozen=True)
class Comparison:
    """Every method's predictions on a set of notes, and each method's total CPU time."""

    notes: list[_ClassifiedNote]
    cpu_seconds_by_method: dict[Method, float]
    currencies: list[CurrencyModel]
    """The currencies that occur in the labels."""

    def _list_predictions(self, method: Method) -> list[tuple[str, str]]:
        """Return the label and the prediction of `method` for each note."""
        notes = ((note.truth, note.predictions_by_method[method]) for note in self.notes)
        return [
            (
                truth,
                f"{prediction.currency}_{prediction.value}"
                if prediction.accepted
                else _REJECTED_PREDICTION,
            )
            for truth, prediction in notes
        ]

    def _summarize_methods(self) -> Iterator[list[str]]:
        labelled_count = sum(note.truth != _UNSUPPORTED_LABEL for note in self.notes)
        for method in METHODS:
            predictions = self._list_predictions(method)
            correct_count = sum(truth == prediction for truth, prediction in predictions)
            error_count = sum(
                prediction not in (truth, _REJECTED_PREDICTION) for truth, prediction in predictions
            )
            milliseconds = 1000 * self.cpu_seconds_by_method[method] / len(predictions)
            yield [
                method,
                str(Rate(correct_count, labelled_count)),
                str(error_count),
                f"{milliseconds:.1f}",
            ]

    def _list_designs(self, currency: CurrencyModel) -> Iterator[tuple[int, str, NumericArray]]:
        """Yield (index, name, mask over `notes`) for each design of `currency` that occurs."""
        for design, name in enumerate(currency.designs):
            if (is_genuine := np.array([note.design == name for note in self.notes])).any():
                yield design, name, is_genuine

    def _compute_distance_margins(self) -> Iterator[list[str]]:
        """Yield a table row for each design, with alpha and beta of both hybrid distances.

        Alpha is the maximum distance among notes of the design, and beta is the minimum among notes
        of other denominations. A threshold can separate them if alpha < beta.
        """
        vectors = np.stack([note.cells.vector for note in self.notes])
        for currency in self.currencies:
            model = currency.get_compact_model(Hybrid, False)
            for design, name, is_genuine in self._list_designs(currency):
                distances = model.compute_distances(vectors, design) / [Z_UNIT, 1000]
                is_impostor = [note.truth != get_denomination(name) for note in self.notes]
                alphas = distances[is_genuine].max(axis=0)
                betas = distances[is_impostor].min(axis=0, initial=math.inf)
                table_cells = (
                    f"{distance:.0f}"
                    for pair in zip(alphas, betas, strict=True)
                    for distance in pair
                )
                yield [name, str(is_genuine.sum()), *table_cells]

    def _estimate_pair_errors(self) -> Iterator[tuple[float, float, float, str, str]]:
        """Yield the hierarchical method's estimated error rates for each pair of designs.

        Each tuple is (both stages, classification stage, confirmation stage, true design, other
        design). The estimates assume Gaussian distances.
        """
        vectors = np.stack([note.cells.vector for note in self.notes])
        lines = np.stack([note.cells.lines for note in self.notes])
        for currency in self.currencies:
            model = currency.get_compact_model(Hierarchical, False)
            for design, name, is_genuine in self._list_designs(currency):
                if is_genuine.sum() < _MIN_NOTES_FOR_VARIANCE:
                    continue
                classes = 2 * np.arange(len(currency.designs))
                detailed_distances = (
                    model.compute_detailed_distances(vectors[is_genuine], classes) ** 0.5
                )
                for other, other_name in enumerate(currency.designs):
                    if get_denomination(other_name) == get_denomination(name):
                        continue
                    margins = detailed_distances[:, other] - detailed_distances[:, design]
                    classification_error = _estimate_fraction_below(margins, 0)
                    distances = model.compute_confirmation_distance(lines[is_genuine], other) ** 0.5
                    confirmation_error = _estimate_fraction_below(
                        distances, model.limits[other, 1] ** 0.5
                    )
                    yield (
                        classification_error * confirmation_error,
                        classification_error,
                        confirmation_error,
                        name,
                        other_name,
                    )

    def build_tables(self) -> list[Table]:
        worst_pairs = sorted(self._estimate_pair_errors(), reverse=True)[:_REPORTED_PAIR_COUNT]
        tables: list[Table] = [
            (
                "The methods",
                ("Method", "Accepted and right", "Wrong", "ms a note"),
                [*self._summarize_methods()],
            ),
            (
                "The hybrid network in grey: alpha is the maximum distance of a design's notes, "
                "and beta is the minimum distance of other denominations",
                ("Design", "Notes", "alpha of z", "beta of z", "alpha outside", "beta outside"),
                [*self._compute_distance_margins()],
            ),
            (
                "The hierarchical classifier in grey: the worst pairs' error rates, "
                "if distances are Gaussian",
                ("Design", "Taken for", "Classification", "Confirmation", "Both"),
                [
                    [
                        design,
                        other_design,
                        *(f"{rate:.0e}" for rate in (*stage_errors, total_error)),
                    ]
                    for total_error, *stage_errors, design, other_design in worst_pairs
                ],
            ),
        ]
        return [(title, headings, rows) for title, headings, rows in tables if rows]

    def build_confusion_tables(self) -> Iterator[Table]:
        for method in METHODS:
            counts = Counter(self._list_predictions(method))
            truths, predictions = (sorted(set(side)) for side in zip(*counts, strict=True))
            rows = [
                [truth, *(str(counts[truth, prediction] or "") for prediction in predictions)]
                for truth in truths
            ]
            yield f"Confusion: {method}", ["Label", *predictions], rows

    def draw_features(self) -> Iterator[tuple[str, Image.Image]]:
        """Yield each design's template, marked with the blocks, points and lines in use."""
        for currency in self.currencies:
            hybrid, hierarchical = (
                currency.get_compact_model(model_type, False)
                for model_type in (Hybrid, Hierarchical)
            )
            for design, name, _ in self._list_designs(currency):
                grey = Image.fromarray(
                    currency.get_template(design).grayscale_images[0].astype(np.uint8)
                )
                picture = grey.resize(
                    (GRID[1] * _TEMPLATE_SCALE, GRID[0] * _TEMPLATE_SCALE)
                ).convert("RGB")
                draw, cell_size = ImageDraw.Draw(picture), 2 * _TEMPLATE_SCALE
                for row, column in (divmod(block, CELLS[1] // 2) for block in hybrid.mask.tolist()):
                    x, y = (2 * column + 1) * cell_size, (2 * row + 1) * cell_size
                    draw.rectangle((x, y, x + 2 * cell_size, y + 2 * cell_size), outline="#2563eb")
                for row in hierarchical.rows[design].tolist():
                    line_y = (row + 0.5) * _TEMPLATE_SCALE
                    draw.line((0, line_y, picture.width, line_y), "#16a34a", 2)
                for points, colour in (
                    (hierarchical.points, "#facc15"),
                    (hierarchical.rough_points, "#dc2626"),
                ):
                    for row, column in (divmod(point, CELLS[1]) for point in points.tolist()):
                        draw.circle(
                            ((column + 1.5) * cell_size, (row + 1.5) * cell_size), 3, colour
                        )
                yield name, picture


def compare_methods(
    images: Sequence[LabelledImage],
    context: PipelineContext,
    versions: Mapping[str, str] | None = None,
) -> Comparison:
    """Classify `images` with every method, and measure each method's CPU time."""
    finder = context.model_cache.load(Finder, "finder", versions)
    classifier = context.model_cache.load(NoteClassifier, "notes", versions)
    design_names = [
        name for currency in classifier.currencies.values() for name in currency.designs
    ]
    notes, cpu_seconds_by_method = [], dict.fromkeys(METHODS, 0.0)
    for image in images:
        picture, predictions_by_method = Document(read_file(image.path)).decode_page(1), {}
        outline = finder.find(picture.image).outline
        alignment = classifier.aligned.classify(picture, outline)
        for method in METHODS:
            start = time.process_time()
            predictions_by_method[method] = classifier.classify(picture, outline, method)
            cpu_seconds_by_method[method] += time.process_time() - start
        truth = (
            "_".join(reversed(label.split()))
            if (label := image.truth["note"])
            else _UNSUPPORTED_LABEL
        )
        design = (
            design_names[alignment.design]
            if get_denomination(design_names[alignment.design]) == truth
            else None
        )
        cells = Face.from_picture(picture, alignment.outline).cells.grey_cells
        notes.append(_ClassifiedNote(truth, design, cells, predictions_by_method))
    currency_codes = {note.truth[:3] for note in notes}
    return Comparison(
        notes,
        cpu_seconds_by_method,
        [currency for code, currency in classifier.currencies.items() if code in currency_codes],
    )
