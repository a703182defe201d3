"""Times a race and calls its crashes, from the truth."""

from dataclasses import dataclass, field

import numpy as np

from dronenav.core.course import Course, crossing_offset
from dronenav.geometry.arrays import Array, compiled
from dronenav.sim.hall import Hall, distance_to_gates, distance_to_walls, hall_around, sinks_into_pad

SPOOL_UP = 0.1
FIRST_MOTION = 0.01
PATIENCE = 10.0
"""Seconds that it waits for the launch, and then for each gate."""
_CRASHES = ("", "hit a gate", "hit the floor, a wall or the ceiling", "fell back onto the pad")


@dataclass
class RaceResult:
    finished: bool = False
    failure: str = ""
    """Why it did not finish, or what it hit in the second after it had."""
    gates_passed: int = 0
    race_s: float | None = None
    laps_s: list[float] = field(default_factory=list)
    """Flying laps, from the first gate to the first gate."""

    def __str__(self) -> str:
        laps = f"; laps {', '.join(f'{lap:.2f}' for lap in self.laps_s)} s" if self.laps_s else ""
        if self.finished:
            return f"finished in {self.race_s:.2f} s{laps}" + (f"; then {self.failure}" if self.failure else "")
        return f"{self.failure} after {self.gates_passed} gates{laps}"


class Referee:
    def __init__(self, course: Course, radius: float, start: Array) -> None:
        self.result = RaceResult()
        self.crashed = False
        self._course, self._hall, self._radius, self._start = course, hall_around(course), radius, start
        self._launch: float | None = None
        self._last_progress = self._lap_start = 0.0

    @property
    def decided(self) -> bool:
        return self.result.finished or bool(self.result.failure)

    def watch(self, times: Array, path: Array) -> None:
        """Take the next stretch of the flight. It begins with the point that the last one ended with."""
        if self._launch is None:
            moved = np.linalg.norm(path - self._start, axis=1) >= FIRST_MOTION
            if moved.any():
                self._launch = self._last_progress = float(times[moved.argmax()]) - SPOOL_UP
        gate = self.result.gates_passed % len(self._course.gates)
        passage, crash = _examine(self._hall, self._radius, self._start, gate, path)
        if passage and not self.decided:
            self._pass(gate, float(times[passage]))
        if crash and self._launch is not None:
            self.crashed = True
            self.result.failure = self.result.failure or _CRASHES[crash]
        elif not self.decided and times[-1] - self._last_progress > PATIENCE:
            self.result.failure = "did not launch" if self._launch is None else f"did not pass gate {gate + 1}"

    def _pass(self, gate: int, time: float) -> None:
        result, self._last_progress = self.result, time
        if gate == 0:
            if result.gates_passed:
                result.laps_s.append(round(time - self._lap_start, 3))
            self._lap_start = time
        result.gates_passed += 1
        if result.gates_passed == self._course.passages:
            result.finished, result.race_s = True, round(time - (self._launch or 0.0), 3)


@compiled
def _examine(hall: Hall, radius: float, start: Array, gate: int, path: Array) -> tuple[int, int]:
    """The index at which the path passes `gate`, and the kind of its first crash; 0 for neither."""
    passage = 0
    for i in range(1, len(path)):
        if distance_to_gates(hall, path[i]) < radius:
            return passage, 1
        if distance_to_walls(hall, path[i]) < min(radius, start[2]):
            return passage, 2
        if sinks_into_pad(start, path[i]):
            return passage, 3
        if crossing_offset(hall.gates[gate], path[i - 1], path[i]) < hall.half_opening:
            passage = i
    return passage, 0
