"""The U-Net that both vision networks are made of."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

_Module = TypeVar("_Module", bound=nn.Module)


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    """Each width after the first works at half the size. Gives the first's size and channels."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), convolution(coarse, coarse)) for fine, coarse in steps
        )
        self.bottom = convolution(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(convolution(coarse, fine, kernel=1) for fine, coarse in reversed(steps))
        self.blend = nn.ModuleList(convolution(fine, fine) for fine, _ in reversed(steps))

    def forward(self, features: Tensor) -> Tensor:
        skipped = []
        for down in self.down:
            skipped.append(features)
            features = down(features)
        features = features + self.bottom(features)
        for narrow, blend in zip(self.narrow, self.blend, strict=True):
            features = blend(skipped.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        return features


def fold_normalisation(module: _Module) -> _Module:
    """A copy in which each convolution does the work of the batch normalisation after it."""
    module = deepcopy(module).eval()
    for layers in list(module.modules()):
        if isinstance(layers, nn.Sequential) and len(layers) == 3 and isinstance(layers[1], nn.BatchNorm2d):
            layers[0], layers[1] = fuse_conv_bn_eval(layers[0], layers[1]), nn.Identity()  # type: ignore[type-var]
    return module


def relit(images: Tensor) -> Tensor:
    """A batch of grey images from 0 to 255, each under another gamma, contrast, brightness and noise."""

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(len(images), 1, 1, 1).uniform_(low, high)

    curved = 255 * (images / 255) ** uniform(-0.35, 0.35).exp()
    noise = uniform(0, 3) * torch.randn(1, *images.shape[1:])
    return ((curved - 128) * uniform(-0.6, 0.3).exp() + 128 + uniform(-30, 30) + noise).clamp(0, 255)
