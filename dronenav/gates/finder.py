"""From an image to its gates: corners, grouped into candidates, and a close look at each of those."""

from typing import NamedTuple

import numpy as np

from dronenav.core.network import Network
from dronenav.gates import close_up as layout
from dronenav.gates.close_up import Pyramid, close_up, corners_seen
from dronenav.gates.corners import INPUT_MULTIPLE, corners_in, shrink
from dronenav.gates.grouping import candidates
from dronenav.gates.quads import are_convex, distances, from_top_left, openings
from dronenav.geometry.arrays import Array

MIN_CONFIDENCE = 0.7
MAX_CANDIDATES = 10
_WORTH_A_SECOND_LOOK = 0.1
_SAME_GATE = 0.3  # In openings, as is the next.
_MAX_CORNER_STDDEV = 0.04
_STDDEV_PER_MEAN_ERROR = 1.25
# One file holds both networks, and the one that is not wanted is given next to nothing.
_NO_IMAGE = np.zeros((1, 1, INPUT_MULTIPLE, INPUT_MULTIPLE), np.float32)
_NO_CLOSE_UPS = np.zeros((1, 1, layout.SIZE, layout.SIZE), np.float32)


class Gates(NamedTuple):
    corners: Array
    """Pixels of each opening, (gates, 4, 2), clockwise from top left. NaN is unseen."""
    confidence: Array
    stddev: Array
    """Pixels, (gates, 4)."""

    def where(self, chosen: Array) -> "Gates":
        return Gates(*(part[chosen] for part in self))


def find_gates(network: Network, image: Array, min_confidence: float = MIN_CONFIDENCE) -> Gates:
    """The gates of a grey image that show three corners or more, the surest first."""
    cells = network(shrink(image)[None, None].astype(np.float32), _NO_CLOSE_UPS)[0][0]
    pyramid = Pyramid(image)
    gates = _look_closely(network, pyramid, candidates(corners_in(cells, image.shape), MAX_CANDIDATES))
    gates = _look_closely(network, pyramid, _distinct(gates, min(_WORTH_A_SECOND_LOOK, min_confidence)).corners)
    corners, confidence, stddev = _distinct(gates, min_confidence)

    order = np.arange(len(corners))[:, None], from_top_left(corners)
    corners, stddev = corners[order], stddev[order]
    in_image = ((corners >= -0.5) & (corners <= np.subtract(image.shape[::-1], 0.5))).all(axis=2)
    seen = in_image & (stddev < _MAX_CORNER_STDDEV * openings(corners)[:, None] + 0.5)
    corners[~seen] = stddev[~seen] = np.nan
    return Gates(corners, confidence, stddev).where(seen.sum(axis=1) >= 3)


def _look_closely(network: Network, pyramid: Pyramid, quads: Array) -> Gates:
    if not len(quads):
        return Gates(quads, np.empty(0), np.empty((0, 4)))
    sizes = openings(quads)
    views, image_from_views = zip(*(close_up(pyramid, *one) for one in zip(quads, sizes, strict=True)), strict=True)
    output = network(_NO_IMAGE, np.array(views, np.float32)[:, None])[1].astype(float)
    errors = np.exp(output[:, layout.LOG_ERRORS]) * layout.SHIFT_UNIT * sizes[:, None] / layout.OPENING
    confidence = 1 / (1 + np.exp(-output[:, layout.SCORE]))
    return Gates(corners_seen(output, np.array(image_from_views)), confidence, _STDDEV_PER_MEAN_ERROR * errors)


def _distinct(gates: Gates, min_confidence: float) -> Gates:
    """The likely ones, less any that repeats a likelier."""
    order = np.argsort(-gates.confidence, kind="stable")
    gates = gates.where(order[((gates.confidence > min_confidence) & are_convex(gates.corners))[order]])
    same = distances(gates.corners, gates.corners).min(axis=2) < _SAME_GATE * openings(gates.corners)
    return gates.where(~np.tril(same, -1).any(axis=1))
