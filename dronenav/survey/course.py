"""From a path and its sightings to a course: the gates that it went through, in their order."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dronenav.core.course import Course, GateSize, Place
from dronenav.core.errors import InputError
from dronenav.core.rig import Rig, Side
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import yaw_of
from dronenav.survey.fitting import Gate, gates_among, measured_opening, without_drift
from dronenav.survey.sightings import Sighting

_MAX_SCALE_ERROR = 0.12
_WELL_SEEN = 12
_PLAIN_WITHIN, _MIN_SHARE_SEEN, _STRIDE = 5.0, 0.15, 3
_SAME_GATE, _GHOSTS_WITHIN, _SURE_WITHIN = 0.7, 2.2, 3.0  # In openings.
_OUTER_PER_OPENING = 1.32


class Survey(NamedTuple):
    course: Course
    measured_opening: float
    warnings: list[str]
    path: Array


def survey(
    path: Sequence[Pose], sightings: Sequence[Sighting], rig: Rig, opening: float, start_height: float
) -> Survey:
    """`map` has its origin on the ground under the first pose, and x along that pose's heading."""
    found = gates_among(sightings, opening)
    gates = [gate for gate in found if _is_real(gate, found, opening, path, rig)]
    if not gates:
        raise InputError("no gate was seen whole for long enough; try 'dronenav gates' on one of the images")
    if abs((measured := measured_opening(gates, opening)) / opening - 1) > _MAX_SCALE_ERROR:
        raise InputError(f"the openings measure {measured:.2f} m, not {opening:g} m; give their size with --opening")
    gates, positions = without_drift(gates, measured, np.array([pose.position for pose in path]))
    passed: list[tuple[Gate, float]] = []
    passages = (one for number, gate in enumerate(gates) for one in _passages(number, gate, positions, opening))
    for _, index, yaw in sorted(passages):
        if all(math.dist(gates[index].place[:3], gate.place[:3]) > _SAME_GATE * opening for gate, _ in passed):
            passed.append((gates[index], yaw))
    if len(passed) < 2:
        raise InputError(f"it saw {len(gates)} gates but went through {len(passed)}; carry the drone through each")

    heading = yaw_of(path[0].rotation)
    map_from_odom = Place((0.0, 0.0, start_height), -math.degrees(heading)).pose @ Pose(position=-positions[0])
    places = tuple(Place.near(map_from_odom.apply(gate.place[:3]), yaw - heading) for gate, yaw in passed)
    warnings = [
        f"gate {number} was seen only {len(gate.sightings)} times; approach it more slowly, with all of it in view"
        for number, (gate, _) in enumerate(passed, start=1)
        if len(gate.sightings) < _WELL_SEEN
    ]
    warnings += [
        f"a gate at {map_from_odom.apply(gate.place[:3]).round(1).tolist()} was seen but not passed, and is left out"
        for gate in gates
        if len(gate.sightings) >= _WELL_SEEN
        and all(math.dist(gate.place[:3], other.place[:3]) > opening for other, _ in passed)
    ]
    if min(place.position[2] for place in places) < 0:
        raise InputError("a gate lies under the ground; give the drone's height at the start with --start-height")
    size = GateSize(opening, round(_OUTER_PER_OPENING * opening, 2))
    course = Course(Place((0.0, 0.0, start_height), 0.0), 1, size, places)
    return Survey(course, round(measured, 3), warnings, map_from_odom.apply(positions))


def _is_real(gate: Gate, found: Sequence[Gate], opening: float, path: Sequence[Pose], rig: Rig) -> bool:
    surer = (other.place[:3] for other in found if other.evidence > gate.evidence)
    gap = min((math.dist(gate.place[:3], place) for place in surer), default=math.inf) / opening
    return gap > _GHOSTS_WITHIN or (gap > _SAME_GATE and not _is_a_ghost(gate, opening, path, rig))


def _is_a_ghost(gate: Gate, opening: float, path: Sequence[Pose], rig: Rig) -> bool:
    """A gate that is misjudged from afar makes up another, which then goes unseen when it is in plain view."""
    lens, mount = rig.cameras[Side.LEFT].camera, rig.base_from_camera(Side.LEFT)
    place = Place.near(gate.place[:3], gate.place[3]).pose
    corners, plain_views = place.apply(GateSize(opening, 2 * opening).corners), 0
    for camera in (pose @ mount for pose in path[::_STRIDE]):
        points, way = camera.inverse().apply(corners), place.inverse().apply(camera.position)
        facing = 0.6 * np.linalg.norm(way) < abs(way[0]) < _PLAIN_WITHIN * opening
        plain_views += bool(facing and points[:, 2].min() > 0 and lens.contains(lens.project(points)).all())
    ranges = np.array([math.dist(one.camera.position, place.position) for one in gate.sightings]) / opening
    seldom = np.count_nonzero(ranges < _PLAIN_WITHIN) < _MIN_SHARE_SEEN * _STRIDE * plain_views
    return bool(seldom and ranges.min() > _SURE_WITHIN)


def _passages(index: int, gate: Gate, positions: Array, opening: float) -> list[tuple[int, int, float]]:
    """Each frame at which the path goes through the gate, with the gate's index and the yaw along which it does."""
    offsets = Place.near(gate.place[:3], gate.place[3]).pose.inverse().apply(positions)
    crossings = np.flatnonzero(np.diff(np.sign(offsets[:, 0])))
    through = crossings[np.abs(offsets[crossings, 1:]).max(axis=1) < _SAME_GATE * opening]
    return [(int(frame), index, gate.place[3] + math.pi * (offsets[frame, 0] > 0)) for frame in through]
