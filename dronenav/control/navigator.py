"""Flies to a goal in a straight line, or wanders through a room. It stops for obstacles, and goes round none."""

import math

import numpy as np

from dronenav.control.clearance import Clearance
from dronenav.control.position import POSITION_GAIN, Station, VelocityControl, shortened
from dronenav.core.course import Course
from dronenav.core.geofence import Geofence
from dronenav.core.messages import Depth, DepthStddev, Odometry
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Rig
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_yaw, yaw_of

_TUBE_MARGIN = 0.25
_STOP_SHORT, _PLANNED_BRAKING, _MAX_ACCELERATION = 1.0, 1.5, 3.0
_LOOKING_WITHIN = math.radians(15)
_ARRIVED_WITHIN = 0.2
_TURN_AT, _GO_AT = 1.5, 2.5
_MAX_CLIMB = 1.0


class Navigator:
    def __init__(self, vehicle: Vehicle, rig: Rig, course: Course, speed: float, dt: float) -> None:
        self._control, self._speed, self._dt = VelocityControl(vehicle.max_thrust), speed, dt
        self._clearance, self._fence = Clearance(rig, vehicle.radius + _TUBE_MARGIN), Geofence(course)
        self.poses = PoseHistory(200, rig.time_shift)
        self.depth: tuple[Depth, DepthStddev] | None = None
        self.restart()

    def restart(self) -> None:
        self._station: Station | None = None
        self._level_velocity = np.zeros(2)
        self._turning = False

    def hold(self, odometry: Odometry) -> tuple[float, Array]:
        """No error is integrated, because nothing follows this proposal."""
        station = self._station = self._station or Station(odometry)
        return self._control.command(odometry, station.velocity(odometry), station.yaw, 0.0)

    def has_reached(self, odometry: Odometry, goal: Array) -> bool:
        return math.dist(goal, odometry.pose.position) < _ARRIVED_WITHIN

    def go_to(self, odometry: Odometry, goal: Array) -> tuple[float, Array]:
        """It turns to look before it moves."""
        offset, yaw = goal[:2] - odometry.pose.position[:2], yaw_of(odometry.pose.rotation)
        room = math.hypot(*offset)
        if room > 2 * _ARRIVED_WITHIN:
            bearing = math.atan2(offset[1], offset[0])
            looking = abs(math.remainder(bearing - yaw, math.tau)) < _LOOKING_WITHIN
            room, yaw = min(room, looking * self._free_towards(odometry, bearing) - _STOP_SHORT), bearing
        return self._steer(odometry, shortened(POSITION_GAIN * offset, self._speed_within(room)), goal[2], yaw)

    def explore(self, odometry: Odometry) -> tuple[float, Array]:
        """Straight on until something is near, then left until there is room."""
        station = self._station = self._station or Station(odometry)
        yaw = yaw_of(odometry.pose.rotation)
        heading = rotation_from_yaw(yaw)[:, 0]
        free = min(self._free_towards(odometry, yaw), self._fence.distance_along(odometry.pose.position, heading))
        self._turning = free < (_GO_AT if self._turning else _TURN_AT)
        if self._turning:
            station.yaw = yaw + 0.5
        speed = 0.0 if self._turning else self._speed_within(free - _STOP_SHORT)
        return self._steer(odometry, speed * heading[:2], station.place[2], station.yaw)

    def _speed_within(self, room: float) -> float:
        return min(self._speed, math.sqrt(2 * _PLANNED_BRAKING * max(room, 0)))

    def _steer(self, odometry: Odometry, level_velocity: Array, height: float, yaw: float) -> tuple[float, Array]:
        self._level_velocity += shortened(level_velocity - self._level_velocity, _MAX_ACCELERATION * self._dt)
        climb = min(max(POSITION_GAIN * (height - odometry.pose.position[2]), -_MAX_CLIMB), _MAX_CLIMB)
        return self._control.command(odometry, np.append(self._level_velocity, climb), yaw, self._dt)

    def _free_towards(self, odometry: Odometry, bearing: float) -> float:
        seen_from = self.depth and self.poses.at(self.depth[0].stamp)
        if not (self.depth and seen_from):
            return 0.0
        heading = rotation_from_yaw(bearing)[:, 0]
        free = self._clearance.along(heading @ seen_from.rotation, self.depth[0].metres, self.depth[1].metres)
        return free - float(heading @ (odometry.pose.position - seen_from.position))
