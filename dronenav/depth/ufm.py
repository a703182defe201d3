"""Uncertainty from Motion (Sudhakar, Sze and Karaman, 2022), as published and as we fly it.

An ensemble's members each see a different frame. Every pixel carries the equal mixture of all the
Gaussians predicted for its point, so its variance holds the members' own doubt and their disagreement.
"""

import numpy as np

from dronenav.depth.carrying import Carrier
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

_MEAN, _VARIANCE, _COUNT = range(3)
_HIDDEN_BEYOND = 2.5  # Deviations.
_UNSEEN_DISAGREEMENT = 0.15  # Of log depth, between the members that have not yet seen a point.


class PublishedUfm:
    """It mixes depths, forgets nothing, and changes only the variance. The benchmark measures against it."""

    def __init__(self, camera: Camera) -> None:
        self._carrier, self._pose = Carrier(camera), Pose()
        self._mixture = np.zeros((3, camera.height, camera.width), np.float32)

    def merge(self, depth: Array, variance: Array, pose: Pose) -> tuple[Array, Array]:
        sources, growth = self._carrier.move(self._mixture[_MEAN], pose.inverse() @ self._pose, fill_gaps=False)
        moved = self._mixture[_MEAN].take(sources) * growth
        self._mixture, self._pose = _mix(self._mixture, sources, moved, depth, variance, np.inf, np.inf, 0.0), pose
        return depth, self._mixture[_VARIANCE]


class Ufm:
    """It mixes log depths. A point counts as at most `memory` views, and starts anew after an occlusion."""

    def __init__(self, shape: tuple[int, int], memory: int) -> None:
        self._mixture, self._memory = np.zeros((3, *shape), np.float32), float(memory)

    def merge(
        self, log_depth: Array, variance: Array, sources: Array, log_growth: Array, pose_variance: float
    ) -> tuple[Array, Array]:
        """The fused log depth and its variance. `sources` and `log_growth` carry the points over from the last view."""
        moved = self._mixture[_MEAN].take(sources) + log_growth
        self._mixture = mixture = _mix(
            self._mixture, sources, moved, log_depth, variance, self._memory, _HIDDEN_BEYOND, pose_variance
        )
        return mixture[_MEAN], mixture[_VARIANCE] + _UNSEEN_DISAGREEMENT**2 / mixture[_COUNT]


@compiled
def _mix(
    mixture: Array, sources: Array, moved: Array, mean: Array, variance: Array, memory: float, gate: float, blur: float
) -> Array:
    earlier, mixed = mixture.reshape(3, -1), np.empty_like(mixture)
    for v in range(len(sources)):
        for u in range(sources.shape[1]):
            source, surprise = sources[v, u], mean[v, u] - moved[v, u]
            spread = earlier[_VARIANCE, source] + blur
            same_point = source >= 0 and not surprise**2 > gate**2 * (spread + variance[v, u])
            count = min(earlier[_COUNT, source] + 1, memory) if same_point else 1.0
            kept = 1 - 1 / count
            mixed[_MEAN, v, u], mixed[_COUNT, v, u] = mean[v, u] - kept * surprise, count
            mixed[_VARIANCE, v, u] = variance[v, u] / count + kept * (spread + surprise**2 / count)
    return mixed
