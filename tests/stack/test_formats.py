"""Each file format as an upload to S3, from the source and from the built layer."""

from contextlib import nullcontext

from infra.sandbox.built import LAYER, use_built_functions
from tests.specimens import AS_OF
from tests.upload_formats import REFUSED_UPLOADS, UPLOAD_BUILDERS


def test_each_format_is_read(stack):
    # The built layer shows that the decoders' native libraries were packaged.
    with use_built_functions(stack) if LAYER.is_dir() else nullcontext():
        for name, build_upload in UPLOAD_BUILDERS.items():
            stack.put_upload(f"incoming/{name}", build_upload(), **{"as-of": AS_OF})
            stack.wait_until_idle()
    amounts = {result.source.name: result.check.amount.value for result in stack.list_results()}
    assert amounts == {f"incoming/{name}": "2318.40" for name in UPLOAD_BUILDERS}


def test_each_refused_upload_is_rejected_with_its_cause(stack):
    for name, (build_upload, cause) in REFUSED_UPLOADS.items():
        stack.put_upload(key := f"incoming/{name}", build_upload())
        stack.wait_until_idle()
        (result,) = (result for result in stack.list_results() if result.source.name == key)
        assert (result.decision, cause in result.reasons[0].message) == ("reject", True), name
