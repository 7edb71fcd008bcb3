"""The output of `make build`, run as Lambda would run it."""

import pytest

import tellerline
from infra.sandbox.built import BUILD, LAYER, use_built_functions
from infra.sandbox.gateway import create_service_client
from tests.specimens import AS_OF, NOTE, PRINTED, ROOT

MAX_UNZIPPED_BYTES = 262_144_000
pytestmark = pytest.mark.skipif(not LAYER.is_dir(), reason="run `make build` first")


def get_directory_size(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def test_each_function_with_its_layer_is_within_the_lambda_size_limit():
    function_directories = list(BUILD.glob("*Function"))
    assert len(function_directories) == len(list(ROOT.glob("functions/*/app.py")))
    assert (
        max(map(get_directory_size, function_directories)) + get_directory_size(LAYER)
        < MAX_UNZIPPED_BYTES
    )
    assert list(LAYER.glob("numpy/__pycache__/__init__.cpython-313.pyc"))


def test_the_layer_has_botocore_data_only_for_the_services_in_use():
    described_services = {path.name for path in LAYER.glob("botocore/data/*/")}
    assert {
        "lambda",
        "s3",
        "secretsmanager",
    } <= described_services and "ec2" not in described_services


def test_each_built_handler_runs_on_the_layer_alone(stack):
    with use_built_functions(stack) as invocations:
        run_id = stack.put_upload("incoming/check.tif", PRINTED.read_bytes(), **{"as-of": AS_OF})
        stack.put_upload("incoming/note.jpg", NOTE.read_bytes())
        stack.wait_until_idle()
        for name, event in (
            ("ShadowFunction", {"run_id": run_id, "items": "[]"}),
            ("DriftFunction", {}),
            ("RetentionFunction", {}),
        ):
            assert stack.functions.invoke(name, event) == (None, False)
        assert create_service_client(stack).get("/v1/items/unknown").status_code == 404
    functions = stack.deployment.get_resources("AWS::Lambda::Function")
    assert invocations.keys() == functions.keys(), stack.functions.log.getvalue()
    (check, note), (local_result,) = stack.list_results(), tellerline.process(PRINTED, as_of=AS_OF)
    assert (check.decision, note.decision, len(stack.receive_events())) == ("accept", "accept", 2)
    assert check.check.amount.value == local_result.check.amount.value
