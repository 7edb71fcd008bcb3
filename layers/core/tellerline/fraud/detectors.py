"""The fraud detectors: each one's name, group and message to the reviewer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tellerline.images.geometry import Quad

Group = Literal["stock", "hand", "content"]
GROUPS: tuple[Group, ...] = ("stock", "hand", "content")
"""The detector groups: the preprinted form, the handwriting, and the values that were read."""


class Detector(NamedTuple):
    group: Group
    message: str
    """The explanation that a reviewer is shown."""


@dataclass(frozen=True)
class DetectorOutput:
    """One detector's measures. Higher is more suspect, and NaN means not measurable."""

    measures: Mapping[str, float]
    quads: list[Quad] = field(default_factory=list)
    """The regions to highlight, in page pixels."""
    detail: str = ""
    """A sentence that is appended to the detector's message."""


DetectorOutputs = dict[str, DetectorOutput]
"""Outputs by detector name. A detector whose inputs are missing has no entry."""
INPUT_QUALITY = "clarity"
"""The key of the input quality measures: a difference has more weight in clear images."""

DETECTORS: dict[str, Detector] = {
    "print_differs": Detector(
        "stock", "A logo, rule or printed text here differs from the reference's."
    ),
    "code_line_differs": Detector(
        "stock",
        "The code line's position or type differs from the reference's.",
    ),
    "paper_washed": Detector("stock", "The paper along this line seems bleached or stained."),
    "background_differs": Detector(
        "stock", "The paper or rule at this entry differs from that around it."
    ),
    "signature_differs": Detector(
        "hand", "The signature is unlike any of the account's references."
    ),
    "writing_differs": Detector("hand", "The writing is unlike that on the account's references."),
    "payee_other_hand": Detector("hand", "The payee seems to be in another hand than the rest."),
    "payee_other_ink": Detector("hand", "The payee seems to be in another ink than the rest."),
    "amount_other_hand": Detector(
        "hand", "Part of the amount seems to be in another hand than the rest."
    ),
    "amount_other_ink": Detector("hand", "The amount seems to be in another ink than the rest."),
    "serial_out_of_sequence": Detector(
        "content", "The serial is far from the account's earlier ones."
    ),
    "amount_unusual": Detector("content", "The amount is high for this account."),
    "payee_unfamiliar": Detector("content", "The account has not paid this payee before."),
    "payer_name_differs": Detector("content", "The payer's name is not the one on the references."),
    "bank_name_differs": Detector("content", "The bank's name is not the one on the references."),
}
