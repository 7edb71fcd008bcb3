"""Draw checks with randomly positioned parts, so that position alone does not identify a field.

Positions are fractions of the check's width and height, and sizes are fractions of its height. A
rule is a printed horizontal line, and a caption is a field's preprinted label.
"""

import textwrap
from typing import NamedTuple

import numpy as np

from tellerline.checks.lines import Field
from tellerline_training.synthetic import random_text, stock_text
from tellerline_training.synthetic.form import Form
from tellerline_training.synthetic.labelled_page import LabelledPage

Range = tuple[float, float]
_FULL_PAGE_RANGES = (0.02, 0.9), (0.03, 0.85)
"""The x and y ranges for a part that may be anywhere above the code (MICR) line."""
_PLACEMENT_ATTEMPTS = 40
_LONG_FIELDS = (
    Field.PAYEE,
    Field.LEGAL_AMOUNT,
    Field.MEMO,
    Field.PAYER_NAME,
    Field.PAYER_ADDRESS,
)


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class FreeLayout:
    """Allocates a free box for each part of `form`, and draws the part in it."""

    def __init__(self, form: Form) -> None:
        self._form, self._rng, self._content = form, form.rng, form.content
        self._boxes: list[Box] = []

    def reserve(self, box: Box) -> None:
        """Mark `box` as occupied."""
        self._boxes.append(box)

    def _allocate(self, width: float, height: float, x_range: Range, y_range: Range) -> Box | None:
        """Reserve a free box with its top left corner in `x_range` and `y_range`, if any."""
        for _ in range(_PLACEMENT_ATTEMPTS):
            x, y = (
                max(min(self._rng.uniform(*x_range), 0.985 - width), 0.01),
                self._rng.uniform(*y_range),
            )
            box = Box(x, y, min(x + width, 0.985), y + height)
            if box.bottom < 0.985 and not any(
                box.left < other.right
                and other.left < box.right
                and box.top < other.bottom
                and other.top < box.bottom
                for other in self._boxes
            ):
                self.reserve(box)
                return box
        return None

    def _estimate_width(self, text: str, size: float) -> float:
        """Return the approximate width of `text` at `size`, as a fraction of the check's width."""
        return max(map(len, text.split("\n"))) * size * 0.85 * self._form.height / self._form.width

    def _write_value(self, field: Field, left: float, right: float, y: float) -> None:
        form, rng, assets = self._form, self._rng, self._content.assets
        if field is Field.NUMBER:
            size = rng.uniform(0.026, 0.055)
            form.draw_text(
                form.serial.zfill(rng.randint(3, 9)), left, y, size, field, max_width=right - left
            )
        elif field is Field.LEGAL_AMOUNT:
            form.fill_legal_amount(left, right, y)
        elif field is Field.PAYER_NAME:
            form.fill_field(field, left, right, y, random_text.sample_person_name(rng, assets))
        elif field is Field.PAYER_ADDRESS:
            form.fill_field(
                field, left, right, y, ", ".join(random_text.sample_address(rng, assets, "US"))
            )
        elif field is Field.TEXT:
            form.fill_field(field, left, right, y, stock_text.sample_identifier(rng))
        else:
            form.fill_field(field, left, right, y)

    def _sample_rows(self, field: Field, width: float) -> list[tuple[Field, str]]:
        """Return the label and text of each row of a payee and address, or of a legal amount."""
        rng, content = self._rng, self._content
        if field is Field.LEGAL_AMOUNT:
            text = content.sample_markup(field).strip("*X-= ")
            max_row_length = max(
                14, round(width / self._estimate_width("m", self._form.entry_size))
            )
            wrapped = textwrap.wrap(
                text, max(max_row_length, len(text) // 3 + 5), break_on_hyphens=False
            )
            return [(field, row + " ****" * rng.bernoulli(0.2)) for row in wrapped]
        name = content.sample_markup(field)
        if rng.bernoulli(0.25):
            name = random_text.sample_organization(rng, content.assets)
            name = name.upper() if rng.bernoulli(0.7) else name
        rows: list[tuple[Field, str]] = [
            (field, row) for row in textwrap.wrap(name, rng.randint(22, 44))[:2]
        ]
        address_rows = random_text.sample_address(
            rng, content.assets, content.country
        ) * rng.bernoulli(0.7)
        if address_rows and rng.bernoulli(0.15):
            address_rows.insert(
                0,
                rng.choice(["Attn: ", "c/o "])
                + random_text.sample_person_name(rng, content.assets),
            )
        if rng.bernoulli(0.07):
            rows.insert(0, (Field.TEXT, stock_text.sample_identifier(rng)))
        return rows + [(Field.TEXT, row.upper() if name.isupper() else row) for row in address_rows]

    def add_multi_row_field(
        self, field: Field, width: float, x_range: Range, y_range: Range
    ) -> bool:
        """Print `field` in several rows with a caption, and return whether there was free space."""
        form, rng = self._form, self._rng
        rows, row_spacing = (
            self._sample_rows(field, width),
            form.entry_size * rng.uniform(1.35, 1.9),
        )
        caption = self._content.sample_caption(field) * rng.bernoulli(0.88)
        caption_width = min(self._estimate_width(caption, form.caption_size), 0.2)
        is_above = rng.bernoulli(0.25)
        indent = rng.uniform(0, 0.1) if is_above else caption_width + rng.log_uniform(0.005, 0.08)
        header_height = is_above * (form.caption_size * 1.6 + rng.log_uniform(0.003, 0.1))
        height = max(len(rows) * row_spacing, (caption.count("\n") + 1) * form.caption_size * 1.45)
        if not (
            box := self._allocate(indent + width, header_height + height + 0.01, x_range, y_range)
        ):
            return False
        if caption and is_above:
            form.draw_caption(
                caption.replace("\n", " "), box.left, box.top + form.caption_size * 1.2
            )
        elif caption:
            min_y = box.top + (caption.count("\n") + 0.8) * form.caption_size * 1.45
            form.draw_caption(caption, box.left, rng.uniform(min_y - 0.015, max(min_y, box.bottom)))
        for index, (label, text) in enumerate(rows if not form.is_blank else [], 1):
            y = box.top + header_height + index * row_spacing - 0.3 * form.entry_size
            form.draw_typed_row(label, text, box.left + indent, box.right, y)
        return True

    def add_field(self, field: Field, width: float, x_range: Range, y_range: Range) -> bool:
        """Draw `field` in one row with a caption, and return whether there was free space."""
        form, rng, is_handwritten = self._form, self._rng, self._content.is_handwritten
        is_long = field in _LONG_FIELDS
        caption_side = rng.categorical(
            {
                "left": 8 if is_long else 3,
                "above": 2,
                "below": 1,
                "none": 0.4 if is_handwritten else 2,
            }
        )
        caption = self._content.sample_caption(field)
        caption_height = form.caption_size * 1.6
        row_height = form.entry_size * 1.6 + 0.012
        if caption_side == "left":
            width += min(self._estimate_width(caption, form.caption_size), 0.2)
            row_height = max(row_height, (caption.count("\n") + 1) * form.caption_size * 1.45)
        height = row_height + caption_height * (caption_side in ("above", "below"))
        if not (box := self._allocate(width, height, x_range, y_range)):
            return False
        left, right = box.left, box.right
        y = box.bottom - 0.012 - caption_height * (caption_side == "below")
        if caption_side == "left":
            misalignment = rng.gauss(0, 0.012) * (not is_handwritten)
            left = min(form.draw_caption(caption, left, y + misalignment), right - 0.07)
        elif caption_side != "none":
            caption_y = (
                box.top + form.caption_size * 1.15 if caption_side == "above" else box.bottom
            )
            form.draw_caption(
                caption.replace("\n", " "), left + rng.uniform(0, 0.4) * width, caption_y
            )
        if field is Field.COURTESY_AMOUNT and caption_side != "above" and rng.bernoulli(0.6):
            form.draw_courtesy_amount(left, right, y)
            return True
        if field is Field.LEGAL_AMOUNT and rng.bernoulli(0.4):
            right = form.draw_caption(
                self._content.currency_caption, right, y, is_right_aligned=True
            )
        if rng.bernoulli(0.8 if is_handwritten else 0.25):
            form.draw_rule(left, right, y + 0.005)
        elif rng.bernoulli(0.2):
            form.draw_box(left - 0.003, y - row_height + 0.014, right, y + 0.014)
        self._write_value(field, left + 0.004, right, y)
        return True

    def add_table(
        self, fields: list[Field], x_range: Range, y_range: Range, row_count: int = 1
    ) -> bool:
        """Draw `fields` as the columns of a table, and return whether there was free space."""
        form, rng = self._form, self._rng
        widths = [
            rng.uniform(*((0.07, 0.13) if field in (Field.NUMBER, Field.TEXT) else (0.11, 0.21)))
            for field in fields
        ]
        header_height = form.caption_size * rng.uniform(1.5, 2.1)
        row_spacing = form.entry_size * rng.uniform(1.6, 2.8)
        if not (
            box := self._allocate(
                sum(widths), header_height + row_count * row_spacing, x_range, y_range
            )
        ):
            return False
        style = rng.categorical({"grid": 5, "inverse": 2, "borderless": 3})
        x, y_offset = box.left, rng.uniform(0, 0.6) * (row_spacing - form.entry_size)
        for field, width in zip(fields, widths, strict=True):
            heading = self._content.sample_caption(field).replace("\n", " ")
            form.draw_heading(
                heading, x, box.top, width, header_height, is_white_on_dark=style == "inverse"
            )
            for bottom in (box.top + header_height, box.bottom) * (style != "borderless"):
                form.draw_frame(x, box.top, x + width, bottom)
            left = x + 0.004
            if field is Field.COURTESY_AMOUNT and row_count == 1 and rng.bernoulli(0.3):
                left = form.draw_text(
                    "$", left, box.bottom - row_spacing * 0.3, row_spacing * 0.45, max_width=0.03
                )
            for index in range(1, row_count + 1):
                y = box.top + header_height + index * row_spacing - y_offset
                self._write_value(field, left, x + width + 0.005, y)
            x += width
        return True

    def add_letterhead(self, field: Field, x_range: Range, y_range: Range) -> None:
        """Draw the payer's or the bank's name, in any size, with a logo and an address."""
        form, rng, assets = self._form, self._rng, self._content.assets
        is_payer = field is Field.PAYER_NAME
        name = (
            random_text.sample_party_name(rng, assets, 0.55)
            if is_payer
            else random_text.sample_bank_name(rng, assets)
        )
        size, address_size = (
            rng.log_uniform(0.02, 0.08 if is_payer else 0.06),
            rng.uniform(0.016, 0.03),
        )
        rows = random_text.sample_address(rng, assets, self._content.country) * rng.bernoulli(0.8)
        logo_size = rng.uniform(0.06, 0.2) * rng.bernoulli(0.45)
        width = min(0.45, max(0.16, self._estimate_width(name, size)))
        height = max(size * 1.5 + len(rows) * address_size * 1.5, logo_size)
        if not (box := self._allocate(width + 0.65 * logo_size, height, x_range, y_range)):
            return
        is_centered, font_renderer = rng.bernoulli(0.4), self._content.sample_font_renderer()
        x = form.draw_logo(box.left, box.top, logo_size) if logo_size else box.left
        x += is_centered * width / 2
        form.draw_text(
            name, x, box.top + size * 1.1, size, field, max_width=width, is_centred=is_centered
        )
        label = Field.PAYER_ADDRESS if is_payer else Field.TEXT
        for index, row in enumerate(rows, 1):
            y = box.top + size * 1.3 + index * address_size * 1.5
            form.draw_text(row, x, y, address_size, label, font_renderer, width, is_centered)

    def add_banner(self) -> None:
        """Draw a security notice across the top edge."""
        form, rng = self._form, self._rng
        height = rng.uniform(0.025, 0.055)
        left = rng.uniform(0, 0.08)
        text = stock_text.sample_banner(rng)
        form.draw_heading(
            text, left, 0.008, 1 - 2 * left, height, is_white_on_dark=rng.bernoulli(0.75)
        )
        self.reserve(Box(0, 0, 1, height + 0.01))

    def add_signature(self, bottom: float) -> None:
        rng = self._rng
        width, height = rng.uniform(0.24, 0.38), rng.uniform(0.13, 0.2)
        top = bottom - height - 0.03
        if box := self._allocate(width, height, (0.55, 0.75), (top - 0.1, top)):
            self._form.draw_signature(box.left, box.right, box.bottom - 0.025)

    def add_distractor(self) -> None:
        """Draw a random notice, number, paragraph or logo that belongs to no field."""
        form, rng = self._form, self._rng
        size = rng.log_uniform(0.016, 0.045)
        kind = rng.categorical({"notice": 5, "number": 3, "field": 2, "paragraph": 1.2, "logo": 1})
        if kind == "field":
            self.add_field(Field.TEXT, rng.uniform(0.1, 0.2), *_FULL_PAGE_RANGES)
        elif kind == "paragraph" and (box := self._allocate(0.27, 0.12, *_FULL_PAGE_RANGES)):
            form.draw_paragraph(box.left, box.top + 0.03, 3)
        elif kind == "logo" and (box := self._allocate(size * 2.6, size * 4, *_FULL_PAGE_RANGES)):
            form.draw_logo(box.left, box.top, size * 4)
        elif kind in ("notice", "number"):
            text = (
                self._content.sample_notice()
                if kind == "notice"
                else stock_text.sample_identifier(rng)
            )
            width = min(0.36, self._estimate_width(text, size))
            if box := self._allocate(width, size * 1.5, *_FULL_PAGE_RANGES):
                form.draw_text(text, box.left, box.top + size * 1.15, size, max_width=width)


def _add_payee_and_legal_amount(layout: FreeLayout, form: Form, is_money_order: bool) -> None:
    rng, is_typed = form.rng, not form.content.is_handwritten
    upper_y_range, lower_y_range = (0.2, 0.46), (0.38, 0.68)
    is_payee_first = is_money_order or rng.bernoulli(0.3 if is_typed else 0.7)
    y_range = upper_y_range if is_payee_first else lower_y_range
    if not (
        is_typed
        and rng.bernoulli(0.65)
        and layout.add_multi_row_field(Field.PAYEE, rng.uniform(0.28, 0.42), (0.01, 0.12), y_range)
    ):
        layout.add_field(Field.PAYEE, rng.uniform(0.3, 0.55), (0.02, 0.14), y_range)
    if is_typed and rng.bernoulli(0.04):
        return  # A Treasury check has no amount in words.
    y_range = lower_y_range if is_payee_first and not is_money_order else upper_y_range
    if is_typed and rng.bernoulli(0.6 if is_money_order else 0.1):
        layout.add_multi_row_field(
            Field.LEGAL_AMOUNT, rng.uniform(0.25, 0.45), (0.02, 0.7), (0.2, 0.6)
        )
    elif not layout.add_field(Field.LEGAL_AMOUNT, rng.uniform(0.42, 0.85), (0.01, 0.3), y_range):
        layout.add_field(Field.LEGAL_AMOUNT, rng.uniform(0.35, 0.5), (0.01, 0.5), (0.15, 0.75))
    for field in (Field.PAYER_NAME, Field.PAYER_ADDRESS) * is_money_order:
        layout.add_field(field, rng.uniform(0.3, 0.45), (0.02, 0.2), (0.42, 0.75))


def draw_free_layout(form: Form) -> None:
    """Draw a business, cashier's or Treasury check or a money order on `form`."""
    rng, uniform, layout = form.rng, form.rng.uniform, FreeLayout(form)
    code_line_y = uniform(0.87, 0.97)
    layout.reserve(Box(0, code_line_y - 0.065, 1, 1))
    if rng.bernoulli(0.25):
        layout.add_banner()
    elif rng.bernoulli(0.35):
        form.draw_frame(
            uniform(0, 0.03), uniform(0, 0.04), uniform(0.97, 1), code_line_y - uniform(0.07, 0.12)
        )
    layout.add_signature(code_line_y - 0.05)
    is_money_order = rng.bernoulli(0.12)
    _add_payee_and_legal_amount(layout, form, is_money_order)
    regions = {
        Field.COURTESY_AMOUNT: ((0.68 if rng.bernoulli(0.9) else 0.35, 0.9), (0.1, 0.64)),
        Field.DATE: ((0.45 if rng.bernoulli(0.88) else 0.03, 0.9), (0.04, uniform(0.25, 0.5))),
        Field.NUMBER: ((0.78 if rng.bernoulli(0.8) else 0.3, 0.95), (0.02, 0.16)),
    }
    if rng.bernoulli(0.45):
        columns = [Field.DATE, *[Field.NUMBER] * rng.bernoulli(0.6)]
        columns += [Field.TEXT] * rng.categorical({0: 4, 1: 2, 2: 0.4})
        rng.shuffle(columns)
        columns += [Field.COURTESY_AMOUNT] * rng.bernoulli(0.8)
        if layout.add_table(columns, (0.3, 0.9), (0.03, 0.5)):
            regions = {field: area for field, area in regions.items() if field not in columns}
    for field, (x_range, y_range) in regions.items():
        width = uniform(0.08, 0.14) if field is Field.NUMBER else uniform(0.13, 0.24)
        if not layout.add_field(field, width, x_range, y_range):
            layout.add_field(field, width, (0.4, 0.9), (0.03, 0.7))
    if not is_money_order and rng.bernoulli(0.92):
        right = 0.1 if rng.bernoulli(0.8) else 0.45
        layout.add_letterhead(Field.PAYER_NAME, (0.02, right), (0.02, 0.13))
    if rng.bernoulli(0.85):
        is_at_top = rng.bernoulli(0.7)
        area = ((0.02, 0.68), (0.02, 0.16)) if is_at_top else ((0.02, 0.4), (0.55, 0.78))
        layout.add_letterhead(Field.BANK_NAME, *area)
    if rng.bernoulli(0.4):
        layout.add_field(Field.MEMO, uniform(0.2, 0.38), (0.02, 0.12), (0.62, 0.82))
    for _ in range(rng.randint(0, 7)):
        layout.add_distractor()
    form.draw_code_line(uniform(0.02, 0.3), code_line_y)


def draw_stub(form: Form) -> LabelledPage:
    """Draw a remittance stub on `form`: names, dates and amounts, but no code line."""
    rng, layout = form.rng, FreeLayout(form)
    if rng.bernoulli(0.8):
        form.page.reflectance[:] = 1
    if rng.bernoulli(0.4):
        form.draw_frame(0.02, 0.03, 0.98, rng.uniform(0.7, 0.98))
    if rng.bernoulli(0.8):
        layout.add_letterhead(Field.PAYER_NAME, (0.02, 0.15), (0.02, 0.1))
    if rng.bernoulli(0.7):
        header_fields = rng.sample([Field.DATE, Field.NUMBER, Field.TEXT], rng.randint(1, 3))
        layout.add_table(header_fields, (0.5, 0.9), (0.02, 0.15))
    column_fields = [Field.DATE, Field.TEXT, Field.TEXT, Field.MEMO, *[Field.COURTESY_AMOUNT] * 2]
    column_indexes = sorted(rng.sample(range(len(column_fields)), rng.randint(3, 6)))
    row_count = int(np.clip(rng.log_uniform(1, 8), 1, 0.4 / form.entry_size / 2.8))
    layout.add_table(
        [column_fields[index] for index in column_indexes], (0.01, 0.15), (0.15, 0.45), row_count
    )
    if rng.bernoulli(0.4):
        layout.add_multi_row_field(Field.PAYEE, 0.3, (0.02, 0.6), (0.1, 0.7))
    if rng.bernoulli(0.5):
        layout.add_field(Field.COURTESY_AMOUNT, 0.15, (0.6, 0.9), (0.7, 0.9))
    for _ in range(rng.randint(0, 3)):
        layout.add_distractor()
    return form.page
