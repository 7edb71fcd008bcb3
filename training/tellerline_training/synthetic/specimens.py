"""Generate the images in examples/.

Usage: `python -m tellerline_training.synthetic.specimens DATA_DIRECTORY OUTPUT_DIRECTORY`.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tellerline.checks.lines import ON_US, TRANSIT, Field
from tellerline.notes.currencies import load_currencies
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.synthetic import scenes
from tellerline_training.synthetic.assets import GeneratorAssets, load_assets
from tellerline_training.synthetic.check_content import CheckContent
from tellerline_training.synthetic.font_renderer import render_code_line
from tellerline_training.synthetic.form import Form
from tellerline_training.synthetic.sampling import RandomSampler


@dataclass(frozen=True)
class Specimen:
    """The seed and the field values of one example check."""

    seed: int
    is_handwritten: bool
    serial: str
    date: str
    payee: str
    courtesy_amount: str
    legal_amount: str


def _draw_check(specimen: Specimen, assets: GeneratorAssets) -> Image.Image:
    rng = RandomSampler(specimen.seed)
    content = CheckContent(rng, assets, "US", specimen.is_handwritten)
    form, font_renderer = Form(content, 1200, 2.18), content.sample_font_renderer()
    form.is_blank, form.omission_probability = False, 0
    form.page.reflectance[:] = 1 - 0.45 * (1 - form.page.reflectance)
    form.draw_text("Pat Example", 0.06, 0.13, 0.04, font_renderer=font_renderer)
    form.draw_text("12 Sample Street", 0.06, 0.185, 0.027, font_renderer=font_renderer)
    form.draw_text("Springfield, IL 62701", 0.06, 0.23, 0.027, font_renderer=font_renderer)
    form.draw_text(
        "SPECIMEN - NOT NEGOTIABLE", 0.39, 0.1, 0.028, font_renderer=font_renderer, max_width=0.32
    )
    form.draw_text(specimen.serial, 0.87, 0.13, 0.042, font_renderer=font_renderer)
    form.draw_text("$", 0.745, 0.44, 0.055, font_renderer=font_renderer)
    form.draw_text("Example National Bank", 0.06, 0.68, 0.033, font_renderer=font_renderer)
    rows = (
        (Field.DATE, form.draw_caption("Date", 0.58, 0.28), 0.87, 0.28, specimen.date),
        (
            Field.PAYEE,
            form.draw_caption("Pay to the\nOrder of", 0.05, 0.45),
            0.72,
            0.45,
            specimen.payee,
        ),
        (Field.COURTESY_AMOUNT, 0.78, 0.95, 0.45, specimen.courtesy_amount),
        (
            Field.LEGAL_AMOUNT,
            0.05,
            form.draw_caption("Dollars", 0.95, 0.59, is_right_aligned=True),
            0.59,
            specimen.legal_amount,
        ),
        (Field.MEMO, form.draw_caption("Memo", 0.05, 0.81), 0.45, 0.81, "Specimen"),
    )
    for field, left, right, y, markup in rows:
        form.draw_rule(left, right, y)
        form.fill_field(field, left, right, y, markup)
    form.draw_rule(0.55, 0.95, 0.81)
    form.page.draw_mask(
        content.handwriting_renderer.sign("P Example", 32),
        0.58 * form.width,
        0.79 * form.height,
        content.darkness,
    )
    line = f"{TRANSIT}123456780{TRANSIT} 5501234567{ON_US} {specimen.serial}"
    form.page.draw_mask(
        render_code_line(rng, assets, line, 23),
        0.06 * form.width,
        0.925 * form.height,
        0.95,
    )
    return Image.fromarray(np.clip(form.page.reflectance * 255, 0, 255).astype(np.uint8))


def _simulate_photo(check: Image.Image) -> Image.Image:
    rng = RandomSampler(3)
    background = (
        95 + 9 * rng.smooth_noise(1200, 1600, 300) + 5 * rng.white_noise(1200, 1600)
    ).astype(np.float32)
    scenes.composite_document(
        background,
        np.asarray(check),
        np.array([[190.0, 380], [1420, 250], [1490, 830], [220, 950]]),
    )
    return Image.fromarray(scenes.apply_exposure(rng, background))


def _draw_note(design: str) -> Image.Image:
    """Draw `design` from the note model's coarse template, so no real note image is shipped."""
    usd_model = load_currencies(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes"))["USD"]
    grey = (
        usd_model.get_template(usd_model.designs.index(design)).grayscale_images[0].astype(np.uint8)
    )
    note = ImageOps.autocontrast(Image.fromarray(grey).resize((705, 300), Image.Resampling.BICUBIC))
    ImageDraw.Draw(note).text((150, 222), "SPECIMEN", 0, ImageFont.load_default(22), "mm")
    return note


def write_specimens(assets: GeneratorAssets, output_directory: Path) -> None:
    """Write four example checks and one example note to `output_directory`."""

    def draw_specimen(*field_values: object) -> Image.Image:
        return _draw_check(Specimen(*field_values), assets)  # type: ignore[arg-type]

    def apply_tint(image: Image.Image, colour: str) -> Image.Image:
        return ImageOps.colorize(image, "#10142c", colour)

    output_directory.mkdir(parents=True, exist_ok=True)
    handwritten = draw_specimen(
        31,
        True,
        "1041",
        "12/28/2026",
        "Maple Street Market",
        "142.75",
        "One hundred forty-two and {75/100} ~",
    )
    apply_tint(handwritten, "#e6f1fb").save(
        output_directory / "specimen-handwritten.jpg", quality=85
    )
    mismatch = draw_specimen(
        30,
        True,
        "1042",
        "12/29/2026",
        "Harbor Light Books",
        "950.00",
        "Two hundred fifty and {00/100} ~",
    )
    apply_tint(mismatch, "#f3f7e8").save(output_directory / "specimen-mismatch.jpg", quality=85)
    photo = draw_specimen(
        33, True, "1043", "Dec 30, 2026", "Jordan Rivers", "60.00", "Sixty dollars and {00/100}"
    )
    apply_tint(_simulate_photo(photo), "#fff4e2").save(
        output_directory / "specimen-photo.jpg", quality=75
    )
    printed = draw_specimen(
        14,
        False,
        "1044",
        "12/31/2026",
        "Northern Gas Company",
        "**2,318.40",
        "Two Thousand Three Hundred Eighteen and 40/100",
    )
    printed.point(lambda level: 255 * (level > 150)).convert("1").save(
        output_directory / "specimen-printed.tif", compression="group4", dpi=(200, 200)
    )
    apply_tint(_draw_note("USD_5_2006_front"), "#f4f4e6").save(
        output_directory / "specimen-note.jpg", quality=85
    )


if __name__ == "__main__":
    write_specimens(load_assets(Path(sys.argv[1]), Path("runs/cache")), Path(sys.argv[2]))
