"""Generate images of the backs of checks, with or without an endorsement."""

import numpy as np
from PIL import Image

from tellerline_training.synthetic import paper, random_text
from tellerline_training.synthetic.assets import GeneratorAssets
from tellerline_training.synthetic.capture import simulate_capture
from tellerline_training.synthetic.font_renderer import FontRenderer
from tellerline_training.synthetic.handwriting_renderer import HandwritingRenderer
from tellerline_training.synthetic.labelled_page import LabelledPage
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.stocks import shrink_to_fit

_WIDTH, _HEIGHT = 540, 1200


def draw_back(rng: RandomSampler, assets: GeneratorAssets, is_endorsed: bool) -> Image.Image:
    """Draw the back of a check in landscape orientation, as a scanner outputs it."""
    page = LabelledPage(
        1 - rng.uniform(0, 0.6) * (1 - paper.draw_background(rng, _HEIGHT, _WIDTH, 30))
    )
    font_renderer, darkness = (
        FontRenderer(rng, rng.choice(assets.print_fonts)),
        rng.uniform(0.25, 0.9),
    )

    def draw_text(text: str, y: float, size: float, ink_darkness: float = darkness) -> None:
        page.draw_mask(
            shrink_to_fit(font_renderer.write(text, size), _WIDTH - 80),
            rng.uniform(25, 50),
            y,
            ink_darkness,
        )

    if rng.bernoulli(0.8):
        draw_text(
            rng.choice(["ENDORSE HERE", "Endorse check here X"]),
            rng.uniform(35, 60),
            rng.uniform(9, 15),
        )
        for y in np.linspace(110, 290, rng.randint(1, 4)):
            page.draw_rule(30, y, _WIDTH - 30, y + 2, darkness)
        draw_text(
            "DO NOT WRITE, STAMP OR SIGN BELOW THIS LINE",
            rng.uniform(300, 325),
            rng.uniform(8, 12),
        )
        if rng.bernoulli(0.4):
            draw_text("CHECK HERE IF MOBILE DEPOSIT", rng.uniform(230, 280), rng.uniform(8, 12))
    if rng.bernoulli(0.5):
        for y in np.arange(rng.uniform(900, 1080), 1170, rng.uniform(14, 20)):
            draw_text(
                " ".join(random_text.sample_phrase(rng, assets) for _ in range(4)),
                y,
                rng.uniform(7, 9),
                darkness,
            )
    for _ in range(rng.randint(0, 3)):
        draw_text(rng.digits(14), rng.uniform(400, 850), rng.uniform(14, 26), 0.85)
    if is_endorsed and rng.bernoulli(0.7):
        mask = HandwritingRenderer(rng, assets).sign(
            random_text.sample_person_name(rng, assets), rng.uniform(30, 55)
        )
        page.draw_mask(shrink_to_fit(mask, 440), 50, rng.uniform(95, 200), rng.uniform(0.6, 1))
    elif is_endorsed:
        top, size = rng.uniform(80, 130), rng.uniform(14, 22)
        rows = [
            "FOR DEPOSIT ONLY",
            random_text.sample_party_name(rng, assets, 1),
            rng.digits(10),
        ]
        for index, row in enumerate(rows):
            draw_text(row, top + 1.6 * size * index, size, rng.uniform(0.55, 0.95))
    return Image.fromarray(
        np.rot90(simulate_capture(rng, page.reflectance, 18), rng.choice([1, 3]))
    )
