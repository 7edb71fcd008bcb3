"""Cases for accounts with no references, measured on ground-truth layouts instead of read ones.

Reading takes four fifths of a case's time, and the detectors that need no references use only the
entries' positions. So these cases give those detectors many more samples in the same time.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tellerline.checks.layout import Layout
from tellerline.checks.lines import Line
from tellerline.domain.result import Check
from tellerline.fraud.detectors import INPUT_QUALITY, DetectorOutput, DetectorOutputs
from tellerline.fraud.features import RecognizedCheck
from tellerline.fraud.scoring import run_detectors
from tellerline.images.documents import make_picture
from tellerline.runtime import Networks
from tellerline_training.fraud.cases import GENUINE
from tellerline_training.synthetic.accounts import ALTERATIONS, PASTED, Account
from tellerline_training.synthetic.sampling import RandomSampler

_KINDS_PER_ACCOUNT = (*[GENUINE] * 5, *ALTERATIONS, PASTED)
# These measures need the reader, so they are NaN here.
_READING_MEASURES = (
    "payee_length",
    "payee_probability",
    "words_probability",
    "is_case_consistent",
    "entry_detection",
    "reference_entry_detection",
)


class UnreferencedCase(NamedTuple):
    """A check's kind, and the detectors' outputs with no references."""

    kind: str
    outputs: DetectorOutputs


def _perturb_line(rng: RandomSampler, line: Line) -> Line:
    """Add errors like those of the line detector, which may include a caption or drop a word."""
    left, right = (rng.gauss(0, rng.categorical({0.15: 9, 1.0: 1})) * line.height for _ in range(2))
    left_y, right_y = (line.left_y + rng.gauss(0, 0.05) * line.height for _ in range(2))
    right = max(line.right + right, line.left + left + line.height)
    height = line.height * math.exp(rng.gauss(0, 0.08))
    return replace(
        line, left=line.left + left, right=right, left_y=left_y, right_y=right_y, height=height
    )


def _perturb_layout(rng: RandomSampler, layout: Layout) -> Layout:
    lines = {field: [_perturb_line(rng, rows[0])] for field, rows in layout.lines.items()}
    return layout.model_copy(update={"lines": lines})


def generate_true_layout_views(
    rng: RandomSampler, account: Account
) -> Iterator[tuple[str, RecognizedCheck]]:
    """Yield genuine and altered checks, each with its kind."""
    for index, kind in enumerate(_KINDS_PER_ACCOUNT, account.reference_count):
        image, layout, _ = account.generate_check(index, None if kind == GENUINE else kind)
        check = Check(country=account.country)
        yield kind, RecognizedCheck(make_picture(image), check, _perturb_layout(rng, layout))


def measure_true_layout_view(
    kind: str, view: RecognizedCheck, networks: Networks
) -> UnreferencedCase:
    outputs = run_detectors(view, view.extract_features(networks, include_signature=False), [])
    input_quality = {
        **outputs[INPUT_QUALITY].measures,
        **dict.fromkeys(_READING_MEASURES, math.nan),
    }
    return UnreferencedCase(kind, outputs | {INPUT_QUALITY: DetectorOutput(input_quality)})


def measure_true_layout_account(
    rng: RandomSampler, account: Account, networks: Networks
) -> list[UnreferencedCase]:
    return [
        measure_true_layout_view(*pair, networks)
        for pair in generate_true_layout_views(rng, account)
    ]
