"""Run ONNX networks on the CPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Network:
    """An inference session for the serialized ONNX `model`."""

    def __init__(self, model: bytes) -> None:
        import onnxruntime  # Imported lazily, because the import is slow.

        options = onnxruntime.SessionOptions()
        # One thread keeps results deterministic. Callers parallelize over items instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3  # Errors only.
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> list[Floats]:
        """Return the outputs for one sample. The batch axis is added and removed here."""
        outputs = self._session.run(None, {name: value[None] for name, value in inputs.items()})
        return [output[0] for output in outputs]


class Networks(dict[str, Network]):
    """A mapping from file name to `Network`, which loads each network on first access."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files

    def __missing__(self, name: str) -> Network:
        return self.setdefault(name, Network(self._files[name]))


def softmax(logits: Floats) -> Floats:
    """Return the softmax of `logits` along the first axis."""
    exponentials = np.exp(logits - logits.max(axis=0))
    probabilities: Floats = exponentials / exponentials.sum(axis=0)
    return probabilities


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(logits / 2)
    return probabilities
