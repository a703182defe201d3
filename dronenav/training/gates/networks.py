"""The two networks that find gates, and their one file."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronenav.gates import close_up, corners
from dronenav.training.export import export, load_weights
from dronenav.training.layers import UNet, convolution, fold_normalisation

_NEIGHBOURHOOD = 16


def _contrasted(image: Tensor) -> Tensor:
    """A gate may be as grey as the wall behind it, so a second channel brings faint detail up to full contrast."""

    def nearby(values: Tensor) -> Tensor:
        coarse = functional.avg_pool2d(values, _NEIGHBOURHOOD)
        return functional.interpolate(coarse, scale_factor=float(_NEIGHBOURHOOD), mode="bilinear")

    detail = image - nearby(image)
    channels = torch.cat([(image - 128) / 64, detail / (nearby(detail.abs()) + 3)], dim=1)
    return channels.contiguous(memory_format=torch.channels_last)


def _standardised(views: Tensor) -> Tensor:
    detail = views - views.mean((2, 3), keepdim=True)
    return (detail / (detail.abs().mean((2, 3), keepdim=True) + 3)).contiguous(memory_format=torch.channels_last)


class CornerNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(convolution(2, 16, kernel=4, stride=2), convolution(16, 32, stride=2))
        self.body = UNet([32, 48, 64, 64])
        self.head = nn.Conv2d(32, corners.CHANNELS, 1)
        self.head.state_dict()["bias"][corners.SCORE] = -4.0

    def forward(self, image: Tensor) -> Tensor:
        features = self.body(self.stem(_contrasted(image)))
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for the offsets.
            return self.head(features.float())


class CloseUpNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(1, 16, kernel=4, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, 32),
            convolution(32, 48, stride=2),
            convolution(48, 48),
            convolution(48, 64, stride=2),
            convolution(64, 32),
            nn.Flatten(),
            nn.Linear(32 * (close_up.SIZE // 16) ** 2, 128),
            nn.ReLU(),
        )
        self.head = nn.Linear(128, close_up.OUTPUTS)

    def forward(self, views: Tensor) -> Tensor:
        features = self.body(_standardised(views))
        with torch.autocast("cpu", enabled=False):
            return self.head(features.float())


class GateNetworks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.corners, self.close_up = CornerNetwork(), CloseUpNetwork()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor, close_ups: Tensor) -> tuple[Tensor, Tensor]:
        return self.corners(image), self.close_up(close_ups)

    def save(self, path: Path) -> None:
        inputs = {"image": torch.zeros(1, 1, 256, 320), "close_ups": torch.zeros(2, 1, close_up.SIZE, close_up.SIZE)}
        sizes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("image", "cells")}
        sizes |= {name: {0: "candidates"} for name in ("close_ups", "verdicts")}
        export(fold_normalisation(self), inputs, ["cells", "verdicts"], path, {"kind": "gates"}, sizes)

    @classmethod
    def load(cls, path: Path) -> "GateNetworks":
        networks = fold_normalisation(cls())
        load_weights(networks, path)
        return networks
