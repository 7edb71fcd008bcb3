"""Load the generator's assets (fonts, glyphs and names) from a data directory and the system."""

import csv
import string
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import svgelements
from joblib import Memory
from numpy.typing import NDArray
from PIL import Image, ImageFont, ImageOps

from tellerline.checks.lines import ALPHABET
from tellerline_training import name_lists
from tellerline_training.synthetic import glyphs
from tellerline_training.synthetic.glyphs import Glyphs
from tellerline_training.synthetic.real_writing import RealLines

SYSTEM_FONTS = Path("/usr/share/fonts")
_HANDWRITING_FONT_PATTERNS = (
    "*/bwht/*",
    "*/breip/Breip.ttf",
    "*/ecolier-court/*",
    "*/fifthhorseman/dkg.ttf",
    "*/rufscript/*",
    "*/sjfonts/*",
)
_PRINT_FONT_PATTERNS = (
    *["*/liberation/*"] * 4,
    *["*/urw-base35/Nimbus*"] * 2,
    "*/urw-base35/[CPU]*",
    "*/urw-base35/Z003*",
    "*/dejavu/DejaVuS*",
    "*/crosextra/*",
    "*/freefont/*",
    "*/open-sans/*",
    "*/lato/Lato-[BMRS]*",
    "*/ebgaramond/EBGaramond12-[RI][et]*",
    *["*/ocr-a/OCRA.ttf", "*/ocr-b/OCRB.otf"] * 3,
)
"""Glob patterns under SYSTEM_FONTS. A repeated pattern is sampled more often."""
E13B_HEIGHT = 84
"""The height in pixels of a rendered glyph of E-13B, the North American MICR font."""
Item = TypeVar("Item")


@dataclass(frozen=True)
class GeneratorAssets:
    """The fonts, glyphs, names, words and pictures from which synthetic checks are generated.

    `load_assets` loads them once, and each drawing function samples from them.
    """

    handwriting_fonts: list[Path]
    """Fonts that imitate handwriting."""
    print_fonts: list[Path]
    monospace_fonts: list[Path]
    code_fonts: dict[str, Path]
    """The code line fonts other than E-13B, by name."""
    devanagari_font: Path
    """The font of the Hindi captions on Indian checks."""
    e13b_bitmaps: dict[str, NDArray[np.uint8]]
    """The bitmap of each E-13B character."""
    traced_fonts: list[Glyphs]
    """The glyphs of each handwriting font, converted to pen paths."""
    digit_writers: list[Glyphs]
    """The traced digits of each MNIST writer."""
    pen_characters: Glyphs
    """Glyphs traced from photographs of handwritten characters."""
    block_glyphs: Glyphs
    """The unjoined letter forms of allographs.txt."""
    cursive_glyphs: Glyphs
    """The forms of allographs.txt, with cursive ones replacing block ones."""
    first_names: list[str]
    surnames: list[str]
    local_names: dict[str, list[str]]
    """First names and surnames, by country code."""
    world_names: list[str]
    """Words from people's names in many languages, taken from the OFAC sanctions list."""
    business_names: list[str]
    """Names of real businesses and organizations."""
    words: list[str]
    """English dictionary words."""
    pictures: list[NDArray[np.uint8]]
    """Grey banknote images, used as engraved backgrounds and as negative samples."""
    real_lines: RealLines | None = None
    """Images of real handwritten lines. Only the training jobs that use them set this."""

    def select_split(self, is_validation: bool) -> "GeneratorAssets":
        """Return the validation split (a quarter of fonts and writers) or the training split."""

        def filter_by_split(members: list[Item], key: Callable[[Item], object] = id) -> list[Item]:
            group_indices = {
                name: index for index, name in enumerate(dict.fromkeys(map(key, members)))
            }
            return [
                member
                for member in members
                if (group_indices[key(member)] % 4 == 0) == is_validation
            ]

        return replace(
            self,
            handwriting_fonts=filter_by_split(self.handwriting_fonts),
            traced_fonts=filter_by_split(self.traced_fonts),
            digit_writers=filter_by_split(self.digit_writers),
            print_fonts=filter_by_split(self.print_fonts, lambda font: font.stem.split("-")[0]),
        )


def _find_system_fonts(*patterns: str) -> list[Path]:
    fonts = []
    for pattern in patterns:
        matches = sorted(
            path for path in SYSTEM_FONTS.glob(pattern) if path.suffix in (".ttf", ".otf")
        )
        if not matches:
            raise FileNotFoundError(
                f"No font matches {SYSTEM_FONTS / pattern}: install those in docs/training.md."
            )
        fonts += matches
    return fonts


