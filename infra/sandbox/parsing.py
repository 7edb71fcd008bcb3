"""Faster parsing in moto, which otherwise takes most of the CPU time of a sandbox.

moto parses a JSON template as YAML, and parses a state machine's definition for each execution.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

from moto.cloudformation.models import Stack
from moto.stepfunctions.parser.asl.parse.asl_parser import AmazonStateLanguageParser
from moto.stepfunctions.parser.asl.parse.preprocessor import Preprocessor

_parse_cached = cache(AmazonStateLanguageParser.parse)


def _parse_definition(definition: str) -> tuple[Any, Any]:
    """Return a new program from the cached syntax tree. A program holds per-execution state."""
    _, tree = _parse_cached(definition)
    return Preprocessor().visit(tree), tree


@contextmanager
def patch_parsers() -> Iterator[None]:
    with (
        patch.object(Stack, "parse_template", staticmethod(json.loads)),
        patch.object(AmazonStateLanguageParser, "parse", staticmethod(_parse_definition)),
    ):
        yield
