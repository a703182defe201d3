"""`dronenav train depth`: the mono ensemble, from rendered images alone."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from dronenav.core.network import Network
from dronenav.depth.ensemble import INPUT_SIZE, Ensemble, network_input
from dronenav.geometry.arrays import Array
from dronenav.training.export import export
from dronenav.training.layers import UNet, convolution, relit
from dronenav.training.loop import fast_precision, minimise, seeded
from dronenav.training.scenes import View, random_views

STEPS = 3000
MEMBERS = 4
_BATCH = 16
_VIEWS_PER_STEP = 4
_FEATURES = 16


class Member(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(1, _FEATURES, kernel=4, stride=2), UNet([_FEATURES, 24, 32, 48, 64]))
        self.head = nn.Conv2d(_FEATURES, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = self.body((image - 128) / 64)
        return torch.cat([self.head(features), features], dim=1)


class _OneOf(nn.Module):
    """Exports as branches, so that only the chosen member runs."""

    def __init__(self, members: list[Member], example: Tensor) -> None:
        super().__init__()
        self.members = nn.ModuleList(torch.jit.trace(member, example) for member in members)

    def forward(self, image: Tensor, member: Tensor) -> Tensor:
        output = image
        for index, network in enumerate(self.members):
            if bool(member == index):
                output = network(image)
        return output


def train_depth(out: Path, seed: int, steps: int = STEPS) -> dict[str, float]:
    """`steps` are for each member. Gives their mean quality alone, on views that none has learned from."""
    rng = seeded(seed)
    views = partial(random_views, width=320, height=240, max_roll=1.5, rng=rng)
    pairs = [(network_input(view.image), _log_depth(view)) for view in views(_VIEWS_PER_STEP * steps)]
    images, log_depths = (torch.from_numpy(np.array(part)) for part in zip(*pairs, strict=True))

    def batch_loss(member: Member) -> Tensor:
        batch, mirror = torch.randint(len(images), (_BATCH,)), [-1] * int(rng.integers(2))
        seen = relit(images[batch, None].flip(mirror).float())
        with fast_precision():
            output = member(seen.contiguous(memory_format=torch.channels_last))[:, :2].float()
        error, log_stddev = output[:, 0] - log_depths[batch].flip(mirror), output[:, 1]
        # The mean learns from its plain error, so that it cannot give up on the hard pixels.
        return (error.abs() + 0.2 * (log_stddev + (error.detach() / log_stddev.exp()) ** 2 / 2)).mean()

    members = [Member().to(memory_format=torch.channels_last) for _ in range(MEMBERS)]  # type: ignore[call-overload]
    for member in members:
        minimise(member, partial(batch_loss, member), steps, learning_rate=4e-3)
    example = {"image": torch.zeros(1, 1, *INPUT_SIZE[::-1]), "member": torch.tensor(0)}
    ensemble = torch.jit.script(_OneOf(members, example["image"]))
    export(ensemble, example, ["prediction"], out, {"kind": "depth", "members": MEMBERS})
    return _score(Ensemble(Network(out, "depth")), list(views(min(steps, 400))))


def _log_depth(view: View) -> Array:
    size = (INPUT_SIZE[0] // 2, INPUT_SIZE[1] // 2)
    return cv2.resize(np.log(view.depth.clip(0.1, 100)), size, interpolation=cv2.INTER_AREA)


def _score(ensemble: Ensemble, views: list[View]) -> dict[str, float]:
    relative, covered = [], []
    for index, view in enumerate(views):
        prediction = ensemble.predict(view.image, index % ensemble.members)
        error = prediction.log_depth - _log_depth(view)
        relative.append(np.abs(np.expm1(error)).mean())
        covered.append(np.mean(np.abs(error) < 2 * np.exp(prediction.log_stddev)))
    return {"abs_rel": float(np.mean(relative)), "within_two_stddev": float(np.mean(covered))}
