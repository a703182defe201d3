"""The two ways to learn depth: from a teacher's, and from how one image should look in the next."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dronenav.geometry.arrays import Array
from dronenav.training.depth.examples import Example
from dronenav.training.layers import relit
from dronenav.training.loop import fast_precision

_BATCH = 16
_BASELINES, _MOST_TURN, _MOST_FRAMES_APART = (0.06, 1.0), 0.35, 12
_SMOOTHNESS, _ASSUMED_STDDEV = 0.05, 0.3


def _predicted(member: nn.Module, images: Tensor) -> Tensor:
    seen = relit(images).contiguous(memory_format=torch.channels_last)
    with fast_precision():
        return member(seen)[:, :2].float()


class Taught:
    def __init__(self, examples: Sequence[Example]) -> None:
        known = [one for one in examples if one.log_depth is not None]
        self._images = torch.from_numpy(np.array([one.image for one in known]))
        self._log_depths = torch.from_numpy(np.array([one.log_depth for one in known]))

    def __len__(self) -> int:
        return len(self._images)

    def loss(self, member: nn.Module) -> Tensor:
        batch, mirror = torch.randint(len(self), (_BATCH,)), [-1] * int(torch.randint(2, ()))
        output = _predicted(member, self._images[batch, None].flip(mirror).float())
        truth = self._log_depths[batch].flip(mirror)
        error, log_stddev = output[:, 0] - truth.nan_to_num(), output[:, 1]
        # The mean learns from its plain error, so that it cannot give up on the hard pixels.
        losses = error.abs() + 0.2 * (log_stddev + (error.detach() / log_stddev.exp()) ** 2 / 2)
        return (losses * truth.isfinite()).mean()


class Photometric:
    """Each image is paired with the first later one that was taken far enough away, and looks much the same way."""

    def __init__(self, recordings: Sequence[Sequence[Example]]) -> None:
        pairs = [pair for examples in recordings for pair in _pairs(examples)]
        self._pairs = [torch.from_numpy(np.array(part)) for part in zip(*pairs, strict=True)]

    def __len__(self) -> int:
        return len(self._pairs[0]) if self._pairs else 0

    def loss(self, member: nn.Module) -> Tensor:
        batch = torch.randint(len(self), (_BATCH,))
        images, others, homographies, shifts = (part[batch].float() for part in self._pairs)
        output, total = _predicted(member, images[:, None]), torch.zeros(())
        for shrink in (2, 4, 8):  # Coarse images pull a depth that is far off towards the truth.
            ours, theirs = (_detail(functional.avg_pool2d(one[:, None], shrink)) for one in (images, others))
            nearness = functional.avg_pool2d(-output[:, :1], shrink // 2).exp()[:, 0, ..., None]
            grid = functional.affine_grid(torch.eye(2, 3)[None], [1, *ours.shape[1:]], align_corners=False)
            points = (
                functional.pad(grid, (0, 1), value=1.0) @ homographies.mT[:, None] + nearness * shifts[:, None, None]
            )
            places = points[..., :2] / points[..., 2:].clamp(min=0.1)
            warped = functional.grid_sample(theirs, places, padding_mode="border", align_corners=False)
            inside = (places.detach().abs() < 1).all(dim=-1)
            total = total + ((warped - ours).abs()[:, 0] * inside).sum() / inside.sum().clamp(min=1) / 3
        roughness = sum(output[:, 0].diff(dim=axis).abs().mean() for axis in (1, 2))
        # Nothing here shows how wrong it is, so its deviation is held at a cautious value.
        return total + _SMOOTHNESS * roughness + 0.1 * (output[:, 1] - np.log(_ASSUMED_STDDEV)).square().mean()


def _pairs(examples: Sequence[Example]) -> Iterator[tuple[Array, ...]]:
    """Both images, and the homography and shift between them in the -1 to 1 of `grid_sample`."""
    for index, (image, _, pose, camera) in enumerate(examples):
        for other, _, other_pose, _ in examples[index + 1 : index + _MOST_FRAMES_APART]:
            if not (pose and other_pose and camera):
                continue
            motion = other_pose.inverse() @ pose
            baseline, facing = np.linalg.norm(motion.position), motion.rotation[2, 2]
            if _BASELINES[0] < baseline < _BASELINES[1] and facing > np.cos(_MOST_TURN):
                size = np.array([[camera.width], [camera.height]])
                lens = np.vstack([(2 * camera.matrix[:2] + [0, 0, 1]) / size - [0, 0, 1], [0, 0, 1]])
                yield image, other, lens @ motion.rotation @ np.linalg.inv(lens), lens @ motion.position
                break


def _detail(images: Tensor) -> Tensor:
    detail = images - functional.avg_pool2d(images, 7, 1, 3, count_include_pad=False)
    return detail / (detail.abs().mean((2, 3), keepdim=True) + 1)
