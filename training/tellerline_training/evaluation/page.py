"""Render a self-contained HTML evaluation report: measures, error curves and cropped errors."""

import base64
import io
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from PIL import Image

from tellerline.images.documents import Document
from tellerline.images.files import read_file
from tellerline_training.evaluation.measures import HEADINGS, Measures, Outcome, format_table_rows
from tellerline_training.evaluation.note_methods import Comparison

_MAX_ERRORS_PER_FIELD = 100
_MAX_PLOTTED_SUBSTITUTION_RATE = 0.1
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Tellerline evaluation</title>
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; margin: 2rem; color: #1f2937 }
table { border-collapse: collapse } th { text-align: left }
th, td { padding: .3rem .9rem .3rem 0; border-bottom: 1px solid #e5e7eb }
figure { display: inline-block; margin: 0 1rem 1rem 0 } figcaption { font-weight: 600 }
text { font-size: 11px; fill: #6b7280 } strong { color: #b91c1c }
</style><h1>Tellerline evaluation</h1>
"""


def _render_table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """Return an HTML table. The cells of `rows` must already be escaped."""
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    return "<table><tr>" + "".join(f"<th>{heading}" for heading in headings) + f"{body}</table>"


def _render_curve(field: str, measures: Measures) -> str:
    """Return an SVG plot of the substitution rate (120 pixels high) by the read rate (200 wide)."""
    total = max(measures.rates["top"].total, 1)
    path = " ".join(
        f"{40 + 200 * min(point.read / total, 1):.1f},"
        f"{130 - 120 * point.wrong / point.read / _MAX_PLOTTED_SUBSTITUTION_RATE:.1f}"
        for point in measures.curve
    )
    return (
        f'<figure><figcaption>{field}</figcaption><svg width="260" height="160" role="img">'
        '<path d="M40 10V130H240M40 118H240" fill="none" stroke="#d1d5db"/>'
        '<text x="12" y="14">10%</text><text x="18" y="121">1%</text><text x="2" y="70">SUBS</text>'
        '<text x="36" y="145">0</text><text x="125" y="145">READ</text>'
        '<text x="225" y="145">100%</text>'
        f'<polyline points="{path}" fill="none" stroke="#1d4ed8" stroke-width="2"/></svg></figure>'
    )


def _render_crop(outcome: Outcome) -> str:
    picture = Document(read_file(outcome.path)).decode_page(1)
    image = picture.image
    if outcome.box:
        left, top, right, bottom = (edge / picture.scale for edge in outcome.box)
        image = image.crop((left - 4, top - 4, right + 4, bottom + 4))
    image.thumbnail((520, 70 if outcome.box else 200))
    return _render_image(image)


def _render_image(image: Image.Image) -> str:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    return (
        f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}">'
    )


def _render_error_row(outcome: Outcome) -> list[str]:
    texts = (
        f"{outcome.group}/{outcome.path.name}",
        outcome.truth or "(none)",
        outcome.value or "(not found)",
        f"{outcome.confidence:.3f}",
    )
    return [
        _render_crop(outcome),
        *map(escape, texts),
        "<strong>accepted</strong>" * outcome.accepted,
    ]


def _render_methods(method_comparison: Comparison) -> Iterator[str]:
    for title, headings, rows in (
        *method_comparison.build_tables(),
        *method_comparison.build_confusion_tables(),
    ):
        yield f"<h2>{escape(title)}</h2>"
        yield _render_table(list(map(escape, headings)), (map(escape, row) for row in rows))
    yield "<h2>The chosen points</h2>"
    yield "<p>Blue: the mask's blocks. Red and yellow: rough and detailed points. Green: lines.</p>"
    for name, picture in method_comparison.draw_features():
        yield f"<figure><figcaption>{escape(name)}</figcaption>{_render_image(picture)}</figure>"


def render_report(
    outcomes: Sequence[Outcome],
    measures_by_field: dict[tuple[str, str], Measures],
    method_comparison: Comparison | None = None,
) -> str:
    fields = [field for field, group in measures_by_field if group == "all"]
    parts = [
        _HEAD,
        _render_table(HEADINGS, (map(escape, row) for row in format_table_rows(measures_by_field))),
        "<h2>Read against error</h2>",
    ]
    parts += [_render_curve(field, measures_by_field[field, "all"]) for field in fields]
    parts += _render_methods(method_comparison) if method_comparison else []
    for field in fields:
        errors = [
            outcome
            for outcome in outcomes
            if outcome.field == field
            and not outcome.is_correct
            and (outcome.truth or outcome.accepted)
        ]
        errors.sort(key=lambda outcome: (not outcome.accepted, -outcome.confidence))
        if errors:
            parts.append(f"<h2>{field}: {len(errors)} wrong, the most confident first</h2>")
            parts.append(
                _render_table(
                    ("", "File", "Label", "Read as", "Confidence", ""),
                    map(_render_error_row, errors[:_MAX_ERRORS_PER_FIELD]),
                )
            )
    return "\n".join(parts)
