"""Generate check stock: blank preprinted checks, which can be filled in or counterfeited."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from tellerline.checks.lines import Field, Line
from tellerline.domain.countries import COUNTRIES
from tellerline.fraud.ink_maps import get_quad_slices
from tellerline.images.geometry import Floats, make_rectangle
from tellerline_training.synthetic import paper, random_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.check_content import CheckContent
from tellerline_training.synthetic.font_renderer import FontRenderer, render_code_line
from tellerline_training.synthetic.form import Form
from tellerline_training.synthetic.labelled_page import LabelledPage
from tellerline_training.synthetic.layouts import draw_layout, sample_layout
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import TextMask

STOCK_WIDTH = 1200
FieldPosition = tuple[float, float, float]
"""The position of a field's writing line: (left, right, y), as fractions of the check's size."""
_PANEL_PROBABILITIES = {Field.COURTESY_AMOUNT: 0.25, Field.LEGAL_AMOUNT: 0.06, Field.PAYEE: 0.03}
"""The probability that a field has its own patch of background pattern."""
COUNTERFEIT_FLAWS = (
    "position",
    "text",
    "logos",
    "rules",
    "payer",
    "bank",
    "code line position",
    "code line font",
)
"""The ways in which a counterfeit can differ from the genuine stock."""


@dataclass(frozen=True)
class PrintedElement:
    """One preprinted element of the stock."""

    category: str
    """The element's category: "text", "logos", "rules" (lines), "payer" or "bank"."""
    reflectance: Floats
    x: float
    y: float


@dataclass
class _RecordingPage(LabelledPage):
    """A page that appends each printed element to `elements`, instead of drawing it."""

    elements: list[PrintedElement] = field(default_factory=list)
    category: str = "text"

    def multiply(self, reflectance: Floats, x: float, y: float) -> None:
        self.elements.append(PrintedElement(self.category, reflectance, x, y))


@dataclass(frozen=True)
class Stock:
    """A blank check: its paper, its preprinted elements and the positions of its fields."""

    country: str
    language: str
    paper: Floats
    """The background, as reflectance from 0 (black) to 1 (white)."""
    elements: list[PrintedElement]
    field_positions: dict[Field, list[FieldPosition]]
    writing_size: float
    """The height of the writing, in pixels."""
    serial_style: tuple[FontRenderer, float]
    """The renderer of the serial number, and its size in pixels."""
    code_line_style: tuple[int, float]
    """The seed of the code line's rendering, and its character height in pixels."""

    def render_page(self, assets: GeneratorAssets, code_line: str, serial: str) -> LabelledPage:
        """Return the blank check with `code_line` (the MICR line) and `serial` printed on it."""
        page = LabelledPage(self.paper.copy())
        for element in self.elements:
            page.multiply(element.reflectance, element.x, element.y)
        (font_renderer, size), (seed, height) = self.serial_style, self.code_line_style
        masks = {
            Field.NUMBER: font_renderer.write(serial, size),
            Field.MICR: render_code_line(
                RandomSampler(seed), assets, code_line, height, COUNTRIES[self.country].code_font
            ),
        }
        for field_name, mask in masks.items():
            for left, right, y in self.field_positions.get(field_name, []):
                page.draw_mask(
                    shrink_to_fit(mask, (right - left) * STOCK_WIDTH),
                    left * STOCK_WIDTH,
                    y * page.height,
                    0.9,
                )
        return page


def shrink_to_fit(mask: TextMask, max_width: float) -> TextMask:
    """Return `mask` scaled down to `max_width` pixels. The height shrinks less than the width."""
    scale = min(1, max(max_width, 40) / mask.width)
    return mask.resize(scale, scale**0.6)


class _BlankForm(Form):
    """A form that leaves each field blank, and records its position in `field_positions`."""

    def __init__(self, content: CheckContent, aspect: float) -> None:
        super().__init__(content, STOCK_WIDTH, aspect)
        self.is_blank, self.field_positions = True, dict[Field, list[FieldPosition]]()
        self.recording_page = self.page = _RecordingPage(self.page.reflectance)

    def _draw_in_category(self, category: str, draw: Callable[[], float | None]) -> float:
        """Call `draw`, and record the elements that it draws under the category `category`."""
        previous_category, self.recording_page.category = self.recording_page.category, category
        end = draw()
        self.recording_page.category = previous_category
        return end or 0.0

    def fill_field(
        self,
        field: Field,
        left: float,
        right: float,
        y: float,
        markup: str | None = None,
        size_factor: float = 1.0,
    ) -> None:
        self.field_positions.setdefault(field, []).append((left, right, y))
        centre_y = (y - self.entry_size / 2) * self.height
        line = Line(
            field,
            left * self.width,
            right * self.width,
            centre_y,
            centre_y,
            self.entry_size * self.height,
        )
        self.page.lines.append((line, ""))

    def overlaps_entry(self, element: PrintedElement) -> bool:
        """Return whether `element` is text that overlaps a field's writing area."""
        height, width = element.reflectance.shape
        return (
            element.category == "text"
            and min(height, width) > 4
            and any(
                element.x < (right - 0.02) * self.width
                and element.x + width > (left + 0.035) * self.width
                and y - 0.11 + 0.03 * (field is not Field.SIGNATURE)
                < (element.y + height / 2) / self.height
                < y
                for field, field_positions in self.field_positions.items()
                for left, right, y in field_positions
            )
        )

    def draw_two_row_legal_amount(
        self, first_row: FieldPosition, second_row: FieldPosition
    ) -> None:
        for row in (first_row, second_row):
            self.draw_rule(*row)
            self.fill_field(Field.LEGAL_AMOUNT, *row)

    def draw_date(self, left: float, right: float, y: float, boxed_probability: float) -> None:
        super().draw_date(left, right, y, 0)

    def draw_serial_number(self, x: float, y: float) -> None:
        self.fill_field(Field.NUMBER, x, min(x + 0.12, 0.985), y)

    def draw_signature(self, left: float, right: float, y: float) -> None:
        super().draw_signature(left, right, y)
        self.fill_field(Field.SIGNATURE, left, right, y)

    def draw_code_line(self, x: float, y: float) -> None:
        self.fill_field(Field.MICR, x, 0.97, y)

    def draw_rule(self, left: float, right: float, y: float) -> None:
        self._draw_in_category("rules", lambda: Form.draw_rule(self, left, right, y))

    def draw_logo(self, x: float, y: float, size: float) -> float:
        return self._draw_in_category("logos", lambda: Form.draw_logo(self, x, y, size))

    def draw_payer(self, x: float, y: float) -> float:
        return self._draw_in_category("payer", lambda: Form.draw_payer(self, x, y))

    def draw_bank(self, x: float, y: float, size: float, row_count: int = 2) -> None:
        self._draw_in_category("bank", lambda: Form.draw_bank(self, x, y, size, row_count))


