"""The ensemble's members, and their one file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from dronenav.depth.ensemble import INPUT_SIZE
from dronenav.training.export import export, load_weights
from dronenav.training.layers import UNet, convolution, fold_normalisation

MEMBERS = 10
_FEATURES = 16


class Member(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(1, _FEATURES, kernel=4, stride=2), UNet([_FEATURES, 24, 32, 48, 64]))
        self.head = nn.Conv2d(_FEATURES, 2, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor) -> Tensor:
        features = self.body((image - 128) / 64)
        return torch.cat([self.head(features), features], dim=1)


class _OneOf(nn.Module):
    """Exports as branches, so that only the chosen member runs."""

    def __init__(self, members: list[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, image: Tensor, member: Tensor) -> Tensor:
        output = image
        for index, network in enumerate(self.members):
            if bool(member == index):
                output = network(image)
        return output


def save_members(members: list[Member], path: Path) -> None:
    example = {"image": torch.zeros(1, 1, *INPUT_SIZE[::-1]), "member": torch.tensor(0)}
    traced = [torch.jit.trace(fold_normalisation(member), example["image"]) for member in members]
    export(torch.jit.script(_OneOf(traced)), example, ["prediction"], path, {"kind": "depth", "members": len(members)})


def load_members(path: Path) -> list[Member]:
    members = [fold_normalisation(Member()) for _ in range(MEMBERS)]
    load_weights(_OneOf(list(members)), path)
    return members
