"""The `controller` stage: it proposes commands for the task that the supervisor names."""

from collections.abc import Iterator
from dataclasses import dataclass

from dronenav.control.navigator import Navigator
from dronenav.control.observation import PERIOD
from dronenav.control.racer import Racer, best_policy
from dronenav.core.course import Course, Task
from dronenav.core.join import StampJoin
from dronenav.core.messages import (
    BodyRateCommand,
    Depth,
    DepthStddev,
    FlightState,
    Message,
    Odometry,
    SupervisorStatus,
    TaskFinished,
    nanoseconds,
)
from dronenav.core.network import Network
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.core.vehicle import Vehicle

_MAX_ODOMETRY_AGE = nanoseconds(0.1)


class Controller:
    """With no task it proposes to hold its place, and so shows the supervisor that it is ready."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        model: str = setting("", "A policy from `dronenav train race`, in place of the shipped one.")
        avoidance_model: str = setting("", "A policy from `dronenav train avoid`, in place of the shipped one.")
        speed: float = setting(0.0, "m/s at most. 0 is the policy's own pace in a race, and else 1.", ge=0, le=30)

    def __init__(
        self, parameters: Parameters, vehicle: Vehicle, rig: Rig, course: Course, race: Network, avoid: Network
    ) -> None:
        self.networks, self._course = [race, avoid], course
        self._racer = Racer(vehicle, rig, course, race, parameters.speed) if course.gates else None
        self._navigator = Navigator(vehicle, rig, course, avoid, parameters.speed or 1.0, PERIOD)
        self._depth_parts = StampJoin(Depth, DepthStddev)
        self._odometry: Odometry | None = None
        self._status = SupervisorStatus(0, FlightState.WAITING, "")
        self._began = 0
        self.on_clock = self._navigator.poses.on_clock

    @staticmethod
    def choose(networks: list[Network], parameters: Parameters, vehicle: Vehicle, rig: Rig, course: Course) -> Network:
        return best_policy(networks, course, vehicle, rig, parameters.speed)

    def on_odometry(self, odometry: Odometry) -> None:
        if odometry.plausible:
            self._odometry = odometry
            self._navigator.poses.add(odometry.stamp, odometry.pose)

    def on_depth(self, part: Message) -> None:
        if parts := self._depth_parts.add(part):
            self._navigator.see(*parts)

    def on_status(self, status: SupervisorStatus) -> None:
        if (status.state, status.task) != (self._status.state, self._status.task):
            self._began = status.stamp
            self._navigator.restart()
            if self._racer:
                self._racer.restart()
        self._status = status

    def tick(self, now: int) -> Iterator[Message]:
        odometry, task, navigator = self._odometry, self._status.task, self._navigator
        if odometry is None or now - odometry.stamp > _MAX_ODOMETRY_AGE:
            return
        if task is Task.RACE and self._racer:
            command, finished = self._racer.command(odometry, now), self._racer.finished
        elif task is Task.GOAL:
            goal = self._status.goal
            command, finished = navigator.go_to(odometry, goal), navigator.has_reached(odometry, goal)
        elif task is Task.EXPLORE:
            command = navigator.explore(odometry)
            finished = now - self._began > nanoseconds(self._course.explore_s or 0)
        else:
            command, finished = navigator.hold(odometry), False
        yield BodyRateCommand(now, *command)
        if finished:  # Stamped as the status that named the task, so that it cannot be taken for a later one's end.
            yield TaskFinished(self._status.stamp)
