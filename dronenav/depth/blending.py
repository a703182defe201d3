"""Joins what parallax has measured, where it could, with what the image looks like everywhere."""

from typing import NamedTuple

import cv2
import numpy as np

from dronenav.depth.parallax import Measurement
from dronenav.geometry.arrays import Array, compiled

_MIN_NEARNESS, _MAX_NEARNESS = 0.01, 10.0
_INDEPENDENT_VIEWS = 1.5  # One view's errors are much like the next one's, so many count as no more than this.
_FORGETTING = 0.1  # The deviation of log depth that a point gains in a second.
_OUTLIER = 1.0
_RECALLED_WEIGHT, _RECALL_AGREES_WITHIN, _WELL_KNOWN = 150.0, 0.25, 30.0
_SAME_LOOK_GREYS, _SAME_LOOK_DEPTH, _LINK = 25.0, 0.15, 1000.0
_ON_THE_SPOT = (5, 5)
_UNMEASURED_TRUST = 30.0  # In appearance. A correction to what is near says little of what has just come into view.


class Geometry:
    """A Kalman filter on each point's inverse depth."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.nearness: Array = np.ones(shape, np.float32)
        self.weight: Array = np.zeros(shape, np.float32)

    def carry(self, sources: Array, growth: Array, seconds: float, pose_variance: float) -> None:
        self.nearness = self.nearness.take(sources) / growth
        weight = self.weight.take(sources) * (sources >= 0) * growth**2
        self.weight = weight / (1 + weight * self.nearness**2 * np.float32(_FORGETTING**2 * seconds + pose_variance))

    def update(self, measurement: Measurement) -> None:
        old, new, surprise = self.weight, measurement.weight, measurement.nearness - self.nearness
        share = new / (old + new + 1e-9)
        # When the two disagree, either may be of another point, and both count for less.
        doubt = np.maximum(surprise**2 * old * share / _OUTLIER**2, 1)
        self.nearness = (self.nearness + share * surprise).clip(_MIN_NEARNESS, _MAX_NEARNESS)
        self.weight = np.minimum(old + new, np.maximum(old, _INDEPENDENT_VIEWS * new)) / doubt


class Blend(NamedTuple):
    log_depth: Array
    support: Array
    """The weight of the parallax that reached each pixel."""
    scatter: Array
    """The variance among that parallax."""
    unmeasured: Array
    """From 0, where some of it was measured on the spot, to 1, where it all came from elsewhere in the image."""


def blended(geometry: Geometry, appearance: Array, variance: Array, guide: Array, recalled: Array) -> Blend:
    """Parallax corrects the log depth by `appearance`, and its corrections spread as far as `guide` shows no edge.

    A `recalled` log depth corrects it too, the less the more of it parallax contradicts: things move, and poses drift.
    """
    weight = geometry.weight * geometry.nearness**2
    correction = -np.log(geometry.nearness) - appearance
    sums = np.stack([weight, weight * correction, weight * correction**2], axis=2)
    if (known := np.isfinite(recalled)).any():
        remembered, checked = np.where(known, recalled - appearance, 0), known & (weight > _WELL_KNOWN)
        agreeing = np.count_nonzero(checked & (np.abs(remembered - correction) < _RECALL_AGREES_WITHIN))
        weight = known * np.float32(_RECALLED_WEIGHT * ((agreeing + 10) / (np.count_nonzero(checked) + 20)) ** 4)
        sums += np.stack([weight, weight * remembered, weight * remembered**2], axis=2)
    support, total, squares = _spread(sums, guide, appearance).transpose(2, 0, 1)
    mean = total / (support + 1e-9)
    scatter = np.maximum(squares / (support + 1e-9) - mean**2, 0)
    unmeasured = 1 / (1 + cv2.blur(np.minimum(sums[..., 0], _WELL_KNOWN), _ON_THE_SPOT))
    trust = (1 + _UNMEASURED_TRUST * unmeasured) / variance
    return Blend(appearance + total / (support + trust), support, scatter, unmeasured)


@compiled
def _spread(sums: Array, guide: Array, appearance: Array) -> Array:
    """Gaussian belief passed along every row, and then along every column. The first plane is the weight."""
    across = _pass(sums, _links(guide, appearance))
    return _pass(across.transpose(1, 0, 2).copy(), _links(guide.T, appearance.T)).transpose(1, 0, 2).copy()


@compiled
def _links(guide: Array, appearance: Array) -> Array:
    """How much each pixel passes on to the next one in its row."""
    links = np.empty((len(guide), guide.shape[1] - 1), np.float32)
    for v, u in np.ndindex(links.shape):
        greys, depths = np.float32(guide[v, u + 1]) - guide[v, u], appearance[v, u + 1] - appearance[v, u]
        links[v, u] = _LINK / (1 + abs(greys) / _SAME_LOOK_GREYS + abs(depths) / _SAME_LOOK_DEPTH) ** 2
    return links


@compiled
def _pass(sums: Array, links: Array) -> Array:
    gathered = sums.copy()
    for v in range(len(sums)):
        for step in (1, -1):
            a = b = c = 0.0
            for u in range(sums.shape[1] - 1) if step > 0 else range(sums.shape[1] - 1, 0, -1):
                link = links[v, min(u, u + step)]
                kept = link / (link + a + sums[v, u, 0])
                a, b, c = kept * (a + sums[v, u, 0]), kept * (b + sums[v, u, 1]), kept * (c + sums[v, u, 2])
                gathered[v, u + step, 0] += a
                gathered[v, u + step, 1] += b
                gathered[v, u + step, 2] += c
    return gathered
