"""Draw whole checks in the five layout families of the supported countries.

Positions are fractions of the check's width and height. A rule is a printed horizontal line, and a
caption is a field's preprinted label. The courtesy amount is in digits, and the legal amount is in
words.
"""

from collections.abc import Callable

import numpy as np

from tellerline.checks.lines import Field
from tellerline.domain.countries import COUNTRIES
from tellerline_training.synthetic import random_text
from tellerline_training.synthetic.font_renderer import FontRenderer
from tellerline_training.synthetic.form import Form
from tellerline_training.synthetic.sampling import RandomSampler

_AMOUNT_CAPTIONS = ("Amount", "Pay This Amount", "The Sum of", "Pay Exactly", "Amount\nin Words")
_CURRENCY_CAPTIONS = {
    "IN": "Rupees", "MY": "Ringgit Malaysia", "SG": "Dollars", "HK": "H.K. Dollars", "TH": "Baht"
}  # fmt: skip
_PAYEE_CAPTIONS = ("Pay to the\nOrder of",) * 4 + (
    "Pay to the Order of",
    "Pay",
    "To the\nOrder of",
    "Pay to",
)


def draw_personal_layout(form: Form) -> None:
    """Draw a North American check, with the legal amount under the payee and courtesy amount."""
    rng, uniform = form.rng, form.rng.uniform
    margin, right_edge = uniform(0.025, 0.07), uniform(0.93, 0.975)
    block_bottom = (
        form.draw_payer(margin + uniform(0, 0.06), uniform(0.08, 0.14))
        if rng.bernoulli(0.85)
        else 0.2
    )
    if rng.bernoulli(0.93):
        form.draw_serial_number(uniform(0.83, 0.91), uniform(0.09, 0.16))
    date_y, date_x = uniform(0.2, 0.31), uniform(0.54, 0.73)
    form.draw_date(
        date_x,
        min(date_x + uniform(0.17, 0.28), right_edge),
        date_y,
        0.5 if form.content.country == "CA" else 0.02,
    )
    if rng.bernoulli(0.5):
        form.draw_notice_or_identifier(
            *rng.choice(
                [
                    (uniform(0.48, 0.62), uniform(0.06, 0.11)),
                    (max(date_x + 0.25, 0.87), date_y - 0.04),
                ]
            )
        )
    payee_y, amount_x = (
        max(uniform(0.37, 0.48), block_bottom + 0.1, date_y + 0.13),
        uniform(0.69, 0.79),
    )
    start = form.draw_caption(
        form.content.sample_caption(Field.PAYEE, "|".join(_PAYEE_CAPTIONS)),
        margin,
        payee_y,
    )
    form.draw_rule(start, amount_x - 0.01, payee_y)
    if rng.bernoulli(0.4):
        x = (amount_x - 0.01) * form.width
        form.page.draw_rule(x, (payee_y - 0.06) * form.height, x + 1, payee_y * form.height, 0.7)
    form.fill_field(Field.PAYEE, start, amount_x - 0.01, payee_y)
    form.draw_courtesy_amount(amount_x, right_edge, payee_y + uniform(-0.015, 0.015))
    legal_y, end = payee_y + uniform(0.105, 0.16), right_edge
    if rng.bernoulli(0.6):
        end = right_edge - uniform(0.03, 0.1)
        form.draw_logo(end + 0.008, legal_y - 0.05, 0.05)
        if end < right_edge - 0.06:
            for row in range(3):
                form.draw_text(
                    "Security Features", end + 0.04, legal_y - 0.018 * row, 0.011, max_width=0.05
                )
    end = form.draw_caption(
        {"CA": "/100 Dollars", "MX": "Moneda Nacional"}.get(form.content.country, "Dollars"),
        end,
        legal_y,
        is_right_aligned=True,
    )
    start = (
        form.draw_caption(rng.choice(_AMOUNT_CAPTIONS), margin, legal_y)
        if rng.bernoulli(0.12)
        else margin
    )
    form.draw_rule(start, end, legal_y)
    form.fill_field(Field.LEGAL_AMOUNT, start, end, legal_y)
    memo_y = max(uniform(0.76, 0.85), legal_y + 0.17)
    has_bank = rng.bernoulli(0.8 if form.content.is_handwritten else 0.35)
    if not has_bank and rng.bernoulli(0.6):
        form.draw_bank(uniform(0.42, 0.5), uniform(0.07, 0.12), uniform(0.02, 0.034), 1)
    if has_bank:
        form.draw_bank(
            margin + uniform(0, 0.05),
            legal_y + uniform(0.07, 0.1),
            uniform(0.024, 0.046),
            2 * (memo_y - legal_y > 0.22),
        )
    start, end = (
        form.draw_caption(rng.choice(["Memo", "For", "Memo:"]), margin, memo_y),
        uniform(0.42, 0.5),
    )
    form.draw_rule(start, end, memo_y)
    form.fill_field(Field.MEMO, start, end, memo_y)
    if not form.content.is_handwritten and memo_y - legal_y > 0.24 and not has_bank:
        # Accounting software repeats the payee in an address block, for a window envelope.
        payees = [text for line, text in form.page.lines if line.field is Field.PAYEE and text]
        rows = payees + random_text.sample_address(rng, form.content.assets, form.content.country)
        left, row_spacing = (
            margin + uniform(0.03, 0.1),
            (memo_y - legal_y - 0.07) / max(len(rows), 4),
        )
        for index, text in enumerate(rows, 1):
            y = legal_y + 0.03 + index * row_spacing
            form.draw_text(text, left, y, min(form.entry_size, row_spacing * 0.68), max_width=0.35)
    form.draw_signature(end + uniform(0.03, 0.12), right_edge, memo_y + uniform(-0.02, 0.01))
    form.draw_code_line(uniform(0.025, 0.16), min(memo_y + uniform(0.085, 0.14), 0.965))


