"""Rigid transforms. One named `a_from_b` takes points in frame b to frame a."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_vector, vector_from_rotation

GRAVITY = 9.81
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Pose:
    rotation: Array = field(default_factory=lambda: np.eye(3))
    position: Array = field(default_factory=lambda: np.zeros(3))

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.apply(other.position))

    @property
    def matrix(self) -> Array:
        return np.vstack([np.column_stack([self.rotation, self.position]), [0.0, 0.0, 0.0, 1.0]])

    def apply(self, points: Array) -> Array:
        """Transform one point, or an array of them with x, y, z along the last axis."""
        return points @ self.rotation.T + self.position

    def inverse(self) -> Pose:
        return Pose(self.rotation.T.copy(), -self.position @ self.rotation)

    def towards(self, other: Pose, fraction: float) -> Pose:
        """The pose `fraction` of the way to `other`."""
        turn = vector_from_rotation(self.rotation.T @ other.rotation)
        return Pose(
            self.rotation @ rotation_from_vector(fraction * turn),
            self.position + fraction * (other.position - self.position),
        )
