"""The benchmarks' inputs: real checks and notes, and large generated files."""

import json
import random
import string
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

from benchmarks.scale import fill_ledger
from tellerline_training.evaluation.labels import LabelledImage, load_labelled_checks
from tellerline_training.synthetic.letters import CashLetterItem, encode_cash_letter

_GENERATED_COUNT, _CACHE_DIRECTORY = 1000, Path("runs/cache")


def _generate_checks(data_directory: Path, directory: Path) -> None:
    """Write generated US checks to `directory` as bitonal TIFFs, with their records.json."""
    from tellerline_training.checks.calibration import get_expected_values
    from tellerline_training.synthetic.assets import load_assets
    from tellerline_training.synthetic.backs import draw_back
    from tellerline_training.synthetic.checks import draw_check
    from tellerline_training.synthetic.sampling import RandomSampler

    rng, assets, records = RandomSampler("speed"), load_assets(data_directory, _CACHE_DIRECTORY), []
    directory.mkdir(parents=True, exist_ok=True)

    def save_bitonal_scan(image: Image.Image, name: str) -> None:
        bitonal = image.convert("L").point(lambda level: 255 * (level > 150), "1")
        bitonal.save(directory / f"{name}.tif", compression="group4", dpi=(200, 200))

    for number in range(_GENERATED_COUNT):
        form = draw_check(rng, assets, 1200, is_printed=True)
        save_bitonal_scan(Image.fromarray(form.page.reflectance * 255), str(number))
        truth = get_expected_values(form)
        routing, on_us = (truth.get("routing") or "").zfill(9), truth.get("account") or ""
        records.append([form.content.cents, routing[:9], f"{on_us[-19:]}/", form.serial])
    save_bitonal_scan(draw_back(rng, assets, True), "back")
    (directory / "records.json").write_text(json.dumps(records))


@dataclass(frozen=True)
class Inputs:
    data_directory: Path
    temporary_directory: Path

    @cached_property
    def checks(self) -> list[LabelledImage]:
        return load_labelled_checks(self.data_directory)

    @cached_property
    def notes(self) -> list[LabelledImage]:
        paths = sorted(self.data_directory.glob("notes/usd/dev/*/*"))[::5]
        return [LabelledImage(path, "", None, {}) for path in paths]

    @cached_property
    def generated_items(self) -> list[CashLetterItem]:
        if not ((directory := _CACHE_DIRECTORY / "speed") / "records.json").exists():
            _generate_checks(self.data_directory, directory)
        back = (directory / "back.tif").read_bytes()
        return [
            CashLetterItem(
                cents, (directory / f"{index}.tif").read_bytes(), back, *code_line_numbers
            )
            for index, (cents, *code_line_numbers) in enumerate(
                json.loads((directory / "records.json").read_text())
            )
        ]

    def write_photo(
        self, check: LabelledImage, size: tuple[int, int] = (4000, 3000)
    ) -> LabelledImage:
        photo, image = Image.effect_noise(size, 6).convert("RGB"), Image.open(check.path)
        width = size[0] * 4 // 5
        photo.paste(image.resize((width, width * image.height // image.width)), (width // 8,) * 2)
        photo.save(path := self.temporary_directory / f"{check.path.stem}-{width}.jpg", quality=90)
        return replace(check, path=path)

    def write_letter(self, item_count: int, start: int = 0) -> Path:
        """Write a cash letter of `item_count` checks, which repeat after _GENERATED_COUNT."""
        with (path := self.temporary_directory / f"{start}-{item_count}.x937").open("wb") as file:
            file.writelines(
                encode_cash_letter(islice(cycle(self.generated_items), start, start + item_count))
            )
        return path

    def list_tiffs(self, count: int) -> list[LabelledImage]:
        paths = (
            _CACHE_DIRECTORY / f"speed/{index}.tif"
            for index in range(min(count, len(self.generated_items)))
        )
        return [LabelledImage(path, "", "US", {}) for path in paths]

    def write_pdf(self, page_count: int) -> Path:
        first, *rest = (
            Image.open(image.path).convert("L") for image in self.list_tiffs(page_count)
        )
        path = self.temporary_directory / f"{page_count}.pdf"
        first.save(path, save_all=True, append_images=rest, resolution=200)
        return path

    def write_payees(self, count: int) -> Path:
        rng = random.Random(0)
        names = ("".join(rng.choices(string.ascii_lowercase + "   ", k=18)) for _ in range(count))
        (path := self.temporary_directory / f"{count}.txt").write_text("\n".join(names))
        return path

    def create_home(self, item_count: int) -> Path:
        fill_ledger(home := self.temporary_directory / f"ledger-{item_count}", item_count)
        return home
