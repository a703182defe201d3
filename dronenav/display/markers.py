"""The `markers` view, in `map`: the drone, its path and its state, the course, and the gates that it sees."""

import math
from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from dronenav.core.course import Course
from dronenav.core.messages import (
    SECOND,
    DepthStatus,
    FlightState,
    GateDetections,
    Marker,
    Markers,
    Odometry,
    SupervisorStatus,
)
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Rig
from dronenav.core.timeline import LOOP
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import UP, Pose

_WHITE, _GREY, _RED, _AMBER = (1.0, 1.0, 1.0), (0.55, 0.55, 0.55), (1.0, 0.25, 0.2), (1.0, 0.7, 0.1)
_GREEN, _BLUE = (0.3, 1.0, 0.4), (0.25, 0.65, 1.0)
_PATH_POINTS, _PATH_STEP = 1000, 0.25
_SQUARE = np.array([0, 1, 1, 2, 2, 3, 3, 0])
_CORNERS = np.array(list(np.ndindex(2, 2, 2)))
_EDGES = np.array([one for a in _CORNERS for b in _CORNERS if (b >= a).all() and (b - a).sum() == 1 for one in (a, b)])


class MarkerView:
    def __init__(self, vehicle: Vehicle, rig: Rig, course: Course) -> None:
        self._rig, self._course, self._airframe = rig, course, _airframe(vehicle)
        self._poses, self._path = PoseHistory(200, rig.time_shift), deque[Array](maxlen=_PATH_POINTS)
        self._odometry: Odometry | None = None
        self._detections: GateDetections | None = None
        self._depth: DepthStatus | None = None
        self._status: SupervisorStatus | None = None

    def on_odometry(self, odometry: Odometry) -> None:
        if self._odometry and odometry.stamp < self._odometry.stamp - LOOP:
            self._poses.clear()
            self._path.clear()
        self._odometry = odometry
        self._poses.add(odometry.stamp, odometry.pose)
        if not self._path or math.dist(self._path[-1], odometry.pose.position) > _PATH_STEP:
            self._path.append(odometry.pose.position)

    def on_gates(self, detections: GateDetections) -> None:
        self._detections = detections

    def on_depth(self, status: DepthStatus) -> None:
        self._depth = status

    def on_status(self, status: SupervisorStatus) -> None:
        self._status = status

    def draw(self, now: int) -> Markers:
        pose = self._odometry.pose if self._odometry else self._course.start.pose
        path = np.array([*self._path, pose.position]).repeat(2, axis=0)[1:-1]
        drone = Marker("drone", pose.apply(self._airframe), _WHITE if self._odometry else _GREY, 0.03)
        seen = Marker("gates seen", np.reshape(list(self._gates_seen(now)), (-1, 3)), _GREEN, 0.04)
        return Markers(
            now, [*self._layout(), Marker("path", path, _AMBER, 0.03), drone, seen, *self._captions(now, pose)]
        )

    def _layout(self) -> Iterator[Marker]:
        course = self._course
        yield Marker("gates mapped", course.gate_corners[:, _SQUARE].reshape(-1, 3), _BLUE, 0.08)
        for number, corners in enumerate(course.gate_corners, start=1):
            yield Marker(f"gate {number}", corners[:1] + 0.3 * UP, _BLUE, 0.5, str(number))
        for name, boxes, colour in (
            ("bounds", filter(None, [course.bounds]), _GREY),
            ("keep out", course.keep_out, _RED),
        ):
            yield Marker(name, np.reshape([np.where(_EDGES, box.max, box.min) for box in boxes], (-1, 3)), colour, 0.04)

    def _gates_seen(self, now: int) -> Iterator[Array]:
        """Each whole one, as far away as its size in the image puts it."""
        found = self._detections
        if not found or abs(now - found.stamp) > SECOND or not (pose := self._poses.at(found.stamp)):
            return
        corners, camera = self._course.gate_size.corners, pose @ self._rig.base_from_camera(found.side)
        for pixels in found.corners[np.isfinite(found.corners).all(axis=(1, 2))]:
            rays = self._rig.cameras[found.side].camera.rays(pixels)[:, :2].copy()
            solved, turn, shift = cv2.solvePnP(corners, rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
            if solved:
                yield (camera @ Pose(cv2.Rodrigues(turn)[0], shift.ravel())).apply(corners[_SQUARE])

    def _captions(self, now: int, pose: Pose) -> Iterator[Marker]:
        status = self._status if self._status and abs(now - self._status.stamp) < SECOND else None
        depth = self._depth if self._depth and abs(now - self._depth.stamp) < SECOND else None
        calm = status and status.state not in (FlightState.DESCENDING, FlightState.RELEASED)
        text = f"{status.state.value}: {status.reason}" if status else "the supervisor is silent"
        yield Marker("supervisor", pose.position[None] + 1.2 * UP, _WHITE if calm else _RED, 0.4, text)
        colour = _RED if not (depth and depth.usable) else _AMBER if depth.source == "mono" else _GREEN
        yield Marker(
            "depth source",
            pose.position[None] + 0.7 * UP,
            colour,
            0.4,
            f"depth: {depth.source.value if depth else 'silent'}",
        )


def _airframe(vehicle: Vehicle) -> Array:
    """The ends of lines: an arm and a disc for each rotor, and a nose."""
    hubs, angles = np.pad(vehicle.rotors.positions, ((0, 0), (0, 1))), np.linspace(0, math.tau, 13).repeat(2)[1:-1]
    disc = 0.9 * np.abs(hubs[:, :2]).min() * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    spokes = [(np.zeros(3), end) for end in (*hubs, np.array([2 * vehicle.radius, 0, 0]))]
    return np.vstack([*spokes, *(hub + disc for hub in hubs)])
