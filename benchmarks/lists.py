"""Measure watch list screening, payee lists and positive pay on check images.

Usage: `python -m benchmarks.lists DATA [watch aliases positive_pay]`. docs/glossary.md defines DET
(detection rate), SUSP (false alarm rate), REC and SUBS.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from tellerline.domain.lists import IssuedCheck, IssuedList, WatchList, WatchListEntry
from tellerline.domain.options import Options
from tellerline.domain.result import Result
from tellerline.domain.settings import Settings
from tellerline.ledger.items import Upload
from tellerline.lists.name_files import build_payee_list
from tellerline.lists.watch_files import read_watch_list
from tellerline.names.model import NamesModel
from tellerline.names.screening import WatchListScreen
from tellerline.pipeline.context import PipelineContext, open_home
from tellerline.pipeline.preview import preview_items
from tellerline.rules.decision import decide_item
from tellerline_training.evaluation.labels import load_labelled_checks
from tellerline_training.evaluation.measures import Rate

_FOLD_COUNT, _GENERATED_CHECK_COUNT, _ALTERED_FRACTION = 10, 2000, 0.1


def _read_check(context: PipelineContext, path: Path, country: str | None, **lists: str) -> Result:
    upload = Upload.from_path(path, Options.parse({"country": country, **lists}))
    return decide_item(next(preview_items(upload, context, "generate_aliases")).result)


def measure_watch_list(data_directory: Path, context: PipelineContext) -> Iterator[str]:
    """Measure watch list hits, adding a tenth of the real payees at a time to OFAC's list."""
    ofac, model = (
        read_watch_list([data_directory / "names/SDN.CSV"]).rows,
        context.model_cache.load(NamesModel, "names"),
    )
    truths_and_checks = [
        (image.truth, _read_check(context, image.path, image.country).check)
        for image in load_labelled_checks(data_directory)
    ]
    payees = sorted({payee for truth, _ in truths_and_checks if (payee := truth.get("payee"))})
    hits_by_is_listed: dict[bool, list[bool]] = {True: [], False: []}
    for fold in range(_FOLD_COUNT):
        added_payees = payees[fold::_FOLD_COUNT]
        screen = WatchListScreen(WatchList(rows=[*ofac, *map(WatchListEntry, added_payees)]), model)
        for truth, check in truths_and_checks:
            if "payee" not in truth:
                continue
            is_hit = any(
                "watchlist" in reason.code
                for reason in (screen.screen_check(check) if check else [])
            )
            parties = [truth.get(role) or "" for role in ("payee", "payer_name")]
            parties += [part for party in parties for part in party.split(" & ") if " " in part]
            hits_by_is_listed[
                any(model.is_same_party(party, name) for party in parties for name in added_payees)
            ].append(is_hit)
    for is_listed, name in ((True, "DET"), (False, "SUSP")):
        yield f"{name} {Rate(sum(hits_by_is_listed[is_listed]), len(hits_by_is_listed[is_listed]))}"
    ofac_screen = WatchListScreen(WatchList(rows=ofac), model)
    hits = [
        any("watchlist" in reason.code for reason in ofac_screen.screen_check(check))
        for _, check in truths_and_checks
        if check
    ]
    yield f"SUSP with OFAC's list alone {Rate(sum(hits), len(hits))}"
    unaccepted_count = sum(
        not (check and check.payee and check.payee.accepted) for _, check in truths_and_checks
    )
    unaccepted_rate = Rate(unaccepted_count, len(truths_and_checks))
    yield f"not cleared anyway, since the payee is not accepted: {unaccepted_rate}"