def _draw_top_right_fields(form: Form, right_edge: float) -> float:
    """Draw the serial, date and courtesy amount as a table or a column. Return the bottom y."""
    rng, uniform = form.rng, form.rng.uniform
    left, y, gap = uniform(0.72, 0.8), uniform(0.09, 0.17), uniform(0.065, 0.12)
    form.draw_serial_number(left + uniform(0.03, 0.1), y)
    y += gap
    if rng.bernoulli(0.5):
        form.draw_date(left, right_edge, y, 0)
        y += uniform(0.08, 0.12)
        if rng.bernoulli(0.5):
            form.draw_notice_or_identifier(left - uniform(0, 0.1), y, is_large=rng.bernoulli(0.5))
            y += uniform(0.08, 0.11)
    else:
        y, start = y + uniform(0.06, 0.12), left - uniform(0.17, 0.22)
        for caption, begin, end in (("Date", start, left), ("Amount", left, right_edge)):
            form.draw_caption(caption, (begin + end) / 2 - 0.03, y - 0.09)
            form.draw_box(begin - 0.01, y - 0.08, end - 0.01, y + 0.02)
        form.fill_field(Field.DATE, start, left - 0.02, y)
    form.draw_courtesy_amount(left, right_edge, y)
    return y


def draw_business_layout(form: Form) -> None:
    """Draw a company check, cashier's check or money order, with the fields in any order."""
    rng, uniform, assets = form.rng, form.rng.uniform, form.content.assets
    margin, right_edge = uniform(0.025, 0.08), uniform(0.93, 0.98)
    if rng.bernoulli(0.55):
        form.draw_payer(margin + uniform(0, 0.05), uniform(0.08, 0.12))
        if rng.bernoulli(0.8):
            form.draw_bank(uniform(0.42, 0.5), uniform(0.07, 0.12), uniform(0.02, 0.032))
    else:
        form.draw_bank(
            margin + rng.categorical({uniform(0, 0.1): 4, 0.27: 1}),
            uniform(0.1, 0.16),
            uniform(0.035, 0.075),
        )
        form.draw_notice_or_identifier(uniform(0.48, 0.55), uniform(0.08, 0.14), is_large=True)
    top, row_spacing, is_legal_amount_first = (
        uniform(0.36, 0.55),
        uniform(0.09, 0.16),
        rng.bernoulli(0.55),
    )
    amount_x, legal_right, payee_right = uniform(0.73, 0.81), right_edge - 0.1, 1.0
    amount_position = rng.categorical(
        {"payee": 4, "above": 3 * is_legal_amount_first, "words": 2, "corner": 3}
    )
    if amount_position == "corner":
        block_bottom = _draw_top_right_fields(form, right_edge)
        top = min(max(top, block_bottom + uniform(-0.02, 0.08)), 0.56)
        if top < block_bottom + 0.08:
            legal_right = payee_right = 0.5 if block_bottom < 0.4 else 0.68
    legal_y, payee_y = (
        (top, top + row_spacing) if is_legal_amount_first else (top + row_spacing, top)
    )
    if amount_position != "corner":
        form.draw_serial_number(uniform(0.82, 0.89), uniform(0.08, 0.15))
        courtesy_y = {"payee": payee_y, "above": top - uniform(0.09, 0.12), "words": legal_y}[
            amount_position
        ]
        form.draw_courtesy_amount(amount_x, right_edge, courtesy_y)
        if rng.bernoulli(0.4):
            form.draw_caption(
                "Amount", amount_x + uniform(0.03, 0.08), courtesy_y - uniform(0.085, 0.11)
            )
        is_date_beside_amount = amount_position == "above" or (
            amount_position == "payee" and is_legal_amount_first and rng.bernoulli(0.4)
        )
        is_date_beside_amount = is_date_beside_amount and rng.bernoulli(0.7)
        left = uniform(0.5, 0.56) if is_date_beside_amount else uniform(0.42, 0.82)
        date_y = (
            courtesy_y
            if is_date_beside_amount
            else uniform(0.17, max(0.19, min(top, courtesy_y) - 0.12))
        )
        form.draw_date(left, left + 0.17, date_y, 0.01)
        legal_right = amount_x - 0.02 if amount_position == "words" else legal_right
        payee_right = (
            left - 0.06 if is_date_beside_amount and amount_position == "payee" else payee_right
        )
    if top > 0.42 and rng.bernoulli(0.4):
        start = form.draw_caption(
            rng.choice(["Remitter", "Purchaser", "Branch"]), margin, top - 0.13
        )
        name = random_text.sample_party_name(rng, assets, 0.8)
        form.draw_text(name, start + 0.02, top - 0.135, form.entry_size * 0.85, max_width=0.28)
    has_rules = form.content.is_handwritten or rng.bernoulli(0.4)
    start = margin + uniform(0, 0.05)
    if is_legal_amount_first or rng.bernoulli(0.15):
        # Printed values are often misaligned with their captions.
        caption_y_offset = uniform(0.04, 0.06) * (not has_rules and rng.bernoulli(0.2))
        caption = (
            "Pay" if is_legal_amount_first and rng.bernoulli(0.8) else rng.choice(_AMOUNT_CAPTIONS)
        )
        end = form.draw_caption(caption, margin, legal_y - caption_y_offset)
        start = start if caption_y_offset else end + uniform(0, 0.04)
    if has_rules:
        form.draw_rule(start, legal_right, legal_y)
        if amount_position != "words":
            form.draw_caption("Dollars", legal_right, legal_y)
    form.fill_legal_amount(start, legal_right, legal_y)
    caption = rng.choice(
        ["To the\nOrder of", "To the\nOrder\nof", "To the Order of", *_PAYEE_CAPTIONS[3:5]]
    )
    caption_y_offset = (
        0 if has_rules else rng.categorical({uniform(-0.04, 0.01): 6, uniform(0.04, 0.055): 1})
    )
    end = form.draw_caption(caption, margin, payee_y - caption_y_offset)
    start, end = (
        (margin if caption_y_offset > 0.03 else end) + uniform(0, 0.04),
        min(payee_right, amount_x - 0.02),
    )
    form.fill_field(Field.PAYEE, start, end, payee_y)
    if has_rules:
        form.draw_rule(start, end, payee_y)
    elif top + row_spacing < 0.64 and rng.bernoulli(0.55):
        y, font_renderer = (
            top + row_spacing + 0.01 + 0.06 * (not is_legal_amount_first),
            form.content.sample_font_renderer(),
        )
        for row in random_text.sample_address(rng, assets, form.content.country):
            y += 0.05
            form.draw_text(row, start + 0.01, y, 0.028, None, font_renderer)
    if rng.bernoulli(0.5):
        form.fill_field(
            Field.MEMO,
            form.draw_caption(rng.choice(["Memo", "For", "Re:"]), margin, 0.82),
            0.45,
            0.82,
        )
    elif rng.bernoulli(0.6):
        form.draw_paragraph(margin, uniform(0.76, 0.8), rng.randint(1, 3))
    if rng.bernoulli(0.4):
        form.draw_notice_or_identifier(
            uniform(0.5, 0.7), top + row_spacing + uniform(0.06, 0.1), is_large=rng.bernoulli(0.3)
        )
    form.draw_signature(uniform(0.56, 0.68), right_edge, uniform(0.77, 0.84))
    form.draw_code_line(uniform(0.06, 0.24), uniform(0.91, 0.96))


