"""The rotation between our IMU and the autopilot's, from what their gyroscopes both feel."""

import math
from collections.abc import Iterator

import numpy as np

from dronenav.core.problem import Problem
from dronenav.core.rig import Rig
from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_vector, vector_from_rotation

MAX_MOUNT_ERROR = 3.0
"""Degrees."""
_MIN_SAMPLES = 400
_MIN_SPIN = 0.25  # rad/s of deviation, about the second busiest axis.
_RECALIBRATE = "fly by hand with calibrate:=true, then run 'dronenav calibrate'"


def degrees_between(a: Array, b: Array) -> float:
    return math.degrees(np.linalg.norm(vector_from_rotation(a.T @ b)))


def fit_rotation(ours: Array, theirs: Array) -> Array | None:
    """Takes our rates (N, 3) to theirs, whatever their biases. None if they show too little turning."""
    if len(ours) < _MIN_SAMPLES:
        return None
    left, strengths, right = np.linalg.svd((theirs - theirs.mean(axis=0)).T @ (ours - ours.mean(axis=0)) / len(ours))
    if strengths[1] < _MIN_SPIN**2:
        return None
    return left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right


def mount_problems(rig: Rig, measured: Array) -> Iterator[Problem]:
    if (error := degrees_between(rig.base_from_imu.rotation, measured)) > MAX_MOUNT_ERROR:
        yield Problem("T_base_imu", f"the mount is {error:.1f}° off what the gyroscopes show", _RECALIBRATE)


def calibration_problems(rig: Rig, autopilot: str = "") -> Iterator[Problem]:
    """What keeps a calibration file from flying a drone. Nothing has a default."""
    if rig.mount is None:
        yield Problem("T_base_imu", "the sensors' mount is not known", _RECALIBRATE)
    if rig.airframe is None:
        yield Problem("airframe", "the thrust is not calibrated", _RECALIBRATE)
    elif autopilot not in ("", rig.airframe.autopilot):
        yield Problem("airframe", f"it was calibrated with {rig.airframe.autopilot}, not {autopilot}", _RECALIBRATE)
    if rig.mount and rig.airframe:
        yield from mount_problems(rig, rotation_from_vector(np.array(rig.airframe.autopilot_from_imu)))
