"""Where Tellerline stores its data: a local home, or the resources of a stack."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Each field is read from the environment variable TELLERLINE_<NAME>. A stack sets its own."""

    model_config = ConfigDict(frozen=True)

    home: Path = Path("~/.tellerline")
    country: str = "US"
    uploads_bucket: str = ""
    work_bucket: str = ""
    results_bucket: str = ""
    models_bucket: str = ""
    ledger_table: str = ""
    index_table: str = ""
    event_bus: str = ""
    state_machine: str = ""
    upload_queue: str = ""
    dead_letter_queue: str = ""

    @classmethod
    def from_environment(cls) -> Self:
        values = {name: os.environ.get(f"TELLERLINE_{name.upper()}") for name in cls.model_fields}
        return cls.model_validate({name: value for name, value in values.items() if value})
