"""Judges a flight from the truth: its task, its times, its landing and its crashes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dronenav.core.course import Course, Forest, Task, crossing_offset
from dronenav.core.hall import Hall, distance_to_walls, hall_of, length, to_nearest_gate, to_nearest_keep_out
from dronenav.geometry.arrays import Array, compiled
from dronenav.sim.obstacles import bodies_of, clearance
from dronenav.sim.pad import sinks_into_pad
from dronenav.sim.world import Solid

SPOOL_UP = 0.1
FIRST_MOTION = 0.01
_MIN_SHARE_OF_SPEED = 0.9
MAX_TOUCHDOWN_SPEED, MAX_TOUCHDOWN_TILT = 1.5, math.radians(30)
PATIENCE = 10.0
"""Seconds that it waits for the launch, and then for each gate or each metre towards the goal."""
_PATIENCE_WITH_A_USER = 120.0
_GOAL_RADIUS, _GOAL_RADIUS_PER_METRE, _MAX_GOAL_RADIUS = 0.7, 0.08, 5.0
_NOTHING, _GROUND, _GATE, _OBSTACLE, _WALL, _KEEP_OUT = range(6)
_OBSTACLES = {
    _GROUND: "the ground",
    _GATE: "a gate",
    _OBSTACLE: "an obstacle",
    _WALL: "a wall or the ceiling",
    _KEEP_OUT: "a keep-out box",
}


@dataclass
class Result:
    finished: bool = False
    failure: str = ""
    """Why it did not finish, or what it hit after it had."""
    gates_passed: int = 0
    race_s: float | None = None
    """The time that the task took."""
    laps_s: list[float] = field(default_factory=list)
    """Flying laps, from the first gate to the first gate."""
    forest_speed: float | None = None
    """The mean along x, from the first trees to the last."""

    def __str__(self) -> str:
        laps = f"; laps {', '.join(f'{lap:.2f}' for lap in self.laps_s)} s" if self.laps_s else ""
        laps += f"; {self.forest_speed} m/s among the trees" if self.finished and self.forest_speed else ""
        if self.finished:
            return f"finished in {self.race_s:.2f} s{laps}" + (f"; then {self.failure}" if self.failure else "")
        return self.failure + (f" after {self.gates_passed} gates" if self.gates_passed else "") + laps


class Referee:
    def __init__(
        self, course: Course, radius: float, start: Array, obstacles: Sequence[Solid] = (), speed: float = 0.0
    ) -> None:
        """`speed` is what was asked for. A forest must be crossed at nine tenths of it."""
        self.result = Result()
        self.crash = ""
        self.touchdown_speed: float | None = None
        """Of the last time that it met the ground."""
        self._course, self._hall, self._radius, self._start = course, hall_of(course), radius, start
        self._bodies, self._speed = bodies_of(obstacles), speed
        self._entered_forest: float | None = None
        self._launch: float | None = None
        self._last_progress = self._lap_start = 0.0
        self._nearest_to_goal = math.inf

    @property
    def decided(self) -> bool:
        return self.result.finished or bool(self.result.failure)

    def watch(self, times: Array, path: Array, uprightness: float = 1.0) -> bool:
        """Take the next stretch in the air, from where the last one ended. True if it ends in a landing."""
        if self._launch is None:
            moved = np.linalg.norm(path - self._start, axis=1) >= FIRST_MOTION
            if moved.any():
                self._launch = self._last_progress = float(times[moved.argmax()]) - SPOOL_UP
        gate = self.result.gates_passed % max(len(self._course.gates), 1)
        passage, contact = _examine(self._hall, self._bodies, self._radius, self._start, gate, times[0], path)
        if self._launch is not None and not self.decided:
            self._follow_task(gate, float(times[passage or -1]), bool(passage), path[-1])

        landed, obstacle = False, _OBSTACLES.get(contact)
        if contact == _GROUND:
            self.touchdown_speed = math.dist(path[-1], path[-2]) / float(times[-1] - times[-2])
            landed = self.touchdown_speed < MAX_TOUCHDOWN_SPEED and uprightness > math.cos(MAX_TOUCHDOWN_TILT)
            obstacle = f"the ground at {self.touchdown_speed:.1f} m/s"
        if obstacle and not landed:
            self.crash = f"hit {obstacle}"
            self.result.failure = self.result.failure or self.crash
        elif landed and self._launch is not None and not self.decided:
            if self._course.task is Task.NONE:  # A flight with no task ends well with its landing.
                self.result.finished, self.result.race_s = True, round(float(times[-1]) - self._launch, 3)
            else:
                self.result.failure = "landed"
        return landed

    def wait(self, time: float) -> None:
        patience = _PATIENCE_WITH_A_USER if self._course.task is Task.NONE else PATIENCE
        if self.decided or time - self._last_progress < patience:
            return
        if self._launch is None:
            self.result.failure = "did not launch"
        elif self._course.gates:
            self.result.failure = f"did not pass gate {self.result.gates_passed % len(self._course.gates) + 1}"
        elif self._course.goal:
            self.result.failure = f"stopped {self._nearest_to_goal:.1f} m from the goal"

    def _follow_task(self, gate: int, time: float, passed: bool, position: Array) -> None:
        course, result, elapsed = self._course, self.result, time - (self._launch or 0.0)
        if course.task is Task.RACE and passed:
            if gate == 0:
                result.laps_s += [round(time - self._lap_start, 3)] * (result.gates_passed > 0)
                self._lap_start = time
            result.gates_passed += 1
            self._last_progress, result.finished = time, result.gates_passed == course.passages
        elif course.goal:
            distance = math.dist(position, course.goal)
            if distance < self._nearest_to_goal - 1:
                self._nearest_to_goal, self._last_progress = distance, time
            radius = _GOAL_RADIUS + _GOAL_RADIUS_PER_METRE * math.dist(self._start[:2], course.goal[:2])
            result.finished = distance < min(radius, _MAX_GOAL_RADIUS)
            if course.forest:
                self._time_forest(course.forest, time, position)
        elif course.explore_s:
            result.finished = elapsed > course.explore_s
        if result.finished:
            result.race_s = round(elapsed, 3)

    def _time_forest(self, forest: Forest, time: float, position: Array) -> None:
        if position[0] < forest.x[0]:
            self._entered_forest = time
        elif self._entered_forest and position[0] < forest.x[1]:
            self.result.forest_speed = round((position[0] - forest.x[0]) / (time - self._entered_forest), 2)
        if self.result.finished and (self.result.forest_speed or math.inf) < _MIN_SHARE_OF_SPEED * self._speed:
            self.result.finished, self.result.failure = False, f"crossed too slowly, at {self.result.forest_speed} m/s"


@compiled
def _examine(
    hall: Hall, bodies: Array, radius: float, start: Array, gate: int, time: float, path: Array
) -> tuple[int, int]:
    """The index at which the path passes `gate`, or 0, and the first thing that it touches."""
    passage = 0
    for i in range(1, len(path)):
        if length(to_nearest_gate(hall, path[i])) < radius:
            return passage, _GATE
        if clearance(bodies, path[i], time) < radius:
            return passage, _OBSTACLE
        if length(to_nearest_keep_out(hall, path[i])) < radius:
            return passage, _KEEP_OUT
        if distance_to_walls(hall, path[i]) < radius:
            return passage, _WALL
        if path[i, 2] < path[i - 1, 2] and (path[i, 2] < radius or sinks_into_pad(start, path[i])):
            return passage, _GROUND
        if hall.gate_count and crossing_offset(hall.gates[gate], path[i - 1], path[i]) < hall.half_opening:
            passage = i
    return passage, _NOTHING