def measure_aliases(data_directory: Path, context: PipelineContext) -> Iterator[str]:
    """Measure payee matching against a list that has an alias in place of each payee."""
    model, checks = (
        context.model_cache.load(NamesModel, "names"),
        [check for check in load_labelled_checks(data_directory) if check.truth.get("payee")],
    )
    listed_aliases = {
        payee: next(iter(model.get_safe_aliases(payee)), payee)
        for check in checks
        for payee in [str(check.truth["payee"])]
    }
    version = context.stores.lists.save(build_payee_list(listed_aliases.values()))
    correct_count = wrong_count = 0
    for image in checks:
        check = _read_check(context, image.path, image.country, payees=version).check
        if check and check.payee and check.payee.accepted and check.payee.listed:
            is_same_party = model.is_same_party(check.payee.listed, str(image.truth["payee"]))
            correct_count, wrong_count = (
                correct_count + is_same_party,
                wrong_count + (not is_same_party),
            )
    unchanged_count = sum(
        listed_aliases[str(check.truth["payee"])] == check.truth["payee"] for check in checks
    )
    substitutions = Rate(wrong_count, correct_count + wrong_count)
    yield f"REC {Rate(correct_count, len(checks))}, SUBS {substitutions}"
    yield f"with no aliases, at most {Rate(unchanged_count, len(checks))} could match"


def measure_positive_pay(data_directory: Path, context: PipelineContext) -> Iterator[str]:
    """Measure positive pay on generated typed checks, a tenth of them with an altered payee."""
    from tellerline_training.checks.calibration import get_expected_values
    from tellerline_training.synthetic import random_text
    from tellerline_training.synthetic.assets import load_assets
    from tellerline_training.synthetic.capture import simulate_capture
    from tellerline_training.synthetic.checks import draw_check
    from tellerline_training.synthetic.sampling import RandomSampler

    rng, assets = (
        RandomSampler("positive pay"),
        load_assets(data_directory, Path("runs/cache")),
    )
    counts: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    with TemporaryDirectory() as temporary_directory:
        while sum(count["checks"] for count in counts.values()) < _GENERATED_CHECK_COUNT:
            form = draw_check(rng, assets, 1200, is_printed=True)
            truth = get_expected_values(form)
            account, serial, payee = (
                truth.get(name) or "" for name in ("account", "serial", "payee")
            )
            if not (account.strip("0") and serial and payee):
                continue
            words = payee.strip("*").split()
            if is_altered := rng.bernoulli(_ALTERED_FRACTION):
                words[rng.randrange(len(words))] = rng.choice(assets.surnames[:3000])
                words = rng.choice([words, random_text.sample_party_name(rng, assets, 0.5).split()])
            issued = IssuedCheck(
                account.lstrip("0"),
                serial.lstrip("0"),
                Decimal(str(truth["amount"])),
                " ".join(words),
                False,
            )
            Image.fromarray(simulate_capture(rng, form.page.reflectance, form.height * 0.028)).save(
                path := Path(temporary_directory) / "check.bmp"
            )
            result = _read_check(
                context, path, "US", issued=context.stores.lists.save(IssuedList(rows=[issued]))
            )
            codes = {reason.code for reason in result.reasons}
            is_held = any(code.startswith(("issued_", "not_", "payee_")) for code in codes)
            counts[is_altered].update(["checks", *codes, *["held"] * is_held])
    for is_altered, count in counts.items():
        reported_codes = (
            "issued_payee_mismatch",
            "issued_amount_mismatch",
            "not_issued",
            "payee_unsure",
            "payee_missing",
            "held",
        )
        yield f"{'altered' if is_altered else 'good'}: " + ", ".join(
            f"{code} {Rate(count[code], count['checks'])}" for code in reported_codes
        )


if __name__ == "__main__":
    benchmarks = {
        "watch": measure_watch_list,
        "aliases": measure_aliases,
        "positive_pay": measure_positive_pay,
    }
    with TemporaryDirectory() as home:
        for benchmark in sys.argv[2:] or benchmarks:
            for line in benchmarks[benchmark](
                Path(sys.argv[1]), open_home(Settings(home=Path(home)))
            ):
                print(line, flush=True)
