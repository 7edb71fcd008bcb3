"""Simulate the people who write checks, and the filling in, alteration and capture of a check."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from tellerline.checks.layout import PAGE_SIZE, Layout
from tellerline.checks.lines import Field, Line
from tellerline.fraud.ink_maps import get_quad_slices
from tellerline.images.geometry import Floats, compute_homography, make_rectangle
from tellerline_training.synthetic import scenes
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.capture import simulate_capture, simulate_photocopy
from tellerline_training.synthetic.check_content import apply_case_style
from tellerline_training.synthetic.font_renderer import FontRenderer
from tellerline_training.synthetic.handwriting_renderer import HandwritingRenderer
from tellerline_training.synthetic.labelled_page import LabelledPage
from tellerline_training.synthetic.real_writing import NgramIndex, RealWritingRenderer
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.splicing import SPLICE_METHODS, splice_patch
from tellerline_training.synthetic.stocks import STOCK_WIDTH, Stock, shrink_to_fit
from tellerline_training.synthetic.text_masks import Pixels, TextMask, TextRenderer, render_markup

Strokes = list[Floats]
_PHOTO_SIZE = 1500, 1100


@dataclass(frozen=True)
class WritingTool:
    """The pen or printer that fills in one check, with its ink and its user's habits."""

    renderer: TextRenderer
    darkness: float
    colour: tuple[float, float]
    """The ink's blue and green transmittance, relative to black ink."""
    is_uppercase: bool
    signature_scale: float = 0.85
    """The signature's size, as a fraction of the available space."""
    date_format_seed: int = 0
    """The seed that selects the date format."""

    @property
    def is_pen(self) -> bool:
        return not isinstance(self.renderer, FontRenderer)


def perturb_signature(rng: RandomSampler, strokes: Strokes, strength: float) -> Strokes:
    """Return another instance of a signature: a random affine transform plus local distortion."""
    transform = np.eye(2) + strength * rng.white_noise(2, 2) * [[1.5, 0.6], [1.5, 1.5]]
    frequencies, (phases, amplitudes) = (
        rng.white_noise(2, 8) * np.geomspace(0.7, 5, 8),
        rng.white_noise(2, 8),
    )
    displacements = (
        np.sin(stroke @ frequencies + 3 * phases) * amplitudes * np.geomspace(1.3, 0.5, 8)
        for stroke in strokes
    )
    return [
        stroke @ transform
        + strength * (displacement.reshape(-1, 4, 2).sum(axis=1) + 0.5 * rng.white_noise(1, 2))
        for stroke, displacement in zip(strokes, displacements, strict=True)
    ]


