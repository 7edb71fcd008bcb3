"""Read a TOML file of settings into a validated model."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tellerline.domain.errors import UsageError
from tellerline.tables.files import read_text

Model = TypeVar("Model", bound=BaseModel)


def read_toml_model(path: Path, model: type[Model]) -> Model:
    """Return the file at `path` as a `model`. Raise UsageError that names the first bad setting."""
    try:
        if not (text := read_text(path)).strip():
            raise UsageError(f"{path} is empty.")
        return model.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = first_error["msg"].removeprefix("Value error, ").rstrip(".")
        cause = "there is no such setting" if first_error["type"] == "extra_forbidden" else cause
        raise UsageError(f"{path}, {'.'.join(map(str, first_error['loc']))}: {cause}.") from None
