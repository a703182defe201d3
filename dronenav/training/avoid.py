"""`dronenav train avoid`: it sees the stereo stage's depth, and a teacher that knows the world says what is free."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from dronenav.control.fan import AZIMUTHS, FEATURES, MARGINS, SIGHT, Fan, directions, paths
from dronenav.core.messages import Depth, DepthStddev
from dronenav.core.rig import Rig, Side
from dronenav.core.stereo_input import Frame
from dronenav.depth.rectification import base_from_rectified, depth_camera
from dronenav.depth.stereo import StereoDepth
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.rotations import rotation_from_vector, yaw_of
from dronenav.sim.obstacles import clearance
from dronenav.sim.renderer import Renderer
from dronenav.training.export import export
from dronenav.training.layers import convolution
from dronenav.training.loop import fast_precision, minimise, seeded
from dronenav.training.woods import Moment, moments_in_woods

STEPS = 3000
_VIEWS_PER_STEP, _STATES_PER_VIEW, _BATCH = 1.5, 3, 96
_RADII = (0.15, 0.32)
_DISTANCES = np.arange(0.15, SIGHT, 0.15)
_OPTIMISM_COST = 4.0
"""How much worse it is to call a metre free that is not, than the reverse."""


def train_avoid(out: Path, rig: Rig, seed: int, steps: int = STEPS) -> dict[str, float]:
    """Gives, on views that it has not learned from, its error and how often it calls a blocked way free."""
    rng = seeded(seed)
    features, free = _lessons(rig, round(_VIEWS_PER_STEP * steps) + 10, rng)
    learned = len(features) * 19 // 20
    network = nn.Sequential(
        convolution(FEATURES, 32), convolution(32, 32), convolution(32, 32), nn.Conv2d(32, len(MARGINS), 1)
    )

    def batch_loss() -> Tensor:
        batch, mirror = torch.randint(learned, (_BATCH,)), [-1] * int(rng.integers(2))
        with fast_precision():
            hidden = network[:-1](features[batch].flip(mirror).contiguous(memory_format=torch.channels_last))
        truth = free[batch].flip(mirror)
        excess = network[-1](hidden.float()) - truth
        return (torch.maximum(_OPTIMISM_COST * excess, -excess) / (truth + 0.3)).mean()

    minimise(network, batch_loss, steps, learning_rate=3e-3)
    export(network, {"fan": features[:1]}, ["free"], out, {"kind": "avoid"})
    with torch.no_grad():
        predicted, truth = SIGHT * network(features[learned:])[:, 0], SIGHT * free[learned:, 0]
    blocked = truth < 6
    return {
        "mean_error_m": float((predicted - truth).abs().mean()),
        "blocked_called_free": float(((predicted > truth + 2) & blocked).sum() / blocked.sum().clamp(min=1)),
    }


def _lessons(rig: Rig, views: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    renderers = {side: Renderer(mounted.camera, rng) for side, mounted in rig.cameras.items()}
    stereo, lessons = StereoDepth(StereoDepth.Parameters(), rig), []
    fans = [(radius, Fan(depth_camera(rig), radius)) for radius in np.linspace(*_RADII, 4)]
    for moment in tqdm(moments_in_woods(views, rng), "rendering", views, mininterval=1):
        images = {side: moment.image(renderers[side], rig.base_from_camera(side))[0] for side in Side}
        measured = [
            part.metres for part in stereo.on_frame(Frame(0, images, "")) if isinstance(part, Depth | DepthStddev)
        ]
        if measured:
            radius, fan = fans[rng.integers(len(fans))]
            glimpse = fan.glimpse(measured[0], measured[1], moment.pose @ base_from_rectified(rig, Side.LEFT))
            lessons += [_lesson(moment, fan, glimpse, radius, rng) for _ in range(_STATES_PER_VIEW)]
    features, free = (torch.from_numpy(np.array(part, np.float32)) for part in zip(*lessons, strict=True))
    return features, free


def _lesson(moment: Moment, fan: Fan, glimpse: Any, radius: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The drone has flown on a little since the image."""
    velocity = rotation_from_vector(rng.normal(0, [0, 0.05, 0.2])) @ moment.velocity * rng.uniform(0.3, 1.3)
    position = moment.pose.position + rng.uniform(0.03, 0.1) * velocity
    ways = directions(yaw_of(moment.pose.rotation) + rng.normal(0, 0.15))
    near = moment.bodies[
        np.linalg.norm((moment.bodies["position"] - position - SIGHT / 2 * ways[len(ways) // 2])[:, :2], axis=1)
        < 0.9 * SIGHT
    ]
    free = _free_distances(near, position + paths(ways, velocity, _DISTANCES), radius + np.array(MARGINS))
    return fan.features(glimpse, position, velocity, ways)[0], free.reshape(-1, *AZIMUTHS.shape) / SIGHT


@compiled
def _free_distances(bodies: Any, points: Array, radii: Array) -> Array:
    """A path is not blocked by what it is already that close to, and leaving."""
    free = np.full((len(radii), len(points)), SIGHT)
    for way, path in enumerate(points):
        step, before = 0, 0.0
        while step < len(path) and free[0, way] == SIGHT:
            room = min(clearance(bodies, path[step], 0.0), path[step, 2])
            for tube, radius in enumerate(radii):
                if room < min(radius, before) or room == 0:
                    free[tube, way] = min(free[tube, way], _DISTANCES[step])
            step, before = step + max(int((room - radii[-1]) / _DISTANCES[0]), 1), room
    return free
