"""Export of PyTorch networks to ONNX, and restoration of their weights from it."""

import io
import warnings
from typing import TypeVar

import numpy as np
import onnx
import torch
from torch import nn

from tellerline.checks.line_classifier import TEXT_LENGTH
from tellerline.checks.lines import LINE_HEIGHT
from tellerline_training.checks.networks import LineClassifier, PageNetwork

Network = TypeVar("Network", bound=nn.Module)
_INTEGERS_SUFFIX, _SCALE, _ORT_DOMAIN = ".integers", ".scale", "com.microsoft"
_FLOAT16_SUFFIX = ".float16"
_ABSENT_LOGIT = -20.0
_RENAMED_MODULES = {
    "along": "depthwise_convolution",
    "across": "mlp",
    "strokes": "stem",
    "columns": "frame_projection",
    "letters": "pre_lstm_blocks",
    "context": "lstm",
    "last": "post_lstm_block",
    "project": "qkv_projection",
    "merge": "output_projection",
    "embed_place": "position_embedding",
    "page": "transformer_encoder",
    "to_eighth": "encoder_stride_8",
    "to_sixteenth": "encoder_stride_16",
    "to_coarse": "encoder_stride_32",
    "from_coarse": "decoder_stride_32",
    "from_sixteenth": "decoder_stride_16",
    "finish": "output_block",
}
"""The current name of each module that a stored ONNX file may name otherwise."""


def export_onnx(
    network: nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    dynamic: dict[str, dict[int, str]],
) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # Without constant folding the weights keep their names, which restore_weights needs.
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dynamic,
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    return buffer.getvalue()


def export_lines(network: nn.Module) -> bytes:
    inputs = {
        "ink": torch.zeros(1, 1, LINE_HEIGHT, 128),
        "field": torch.zeros(1, dtype=torch.int64),
    }
    dynamic = {"ink": {3: "width"}, "scores": {1: "frames"}}
    return halve_weights(quantize_matrices(export_onnx(network, inputs, ["scores"], dynamic)))


def export_page(network: PageNetwork) -> bytes:
    return export_onnx(
        network, {"picture": torch.zeros(1, 1, *network.size[::-1])}, ["maps", "scores"], {}
    )


def export_reader_network(network: nn.Module) -> bytes:
    if isinstance(network, PageNetwork):
        return halve_weights(export_page(network))
    if not isinstance(network, LineClassifier):
        return export_lines(network)
    inputs = {
        "texts": torch.zeros(1, 7, TEXT_LENGTH, dtype=torch.int64),
        "boxes": torch.ones(1, 7, 4),
    }
    dynamic = {name: {1: "lines"} for name in (*inputs, "scores")}
    return halve_weights(export_onnx(network, inputs, ["scores"], dynamic))


def halve_weights(model: bytes) -> bytes:
    """Store matrices and kernels in float16, to fit a Lambda layer, with a Cast to float32."""
    proto = onnx.load_from_string(model)
    for weight in proto.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) > 1:
            name, array = weight.name, onnx.numpy_helper.to_array(weight)
            weight.CopyFrom(
                onnx.numpy_helper.from_array(array.astype(np.float16), name + _FLOAT16_SUFFIX)
            )
            cast = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            proto.graph.node.insert(0, cast)
    return bytes(proto.SerializeToString())


def quantize_matrices(model: bytes) -> bytes:
    """Quantize the weights of linear layers to integers, and their inputs dynamically.

    Weights have 7 bits, since onnxruntime's AVX2 kernel saturates at 8. The head is not quantized.
    """
    proto = onnx.load_from_string(model)
    graph, make_node = proto.graph, onnx.helper.make_node
    weights = {weight.name: weight for weight in graph.initializer}
    transposed = {
        node.output[0]: node.input[0]
        for node in graph.node
        if node.op_type == "Transpose" and node.input[0] in weights
        if "head" not in node.input[0]
    }
    nodes = []
    for node in graph.node:
        if node.op_type == "MatMul" and (name := transposed.get(node.input[1])):
            matrix = onnx.numpy_helper.to_array(weights[name]).T
            scale = np.abs(matrix).max(axis=0).clip(1e-12) / np.float32(63)
            graph.initializer.remove(weights[name])
            for suffix, array in (
                (_INTEGERS_SUFFIX, (matrix / scale).round().astype(np.int8)),
                (_SCALE, scale),
            ):
                graph.initializer.append(onnx.numpy_helper.from_array(array, name + suffix))
            inputs = [node.input[0], name + _INTEGERS_SUFFIX, name + _SCALE]
            nodes.append(
                make_node("DynamicQuantizeMatMul", inputs, node.output, domain=_ORT_DOMAIN)
            )
        elif node.output[0] not in transposed:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    proto.opset_import.append(onnx.helper.make_opsetid(_ORT_DOMAIN, 1))
    return bytes(proto.SerializeToString())


def restore_weights(network: Network, model: bytes) -> Network:
    """Load the weights of the exported `model` into `network`, and return it.

    A line network of an earlier release has fewer fields and characters. The rows that it lacks
    are set so that they have no effect.
    """
    graph = onnx.load_from_string(model).graph
    weights = {
        w.name.removesuffix(_FLOAT16_SUFFIX): torch.tensor(onnx.numpy_helper.to_array(w))
        for w in graph.initializer
    }
    # The exporter stores equal weights once.
    weights |= {
        n.output[0]: weights[n.input[0]]
        for n in graph.node
        if n.op_type == "Identity" and n.input[0] in weights
    }
    weights |= {
        ".".join(_RENAMED_MODULES.get(part, part) for part in name.split(".")): weight
        for name, weight in weights.items()
    }
    state = network.state_dict()
    for name, target in state.items():
        if name + _INTEGERS_SUFFIX in weights:
            target.copy_((weights[name + _INTEGERS_SUFFIX] * weights[name + _SCALE]).T)
        elif name in weights and weights[name].shape != target.shape:
            target.fill_(_ABSENT_LOGIT if name.endswith("bias") else 0)
            target[: len(weights[name])] = weights[name]
        elif not name.endswith("num_batches_tracked"):
            target.copy_(weights[name])
    return network
