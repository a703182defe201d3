"""A simulated pilot, who sees the truth as a person sees the drone."""

from enum import Enum, auto

import numpy as np

from dronenav.control.position import VelocityControl
from dronenav.core.messages import SECOND, Odometry
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY
from dronenav.geometry.rotations import yaw_of

_HEIGHT, _LANDING_SPEED = 1.4, 0.7
_GENTLE_THRUST = 2 * GRAVITY


class Plan(Enum):
    HOVER = auto()
    WEAVE = auto()
    """The calibration flight: turns about every axis, and pumps of the throttle."""
    LAND = auto()


class Pilot:
    def __init__(self, vehicle: Vehicle, dt: float) -> None:
        self.plan = Plan.LAND
        self._control, self._dt = VelocityControl(min(vehicle.max_thrust, _GENTLE_THRUST)), dt

    def fly(self, truth: Odometry, resting: bool) -> tuple[float, Array]:
        height, yaw = truth.pose.position[2], yaw_of(truth.pose.rotation)
        velocity = np.array([0.0, 0.0, min(_HEIGHT - height, 1.0)])
        if self.plan is Plan.LAND:
            if resting:
                return 0.0, np.zeros(3)
            velocity[2] = -_LANDING_SPEED * (np.linalg.norm(truth.velocity) < 1.2)
        elif self.plan is Plan.WEAVE:
            waves = np.sin(np.array([2.3, 2.9, 4.1, 1.7]) * truth.stamp / SECOND)
            velocity, yaw = velocity + waves[:3] * [0.9, 0.9, 1.1], yaw + 0.4 * waves[3]
        return self._control.command(truth, velocity, yaw, self._dt)