class Person:
    """A simulated writer, with fixed handwriting, a signature, and optionally a printer."""

    def __init__(
        self,
        rng: RandomSampler,
        assets: GeneratorAssets,
        name: str,
        uses_printer: bool,
        real_writer: NgramIndex | None = None,
    ) -> None:
        """Sample a person. With `real_writer`, text is assembled from that writer's characters."""
        self._rng, self._handwriting_renderer = (
            rng,
            HandwritingRenderer(rng, assets, is_consistent=True),
        )
        self._font_renderer = (
            FontRenderer(rng, rng.choice(assets.print_fonts)) if uses_printer else None
        )
        self._real_writing_renderer = (
            RealWritingRenderer(rng, assets.real_lines, self._handwriting_renderer, real_writer)
            if real_writer and assets.real_lines
            else None
        )
        self._is_uppercase = rng.bernoulli(0.5 if uses_printer else 0.15 * (not real_writer))
        self._signature_scale, self._date_format_seed = (
            rng.log_uniform(0.6, 0.95),
            rng.getrandbits(32),
        )
        self.base_signature, self._signature_variation = (
            self._handwriting_renderer.make_signature_strokes(name),
            rng.log_uniform(0.03, 0.07),
        )

    def sample_pen(self) -> WritingTool:
        """Return this person's handwriting with a random ink and slightly varied habits."""
        rng = self._rng
        blueness = rng.categorical({rng.uniform(0.35, 1): 1, rng.gauss(0, 0.06): 1})
        colour = blueness, rng.gauss(0, 0.015 + 0.08 * abs(blueness))
        is_uppercase = self._is_uppercase != rng.bernoulli(0.04 * (not self._real_writing_renderer))
        size = self._signature_scale * rng.log_uniform(0.89, 1.12)
        date_format_seed = self._date_format_seed if rng.bernoulli(0.75) else rng.getrandbits(32)
        return WritingTool(
            self._handwriting_renderer.sample_variation(),
            rng.uniform(0.62, 1),
            colour,
            is_uppercase,
            size,
            date_format_seed,
        )

    def sample_tool(self) -> WritingTool:
        """Return the tool that fills in one check: this person's printer if any, or else a pen."""
        if self._font_renderer is None:
            pen = self.sample_pen()
            return replace(pen, renderer=self._real_writing_renderer or pen.renderer)
        return WritingTool(
            self._font_renderer,
            self._rng.uniform(0.8, 1),
            (0, 0),
            self._is_uppercase,
            date_format_seed=self._date_format_seed,
        )

    def sample_signature(self) -> Strokes:
        return perturb_signature(self._rng, self.base_signature, self._signature_variation)


