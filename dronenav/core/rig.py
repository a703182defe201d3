"""The sensors, and where they sit on the drone."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np

from dronenav.core.airframe import Airframe
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import GRAVITY, Pose

_OPTICAL_FROM_FORWARD = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]])


class Side(str, Enum):
    LEFT = "left"
    RIGHT = "right"


@dataclass(frozen=True)
class ImuNoise:
    """Continuous-time densities, in Kalibr's units. The defaults are those of EuRoC's IMU."""

    gyroscope_noise_density: float = 1.6968e-4
    gyroscope_random_walk: float = 1.9393e-5
    accelerometer_noise_density: float = 2.0e-3
    accelerometer_random_walk: float = 3.0e-3

    @property
    def densities(self) -> Array:
        """For each axis of the two readings, then of their biases."""
        white = self.gyroscope_noise_density, self.accelerometer_noise_density
        return np.repeat([*white, self.gyroscope_random_walk, self.accelerometer_random_walk], 3)


@dataclass(frozen=True)
class RigCamera:
    camera: Camera
    imu_from_camera: Pose


@dataclass(frozen=True)
class Rig:
    cameras: dict[Side, RigCamera]
    """Always the left camera, and the right one if there are two."""
    imu_noise: ImuNoise = field(default_factory=ImuNoise)
    time_shift: int = 0
    """Nanoseconds to add to an image's stamp to get the IMU's time."""
    mount: Pose | None = None
    """base_link from the IMU, where it was measured."""
    airframe: Airframe | None = None
    accelerometer_range: float = 16 * GRAVITY
    """Where the simulated one clips."""

    @cached_property
    def base_from_imu(self) -> Pose:
        """The mount. Without one, base_link sits at the IMU and faces as the left camera does."""
        left = self.cameras[Side.LEFT].imu_from_camera
        return self.mount or Pose(left.rotation @ _OPTICAL_FROM_FORWARD).inverse()

    def base_from_camera(self, side: Side) -> Pose:
        return self.base_from_imu @ self.cameras[side].imu_from_camera
