"""Time `send` against the size of the cash letter: `python -m benchmarks.sending [ITEMS...]`.

Each item is a copy of one accepted check, with its own amount and a front and a back image. The
original was received either in a cash letter, whose images `send` copies, or as a scan, whose
images it converts.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import tellerline
from benchmarks.scale import copy_record
from benchmarks.speed.measuring import ResourceUsage, run_command
from tellerline.domain.hashing import hash_values
from tellerline.domain.settings import Settings
from tellerline.images.geometry import make_rectangle
from tellerline.ledger.image_archive import save_images
from tellerline.pipeline.context import open_home
from tellerline.x9.controls import reconcile_letter
from tellerline.x9.tiff import encode_exchange_image
from tellerline_training.synthetic.letters import CashLetterItem, encode_cash_letter

_SCAN = Path(__file__).parent.parent / "examples/specimen-printed.tif"
_ROUTING_OPTIONS = ("--origin", "123456780", "--destination", "011000015")


def measure_sending(item_count: int, is_scan: bool, directory: Path) -> ResourceUsage:
    home, path, source, image = (
        directory / "home",
        directory / "day.x937",
        _SCAN,
        _SCAN.read_bytes(),
    )
    if not is_scan:
        grey, source = Image.open(_SCAN).convert("L"), directory / "incoming.x937"
        image = encode_exchange_image(grey, make_rectangle(0, 0, *grey.size), grey.size)
        source.write_bytes(b"".join(encode_cash_letter([CashLetterItem(231840, image)])))
    (result,) = tellerline.process(source, as_of="2027-01-04", home=home)
    stores = open_home(Settings(home=home)).stores
    template = stores.items.get(result.id)
    assert template is not None
    with stores.rows.batch_writes():
        stores.items.update(result.id, lambda _: None)
        for number in range(1, item_count + 1):
            item_id = hash_values("copy", number)
            stores.items.update(item_id, partial(copy_record, template, number))
            save_images(stores.results, item_id, {"front": image, "back": image})
    usage = run_command("send", path, *_ROUTING_OPTIONS, home=home)
    with path.open("rb") as stream:
        letter = reconcile_letter(stream)
    expected = item_count, item_count * (item_count + 1) // 2, True
    assert (letter.item_count, letter.forward_cents, letter.is_consistent) == expected
    return usage


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (1000, 10_000)):
        for label, item_count in (("forwarded items", count), ("scans", count // 10)):
            with TemporaryDirectory() as temporary_directory:
                usage = measure_sending(item_count, label == "scans", Path(temporary_directory))
            print(f"{item_count:,} {label}: {usage.cpu_seconds:.1f} s of CPU, {usage}", flush=True)
