"""The drawing primitives from which every check layout is assembled.

Positions are fractions of the check's width and height, and sizes are fractions of its height. A
rule is a printed horizontal line, a caption is a field's preprinted label, and an entry is a value
that is filled in. The courtesy amount is in digits, and the legal amount is in words.
"""

import cv2
import numpy as np

from tellerline.checks.lines import Field
from tellerline.domain.countries import COUNTRIES
from tellerline_training.synthetic import code_lines, paper, random_text, stock_text
from tellerline_training.synthetic.check_content import CheckContent
from tellerline_training.synthetic.font_renderer import FontRenderer, render_code_line
from tellerline_training.synthetic.labelled_page import LabelledPage, Stamp
from tellerline_training.synthetic.real_writing import RealWritingRenderer
from tellerline_training.synthetic.text_masks import TextMask, markup_to_label

_MIN_VISIBLE_DARKNESS = 0.12


class Form:
    """A check that is being drawn on `page`, with a random style of captions and rules."""

    def __init__(self, content: CheckContent, width: int, aspect_ratio: float) -> None:
        self.content, self.rng = content, content.rng
        rng = self.rng
        self.width, self.height = width, round(width / aspect_ratio)
        self.entry_size = (
            rng.uniform(0.042, 0.078) if content.is_handwritten else rng.uniform(0.026, 0.05)
        )
        """The capital height of the filled-in text, as a fraction of the check's height."""
        self.page = LabelledPage(paper.draw_background(rng, self.height, width, self.height * 0.06))
        self.serial = str(int(rng.log_uniform(100, 999_999 if rng.bernoulli(0.4) else 9999)))
        self.is_blank, self.omission_probability = rng.bernoulli(0.04), 0.025
        self._caption_renderer, self.caption_size = (
            content.sample_font_renderer(),
            rng.uniform(0.018, 0.044),
        )
        self._is_legal_amount_omitted: bool | None = None
        """None until the first row of the legal amount is filled in."""
        self.signature_waivers: list[str] = []
        """If this is not empty, one of its notices or a voiding text may replace the signature."""
        self._has_uppercase_captions = rng.choice([True, True, False])
        self._dash_period = rng.categorical({0: 6, rng.randint(3, 7): 1})
        self._text_darkness = rng.uniform(0.6, 0.95)
        # Captions and rules are almost invisible if they are printed in drop-out ink, a colour that
        # scanners do not capture.
        self._caption_and_rule_darkness = (
            rng.uniform(0, 0.25) if rng.bernoulli(0.12) else self._text_darkness
        )
        self._rule_thickness = max(1, self.height * rng.uniform(0.001, 0.005))
        if rng.bernoulli(0.3):
            self.page.erase_rectangle(0, self.height * rng.uniform(0.81, 0.86), width, self.height)
        elif rng.bernoulli(0.7):
            paper.add_border(rng, self.page.reflectance)

    def _shrink_to_fit(self, mask: TextMask, max_width: float) -> TextMask:
        scale = min(1, max(max_width, 0.04) * self.width / mask.width)
        return mask if scale == 1 else mask.resize(scale, scale**0.6)

    def draw_text(
        self,
        text: str,
        x: float,
        y: float,
        size: float,
        field: Field | None = None,
        font_renderer: FontRenderer | None = None,
        max_width: float = 0.4,
        is_centred: bool = False,
    ) -> float:
        """Draw preprinted `text`, and return the x of its right edge."""
        mask = (font_renderer or self.content.sample_font_renderer()).write(
            text, size * self.height
        )
        mask = self._shrink_to_fit(mask, max_width if is_centred else min(max_width, 0.985 - x))
        left = max(x * self.width - is_centred * mask.width / 2, 0.015 * self.width)
        self.page.draw_mask(
            mask, left, y * self.height, self._text_darkness, label=(field or Field.TEXT, text)
        )
        return (left + mask.width) / self.width

    def draw_caption(self, text: str, x: float, y: float, is_right_aligned: bool = False) -> float:
        """Draw a caption whose last row has its baseline at `y`.

        Return the x of its right edge, or of its left edge if `is_right_aligned`.
        """
        rows = (text.upper() if self._has_uppercase_captions else text).split("\n")
        masks = [
            self._shrink_to_fit(
                self._caption_renderer.write(row, self.caption_size * self.height), 0.2
            )
            for row in rows
        ]
        width = max(mask.width for mask in masks) / self.width
        for index, (row, mask) in enumerate(zip(rows[::-1], masks[::-1], strict=True)):
            baseline = (y - index * self.caption_size * 1.45) * self.height
            label = (
                (Field.TEXT, row)
                if self._caption_and_rule_darkness > _MIN_VISIBLE_DARKNESS
                else None
            )
            left = (x - is_right_aligned * width) * self.width
            self.page.draw_mask(mask, left, baseline, self._caption_and_rule_darkness, label=label)
        return x - width - 0.005 if is_right_aligned else x + width + 0.005

    def draw_heading(
        self, text: str, x: float, y: float, width: float, height: float, is_white_on_dark: bool
    ) -> None:
        """Center `text` in a cell whose top left corner is (`x`, `y`).

        With `is_white_on_dark`, the text is white on a dark cell, and is not labelled.
        """
        text = text.upper() if self._has_uppercase_captions else text
        mask = self._shrink_to_fit(
            self._caption_renderer.write(text, height * self.height * 0.5), width * 0.92
        )
        left, baseline = (width * self.width - mask.width) / 2, height * self.height * 0.76
        if is_white_on_dark:
            cell = LabelledPage(
                np.ones((round(height * self.height) + 1, round(width * self.width)), np.float32)
            )
            cell.draw_mask(mask, left, baseline, 1)
            self.page.multiply(
                1 - cell.reflectance * np.float32(self._text_darkness),
                x * self.width,
                y * self.height,
            )
        else:
            left, baseline = x * self.width + left, y * self.height + baseline
            self.page.draw_mask(mask, left, baseline, self._text_darkness, label=(Field.TEXT, text))

    def draw_frame(self, left: float, top: float, right: float, bottom: float) -> None:
        bounds = left * self.width, top * self.height, right * self.width, bottom * self.height
        self.page.draw_frame(*bounds, self._rule_thickness, self._caption_and_rule_darkness)

    def draw_typed_row(
        self, field: Field, markup: str, left: float, right: float, y: float
    ) -> None:
        """Draw one row of a left-aligned, machine-printed entry."""
        mask = self._shrink_to_fit(
            self.content.renderer.write(markup, self.entry_size * self.height), right - left
        )
        label = field, markup_to_label(markup)
        self.page.draw_mask(
            mask, left * self.width, y * self.height, self.content.darkness, label=label
        )

    def draw_rule(self, left: float, right: float, y: float) -> None:
        top = y * self.height
        self.page.draw_rule(
            left * self.width,
            top,
            right * self.width,
            top + self._rule_thickness,
            self._caption_and_rule_darkness,
            self._dash_period,
        )

    def draw_box(self, left: float, top: float, right: float, bottom: float) -> None:
        """Draw a frame, and sometimes erase the background pattern inside it."""
        bounds = left * self.width, top * self.height, right * self.width, bottom * self.height
        if self.rng.bernoulli(0.5):
            self.page.erase_rectangle(*bounds)
        self.page.draw_frame(
            *bounds,
            self._rule_thickness,
            self._caption_and_rule_darkness * self.rng.choice([1, 1, 0.3]),
        )

    def draw_logo(self, x: float, y: float, size: float) -> float:
        """Draw a logo with its top left corner at (`x`, `y`), and return the x to its right."""
        height = max(6, round(size * self.height))
        width = round(height * self.rng.uniform(0.8, 1.5))
        self.page.multiply(
            paper.draw_logo(self.rng, height, width), x * self.width, y * self.height
        )
        return x + width / self.width + 0.008

    def fill_field(
        self,
        field: Field,
        left: float,
        right: float,
        y: float,
        markup: str | None = None,
        size_factor: float = 1.0,
    ) -> None:
        """Write the entry for `field` at a random position between `left` and `right`.

        The entry may be omitted. The rows of the legal amount are omitted together or not at all.
        """
        rng, content = self.rng, self.content
        is_omitted = self.is_blank or rng.bernoulli(
            self.omission_probability * (16 if field is Field.MEMO else 1)
        )
        if field is Field.LEGAL_AMOUNT:
            if self._is_legal_amount_omitted is None:
                self._is_legal_amount_omitted = is_omitted
            is_omitted = self._is_legal_amount_omitted
        if is_omitted:
            return
        markup = markup or content.sample_markup(field)
        size = (
            size_factor
            * self.entry_size
            * self.height
            * rng.uniform(0.85, 1.15 if content.is_handwritten else 1)
        )
        mask = self._shrink_to_fit(content.render_field(field, markup, size), right - left - 0.01)
        free_width = (right - left) * self.width - mask.width
        x = left * self.width + min(
            free_width * rng.uniform(0.05, 0.9), self.width * rng.log_uniform(0.004, 0.35)
        )
        baseline = y * self.height - size * rng.uniform(-0.05, 0.45)
        if not content.is_handwritten and rng.bernoulli(0.05):
            # Simulate a misaligned printer, whose text overlaps the rule.
            baseline += size * rng.uniform(0.3, 0.8)
        slope = content.sample_slope() * min(1, 10 * size / mask.width)
        self.page.draw_mask(
            mask, x, baseline, content.darkness, slope, (field, markup_to_label(markup))
        )

    def fill_legal_amount(self, left: float, right: float, y: float) -> None:
        """Write the legal amount on one line, enlarged if a check-writing machine prints it."""
        markup = self.content.sample_markup(Field.LEGAL_AMOUNT)
        is_check_writer_imprint = not self.content.is_handwritten and any(
            map(str.isdigit, markup[:12])
        )
        size_factor = (
            self.rng.uniform(1, 0.09 / self.entry_size) if is_check_writer_imprint else 1.0
        )
        self.fill_field(Field.LEGAL_AMOUNT, left, right, y, markup, size_factor)

    def draw_two_row_legal_amount(
        self, first_row: tuple[float, float, float], second_row: tuple[float, float, float]
    ) -> None:
        """Draw two rules, each (left, right, y), and the legal amount wrapped across them."""
        words = self.content.sample_markup(Field.LEGAL_AMOUNT).split()
        max_characters = (
            (first_row[1] - first_row[0])
            * self.width
            / (self.entry_size * self.height * self.rng.uniform(0.5, 0.8))
        )
        first_row_word_count = max(
            1, int(np.searchsorted(np.cumsum([len(word) + 1 for word in words]), max_characters))
        )
        for row, row_words in (
            (first_row, words[:first_row_word_count]),
            (second_row, words[first_row_word_count:]),
        ):
            self.draw_rule(*row)
            if any(char.isalnum() for char in "".join(row_words)):
                self.fill_field(Field.LEGAL_AMOUNT, *row, " ".join(row_words))

    def draw_courtesy_amount(self, left: float, right: float, y: float) -> None:
        """Draw the amount in digits, usually with a currency sign and a box or a rule."""
        rng, style = self.rng, self.rng.categorical({"box": 5, "rule": 2.5, "none": 1.5})
        currency_sign = COUNTRIES[self.content.country].currency.signs[0]
        size, is_sign_inside = (
            rng.uniform(0.035, 0.065),
            rng.bernoulli(0.7 if currency_sign == "₹" else 0.25),
        )
        if style == "box":
            self.draw_box(
                left + (-0.008 if is_sign_inside else 0.03),
                y - rng.uniform(0.08, 0.11),
                right,
                y + rng.uniform(0.005, 0.025),
            )
        elif style == "rule":
            self.draw_rule(left + 0.03, right, y)
        if (self.content.is_handwritten and currency_sign != "€") or rng.bernoulli(0.6):
            left = self.draw_text(currency_sign, left, y - 0.012, size, max_width=0.035)
        self.fill_field(Field.COURTESY_AMOUNT, left + 0.008, right, y - 0.005)

    def draw_date(self, left: float, right: float, y: float, boxed_probability: float) -> None:
        """Draw the date with its caption. `boxed_probability` is that of one box per digit."""
        rng = self.rng
        caption = self.content.sample_caption(Field.DATE, "Date|Date|Date:")
        if rng.bernoulli(boxed_probability):
            size = min(rng.uniform(0.036, 0.05) * self.height, (0.985 - left) * self.width / 13.6)
            self.draw_caption(caption, left - 0.005, y - 0.01, is_right_aligned=True)
            self.content.draw_boxed_date(
                self.page, left * self.width, y * self.height, size, not self.is_blank
            )
            return
        caption_position = rng.categorical({"before": 6, "under": 1.5, "none": 1})
        if caption_position == "before":
            self.draw_caption(caption, left, y, is_right_aligned=True)
        elif caption_position == "under":
            self.draw_caption(caption, rng.uniform(left, right - 0.05), y + 0.045)
        if rng.bernoulli(0.9 if self.content.is_handwritten else 0.3):
            self.draw_rule(left, right, y)
        self.fill_field(Field.DATE, left, right + 0.02, y)

    def draw_payer(self, x: float, y: float) -> float:
        """Draw the account holder's name and address, and return the y of the last row."""
        rng, assets = self.rng, self.content.assets
        size, font_renderer, is_centred = (
            rng.uniform(0.026, 0.044),
            self.content.sample_font_renderer(),
            rng.bernoulli(0.3),
        )
        if rng.bernoulli(0.2):
            x = self.draw_logo(x, y - size, rng.uniform(0.08, 0.16))
        x += 0.13 * is_centred
        for _ in range(rng.categorical({1: 8, 2: 1})):
            name = random_text.sample_party_name(rng, assets, uppercase_probability=0.55)
            self.draw_text(name, x, y, size, Field.PAYER_NAME, font_renderer, 0.32, is_centred)
            y += size * 1.4
        size *= rng.uniform(0.65, 0.95)
        font_renderer = font_renderer if rng.bernoulli(0.6) else self.content.sample_font_renderer()
        row_spacing = size * rng.uniform(1.4, 1.8)
        for row in random_text.sample_address(rng, assets, self.content.country) * rng.bernoulli(
            0.93
        ):
            self.draw_text(row, x, y, size, Field.PAYER_ADDRESS, font_renderer, 0.32, is_centred)
            y += row_spacing
        if rng.bernoulli(0.25):
            phone_format = rng.choice(["({}) {}-{}", "{}-{}-{}", "Ph. {}-{}-{}", "Tel: {} {} {}"])
            self.draw_text(
                phone_format.format(*map(rng.digits, (3, 3, 4))),
                x,
                y,
                size,
                None,
                font_renderer,
                0.3,
                is_centred,
            )
            y += row_spacing
        return y - row_spacing

    def draw_bank(self, x: float, y: float, size: float, row_count: int = 2) -> None:
        """Draw the bank's name, up to `row_count` address rows, and sometimes a logo."""
        rng, assets = self.rng, self.content.assets
        if rng.bernoulli(0.55):
            x = self.draw_logo(x, y - size * 1.2, size * rng.uniform(1.3, 2.2))
        end = self.draw_text(
            random_text.sample_bank_name(rng, assets), x, y, size, Field.BANK_NAME, max_width=0.3
        )
        if rng.bernoulli(0.15):
            self.draw_logo(end + 0.008, y - size * 1.2, size * rng.uniform(1.2, 2))
        font_renderer, address_size = self.content.sample_font_renderer(), rng.uniform(0.016, 0.025)
        for row in random_text.sample_address(rng, assets, self.content.country)[
            : rng.randint(0, row_count)
        ]:
            y += address_size * 1.6
            self.draw_text(row, x, y + 0.005, address_size, None, font_renderer, 0.3)

    def draw_serial_number(self, x: float, y: float) -> None:
        """Draw the check's serial number, sometimes with a caption."""
        rng = self.rng
        if rng.bernoulli(0.25):
            self.draw_caption(
                rng.choice(["No.", "Check No.", "Check Number"]), x - 0.01, y, is_right_aligned=True
            )
        self.draw_text(self.serial, x, y, rng.uniform(0.03, 0.052), Field.NUMBER, max_width=0.12)

    def draw_notice_or_identifier(self, x: float, y: float, is_large: bool = False) -> None:
        rng = self.rng
        is_notice = rng.bernoulli(0.5)
        text = self.content.sample_notice() if is_notice else stock_text.sample_identifier(rng)
        self.draw_text(
            text,
            x,
            y,
            rng.uniform(0.03, 0.05) if is_large else rng.uniform(0.015, 0.026),
            max_width=0.28,
        )

    def draw_paragraph(self, x: float, y: float, row_count: int) -> None:
        """Draw small text that resembles conditions, branch details or a stub."""
        rng, font_renderer, size = (
            self.rng,
            self.content.sample_font_renderer(),
            self.rng.uniform(0.013, 0.026),
        )
        for row in range(row_count):
            words = [
                random_text.sample_phrase(rng, self.content.assets)
                if rng.bernoulli(0.7)
                else rng.digits(rng.randint(2, 9))
                for _ in range(rng.randint(1, 3))
            ]
            self.draw_text(
                " ".join(words), x, y + row * size * 1.6, size, None, font_renderer, 0.27
            )

    def draw_distractor(self) -> None:
        """Draw text or a logo that belongs to no field, unless its random position is occupied.

        It keeps the model from identifying a field by position alone.
        """
        rng = self.rng
        x, y = rng.uniform(0.03, 0.8), rng.uniform(0.06, 0.8)
        for line, _ in self.page.lines:
            is_beside = line.right < (x - 0.015) * self.width or line.left > (x + 0.29) * self.width
            if (
                not is_beside
                and abs(line.left_y - y * self.height) < line.height / 2 + 0.055 * self.height
            ):
                return
        kind = rng.categorical({"print": 3, "title": 2, "paragraph": 2, "emblem": 1.5})
        if kind == "paragraph":
            self.draw_paragraph(x, y - 0.02, rng.randint(1, 3))
        elif kind == "emblem":
            self.draw_logo(x, y - 0.06, rng.uniform(0.06, 0.14))
        else:
            self.draw_notice_or_identifier(x, y + 0.015, is_large=kind == "title")

    def _replace_signature(self, left: float, right: float, y: float) -> None:
        """Print a voiding text, or a notice such as "Signature on file", in the signature area."""
        rng, is_voiding = self.rng, self.rng.bernoulli(0.6)
        voiding_text = rng.choice(["NON-NEGOTIABLE", rng.choice(stock_text.VOIDING_TEXTS).upper()])
        text = voiding_text if is_voiding else rng.choice(self.signature_waivers)
        x, size = left + rng.uniform(0, 0.06), rng.uniform(0.028, 0.075 if is_voiding else 0.05)
        self.draw_text(text, x, y - rng.uniform(0.01, 0.05), size, max_width=right - x)
        if is_voiding:
            line = self.page.lines[-1][0]
            start, end = np.array([[line.left, line.left_y], [line.right, line.right_y]])
            self.page.stamps.append(Stamp(start, end, line.height, text))

    def draw_signature(self, left: float, right: float, y: float) -> None:
        """Draw the signature area between `left` and `right`, usually with a signature."""
        rng, content = self.rng, self.content
        if rng.bernoulli(0.8):
            self.draw_rule(left, right, y)
        if rng.bernoulli(0.12):
            self.draw_rule(left, right, y - rng.uniform(0.08, 0.12))
        if rng.bernoulli(0.4):
            caption = content.sample_caption(Field.SIGNATURE)
            self.draw_text(caption, rng.uniform(left, right - 0.12), y + 0.035, 0.02, max_width=0.2)
        if self.signature_waivers and rng.bernoulli(0.03 if content.is_handwritten else 0.14):
            self._replace_signature(left, right, y)
            return
        if self.is_blank or rng.bernoulli(0.1):
            return
        name, size = (
            random_text.sample_person_name(rng, content.assets),
            self.height * rng.uniform(0.05, 0.11),
        )
        if rng.bernoulli(0.2):
            mask = FontRenderer(rng, rng.choice(content.assets.handwriting_fonts)).write(
                name, size * 0.8
            )
        elif content.assets.real_lines and rng.bernoulli(0.15):
            mask = RealWritingRenderer(
                rng, content.assets.real_lines, content.handwriting_renderer
            ).write(name, size)
        else:
            mask = content.handwriting_renderer.sign(name, size)
        mask = self._shrink_to_fit(mask, right - left)
        mask = mask.resize(*[min(1, 0.26 * self.height / mask.height)] * 2)
        x = left * self.width + rng.random() * ((right - left) * self.width - mask.width)
        baseline = (y - rng.uniform(-0.015, 0.04)) * self.height
        if not content.is_handwritten and rng.bernoulli(0.12):
            # A machine-stamped signature often has a security pattern behind it.
            pattern = paper.draw_background(
                rng, round(0.15 * self.height), mask.width + 20, self.height * 0.06
            )
            self.page.multiply((pattern / pattern.max()) ** 4, x - 10, (y - 0.14) * self.height)
        self.page.draw_mask(mask, x, baseline, content.darkness, label=(Field.SIGNATURE, ""))

    def draw_code_line(self, x: float, y: float) -> None:
        rng, content = self.rng, self.content
        if rng.bernoulli(0.07):
            return
        text = code_lines.sample_code_line(rng, content.country, self.serial, content.cents)
        size = self.width * rng.uniform(0.012, 0.025)
        mask = render_code_line(rng, content.assets, text, size, content.code_font)
        label = Field.MICR, markup_to_label(text)
        self.page.draw_mask(
            self._shrink_to_fit(mask, 0.97 - x),
            x * self.width,
            y * self.height,
            rng.uniform(0.65, 1),
            label=label,
        )

    def draw_watermark(self) -> None:
        """Draw a large outlined word across the entries."""
        rng = self.rng
        text = random_text.sample_phrase(rng, self.content.assets)[:10].strip()
        mask = self._shrink_to_fit(
            self.content.sample_font_renderer().write(text, self.height * rng.uniform(0.18, 0.42)),
            0.8,
        )
        kernel = np.ones([round(self.height * rng.uniform(0.005, 0.014)) + 1] * 2, np.uint8)
        eroded = cv2.erode(mask.coverage, kernel, anchor=rng.choice([(-1, -1), (1, 1)]))
        x = rng.uniform(0.1, 0.9) * (self.width - mask.width)
        outline_mask = TextMask(np.asarray(mask.coverage - eroded), mask.baseline)
        self.page.draw_mask(
            outline_mask, x, rng.uniform(0.5, 0.75) * self.height, rng.uniform(0.25, 1)
        )