def draw_commonwealth_layout(form: Form) -> None:
    """Draw the bank at the top, the payee, and a two-row legal amount beside the amount box."""
    rng, uniform, country = form.rng, form.rng.uniform, form.content.country
    margin, right_edge = uniform(0.03, 0.08), uniform(0.93, 0.985)
    form.draw_bank(margin + uniform(0, 0.1), uniform(0.07, 0.13), uniform(0.035, 0.07))
    if rng.bernoulli(0.3):
        form.draw_paragraph(uniform(0.34, 0.42), uniform(0.05, 0.09), 3)
    if rng.bernoulli(0.7):
        form.draw_notice_or_identifier(uniform(0.36, 0.48), uniform(0.05, 0.17))
    left = uniform(0.72, 0.78)
    date_y = uniform(0.09, 0.15)
    form.draw_date(left, right_edge, date_y, {"IN": 0.85, "SG": 0.8, "MY": 0.8}.get(country, 0.05))
    if rng.bernoulli(0.4):
        form.draw_notice_or_identifier(left, date_y - 0.075)
    payee_y, row_spacing, amount_x = uniform(0.24, 0.33), uniform(0.085, 0.115), uniform(0.68, 0.76)

    def draw_hindi_caption(x: float, y: float) -> float:
        """Draw a Hindi caption on most Indian checks, and return the next free x."""
        if country != "IN" or rng.bernoulli(0.3):
            return x
        return (
            form.draw_text(
                random_text.sample_devanagari(rng),
                x,
                y,
                0.025,
                None,
                FontRenderer(rng, form.content.assets.devanagari_font),
            )
            + 0.005
        )

    start = draw_hindi_caption(form.draw_caption("Pay", margin, payee_y), payee_y)
    end = form.draw_caption(
        rng.choice(["Or Bearer", "Or Order", "only"]),
        right_edge - uniform(0, 0.08),
        payee_y,
        is_right_aligned=True,
    )
    form.draw_rule(start, rng.choice([end, right_edge]), payee_y)
    form.fill_field(Field.PAYEE, start, end, payee_y)
    unit = _CURRENCY_CAPTIONS.get(country, "The sum of")
    start = draw_hindi_caption(
        form.draw_caption(unit, margin, payee_y + row_spacing), payee_y + row_spacing
    )
    is_full_width = country == "IN" or rng.bernoulli(0.3)
    second_row_y = payee_y + 2 * row_spacing
    form.draw_two_row_legal_amount(
        (start, right_edge if is_full_width else amount_x - 0.02, payee_y + row_spacing),
        (margin, amount_x - 0.08, second_row_y),
    )
    draw_hindi_caption(amount_x - 0.07, second_row_y)
    form.draw_courtesy_amount(
        amount_x,
        right_edge,
        second_row_y + uniform(0, 0.03)
        if is_full_width
        else second_row_y - uniform(0, row_spacing),
    )
    if country == "IN":
        y = second_row_y + uniform(0.11, 0.15)
        form.draw_box(margin, y - 0.06, uniform(0.36, 0.48), y + 0.02)
        form.draw_text(
            rng.digits(rng.randint(11, 16)),
            form.draw_caption("A/c No.", margin + 0.01, y) + 0.03,
            y,
            uniform(0.025, 0.045),
            max_width=0.28,
        )
        if rng.bernoulli(0.6):
            form.page.draw_rule(
                margin * form.width,
                (y + 0.07) * form.height,
                uniform(0.2, 0.32) * form.width,
                0.8 * form.height,
                uniform(0.05, 0.25),
            )
    for _ in range(rng.randint(0, 3)):
        form.draw_notice_or_identifier(
            uniform(0.05, 0.42), uniform(0.66, 0.83), is_large=rng.bernoulli(0.15)
        )
    if rng.bernoulli(0.25):
        # A crossed check has two parallel lines across its face.
        x, gap = uniform(0.35, 0.55) * form.width, uniform(0.03, 0.07) * form.width
        for offset in (0, gap):
            form.page.draw_rule(
                x + offset, 0.1 * form.height, x + offset + 1.5, 0.7 * form.height, 0.7
            )
    if rng.bernoulli(0.25):
        # A barcode along the left or right edge.
        bars = np.repeat(rng.white_noise(form.height // 8, 1) > 0, 3, axis=0) * np.ones(
            (1, form.width // 45)
        )
        form.page.multiply(
            (1 - 0.9 * bars).astype(np.float32),
            rng.choice([0, 0.975]) * form.width,
            0.35 * form.height,
        )
    signature_y, has_payer_name = uniform(0.72, 0.8), rng.bernoulli(0.6)
    if has_payer_name:
        name = random_text.sample_party_name(rng, form.content.assets, uppercase_probability=0.9)
        y = rng.choice([signature_y + 0.01, second_row_y + 0.11])
        form.draw_text(name, uniform(0.7, 0.84), y, uniform(0.02, 0.03), Field.PAYER_NAME)
    form.draw_signature(uniform(0.66, 0.82), right_edge, signature_y)
    form.draw_code_line(uniform(0.08, 0.3), uniform(0.91, 0.96))


def draw_french_layout(form: Form) -> None:
    """Draw the legal amount above the payee, with the amount, town and date in a right column."""
    rng, uniform = form.rng, form.rng.uniform
    margin, right_edge, amount_x = uniform(0.02, 0.06), uniform(0.95, 0.98), uniform(0.7, 0.76)
    form.draw_bank(margin, uniform(0.09, 0.14), uniform(0.04, 0.09), row_count=0)
    sign = COUNTRIES[form.content.country].currency.signs[0]
    form.draw_text(sign, uniform(0.8, 0.9), uniform(0.14, 0.2), uniform(0.06, 0.11))
    form.draw_paragraph(margin, uniform(0.17, 0.2), rng.randint(0, 1))
    top, row_spacing = uniform(0.23, 0.29), uniform(0.08, 0.1)
    start = form.draw_caption(form.content.sample_caption(Field.LEGAL_AMOUNT), margin, top)
    form.draw_two_row_legal_amount(
        (start + 0.01, amount_x - 0.02, top), (margin, amount_x - 0.02, top + row_spacing)
    )
    payee_y = top + 2 * row_spacing
    start = form.draw_caption(form.content.sample_caption(Field.PAYEE), margin, payee_y)
    form.draw_rule(start, amount_x - 0.02, payee_y)
    title = rng.categorical({"": 6, "M. ": 2, "Mme ": 1, "Mr ": 1})
    form.fill_field(
        Field.PAYEE,
        start,
        amount_x - 0.02,
        payee_y,
        title + form.content.sample_markup(Field.PAYEE),
    )
    for offset in (0, uniform(0.04, 0.07)):
        crossing_line = form.content.sample_font_renderer().draw_stroke(form.width * 0.07, 14)
        form.page.draw_mask(
            crossing_line, (0.36 + offset) * form.width, payee_y * form.height, 0.6, -1.5
        )
    courtesy_y = top + row_spacing + uniform(0.02, 0.08)
    form.draw_courtesy_amount(amount_x, right_edge, courtesy_y)
    form.draw_rule(form.draw_caption("A", amount_x, courtesy_y + 0.1), right_edge, courtesy_y + 0.1)
    town = form.content.renderer.write(
        rng.choice(form.content.assets.surnames), form.entry_size * form.height * 0.8
    )
    form.page.draw_mask(
        town,
        (amount_x + 0.04) * form.width,
        (courtesy_y + 0.09) * form.height,
        form.content.darkness,
    )
    form.draw_date(amount_x + 0.03, right_edge, courtesy_y + uniform(0.18, 0.2), 0)
    y, font_renderer = payee_y + uniform(0.09, 0.12), form.content.sample_font_renderer()
    for row in [
        form.content.sample_notice(),
        *random_text.sample_address(rng, form.content.assets, "FR"),
    ]:
        form.draw_text(row, margin, y, 0.024, None, font_renderer, 0.24)
        y += 0.045
    if rng.bernoulli(0.4):
        form.page.draw_frame(
            (margin - 0.01) * form.width,
            (payee_y + 0.05) * form.height,
            0.29 * form.width,
            y * form.height,
            1,
            0.6,
        )
    x, y = uniform(0.3, 0.38), payee_y + uniform(0.13, 0.18)
    form.draw_text(
        " ".join(rng.digits(digit_count) for digit_count in (5, 5, 11, 2)),
        x,
        y - 0.06,
        0.022,
        None,
        font_renderer,
        0.3,
    )
    form.draw_payer(x, y)
    form.draw_serial_number(uniform(0.1, 0.4), uniform(0.8, 0.83))
    if rng.bernoulli(0.3):
        form.draw_text(f"({rng.digits(2)})", uniform(0.88, 0.94), uniform(0.82, 0.86), 0.025)
    form.draw_signature(amount_x, right_edge, uniform(0.76, 0.82))
    form.draw_code_line(uniform(0.03, 0.1), uniform(0.92, 0.96))


def draw_latin_layout(form: Form) -> None:
    """Draw the courtesy amount at the top right, then the legal amount, the payee and the date."""
    rng, uniform, content = form.rng, form.rng.uniform, form.content
    margin, right_edge, top = uniform(0.02, 0.05), uniform(0.95, 0.985), uniform(0.12, 0.2)
    amount_x, is_date_on_top = uniform(0.66, 0.78), content.country != "BR" and rng.bernoulli(0.6)
    form.draw_courtesy_amount(amount_x, right_edge, top)
    if is_date_on_top:
        form.draw_bank(margin, top - 0.04, uniform(0.035, 0.06), row_count=1)
        form.draw_date(uniform(0.4, 0.46), amount_x - 0.04, top, 0.5 * (content.country == "PT"))
    else:
        # A row of account details under small headings.
        x = margin
        while x < amount_x - 0.24:
            form.draw_text(
                content.sample_notice().split()[0], x, top - 0.075, 0.022, max_width=0.06
            )
            x = form.draw_text(rng.digits(rng.randint(1, 6)), x, top - 0.02, 0.032) + 0.04
        form.draw_serial_number(amount_x - 0.14, top - 0.02)
    y, row_spacing = top + uniform(0.09, 0.2 if is_date_on_top else 0.13), uniform(0.085, 0.11)
    start = form.draw_caption(content.sample_caption(Field.LEGAL_AMOUNT), margin, y)
    end = form.draw_caption(content.sample_notice()[:16], right_edge, y + row_spacing, True)
    form.draw_two_row_legal_amount((start, right_edge, y), (margin, end, y + row_spacing))
    y += 2 * row_spacing
    start = form.draw_caption(content.sample_caption(Field.PAYEE), margin, y)
    form.draw_rule(start, end, y)
    form.fill_field(Field.PAYEE, start, end, y)
    y += row_spacing
    if not is_date_on_top:
        form.draw_bank(margin, y, uniform(0.04, 0.07), row_count=2)
        form.draw_rule(0.42, right_edge, y)
        form.fill_field(Field.DATE, uniform(0.42, 0.62), right_edge, y)
    form.draw_signature(uniform(0.45, 0.65), right_edge, min(y + uniform(0.13, 0.18), 0.82))
    form.draw_payer(margin + uniform(0, 0.2), max(y + 0.12, 0.72))
    form.draw_code_line(uniform(0.03, 0.12), uniform(0.92, 0.96))


_LAYOUTS: dict[str, dict[Callable[[Form], None], float]] = {
    "US": {draw_personal_layout: 6, draw_business_layout: 4},
    "CA": {draw_personal_layout: 6, draw_business_layout: 4},
    "MX": {draw_personal_layout: 1},
    "BR": {draw_latin_layout: 1},
    "IT": {draw_latin_layout: 1},
    "FR": {draw_french_layout: 5, draw_latin_layout: 1},
    "NC": {draw_french_layout: 1},
    "DE": {draw_french_layout: 1},
    "BE": {draw_french_layout: 1, draw_latin_layout: 1},
    "PT": {draw_french_layout: 1, draw_latin_layout: 1},
}
"""The sampling weight of each layout, by country. The default is the Commonwealth layout."""


def sample_layout(rng: RandomSampler, country: str) -> tuple[Callable[[Form], None], float]:
    """Return one of the layouts of `country`, and a matching aspect ratio."""
    layout = rng.categorical(_LAYOUTS.get(country, {draw_commonwealth_layout: 1}))
    return layout, rng.uniform(2.1, 2.7) if layout is draw_business_layout else rng.uniform(
        1.95, 2.4
    )


def draw_layout(form: Form, layout: Callable[[Form], None]) -> None:
    """Draw `layout` on `form`, and add distractor text in the free space."""
    layout(form)
    for _ in range(
        form.rng.categorical({0: 3, 4: 3, 10: 2}) + 6 * (layout is draw_business_layout)
    ):
        form.draw_distractor()