def _render_e13b_glyph(path: Path) -> NDArray[np.uint8]:
    """Render the SVG glyph at `path` as an alpha mask, right-aligned in its character cell."""
    svg = svgelements.SVG.parse(str(path))
    width, height = svg.viewbox.width, svg.viewbox.height
    offset = np.array([9.0 - 1.2 - width, (8.42 - height) / 2])
    cell = np.zeros((E13B_HEIGHT, 90), np.uint8)
    for shape in svg.elements():
        if isinstance(shape, svgelements.Shape):
            outlines = [
                np.concatenate(
                    [segment.npoint(np.linspace(0, 1, 6)) for segment in list(subpath)[1:]]
                )
                for subpath in svgelements.Path(shape).as_subpaths()
            ]
            scaled = [(points * width / svg.width + offset) * 10 for points in outlines]
            cv2.fillPoly(cell, [points.round().astype(np.int32) for points in scaled], 255)
    return cell


def _is_monospace(path: Path) -> bool:
    font = ImageFont.truetype(path, 20)
    return font.getlength("i") == font.getlength("M")


def _load_thumbnail(path: Path) -> NDArray[np.uint8]:
    return np.asarray(ImageOps.contain(Image.open(path).convert("L"), (420, 420)))


def _build_assets(data_directory: Path, allographs: str) -> GeneratorAssets:
    """Load and trace every asset. `allographs` is the text of allographs.txt."""
    handwriting_fonts = sorted(
        (data_directory / "fonts/handwriting").glob("*.ttf")
    ) + _find_system_fonts(*_HANDWRITING_FONT_PATTERNS)
    print_fonts = _find_system_fonts(*_PRINT_FONT_PATTERNS) + sorted(
        (data_directory / "fonts/print").glob("*.ttf")
    )
    # The other half of the foreign notes is reserved for evaluation.
    notes = (
        sorted(data_directory.glob("notes/foreign/*"))[::2]
        + sorted(data_directory.glob("notes/*/train/*/*"))[::30]
    )
    with (data_directory / "names/nests.tsv").open(encoding="utf-8") as table:
        name_rows = [
            row
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
            if row["split"] == "train" and row["source"] != "canlobby"
            if set(row["name"]) <= set(ALPHABET) and len(row["name"]) <= 34
        ]
    people = [row["name"] for row in name_rows if row["source"] == "ofac-person"]
    world_names = {word.strip(",.").title() for name in people for word in name.split()}
    words = Path("/usr/share/dict/words").read_text().split()
    return GeneratorAssets(
        handwriting_fonts=[
            font for font in handwriting_fonts if not font.stem.startswith("BecauseWe")
        ],
        print_fonts=print_fonts,
        monospace_fonts=list(filter(_is_monospace, print_fonts)),
        code_fonts={
            "CMC-7": data_directory / "fonts/cmc7/Cmc7.ttf",
            "OCR-A": _find_system_fonts("*/ocr-a/OCRA.ttf")[0],
            "OCR-B": _find_system_fonts("*/ocr-b/OCRB.otf")[0],
        },
        devanagari_font=_find_system_fonts("*/lohit-devanagari/*")[0],
        e13b_bitmaps={
            chr(int(path.stem[1:], 16)): _render_e13b_glyph(path)
            for path in (data_directory / "fonts/e13b").glob("*.svg")
        },
        traced_fonts=[glyphs.trace_font(font) for font in handwriting_fonts],
        digit_writers=glyphs.trace_mnist_writers(data_directory / "fields/mnist"),
        pen_characters=glyphs.trace_pen_characters(data_directory / "fields/characters.zip"),
        block_glyphs=glyphs.parse_allographs(allographs, is_cursive=False),
        cursive_glyphs=glyphs.parse_allographs(allographs, is_cursive=True),
        first_names=name_lists.read_first_names(data_directory / "names"),
        surnames=name_lists.read_surnames(data_directory / "names"),
        local_names={
            country: [name for name in names if set(name) <= set(ALPHABET)]
            for country, names in name_lists.load_local_names().items()
        },
        world_names=sorted(name for name in world_names if name.isalpha() and len(name) < 13),
        business_names=[row["name"] for row in name_rows if row["source"] != "ofac-person"],
        words=[
            word for word in words if set(word) <= set(string.ascii_letters) and 1 < len(word) < 10
        ],
        pictures=[_load_thumbnail(path) for path in notes],
    )


def load_assets(data_directory: Path, cache_directory: Path) -> GeneratorAssets:
    """Load the assets. Tracing takes a minute, so the result is cached in `cache_directory`."""
    allographs = Path(__file__).with_name("allographs.txt").read_text()
    assets: GeneratorAssets = Memory(cache_directory, verbose=0).cache(_build_assets)(
        data_directory.resolve(), allographs
    )
    return assets
