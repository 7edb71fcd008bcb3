"""Measure each country: `python -m benchmarks.countries DATA [--checks N] [--country CODE]`.

Amounts are measured on generated checks, and CMC-7 code lines on real ones.
"""

import argparse
import json
import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.checks import Processor
from tellerline.checks.lines import Field
from tellerline.domain.countries import COUNTRIES
from tellerline.domain.money import format_cents
from tellerline_training.checks.page_samples import capture_check
from tellerline_training.evaluation.measures import Rate
from tellerline_training.synthetic.assets import GeneratorAssets, load_assets
from tellerline_training.synthetic.checks import draw_check
from tellerline_training.synthetic.sampling import RandomSampler

_AMOUNT_FIELDS = {Field.COURTESY_AMOUNT, Field.LEGAL_AMOUNT}


def generate_checks(
    assets: GeneratorAssets, country_code: str
) -> Iterator[tuple[Image.Image, str]]:
    """Yield scans of checks that state their amount in figures and in words, with that amount."""
    for index in count():
        rng = RandomSampler(f"countries {country_code} {index}")
        form = draw_check(rng, assets, 1200, country=country_code)
        if {line.field for line, _ in form.page.lines} >= _AMOUNT_FIELDS:
            yield Image.fromarray(capture_check(rng, form, 0)), format_cents(form.content.cents)


def measure_amounts(
    assets: GeneratorAssets, country_code: str, check_count: int, processor: Processor
) -> str:
    correct_count = accepted_count = wrong_count = 0
    for image, expected in islice(generate_checks(assets, country_code), check_count):
        check = processor.process({"path": None, "country": country_code}, image).check
        if check and check.amount:
            is_correct = check.amount.value == expected
            correct_count += is_correct
            accepted_count += is_correct and check.amount.accepted
            wrong_count += not is_correct and check.amount.accepted
    return (
        f"{country_code} (generated): top answer {Rate(correct_count, check_count)}, "
        f"right and accepted {Rate(accepted_count, check_count)}, wrong {wrong_count}"
    )


def measure_code_lines(directory: Path, processor: Processor) -> str:
    outcomes = []
    for label in map(json.loads, (directory / "labels.jsonl").read_text().splitlines()):
        if "micr" in label:
            check = processor.process(label | {"path": directory / label["file"]}).check
            text = check.micr.value if check and check.micr else ""
            outcomes.append(re.sub(r"\D", "", text) == label["micr"].replace(" ", ""))
    return f"real CMC-7 code lines, exact: {Rate(sum(outcomes), len(outcomes))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--checks", type=int, default=30, help="generated for each country")
    parser.add_argument("--country", action="append", choices=COUNTRIES)
    arguments = parser.parse_args()
    assets = load_assets(arguments.data, Path("runs/cache"))
    with TemporaryDirectory() as temporary_directory:
        processor = Processor(Path(temporary_directory))
        print(measure_code_lines(arguments.data / "checks-cmc7", processor))
        for country_code in arguments.country or COUNTRIES:
            print(measure_amounts(assets, country_code, arguments.checks, processor), flush=True)


if __name__ == "__main__":
    main()
