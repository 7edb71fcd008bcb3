"""Generate whole checks, with a label for every line of text."""

from dataclasses import replace

import cv2
import numpy as np

from tellerline.checks.lines import AMOUNT, TRANSIT, Field
from tellerline_training.synthetic import amounts, overprints, paper, stock_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.check_content import COUNTRY_WEIGHTS, CheckContent
from tellerline_training.synthetic.font_renderer import render_code_line
from tellerline_training.synthetic.form import Form
from tellerline_training.synthetic.free_layout import draw_free_layout
from tellerline_training.synthetic.labelled_page import LabelledPage
from tellerline_training.synthetic.layouts import draw_business_layout, draw_layout, sample_layout
from tellerline_training.synthetic.sampling import RandomSampler

_SUBSTITUTE_LEGEND = (
    "This is a LEGAL COPY of|your check. You can use it|the same way you would|"
    "use the original check."
)


def _convert_to_substitute(form: Form) -> None:
    """Replace `form.page` with a substitute check: a reduced copy above a new code line."""
    rng, original = form.rng, form.page
    scale = rng.uniform(0.64, 0.76)
    x, y = form.width * (rng.uniform(0.97, 0.99) - scale), form.height * rng.uniform(0.02, 0.08)
    reduced = cv2.resize(
        original.reflectance, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    form.page = LabelledPage(np.ones_like(original.reflectance))
    form.page.multiply(
        np.minimum(reduced / np.median(reduced[::4, ::4]), 1).astype(np.float32), x, y
    )
    form.draw_frame(
        x / form.width, y / form.height, x / form.width + scale, y / form.height + scale
    )
    font_renderer, size = form.content.sample_font_renderer(), rng.uniform(0.022, 0.034)
    rows = [f"*{rng.digits(9)}*", f"{form.content.issue_date:%m/%d/%Y}", rng.digits(10), ""]
    for index, row in enumerate([*rows, *_SUBSTITUTE_LEGEND.split("|")]):
        if row:
            form.draw_text(
                row, 0.02, 0.06 + index * size * 1.6, size, Field.TEXT, font_renderer, 0.19
            )
    for line, text in original.lines:
        if line.field is Field.MICR:
            code = text.split(AMOUNT)[0].strip().replace(TRANSIT, f"4{TRANSIT}", 1)
            code += f" {AMOUNT}{form.content.cents:010}{AMOUNT}"
            mask = render_code_line(rng, form.content.assets, code, form.width * 0.0138)
            left = max(form.width * rng.uniform(0.9, 0.97) - mask.width, 5)
            form.page.draw_mask(
                mask, left, form.height * rng.uniform(0.9, 0.96), 1, label=(line.field, code)
            )
            line = replace(line, field=Field.TEXT)
        form.page.lines.append((line.transform(scale, scale, x, y), text))


def _add_overprints(form: Form) -> None:
    """Randomly add annotations, stamps, strike-outs and occlusions to `form.page`."""
    rng, page = form.rng, form.page
    if rng.bernoulli(0.08):
        overprints.add_annotation(form.content, page)
    for _ in range(rng.categorical({0: 62, 1: 35, 2: 3})):
        overprints.add_stamp(form.content, page, is_voiding=rng.bernoulli(0.62))
    for line, _ in page.lines:
        if line.field is Field.PAYEE and rng.bernoulli(0.2):
            overprints.strike_out(form.content, page, line)
        elif line.field in (Field.MICR, Field.COURTESY_AMOUNT) and rng.bernoulli(0.03):
            left = rng.uniform(line.left - line.height, line.right - line.height)
            right = left + line.height * rng.uniform(1, 4)
            overprints.add_occlusion(rng, page, left, right, line.interpolate_y(left), line.height)
            page.is_occluded = True


def draw_check(
    rng: RandomSampler,
    assets: GeneratorAssets,
    width: int,
    has_mismatch: bool = False,
    is_printed: bool = False,
    with_overprints: bool = False,
    country: str | None = None,
) -> Form:
    """Draw a check that is `width` pixels wide.

    With `has_mismatch`, the amount in words differs from the amount in digits. `is_printed` gives a
    machine-printed check, by default from the US. `with_overprints` adds stamps, strike-outs and
    occlusions to some checks.
    """
    is_free_layout = rng.bernoulli(0.42)
    country_weights = COUNTRY_WEIGHTS | {"US": 140, "IN": 0} if is_free_layout else COUNTRY_WEIGHTS
    country = country or ("US" if is_printed else rng.categorical(country_weights))
    layout, aspect = sample_layout(rng, country)
    is_handwritten = not is_printed and rng.bernoulli(
        0.2 if is_free_layout or layout is draw_business_layout else 0.72
    )
    content = CheckContent(rng, assets, country, is_handwritten)
    if has_mismatch:
        content.legal_cents = amounts.perturb_amount(rng, content.cents)
    form = Form(content, width, rng.uniform(1.95, 2.8) if is_free_layout else aspect)
    form.signature_waivers = stock_text.SIGNATURE_WAIVERS * with_overprints
    if rng.bernoulli(0.15):
        form.page.reflectance[:] = 1
    elif rng.bernoulli(0.25):
        paper.add_picture(rng, form.page.reflectance, assets.pictures)
    if rng.bernoulli(0.15):
        # A large, pale logo or seal behind the entries.
        logo_height = round(form.height * rng.uniform(0.25, 0.7))
        logo = paper.draw_logo(
            rng, logo_height, round(logo_height * rng.uniform(0.8, 1.6))
        ) ** rng.uniform(0.15, 0.7)
        form.page.multiply(
            logo, form.width * rng.uniform(0.1, 0.7), (form.height - logo_height) * rng.random()
        )
    if is_free_layout:
        form.entry_size *= rng.uniform(0.78, 1.05)
        draw_free_layout(form)
    else:
        draw_layout(form, layout)
    if country == "US" and rng.bernoulli(0.04):
        _convert_to_substitute(form)
    elif rng.bernoulli(0.03):
        form.draw_watermark()
    if with_overprints:
        _add_overprints(form)
    return form
