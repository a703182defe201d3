"""Rotations as 3x3 matrices. Quaternions are x, y, z, w, as ROS orders them."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from dronenav.geometry.arrays import Array, compiled


@compiled
def skew(vector: Array) -> Array:
    """The matrix that takes the cross product with `vector`."""
    x, y, z = vector[0], vector[1], vector[2]
    return np.array(((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)))


@compiled
def rotation_from_vector(vector: Array) -> Array:
    """The rotation about `vector`, by its length in radians."""
    x, y, z = vector[0], vector[1], vector[2]
    angle = max(math.sqrt(x * x + y * y + z * z), 1e-12)
    c, s, k = math.cos(angle), math.sin(angle) / angle, 2 * (math.sin(angle / 2) / angle) ** 2
    return np.array(
        (
            (c + k * x * x, k * x * y - s * z, k * x * z + s * y),
            (k * x * y + s * z, c + k * y * y, k * y * z - s * x),
            (k * x * z - s * y, k * y * z + s * x, c + k * z * z),
        )
    )


def vector_from_rotation(rotation: Array) -> Array:
    return Rotation.from_matrix(rotation).as_rotvec()


def rotation_from_quaternion(quaternion: Array) -> Array:
    return Rotation.from_quat(quaternion).as_matrix()


def quaternion_from_rotation(rotation: Array) -> Array:
    return Rotation.from_matrix(rotation).as_quat()


def rotation_from_yaw(yaw: float) -> Array:
    return rotation_from_vector(np.array([0.0, 0.0, yaw]))


def yaw_of(rotation: Array) -> float:
    return math.atan2(rotation[1, 0], rotation[0, 0])


def rotation_between(source: Array, target: Array) -> Array:
    """The smallest rotation that turns the direction `source` into the direction `target`."""
    axis = skew(source) @ target
    sine, cosine = math.hypot(*axis), float(source @ target)
    if sine <= 1e-9 * abs(cosine):  # Along one line, so any axis at a right angle to it serves.
        axis = skew(source)[:, np.argmin(np.abs(source))]
    return rotation_from_vector(axis * (math.atan2(sine, cosine) / math.hypot(*axis)))
