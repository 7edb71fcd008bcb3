"""Builds the network that describes a signature's patches, from a pretrained ResNet-18.

    python -m tellerline_training.fraud.patch_network DATA model.safetensors patches.onnx

`model.safetensors` is that of timm/resnet18.a1_in1k. Its first two stages are kept unchanged, and
their output is whitened with the statistics of generated signatures.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tellerline.fraud.signature_patches import resize_to_input_area, select_ink_features
from tellerline.fraud.signatures import correct_tilt
from tellerline.images.geometry import Floats
from tellerline_training.checks.export import export_onnx, halve_weights
from tellerline_training.fraud.signatures import render_signature_crop
from tellerline_training.synthetic import random_text
from tellerline_training.synthetic.assets import GeneratorAssets, load_assets
from tellerline_training.synthetic.handwriting_renderer import HandwritingRenderer
from tellerline_training.synthetic.sampling import RandomSampler

_FEATURE_COUNT, _SIGNATURE_COUNT = 128, 150
# The fraction of the mean variance that is added to each variance before whitening.
_WHITENING_REGULARIZATION = 0.1
# White paper and black ink on the scale of the pretrained network's input.
_PAPER_LEVEL, _INK_LEVEL = 2, -2


class _BasicBlock(nn.Module):
    """A residual block. The attribute names here and below are those of the pretrained weights."""

    def __init__(self, input_channels: int, channels: int) -> None:
        super().__init__()
        stride = channels // input_channels
        self.conv1 = nn.Conv2d(input_channels, channels, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(channels), nn.BatchNorm2d(channels)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(input_channels, channels, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(channels))

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu()))
        return torch.relu(residual + self.downsample(features))


class PatchNetwork(nn.Module):
    """Maps ink (batch, 1, height, width) to a feature map with a stride of 8."""

    def __init__(self, pretrained: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_BasicBlock(64, 64), _BasicBlock(64, 64))
        self.layer2 = nn.Sequential(_BasicBlock(64, 128), _BasicBlock(128, _FEATURE_COUNT))
        grey_kernels = {"conv1.weight": pretrained["conv1.weight"].sum(dim=1, keepdim=True)}
        self.load_state_dict({name: pretrained[name] for name in self.state_dict()} | grey_kernels)
        self.whitening: nn.Module = nn.Identity()

    def forward(self, ink: Tensor) -> Tensor:
        features = self.bn1(self.conv1(_PAPER_LEVEL + (_INK_LEVEL - _PAPER_LEVEL) * ink)).relu()
        features = self.layer2(self.layer1(nn.functional.max_pool2d(features, 3, 2, 1)))
        return torch.as_tensor(self.whitening(features))


@torch.no_grad()
def fit_whitening(network: PatchNetwork, inks: Sequence[Floats]) -> None:
    """Add a last layer to `network` that decorrelates its features on the strokes of `inks`."""
    network.eval()
    feature_maps = (network(torch.from_numpy(ink)[None, None])[0].numpy() for ink in inks)
    features = np.vstack([vectors for vectors, _ in map(select_ink_features, inks, feature_maps)])
    variances, axes = np.linalg.eigh(np.cov(features.T))
    matrix = (axes / np.sqrt(variances + _WHITENING_REGULARIZATION * variances.mean())).T
    network.whitening = nn.Conv2d(_FEATURE_COUNT, _FEATURE_COUNT, 1)
    state = {"weight": matrix[..., None, None], "bias": -matrix @ features.mean(axis=0)}
    network.whitening.load_state_dict({name: torch.tensor(array) for name, array in state.items()})


def _render_random_ink(rng: RandomSampler, assets: GeneratorAssets) -> Floats | None:
    pen = HandwritingRenderer(rng, assets, is_consistent=True)
    strokes = pen.make_signature_strokes(random_text.sample_person_name(rng, assets))
    crop = render_signature_crop(rng, assets, pen, strokes)
    return resize_to_input_area(correct_tilt(crop)) if crop else None


def build_patch_network(assets: GeneratorAssets, pretrained: Mapping[str, Tensor]) -> bytes:
    """Return the content of patches.onnx."""
    network, rng = PatchNetwork(pretrained), RandomSampler("patch network")
    inks = (_render_random_ink(rng, assets) for _ in range(_SIGNATURE_COUNT))
    fit_whitening(network, [ink for ink in inks if ink is not None])
    dynamic_axes = {"ink": {2: "height", 3: "width"}, "features": {2: "rows", 3: "columns"}}
    return halve_weights(
        export_onnx(network, {"ink": torch.zeros(1, 1, 64, 128)}, ["features"], dynamic_axes)
    )


if __name__ == "__main__":
    data_directory, weights_path, output_path = map(Path, sys.argv[1:])
    all_assets = load_assets(data_directory, Path("runs/cache"))
    output_path.write_bytes(
        build_patch_network(all_assets.select_split(False), load_file(weights_path))
    )