class CheckCanvas:
    """One check that is being filled in, on a copy of the blank `stock`."""

    def __init__(self, rng: RandomSampler, stock: Stock, page: LabelledPage) -> None:
        self._rng, self._stock, self._page = rng, stock, page
        self._colour_layers = [LabelledPage(np.ones_like(page.reflectance)) for _ in range(2)]
        """The ink's blue and green components, which are added to a grey capture."""
        self._entry_lines: dict[Field, Line] = {}

    def copy(self) -> "CheckCanvas":
        return CheckCanvas(self._rng, self._stock, LabelledPage(self._page.reflectance.copy()))

    def _render_markup(self, markup: str, tool: WritingTool, size_factor: float = 1.0) -> TextMask:
        size_variation = 0.1 * tool.is_pen
        size = (
            self._stock.writing_size
            * size_factor
            * self._rng.uniform(1 - size_variation, 1 + size_variation)
        )
        return render_markup(
            self._rng, tool.renderer, apply_case_style(markup, tool.is_uppercase), size
        )

    def _draw_masks(
        self, pieces: list[tuple[TextMask, WritingTool]], field: Field, baseline_offset: float
    ) -> None:
        """Draw `pieces` from left to right, scaled down to fit the writing line of `field`."""
        rng, (left, right, y) = self._rng, self._stock.field_positions[field][0]
        max_width, baseline = (
            (right - left - 0.01) * STOCK_WIDTH,
            y * self._page.height - baseline_offset,
        )
        scale = min(1, max_width / sum(mask.width + 4 for mask, _ in pieces))
        masks = [mask.resize(scale, scale**0.6) for mask, _ in pieces]
        free_width = max_width - sum(mask.width for mask in masks)
        x = left * STOCK_WIDTH + min(
            free_width * rng.uniform(0.05, 0.9), STOCK_WIDTH * rng.log_uniform(0.004, 0.2)
        )
        start_x = x
        for mask, (_, tool) in zip(masks, pieces, strict=True):
            # From line to line, a pen's darkness varies slightly and its colour varies less.
            darkness = min(1, tool.darkness * (1 + rng.gauss(0, 0.025) * tool.is_pen))
            self._page.draw_mask(mask, x, baseline, darkness)
            for layer, colour_level, noise_sigma in zip(
                self._colour_layers, tool.colour, (0.008, 0.003), strict=True
            ):
                layer.draw_mask(
                    mask,
                    x,
                    baseline,
                    darkness * rng.gauss(colour_level, noise_sigma + 0.02 * abs(colour_level)),
                )
            x += mask.width + 4
        top = baseline - max(mask.baseline for mask in masks)
        bottom = baseline + max(mask.height - mask.baseline for mask in masks)
        centre_y = (top + bottom) / 2
        self._entry_lines[field] = Line(field, start_x, x, centre_y, centre_y, bottom - top)

    def write(self, field: Field, parts: list[tuple[str, WritingTool]]) -> None:
        """Write `parts`, each (markup, tool), in `field`, at a smaller size if they do not fit."""
        position = self._stock.field_positions[field][0]
        pieces = [(self._render_markup(markup, tool), tool) for markup, tool in parts]
        if (
            fit_scale := (position[1] - position[0])
            * STOCK_WIDTH
            / sum(mask.width for mask, _ in pieces)
        ) < 0.92:
            pieces = [
                (self._render_markup(markup, tool, max(fit_scale, 0.55)), tool)
                for markup, tool in parts
            ]
        self._draw_masks(pieces, field, self._stock.writing_size * self._rng.uniform(-0.05, 0.4))

    def sign(self, strokes: Strokes, tool: WritingTool) -> None:
        """Draw the signature `strokes` on the signature line with `tool`."""
        assert isinstance(tool.renderer, HandwritingRenderer)
        rng, height, position = (
            self._rng,
            self._page.height,
            self._stock.field_positions[Field.SIGNATURE][0],
        )
        # A long name is compressed horizontally, since a smaller size would merge its strokes.
        max_size = np.array([1.6 * (position[1] - position[0]) * STOCK_WIDTH, 0.25 * height])
        max_text_size = min(0.11 * height, *(max_size / np.ptp(np.concatenate(strokes), axis=0)))
        mask = tool.renderer.render_strokes(strokes, max_text_size * tool.signature_scale, 0)
        self._draw_masks([(mask, tool)], Field.SIGNATURE, height * rng.uniform(-0.01, 0.04))

    def erase_chemically(self, field: Field, markup: str, tool: WritingTool) -> None:
        """Simulate chemical erasure: a faint residue of `markup`, and bleached or stained paper."""
        rng, (left, right, y), reflectance = (
            self._rng,
            self._stock.field_positions[field][0],
            self._page.reflectance,
        )
        baseline = y * self._page.height
        patch = np.zeros((len(reflectance) // 4 + 1, STOCK_WIDTH // 4), np.float32)
        top, bottom = (
            round((baseline + offset * self._stock.writing_size) / 4) for offset in (-1.5, 0.4)
        )
        patch[
            max(top, 0) : bottom, round(left * STOCK_WIDTH / 4) : round(right * STOCK_WIDTH / 4)
        ] = 1
        solvent_mask = cv2.resize(cv2.GaussianBlur(patch, (0, 0), 2), reflectance.shape[::-1])
        bleach = rng.categorical({0.0: 3, rng.uniform(0.1, 0.6): 5, -rng.uniform(0.02, 0.1): 2})
        reflectance += solvent_mask * bleach * (1 - reflectance if bleach > 0 else reflectance)
        residue = shrink_to_fit(self._render_markup(markup, tool), (right - left) * STOCK_WIDTH)
        self._page.draw_mask(residue, left * STOCK_WIDTH + 10, baseline - 4, rng.uniform(0, 0.12))

    def _capture_pixels(self, seed: int, is_photocopy: bool) -> Pixels:
        """Return a grey or RGB capture. Equal `seed` values give the same device and lighting."""
        rng, reflectance = RandomSampler(seed), self._page.reflectance
        if is_photocopy:
            return simulate_photocopy(rng, reflectance, len(reflectance) * 0.036, 10)
        grey = simulate_capture(rng, reflectance, len(reflectance) * 0.036)
        if len(np.unique(grey[::16, ::16])) <= 2 or rng.bernoulli(0.35):
            return grey
        blue, green = (cv2.blur(1 - layer.reflectance, (3, 3)) for layer in self._colour_layers)
        paper_level = float(np.median(grey[::16, ::16]))
        offsets = -0.12 * blue, green - 0.05 * blue, 0.55 * blue
        planes = [
            cv2.addWeighted(grey, rng.gauss(0.97, 0.04), offset, paper_level, 0, dtype=cv2.CV_8U)
            for offset in offsets
        ]
        return np.asarray(cv2.merge(planes))

    def _paste_entries(self, pixels: Pixels, donor: "CheckCanvas", donor_pixels: Pixels) -> Pixels:
        """Return `pixels` with each field written on `donor` pasted from `donor_pixels`."""
        rng, is_grey = self._rng, pixels.ndim == 2
        pixels, donor_pixels = (
            np.array(Image.fromarray(array).convert("L" if is_grey else "RGB").convert("RGB"))
            for array in (pixels, donor_pixels)
        )
        method = rng.choice(list(SPLICE_METHODS.values()))
        gains = 1 + rng.log_uniform(0.003, 0.04) * (
            rng.gauss(0, 1) + 0.4 * rng.white_noise(1, 3)[0] * (not is_grey)
        )
        for field, donor_line in donor._entry_lines.items():
            # Two captures are never exactly aligned, so the donor's printed lines are offset.
            offset = round(rng.gauss(0, rng.log_uniform(2, 8)))
            line = donor._entry_lines[field] = donor_line.transform(1, 1, 0, offset)
            margins = [rng.log_uniform(0.1, limit) for limit in (2, 0.4, 2, 0.4)]
            # The patch must also cover the host's own entry.
            quads = [
                field_line.to_quad(*margins) for field_line in (line, self._entry_lines[field])
            ]
            rows, columns = get_quad_slices(np.vstack(quads))
            shift = np.array([[1, 0, rng.gauss(0, 3)], [0, 1, rng.gauss(0, 0.5)]])
            source = np.roll(donor_pixels[:, columns], offset, axis=0)[rows]
            patch = cv2.warpAffine(
                source, shift, source.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
            )
            splice_patch(
                pixels[rows, columns], (patch * gains).clip(0, 255).astype(np.uint8), method
            )
        return pixels[..., 0].copy() if is_grey else pixels

    def capture_image(
        self, is_photocopy: bool, donor: "CheckCanvas | None" = None
    ) -> tuple[Image.Image, Layout]:
        """Return a simulated capture, with the entries of `donor` pasted in, and its true layout.

        Genuine and fraudulent checks use the same distribution of captures.
        """
        rng, (height, width) = self._rng, self._page.reflectance.shape
        pixels = self._capture_pixels(seed := rng.getrandbits(32), is_photocopy)
        if donor:
            donor_seed = seed if rng.bernoulli(0.7) else rng.getrandbits(32)
            pixels = self._paste_entries(
                pixels, donor, donor._capture_pixels(donor_seed, is_photocopy)
            )
        size, outline = (width, height), scenes.sample_scan_outline(rng, width, height, 0.03)
        if rng.bernoulli(0.2):
            size, outline = (
                _PHOTO_SIZE,
                scenes.sample_photo_outline(rng, width / height, *_PHOTO_SIZE),
            )
        background = (rng.categorical({255.0: 1, rng.uniform(0, 120): 2}),) * 3
        matrix = compute_homography(make_rectangle(0, 0, width, height), outline)
        image = Image.fromarray(cv2.warpPerspective(pixels, matrix, size, borderValue=background))
        lines = {
            field: [line.transform(PAGE_SIZE[0] / width, PAGE_SIZE[1] / height, 0, 0)]
            for field, line in (self._entry_lines | (donor._entry_lines if donor else {})).items()
        }
        return image, Layout(
            outline=outline.tolist(), lines=lines, detection_scores={}, field_masses={}
        )
