"""Generate the synthetic line sets that fine-tuning uses to limit catastrophic forgetting.

rehearsal.npz is replayed during training, and examination.npz is the test set. Usage: `python -m
tellerline_training.site.general DATA`.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from PIL import Image

from tellerline.checks.lines import LINE_HEIGHT, Field
from tellerline.images.geometry import make_rectangle, measure_sides, warp_quad
from tellerline_training.site.keyed import KeyedLine, normalize_keyed_text, serialize_lines
from tellerline_training.synthetic.assets import GeneratorAssets, load_assets
from tellerline_training.synthetic.capture import simulate_capture
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.strips import STRIP_TEXT_HEIGHT, draw_strip

_FIELD_WEIGHTS = {
    Field.COURTESY_AMOUNT: 40,
    Field.DATE: 18,
    Field.PAYEE: 17,
    Field.LEGAL_AMOUNT: 10,
}
_FIELD_WEIGHTS |= {Field.MICR: 7, Field.PAYER_NAME: 2, Field.PAYER_ADDRESS: 3, Field.NUMBER: 3}
_LINE_COUNTS, _MARGIN, _WEBP_QUALITY = {"rehearsal": 2400, "examination": 500}, 4, 55


def _generate_lines(rng: RandomSampler, assets: GeneratorAssets) -> Iterator[KeyedLine]:
    while True:
        page = draw_strip(rng, assets, rng.categorical(_FIELD_WEIGHTS)).page
        image = Image.fromarray(simulate_capture(rng, page.reflectance, STRIP_TEXT_HEIGHT))
        for line, text in page.lines:
            width, height = measure_sides(line.to_quad())
            crop_size = round(width / height * LINE_HEIGHT), LINE_HEIGHT
            extra_margin = _MARGIN / LINE_HEIGHT * height / line.height
            padded_quad = line.to_quad(*(margin + extra_margin for margin in (0.4, 0.12) * 2))
            crop = warp_quad(
                image, padded_quad, (crop_size[0] + 2 * _MARGIN, crop_size[1] + 2 * _MARGIN)
            )
            yield KeyedLine(
                "0",
                line.field,
                (normalize_keyed_text(line.field, text),),
                crop,
                make_rectangle(0, 0, *crop_size) + _MARGIN,
            )


if __name__ == "__main__":
    all_assets = load_assets(Path(sys.argv[1]), Path("runs/cache"))
    # The dictionary has offensive words, so the shipped images use surnames instead.
    safe_assets = replace(all_assets, words=[name.lower() for name in all_assets.surnames[:2000]])
    for name, count in _LINE_COUNTS.items():
        samples = list(islice(_generate_lines(RandomSampler(name), safe_assets), count))
        Path(__file__).with_name(f"{name}.npz").write_bytes(serialize_lines(samples, _WEBP_QUALITY))
