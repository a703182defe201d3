"""Batches and the loss for the corner network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dronenav.gates import corners as layout
from dronenav.gates.close_up import Pyramid
from dronenav.gates.quads import NEXT, PREVIOUS
from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_yaw
from dronenav.training.gates.examples import Example, inside
from dronenav.training.layers import relit
from dronenav.training.loop import fast_precision

_BATCH, _CROP = 16, 160


def corner_loss(network: nn.Module, examples: Sequence[Example], rng: np.random.Generator) -> Tensor:
    crops = [_crop(examples[index], rng) for index in rng.integers(len(examples), size=_BATCH)]
    images, pixels, edges, wanted = zip(*crops, strict=True)
    seen = relit(torch.from_numpy(np.stack(images)[:, None]).float())
    with fast_precision():
        output = network(seen)
    owner = np.repeat(np.arange(_BATCH), [len(part) for part in pixels])
    return _loss(output, owner, *map(np.concatenate, (pixels, edges, wanted)))


def _crop(example: Example, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """A square, most often with a gate in it; its corners, their edges, and which are to be found."""
    size, wanted = np.array(example.image.shape[::-1]), example.visible & example.fair[:, None]
    step, centre = example.step * np.exp(rng.normal(0, 0.15)), rng.uniform(0, size)
    if wanted.any() and rng.random() < 0.85:
        centre = example.gates[rng.choice(np.nonzero(wanted)[0])].mean(axis=0) + step * _CROP * rng.normal(0, 0.2, 2)
    reach = np.minimum(step * _CROP * 0.47, size / 2)
    turn = rng.normal(0, 0.1) + np.pi / 2 * rng.integers(4) * (rng.random() < 0.2)
    mirrored = rng.random() < 0.5
    image_from_crop = rotation_from_yaw(turn) * [-step if mirrored else step, step, 1]
    image_from_crop[:2, 2] = centre.clip(reach, size - reach) - image_from_crop[:2, :2].sum(axis=1) * _CROP / 2
    image = Pyramid(example.image).warped(image_from_crop, step, _CROP)

    gates = (example.gates - image_from_crop[:2, 2]) @ np.linalg.inv(image_from_crop[:2, :2]).T
    neighbours = [gates[:, PREVIOUS], gates[:, NEXT]] if mirrored else [gates[:, NEXT], gates[:, PREVIOUS]]
    shown = inside(image, gates)
    return image, gates[shown], (np.stack(neighbours, axis=2) - gates[:, :, None])[shown], wanted[shown]


def _loss(output: Tensor, owner: Array, pixels: Array, edges: Array, wanted: Array) -> Tensor:
    """CenterNet's focal loss on the scores, and L1 on the rest in the four cells around each corner."""
    side = output.shape[-1]
    cells = (pixels + 0.5) / layout.STRIDE - 0.5
    falloff = np.exp(-((np.arange(side) - cells[..., None]) ** 2) / np.where(wanted, 1.5, 8.0)[:, None, None])
    nearness = np.zeros((len(output), side, side), np.float32)
    for index, (across, down) in zip(owner, falloff, strict=True):
        np.maximum(nearness[index], np.outer(down, across), out=nearness[index])
    owner, cells, edges = owner[wanted], cells[wanted], edges[wanted]
    columns, rows = cells.round().astype(int).clip(0, side - 1).T
    nearness[owner, rows, columns] = 1.0
    logits = output[:, layout.SCORE]
    peaks = logits[owner, rows, columns]
    missed = (-peaks).sigmoid().square() * functional.softplus(-peaks)
    invented = torch.from_numpy(1 - nearness) ** 4 * logits.sigmoid().square() * functional.softplus(logits)

    around = (np.floor(cells).astype(int)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).clip(0, side - 1)
    predicted = output.permute(0, 2, 3, 1)[owner[:, None], around[..., 1], around[..., 0]]
    truth, lengths = np.zeros(predicted.shape, np.float32), np.linalg.norm(edges, axis=2)
    truth[..., layout.OFFSET] = cells[:, None] - around
    truth[..., layout.DIRECTIONS] = (edges / lengths[..., None]).reshape(-1, 1, 4)
    truth[..., layout.LENGTHS] = np.log(lengths[:, None] / layout.EDGE_UNIT)
    errors = (predicted - torch.from_numpy(truth)).abs() * torch.tensor([0, 0.7, 0.7, *[0.7] * 4, 1, 1])
    return (missed.sum() + invented.sum() + errors.sum() / 4) / max(len(cells), 1)
