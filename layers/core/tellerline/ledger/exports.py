"""The state of the one export that may be in progress, and summaries of recent exports."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Json

from tellerline.domain.totals import Total
from tellerline.ledger.tables import Table
from tellerline.storage import RowStore

ExportPhase = Literal["claiming", "written", "renamed", "confirmed"]
"""The phases of an export, in order. `operations/export.py` describes each."""
ExportKind = Literal["table", "letter", "returns"]
"""The exported file: a CSV or xlsx table, a forward cash letter, or a return letter."""
_COMMANDS_BY_KIND = {"table": "export", "letter": "send", "returns": "send --returns"}


class ExportSummary(BaseModel):
    id: str
    path: str
    kind: ExportKind = "table"
    by: str
    """The user who ran the export."""
    at: datetime
    total: Total = Total()
    """The row count, and the total amount of the checks."""
    note_total: Total = Total()
    """The count and face value of the banknotes whose rows have an amount."""
    checksum: str = ""
    """The SHA-256 of the exported file."""

    @property
    def command(self) -> str:
        """The `tellerline` subcommand that writes this kind of export."""
        return _COMMANDS_BY_KIND[self.kind]


class ExportState(BaseModel):
    phase: ExportPhase = "confirmed"
    sequence_number: int = 0
    """The number of the latest export, as in the id `export-3`."""
    attempt: int = 0
    """A counter that increases whenever an export starts or is restarted."""
    temporary_path: str = ""
    recent: list[ExportSummary] = []
    """The latest exports, newest first. Unless `phase` is `confirmed`, the first is in progress."""


class _StateRow(BaseModel):
    state: Json[ExportState]


class ExportStateRepository:
    def __init__(self, rows: RowStore) -> None:
        self._table = Table(rows, "export", _StateRow)

    def read(self) -> tuple[ExportState, int]:
        """Return the state and its revision."""
        row, revision = self._table.read_with_revision("state")
        return row.state if row else ExportState(), revision

    def compare_and_swap(self, state: ExportState, revision: int) -> int:
        """Store `state` if the row is still at `revision`, and return the new revision."""
        self._table.compare_and_swap("state", _StateRow.model_construct(state=state), revision)
        return revision + 1
