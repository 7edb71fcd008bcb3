"""Shared test inputs: the example images, and builders of images, models and recognizer output."""

import io
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import tellerline
from tellerline.checks.lines import ALPHABET
from tellerline.notes.currencies import load_currencies
from tellerline.registry.packages import BUNDLED_MODELS_DIRECTORY, Package
from tellerline_training.synthetic.letters import encode_cash_letter

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
HANDWRITTEN = EXAMPLES / "specimen-handwritten.jpg"
"""Check 1041 of the same account as `PRINTED`, for 142.75."""
MISMATCH = EXAMPLES / "specimen-mismatch.jpg"
"""A check whose figures say 950.00 and whose words say 250.00."""
NOTE = EXAMPLES / "specimen-note.jpg"
PHOTO = EXAMPLES / "specimen-photo.jpg"
PRINTED = EXAMPLES / "specimen-printed.tif"
"""Check 1044 of account 5501234567, from Pat Example to Northern Gas Company, for 2318.40."""
AS_OF = "2027-01-04"
PRIVATE_TEXTS = ("5501234567", "123456780", "Northern Gas", "Pat Example", "Maple Street")
"""Account numbers and names on the example checks, which must not appear in logs."""

DATA = ROOT.parent / "shared" / "data"
REAL_DATA_SKIP_REASON = "the real data is not here"
needs_real_data = pytest.mark.skipif(not DATA.is_dir(), reason=REAL_DATA_SKIP_REASON)


def encode_image(image, format="PNG", **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return data.getvalue()


def load_printed_check():
    return Image.fromarray(np.asarray(Image.open(PRINTED).convert("L"))).copy()


@cache
def read_printed_boxes():
    """Return the box of each field of `PRINTED`, by field name. The image is read only once."""
    with TemporaryDirectory() as home:
        (result,) = tellerline.process(PRINTED, as_of=AS_OF, home=Path(home))
    return {name: reading.box for name, reading in result.check.get_readings().items()}


def retype_fields(**texts):
    """Return the printed example check with each field in `texts` replaced by its value."""
    image, text_origins = (
        load_printed_check(),
        {
            "date": (790, 158),
            "payee": (180, 250),
            "courtesy_amount": (930, 250),
            "legal_amount": (70, 327),
        },
    )
    right_edges = {"date": 1050, "payee": 860, "courtesy_amount": 1145, "legal_amount": 1075}
    draw = ImageDraw.Draw(image)
    for field, text in texts.items():
        x, y = text_origins[field]
        draw.rectangle((x - 10, y - 45, right_edges[field], y - 5), 255)
        draw.text((x + 10, y - 12), text, 0, ImageFont.load_default(30), "ls")
    return image


def draw_typed_mismatch():
    """Return a check with the amounts of `MISMATCH`, typed so that every other field is certain."""
    return retype_fields(courtesy_amount="950.00", legal_amount="Two hundred fifty and 00/100")


def get_reason_codes(result):
    return [reason.code for reason in result.reasons]


def build_slots(*segments):
    """Return simulated recognizer output: one row of class probabilities per character.

    A string in `segments` gives its characters a probability of 1. A dict gives the probabilities
    of one character's alternatives, where "" is no character.
    """
    rows = []
    for segment in segments:
        for probabilities in (
            [segment] if isinstance(segment, dict) else [{char: 1.0} for char in segment]
        ):
            rows.append(np.full(len(ALPHABET), 1e-9))
            for char, probability in probabilities.items():
                rows[-1][ALPHABET.index(char or "\0")] = probability
    return np.array(rows).reshape(-1, len(ALPHABET))


def build_notes_model(threshold=None):
    """Return the bundled banknote model, with each acceptance limit set to `threshold`."""
    package = Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes")
    thresholds = package.manifest.thresholds
    limits = {
        name: [threshold] * 2 if threshold else bundled_limits
        for name, bundled_limits in thresholds["limits"].items()
    }
    changes = {"thresholds": thresholds | {"limits": limits}}
    return Package.build(package.manifest.model_copy(update=changes), package.files)


def draw_note(design):
    """Return an image of the banknote `design`, upscaled from the bundled model's template."""
    currency = load_currencies(Package.from_directory(BUNDLED_MODELS_DIRECTORY / "notes"))[
        design[:3]
    ]
    template = currency.get_template(currency.designs.index(design))
    grey, colours = (
        Image.fromarray(np.uint8(plane[0])).resize((576, 240), Image.Resampling.BICUBIC)
        for plane in (template.grayscale_images, template.colours)
    )
    return Image.merge("YCbCr", [grey, *colours.convert("YCbCr").split()[1:]]).convert("RGB")


def draw_play_money(design):
    """Return the design with play money's lettering over its title and both seals."""
    note = draw_note(design)
    draw = ImageDraw.Draw(note)
    for position in ((25, 65), (350, 20), (370, 120)):
        draw.text(position, "PLAY\nMONEY", "black", font_size=42, stroke_width=1)
    return note


def draw_back(endorsed):
    image = Image.new("L", (550, 1200), 255)
    draw = ImageDraw.Draw(image)
    draw.text((30, 30), "ENDORSE HERE", 0, ImageFont.load_default(14))
    for y in (130, 200, 270):
        draw.line((30, y, 520, y), 0, 2)
    draw.text(
        (30, 285), "DO NOT WRITE, STAMP OR SIGN BELOW THIS LINE", 0, ImageFont.load_default(12)
    )
    if endorsed:
        image.paste(load_printed_check().crop((660, 380, 1100, 440)).resize((480, 90)), (40, 60))
    return image.rotate(-90, expand=True)


def encode_group_4(image):
    """Return `image` as a bitonal TIFF with CCITT Group 4 compression, as in a cash letter."""
    return encode_image(image.convert("1", dither=0), "TIFF", compression="group4", dpi=(200, 200))


def build_cash_letter(*items, **letter_options):
    return b"".join(encode_cash_letter(items, **letter_options))
