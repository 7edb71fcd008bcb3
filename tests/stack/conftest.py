import time
from types import SimpleNamespace

import pytest
from moto.stepfunctions.parser.asl.component.common.retry import retrier_decl

from infra.sandbox.stack import start_sandbox
from tellerline.aws import dispatch


@pytest.fixture
def stack():
    with start_sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def standard_only(monkeypatch):
    """Sends every upload to the Standard workflow."""
    monkeypatch.setattr(dispatch, "_MAX_EXPRESS_BYTES", -1)


@pytest.fixture(autouse=True)
def backoff_delays(monkeypatch):
    """The delays between retries, which are recorded instead of slept."""
    delays = []
    monkeypatch.setattr(retrier_decl, "time", SimpleNamespace(sleep=delays.append, time=time.time))
    return delays
