"""Rotations as 3x3 matrices. Quaternions are x, y, z, w, as ROS orders them."""

import math

import numpy as np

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


# SciPy has the next three, but takes twenty times as long over one rotation, and they run for every message.
def quaternion_from_rotation(rotation: Array) -> Array:
    """By Shepperd's method, from whichever component is largest. Its w is not negative."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    products = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    row = products[max(range(4), key=lambda axis: products[axis][axis])]
    return np.array(row) / math.copysign(math.hypot(*row), row[3])


def vector_from_rotation(rotation: Array) -> Array:
    return _vector_from_quaternion(quaternion_from_rotation(rotation))


def rotation_from_quaternion(quaternion: Array) -> Array:
    return rotation_from_vector(_vector_from_quaternion(quaternion))


def _vector_from_quaternion(quaternion: Array) -> Array:
    x, y, z, w = quaternion.tolist()
    sine = math.hypot(x, y, z)
    return quaternion[:3] * (2 * math.atan2(sine, w) / sine if sine > 1e-100 else 0.0)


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
