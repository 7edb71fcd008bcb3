"""A model's pointer: the stored record of its production and shadow versions, with history.

A shadow version also processes each item, for comparison, and does not affect the result.
"""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

PointerAction = Literal["install", "promote", "rollback", "shadow", "stop_shadow"]
_SHADOW_ACTIONS = ("shadow", "stop_shadow")


class Attribution(BaseModel):
    """The user who changed a pointer, and the reason. Both are empty in format 1 records."""

    by: str = ""
    reason: str = ""
    forced: bool = False
    """Whether the accuracy comparison that precedes a promotion was skipped."""


class PointerChange(Attribution):
    """One entry in a pointer's history."""

    action: PointerAction
    version: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Pointer(BaseModel):
    """A model's append-only history, from which its current versions are derived."""

    format: Literal[1, 2] = 2
    history: list[PointerChange] = []

    @property
    def production_history(self) -> list[PointerChange]:
        return [change for change in self.history if change.action not in _SHADOW_ACTIONS]

    @property
    def rollback_stack(self) -> list[str]:
        """The production versions that are not rolled back, oldest first. The last is current."""
        versions: list[str] = []
        for change in self.production_history:
            versions = versions[:-1] if change.action == "rollback" else [*versions, change.version]
        return versions

    @property
    def version(self) -> str | None:
        """The version in production."""
        return next((change.version for change in reversed(self.production_history)), None)

    @property
    def shadow_version(self) -> str | None:
        """The current shadow version, or None if it was stopped or has gone into production."""
        version = None
        for change in self.history:
            if change.action == "shadow":
                version = change.version
            elif change.version == version:
                version = None
        return version
