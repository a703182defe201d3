"""Flies to a goal in a straight line, or wanders through a room. It stops for obstacles, and goes round none."""

import math

from dronenav.control.clearance import Clearance
from dronenav.control.position import POSITION_GAIN, Station, VelocityControl, shortened
from dronenav.core.course import Course
from dronenav.core.geofence import Geofence
from dronenav.core.messages import Depth, DepthStddev, Odometry
from dronenav.core.rig import Rig
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import UP
from dronenav.geometry.rotations import rotation_from_yaw, yaw_of

_TUBE_MARGIN = 0.25
_STOP_SHORT, _BRAKING = 1.0, 2.0
_LOOKING_WITHIN = math.radians(15)
_ARRIVED_WITHIN = 0.2
_TURN_AT, _GO_AT = 1.5, 2.5
_MAX_CLIMB = 1.0


class Navigator:
    def __init__(self, vehicle: Vehicle, rig: Rig, course: Course, speed: float, dt: float) -> None:
        self._control, self._speed, self._dt = VelocityControl(vehicle.max_thrust), speed, dt
        self._clearance, self._fence = Clearance(rig, vehicle.radius + _TUBE_MARGIN), Geofence(course)
        self.depth: tuple[Depth, DepthStddev] | None = None
        self.restart()

    def restart(self) -> None:
        self._station: Station | None = None
        self._turning = False

    def hold(self, odometry: Odometry) -> tuple[float, Array]:
        """No error is integrated, because nothing follows this proposal."""
        station = self._station = self._station or Station(odometry)
        return self._control.command(odometry, station.velocity(odometry), station.yaw, 0.0)

    def has_reached(self, odometry: Odometry, goal: Array) -> bool:
        return math.hypot(*goal - odometry.pose.position) < _ARRIVED_WITHIN

    def go_to(self, odometry: Odometry, goal: Array) -> tuple[float, Array]:
        """It turns to look before it moves."""
        offset, yaw = goal - odometry.pose.position, yaw_of(odometry.pose.rotation)
        velocity = shortened(POSITION_GAIN * offset, self._speed)
        if math.hypot(*offset[:2]) > 2 * _ARRIVED_WITHIN:
            bearing = math.atan2(offset[1], offset[0])
            looking = abs(math.remainder(bearing - yaw, math.tau)) < _LOOKING_WITHIN
            free, yaw = self._free_towards(odometry, bearing) if looking else 0.0, bearing
            velocity = shortened(velocity, math.sqrt(2 * _BRAKING * max(free - _STOP_SHORT, 0)))
        velocity *= _MAX_CLIMB / max(abs(velocity[2]), _MAX_CLIMB)
        return self._control.command(odometry, velocity, yaw, self._dt)

    def explore(self, odometry: Odometry) -> tuple[float, Array]:
        """Straight on until something is near, then left until there is room."""
        station = self._station = self._station or Station(odometry)
        position, yaw = odometry.pose.position, yaw_of(odometry.pose.rotation)
        heading = rotation_from_yaw(yaw)[:, 0]
        free = min(self._free_towards(odometry, yaw), self._fence.distance_along(position, heading))
        self._turning = free < (_GO_AT if self._turning else _TURN_AT)
        velocity = POSITION_GAIN * (station.place[2] - position[2]) * UP
        if self._turning:
            station.yaw = yaw + 0.5
        else:
            velocity += heading * min(self._speed, math.sqrt(2 * _BRAKING * (free - _STOP_SHORT)))
        return self._control.command(odometry, velocity, station.yaw, self._dt)

    def _free_towards(self, odometry: Odometry, bearing: float) -> float:
        if self.depth is None:
            return 0.0
        direction = rotation_from_yaw(bearing)[:, 0] @ odometry.pose.rotation
        return self._clearance.along(direction, self.depth[0].metres, self.depth[1].metres)
