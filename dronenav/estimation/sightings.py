"""Which mapped gate a seen one may be, and how its corners would move if the camera's pose were wrong."""

from collections.abc import Iterator

import numpy as np

from dronenav.gates.quads import ROLLS
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import skew

# Any corner of a gate may be its top left in the image, and it may be seen from behind.
_ORDERS = np.vstack([ROLLS, ROLLS[:, ::-1]])


def likely_gates(
    rays: Array, gate_corners: Array, camera: Pose, shift_doubt: float, turn_doubt: float
) -> Iterator[tuple[int, Array]]:
    """Each gate that lies about where `rays` (4, 3) point, with its corners in the order of those that are not NaN."""
    seen = np.isfinite(rays[:, 0])
    bearings = rays[seen] @ camera.rotation.T / np.linalg.norm(rays[seen], axis=1, keepdims=True)
    offsets = gate_corners - camera.position
    ranges = np.linalg.norm(offsets, axis=2, keepdims=True)
    errors = (offsets / ranges)[:, _ORDERS[:, seen]] - bearings
    orders = errors.var(axis=2).sum(axis=2).argmin(axis=1)
    misses = np.linalg.norm(errors[np.arange(len(errors)), orders], axis=2).mean(axis=1)
    for gate in np.flatnonzero(misses < 4 * (turn_doubt + shift_doubt / ranges.min(axis=(1, 2))) + 0.02):
        yield int(gate), gate_corners[gate, _ORDERS[orders[gate], seen]]


@compiled
def reproject(corners: Array, rotation: Array, position: Array) -> tuple[Array, Array]:
    """The corners' x and y at z = 1, NaN if behind, and their slope with the camera's right-invariant error."""
    seen, slope = np.empty(2 * len(corners)), np.empty((2 * len(corners), 6))
    to_camera = rotation.T.copy()
    for i, corner in enumerate(corners):
        x, y, z = to_camera @ (corner - position)
        by_corner = np.array(((1.0, 0.0, -x / z), (0.0, 1.0, -y / z))) @ to_camera / z
        by_turn = by_corner @ skew(corner)
        for row in range(2):
            seen[2 * i + row] = (x, y)[row] / z if z > 0.05 else np.nan
            for axis in range(3):
                slope[2 * i + row, axis], slope[2 * i + row, 3 + axis] = by_turn[row, axis], -by_corner[row, axis]
    return seen, slope
