"""Prepares the built layer for quick cold starts. Run it with the functions' own Python.

Lambda's disk is read-only, so a module without bytecode is compiled at every cold start.
Deleting tests, tools and the descriptions of unused AWS services makes room for the bytecode.
"""

import compileall
import re
import shutil
import sys
from pathlib import Path
from py_compile import PycInvalidationMode

_ROOT = Path(__file__).parents[1]
_UNUSED_DIRECTORIES = ("numpy/**/tests", "onnxruntime/transformers", "onnxruntime/tools")


def find_used_services() -> set[str]:
    """Return each service for which the library or a function creates a client."""
    paths = (*_ROOT.glob("layers/core/tellerline/**/*.py"), *_ROOT.glob("functions/*/app.py"))
    return {name for path in paths for name in re.findall(r'get_client\("(\w+)"', path.read_text())}


if __name__ == "__main__":
    layer_directory, used_services = Path(sys.argv[1]), find_used_services()
    unused_directories = [
        path for pattern in _UNUSED_DIRECTORIES for path in layer_directory.glob(pattern)
    ]
    unused_directories += (
        path for path in layer_directory.glob("botocore/data/*/") if path.name not in used_services
    )
    for directory in unused_directories:
        shutil.rmtree(directory)
    # A zip file does not preserve the modification times that usually validate bytecode.
    compileall.compile_dir(
        layer_directory,
        quiet=2,
        force=True,
        workers=0,
        invalidation_mode=PycInvalidationMode.UNCHECKED_HASH,
    )