def _add_panels(rng: RandomSampler, blank_form: _BlankForm) -> None:
    """Draw a patch of different background behind some fields.

    Genuine checks have such patches, so a detector must not learn that they imply pasting.
    """
    for field_name, probability in _PANEL_PROBABILITIES.items():
        if field_name in blank_form.field_positions and rng.bernoulli(probability):
            left, right, y = blank_form.field_positions[field_name][0]
            top, bottom = y - rng.uniform(0.06, 0.11), y + rng.uniform(0, 0.03)
            corners = make_rectangle(left - 0.01, top, right + 0.01, bottom)
            panel = blank_form.page.reflectance[
                get_quad_slices(corners * (blank_form.width, blank_form.height))
            ]
            background = paper.draw_background(rng, len(panel), panel.shape[1], 30)
            panel += rng.uniform(0.2, 1) * (background - panel)


def draw_stock(
    rng: RandomSampler, assets: GeneratorAssets, country: str, is_handwritten: bool
) -> Stock:
    """Return a random blank check in one of the layouts of `country`."""
    layout, aspect = sample_layout(rng, country)
    content = CheckContent(rng, assets, country, is_handwritten)
    blank_form = _BlankForm(content, aspect)
    draw_layout(blank_form, layout)
    _add_panels(rng, blank_form)
    return Stock(
        country,
        content.language,
        blank_form.page.reflectance,
        [
            element
            for element in blank_form.recording_page.elements
            if not blank_form.overlaps_entry(element)
        ],
        blank_form.field_positions,
        blank_form.height * (rng.uniform(0.04, 0.062) if is_handwritten else blank_form.entry_size),
        (content.sample_font_renderer(), blank_form.height * rng.uniform(0.03, 0.052)),
        (rng.getrandbits(32), STOCK_WIDTH * rng.uniform(0.0135, 0.021)),
    )


def _imitate_element(
    rng: RandomSampler, assets: GeneratorAssets, element: PrintedElement
) -> PrintedElement:
    """Return a forger's imitation of `element`: replaced, or slightly resized."""
    height, width = element.reflectance.shape
    if element.category == "logos":
        return replace(element, reflectance=paper.draw_logo(rng, height, width))
    if element.category in ("payer", "bank") and rng.bernoulli(0.6):
        sample_name = (
            random_text.sample_bank_name
            if element.category == "bank"
            else random_text.sample_person_name
        )
        font_renderer = FontRenderer(rng, rng.choice(assets.print_fonts))
        mask = shrink_to_fit(
            font_renderer.write(sample_name(rng, assets), height * 0.8), width * 1.3
        )
        return replace(element, reflectance=1 - mask.coverage * np.float32(0.85 / 255))
    stretch = 1 + rng.choice([-1, 1]) * rng.uniform(0.04, 0.15)
    size = max(1, round(width * stretch)), max(1, round(height * rng.uniform(0.88, 1.12)))
    return replace(element, reflectance=np.asarray(cv2.resize(element.reflectance, size)))


def make_counterfeit(rng: RandomSampler, assets: GeneratorAssets, stock: Stock) -> Stock:
    """Return a copy of `stock` with one to four of COUNTERFEIT_FLAWS."""
    flaws = rng.sample(COUNTERFEIT_FLAWS, rng.randint(1, 4))
    position_error = STOCK_WIDTH * rng.log_uniform(0.004, 0.015)
    elements = []
    for element in stock.elements:
        if element.category in flaws and element.category != "rules":
            element = _imitate_element(rng, assets, element)
        if "position" in flaws or (element.category == "rules" and "rules" in flaws):
            element = replace(
                element,
                x=rng.gauss(element.x, position_error),
                y=rng.gauss(element.y, position_error * 0.6),
            )
        elements.append(element)
    field_positions, (seed, size) = dict(stock.field_positions), stock.code_line_style
    if "code line position" in flaws:
        ((left, right, y),) = field_positions[Field.MICR]
        left += rng.choice([-0.5, 1]) * rng.uniform(0.01, 0.04)
        field_positions[Field.MICR] = [(left, right, min(y + rng.gauss(0, 0.012), 0.975))]
    if "code line font" in flaws:
        seed, size = rng.getrandbits(32), size * rng.uniform(0.88, 1.12)
    return replace(
        stock, elements=elements, field_positions=field_positions, code_line_style=(seed, size)
    )
