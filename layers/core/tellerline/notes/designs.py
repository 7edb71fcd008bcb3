"""Design names, classification methods, and the result type of the compact models."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

DESIGN_NAME_PATTERN = re.compile(
    r"(?P<currency>[A-Z]{3})_(?P<value>\d+(?:\.\d+)?)"
    r"(?:_(?P<series>[A-Za-z0-9-]+))?_(?P<side>front|back)"
)
"""A design's name, such as USD_5_2006_front."""
Method = Literal["aligned", "hybrid", "hierarchical"]
METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True)
class Classification:
    """The result of a compact model: the hybrid or the hierarchical classifier."""

    design: int
    """An index into its currency's designs."""
    is_upside_down: bool
    distances: tuple[float, ...]
    limits: tuple[float, ...]

    @property
    def margin(self) -> float:
        """1 minus the largest ratio of a distance to its limit. 0 or more is accepted."""
        return min(
            1 - distance / limit
            for distance, limit in zip(self.distances, self.limits, strict=True)
        )


def get_denomination(design: str) -> str:
    """Return the currency and value of `design`, such as USD_5."""
    return "_".join(design.split("_")[:2])
