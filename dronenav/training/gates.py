"""`dronenav train gates`: the corner network, from rendered images alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dronenav.core.network import Network
from dronenav.gates import corners as layout
from dronenav.gates.corners import find_corners, shrink
from dronenav.gates.detector import GateDetector
from dronenav.geometry.arrays import Array
from dronenav.training.export import export
from dronenav.training.layers import UNet, convolution, relit
from dronenav.training.loop import fast_precision, minimise, seeded
from dronenav.training.scenes import View, random_views

STEPS = 24_000
_BATCH, _CROP = 24, 128
# Smaller gates, in pixels of the network's input, and more slanted ones are neither asked for nor held against it.
_MIN_EDGE, _MIN_FACING = 8.0, np.cos(np.radians(70))


class CornerNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(2, 16, kernel=4, stride=2), convolution(16, 32, stride=2), convolution(32, 32)
        )
        self.body = UNet([32, 48, 64])
        self.head = nn.Conv2d(32, layout.CHANNELS, 1)
        self.head.state_dict()["bias"][layout.SCORE] = -4.0

    def forward(self, image: Tensor) -> Tensor:
        # A gate may be as grey as the wall behind it, so faint detail is brought up to full contrast.
        detail = image - _neighbourhood_mean(image)
        channels = torch.cat([(image - 128) / 64, detail / (_neighbourhood_mean(detail.abs()) + 3)], dim=1)
        features = self.body(self.stem(channels.contiguous(memory_format=torch.channels_last)))
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for the offsets.
            return self.head(features.float())


def _neighbourhood_mean(image: Tensor) -> Tensor:
    coarse = functional.avg_pool2d(image, layout.INPUT_MULTIPLE)
    return functional.interpolate(coarse, scale_factor=float(layout.INPUT_MULTIPLE), mode="bilinear")


@dataclass(frozen=True)
class _Labelled:
    image: Array
    pixels: Array
    directions: Array
    """(N, 2, 2), of the edges to the next and the previous corner."""
    lengths: Array
    """(N, 2), NaN where the edge ends behind the camera."""
    clear: Array
    """Whether a corner is in plain view."""


def train_gates(out: Path, seed: int, steps: int = STEPS) -> dict[str, float]:
    """Gives the quality of the corners found in views that it has not learned from."""
    rng = seeded(seed)
    examples = [_label(view) for view in random_views(steps, 640, 480, np.pi, rng)]
    network = CornerNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_loss() -> Tensor:
        crops = [_crop(examples[index], rng) for index in rng.integers(len(examples), size=_BATCH)]
        images = relit(torch.from_numpy(np.stack([crop.image for crop in crops])[:, None]).float())
        with fast_precision():
            output = network(images)
        return _loss(output, crops)

    minimise(network, batch_loss, steps, learning_rate=4e-3)
    sizes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ("image", "cells")}
    export(network, {"image": torch.zeros(1, 1, 240, 320)}, ["cells"], out, {"kind": "gates"}, sizes)
    return _score(Network(out, "gates"), list(random_views(min(steps, 400), 640, 480, np.pi, rng)))


def _label(view: View) -> _Labelled:
    image = shrink(view.image)
    camera = view.camera.resized(*image.shape[::-1])
    # Seen from behind, a gate's corners run the other way round.
    from_behind = np.linalg.det(view.gates[:, :3]) < 0
    gates = np.where(from_behind[:, None, None], view.gates[:, ::-1], view.gates)
    points = gates.reshape(-1, 3)
    ends = np.stack([np.roll(gates, -1, axis=1), np.roll(gates, 1, axis=1)], axis=2).reshape(-1, 2, 3)
    keep = (points[:, 2] > 0.2) & camera.contains(camera.project(points))
    points, ends = points[keep], ends[keep]

    pixels = camera.project(points)
    nudged = points[:, None] + 0.01 * (ends - points[:, None])
    directions = camera.project(nudged.reshape(-1, 3)).reshape(-1, 2, 2) - pixels[:, None]
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    lengths = np.linalg.norm(camera.project(ends.reshape(-1, 3)).reshape(-1, 2, 2) - pixels[:, None], axis=2)
    lengths[ends[..., 2] < 0.2] = np.nan

    columns, rows = view.camera.project(points).round().astype(int).T
    hidden = view.depth[rows, columns] < points[:, 2] - 0.3
    openness = np.linalg.det(directions) * np.nan_to_num(lengths, nan=1e3).min(axis=1)
    normals = np.cross(ends[:, 0] - points, ends[:, 1] - points)
    facing = np.abs((normals * points).sum(axis=1)) / np.linalg.norm(normals, axis=1) / np.linalg.norm(points, axis=1)
    return _Labelled(image, pixels, directions, lengths, ~hidden & (openness > _MIN_EDGE) & (facing > _MIN_FACING))


def _crop(example: _Labelled, rng: np.random.Generator) -> _Labelled:
    """A square, most often with a corner in it, mirrored half the time."""
    room = np.array(example.image.shape[::-1]) - _CROP
    origin = rng.integers(room + 1)
    if example.clear.any() and rng.uniform() < 0.8:
        corner = rng.choice(example.pixels[example.clear])
        origin = np.clip(corner - rng.uniform(8, _CROP - 8, 2), 0, room).astype(int)
    image = example.image[origin[1] : origin[1] + _CROP, origin[0] : origin[0] + _CROP]
    inside = ((example.pixels >= origin) & (example.pixels <= origin + _CROP - 1)).all(axis=1)
    pixels, directions, lengths = (example.pixels - origin)[inside], example.directions[inside], example.lengths[inside]
    if rng.uniform() < 0.5:
        image, pixels, directions, lengths = image.T, pixels[:, ::-1], directions[:, ::-1, ::-1], lengths[:, ::-1]
    return _Labelled(image, pixels, directions, lengths, example.clear[inside])


def _loss(output: Tensor, crops: list[_Labelled]) -> Tensor:
    """CenterNet's focal loss on the scores, and L1 on the rest in the four cells around each corner."""
    owner = np.repeat(np.arange(len(crops)), [len(crop.pixels) for crop in crops])
    pixels, directions, lengths, clear = (
        np.concatenate([getattr(crop, key) for crop in crops]) for key in ("pixels", "directions", "lengths", "clear")
    )
    side = output.shape[-1]
    cells = (pixels + 0.5) / layout.STRIDE - 0.5
    falloff = np.exp(-((np.arange(side) - cells[..., None]) ** 2) / np.where(clear, 1.2, 8.0)[:, None, None])
    nearness = np.zeros((len(crops), side, side), np.float32)
    for index, (across, down) in zip(owner, falloff, strict=True):
        np.maximum(nearness[index], np.outer(down, across), out=nearness[index])
    owner, cells = owner[clear], cells[clear]
    columns, rows = cells.round().astype(int).clip(0, side - 1).T
    nearness[owner, rows, columns] = 1.0
    logits = output[:, layout.SCORE]
    peaks = logits[owner, rows, columns]
    missed = (-peaks).sigmoid().square() * functional.softplus(-peaks)
    invented = torch.from_numpy(1 - nearness) ** 4 * logits.sigmoid().square() * functional.softplus(logits)

    around = (np.floor(cells).astype(int)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).clip(0, side - 1)
    predicted = output.permute(0, 2, 3, 1)[owner[:, None], around[..., 1], around[..., 0]]
    wanted = np.zeros(predicted.shape, np.float32)
    wanted[..., layout.OFFSET] = cells[:, None] - around
    wanted[..., layout.DIRECTIONS] = directions[clear].reshape(-1, 1, 4)
    wanted[..., layout.LENGTHS] = np.log(lengths[clear, None].clip(max=_CROP * 2) / layout.EDGE_UNIT)
    weights = np.isfinite(wanted) * np.array([0, 3, 3, 0.7, 0.7, 0.7, 0.7, 0.5, 0.5], np.float32)
    errors = (predicted - torch.from_numpy(np.nan_to_num(wanted))).abs() * torch.from_numpy(weights)
    return (missed.sum() + invented.sum() + errors.sum() / 4) / max(len(cells), 1)


def _score(network: Network, views: list[View]) -> dict[str, float]:
    """A corner counts as found within 3 pixels of the 640 x 480 image."""
    misses, strays = [], []
    for view in views:
        example = _label(view)
        found = find_corners(network, example.image, GateDetector.Parameters.min_confidence).pixels
        distances = len(view.image) / len(example.image) * np.linalg.norm(found[:, None] - example.pixels, axis=2)
        misses.extend(distances[:, example.clear].min(axis=0, initial=1e3))
        strays.extend(distances.min(axis=1, initial=1e3))
    return {
        "corner_recall": float(np.mean(np.less(misses, 3))),
        "corner_precision": float(np.mean(np.less(strays or [1e3], 3))),
        "median_error_px": float(np.median(misses)),
    }
