"""Flies to a goal round whatever is in the way, or wanders through a room."""

import math

import numpy as np

from dronenav.control.avoider import Avoider, Choice, safe_speed
from dronenav.control.fan import Fan, Glimpse
from dronenav.control.position import POSITION_GAIN, Station, VelocityControl, shortened
from dronenav.core.course import Course
from dronenav.core.geofence import Geofence
from dronenav.core.messages import Depth, DepthStddev, Odometry, nanoseconds
from dronenav.core.network import Network
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Rig, Side
from dronenav.core.vehicle import Vehicle
from dronenav.depth.rectification import base_from_rectified, depth_camera
from dronenav.geometry.arrays import Array
from dronenav.geometry.rotations import rotation_from_yaw, yaw_of

_LOOKING_WITHIN, _TURN_TO_LOOK_BEYOND = math.radians(15), math.radians(75)
_ARRIVED_WITHIN, _LAST_STRETCH = 0.2, 0.7
_BLIND_FOR_AT_MOST = nanoseconds(0.8)
_SPEEDING_UP, _SLOWING_FOR_THE_GOAL = 1.6, 0.9  # m/s² for each m/s of the speed asked for.
_CRAWL = 0.25
_TURN_AT, _GO_AT = 1.5, 2.5
_MAX_CLIMB = 1.0


class Navigator:
    def __init__(self, vehicle: Vehicle, rig: Rig, course: Course, network: Network, speed: float, dt: float) -> None:
        self._control, self._speed, self._dt = VelocityControl(vehicle.max_thrust), speed, dt
        self._drag, self._max_thrust = np.divide(vehicle.drag, vehicle.mass), vehicle.max_thrust
        self._fan, self._mount = Fan(depth_camera(rig), vehicle.radius), base_from_rectified(rig, Side.LEFT)
        self._avoider = Avoider(network, self._fan, Geofence(course))
        self.poses = PoseHistory(200, rig.time_shift)
        self._depth: tuple[Depth, DepthStddev] | None = None
        self._glimpse: Glimpse | None = None
        self._glimpsed_at = 0
        self._rehearse(depth_camera(rig).pixel_rays()[..., 2].astype(np.float32))
        self.restart()

    def restart(self) -> None:
        self._station: Station | None = None
        self._choice: Choice | None = None
        self._asked_speed, self._height, self._turning = 0.0, 0.0, True

    def see(self, depth: Depth, stddev: DepthStddev) -> None:
        self._depth = depth, stddev

    def hold(self, odometry: Odometry) -> tuple[float, Array]:
        """No error is integrated, because nothing follows this proposal."""
        station = self._station = self._station or Station(odometry)
        return self._control.command(odometry, station.velocity(odometry), station.yaw, 0.0)

    def has_reached(self, odometry: Odometry, goal: Array) -> bool:
        return math.dist(goal, odometry.pose.position) < _ARRIVED_WITHIN

    def go_to(self, odometry: Odometry, goal: Array) -> tuple[float, Array]:
        """It turns to look before it moves."""
        offset, yaw = goal - odometry.pose.position, yaw_of(odometry.pose.rotation)
        if math.hypot(*offset[:2]) < _LAST_STRETCH:
            return self._steer(odometry, shortened(POSITION_GAIN * offset, min(self._speed, _MAX_CLIMB)), yaw)
        bearing = math.atan2(offset[1], offset[0])
        askew = abs(math.remainder(bearing - yaw, math.tau))
        self._turning = askew > (_LOOKING_WITHIN if self._turning else _TURN_TO_LOOK_BEYOND)
        choice = None if self._turning else self._choose(odometry, goal, math.atan2(*self._way(odometry)[1::-1]))
        distance = math.hypot(*offset)
        arriving = min(math.sqrt(2 * _SLOWING_FOR_THE_GOAL * self._speed * distance), 2 * distance)
        speed = min(self._speed, arriving, safe_speed(choice.free, self._max_thrust)) if choice else 0.0
        if not choice or speed < min(_CRAWL, self._speed / 2):
            return self._wait(odometry, bearing)
        # Between where it goes and where it wants to, so that it sees both.
        looking = choice.direction + 0.5 * offset / distance
        return self._go(odometry, choice.direction, speed, math.atan2(looking[1], looking[0]))

    def explore(self, odometry: Odometry) -> tuple[float, Array]:
        """Straight on until something is near, then left until there is room."""
        position, yaw = odometry.pose.position, yaw_of(odometry.pose.rotation)
        self._height = self._height or position[2]
        goal = np.append(position[:2] + 10 * rotation_from_yaw(yaw)[:2, 0], self._height)
        choice = self._choose(odometry, goal, yaw)
        self._turning = not choice or choice.free < (_GO_AT if self._turning else _TURN_AT)
        if not choice or self._turning:
            return self._wait(odometry, yaw + 0.5)
        speed = min(self._speed, safe_speed(choice.free, self._max_thrust))
        return self._go(odometry, choice.direction, speed, math.atan2(choice.direction[1], choice.direction[0]))

    def _choose(self, odometry: Odometry, goal: Array, heading: float) -> Choice | None:
        """Anew for each depth image. While braking tips the camera up, it goes by the last that showed the way."""
        if self._depth and (base := self.poses.at(self._depth[0].stamp)):
            (depth, stddev), pose, self._depth = self._depth, base @ self._mount, None
            if self._fan.shows(pose, self._way(odometry)) or depth.stamp - self._glimpsed_at > _BLIND_FOR_AT_MOST / 2:
                self._glimpse, self._glimpsed_at = self._fan.glimpse(depth.metres, stddev.metres, pose), depth.stamp
            self._choice = None
        if not self._glimpse or odometry.stamp - self._glimpsed_at > _BLIND_FOR_AT_MOST:
            return None
        if not self._choice:
            position, velocity = odometry.pose.position, odometry.pose.rotation @ odometry.velocity
            self._choice = self._avoider.choose(self._glimpse, position, velocity, heading, goal, self._speed)
        return self._choice

    def _way(self, odometry: Odometry) -> Array:
        """Level, and along its motion if it moves, else where it looks."""
        way = (
            odometry.pose.rotation @ odometry.velocity + 2 * rotation_from_yaw(yaw_of(odometry.pose.rotation))[:, 0]
        ) * [1, 1, 0]
        return way / (np.linalg.norm(way) + 1e-9)

    def _wait(self, odometry: Odometry, yaw: float) -> tuple[float, Array]:
        station = self._station = self._station or Station(odometry)
        self._asked_speed = 0.0
        return self._steer(odometry, station.velocity(odometry), yaw)

    def _go(self, odometry: Odometry, direction: Array, speed: float, yaw: float) -> tuple[float, Array]:
        """It speeds up only so fast that the camera keeps the way in view."""
        gain = min(_SPEEDING_UP * self._speed, 13.0) * self._dt
        self._station = None
        self._asked_speed = min(speed, max(self._asked_speed, math.hypot(*odometry.velocity)) + gain)
        return self._steer(odometry, self._asked_speed * direction, yaw)

    def _steer(self, odometry: Odometry, velocity: Array, yaw: float) -> tuple[float, Array]:
        against_drag = odometry.pose.rotation @ (self._drag * odometry.velocity)
        return self._control.command(odometry, velocity, yaw, self._dt, against_drag)

    def _rehearse(self, depth: Array) -> None:
        """Load the compiled loops now, and not in flight."""
        self._avoider.choose(
            self._fan.glimpse(depth, depth, self._mount), np.ones(3), np.ones(3), 0.0, np.zeros(3), 1.0
        )
