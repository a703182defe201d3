"""The `supervisor` stage: the controller proposes, and this decides. docs/safety.md has its rules as a table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dronenav.core.course import Course, Task
from dronenav.core.geofence import Geofence
from dronenav.core.messages import (
    SECOND,
    AutopilotStatus,
    BodyRateCommand,
    DepthStatus,
    FlightState,
    GateDetections,
    Goal,
    Message,
    Odometry,
    Reply,
    SupervisorStatus,
    TaskFinished,
    Waypoints,
    nanoseconds,
)
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.safety.ground import PROBING_THRUST, GroundDetector
from dronenav.safety.manoeuvres import Manoeuvres
from dronenav.safety.reckoning import Reckoning
from dronenav.safety.watchdog import Watchdog

WAITING, TAKING_OFF, HOLDING, TASK, LANDING, DESCENDING, RELEASED = FlightState
_STATUS_PERIOD = nanoseconds(0.2)
_SETTLING_TIME = nanoseconds(0.5)
_POSE_LOST_AFTER = nanoseconds(0.3)
_STALLED_AFTER = nanoseconds(0.1)
_TAKE_OFF_TIME = nanoseconds(6.0)
_MAX_YAW_STDDEV = math.radians(3)
_PAD_RADIUS = 1.6
_LOWEST_GOAL = 0.3


class Supervisor:
    @dataclass(frozen=True)
    class Parameters(Schema):
        when_ready: Literal["wait", "start", "hold"] = setting(
            "wait", "What it does unasked. A simulation starts, once; a replay holds, with no autopilot."
        )
        timeout: float = setting(0.04, "Seconds after which a pose or a proposal is stale.", ge=0.025, le=0.05)
        image_timeout: float = setting(0.4, "Seconds after which depth or gate detections are stale.", gt=0, le=2)
        thrust_limit: float = setting(1.0, "The share of the vehicle's thrust that may be used.", gt=0, le=1)
        rate_limit: float = setting(1.0, "The share of the vehicle's body rates that may be used.", ge=0.1, le=1)
        take_off_height: float = setting(1.2, "Metres above the ground that it stood on.", ge=0.3)

    def __init__(self, parameters: Parameters, vehicle: Vehicle, rig: Rig, course: Course) -> None:
        self._parameters, self._course, self._fence = parameters, course, Geofence(course)
        self._max_thrust = vehicle.limited_thrust(parameters.thrust_limit)
        self._max_rates = parameters.rate_limit * np.array(vehicle.max_body_rates)
        self._reckoning, self._ground = Reckoning(rig, nanoseconds(parameters.timeout)), GroundDetector()
        self._watchdog = Watchdog(nanoseconds(parameters.timeout), nanoseconds(parameters.image_timeout))
        self._manoeuvres = Manoeuvres(vehicle, self._max_thrust)
        self.on_imu, self.on_bias = self._reckoning.on_imu, self._reckoning.on_bias
        self.on_odometry, self.on_autopilot_imu = self._reckoning.on_odometry, self._reckoning.on_autopilot_imu
        self.on_report = self._watchdog.add

        self._status = self._announced = SupervisorStatus(0, WAITING, "")
        self._goals = [np.array(course.goal)] if course.goal else []
        self._started = False
        """Set by `start`, and cleared by every fault, take-over and landing. Goals are flown only while it is."""
        self._starts_itself = parameters.when_ready == "start"
        self._replaying = self._ground.airborne = parameters.when_ready == "hold"
        self._now = self._unsettled_at = self._announced_at = 0

    def start(self, now: int) -> Reply:
        """Take off if need be, and run the task. A race launches straight from the pad."""
        if obstacle := self._obstacle_to_start(now):
            return Reply(False, obstacle)
        self._started, self._starts_itself = True, False
        if self._course.task is Task.RACE or self._ground.airborne:
            return self._begin_task()
        self._manoeuvres.height = min(self._position[2] + self._parameters.take_off_height, self._fence.ceiling)
        return self._enter(TAKING_OFF, "started")

    def hold(self, _: int) -> Reply:
        """Stop, and stay there."""
        return self._obstacle_to_steer() or self._enter(HOLDING, "asked to hold")

    def land(self, _: int) -> Reply:
        """Land on the spot. `hold` can still stop it."""
        return self._obstacle_to_steer() or self._interrupt(LANDING, "asked to land")

    def abort(self, _: int) -> Reply:
        """Come down, with or without a pose. Only the pilot can stop it."""
        if self._status.state in (WAITING, RELEASED):
            return Reply(False, "dronenav is not flying the drone")
        return self._interrupt(DESCENDING, "aborted")

    def on_finished(self, finished: TaskFinished) -> None:
        if self._status.state is not TASK or finished.stamp < self._status.stamp:
            return
        if self._status.task is Task.GOAL:
            self._goals.pop(0)
        if self._status.task is Task.GOAL and self._goals:
            self._enter(TASK, "going to the next waypoint", Task.GOAL)
        else:
            self._enter(HOLDING, "the task is finished")

    def on_goal(self, goal: Goal) -> None:
        self.on_waypoints(Waypoints(goal.stamp, goal.frame, goal.position[None]))

    def on_waypoints(self, waypoints: Waypoints) -> None:
        """They replace any earlier ones. rviz puts its goals on the ground, which stands for the present height."""
        state, positions = self._status.state, waypoints.positions.copy()
        if not (self._started and state in (TAKING_OFF, HOLDING, TASK)) or self._status.task is Task.RACE:
            self._say("goal refused: goals are taken after start, and not during a race")
            return
        positions[positions[:, 2] == 0, 2] = self._manoeuvres.height if state is TAKING_OFF else self._position[2]
        allowed = [self._fence.contains(position) and position[2] >= _LOWEST_GOAL for position in positions]
        if waypoints.frame != "map" or not (allowed and all(allowed)):
            self._say("goal refused: it must be in the frame 'map', inside the geofence and above the ground")
            return
        self._goals = list(positions)
        if state is not TAKING_OFF:
            self._enter(TASK, "going to a goal", Task.GOAL)

    def tick(self, now: int) -> Iterator[Message]:
        elapsed, self._now = now - self._now, now
        dt = min(abs(elapsed), _STALLED_AFTER) / SECOND
        was_airborne = self._ground.airborne
        self._sense(now, dt)
        self._decide(now, stalled=abs(elapsed) > _STALLED_AFTER, landed=was_airborne and not self._ground.airborne)

        if self._status is not self._announced or now - self._announced_at >= _STATUS_PERIOD:
            self._announced, self._announced_at = self._status, now
            yield replace(self._status, stamp=now)
        if command := self._command(now, dt):
            thrust, rates = command
            thrust = min(max(thrust, 0.0), self._max_thrust)
            yield BodyRateCommand(now, thrust, rates.clip(-self._max_rates, self._max_rates))

    def _sense(self, now: int, dt: float) -> None:
        reckoning = self._reckoning
        reckoning.update(now, self._ground.airborne)
        if autopilot := self._watchdog.fresh(AutopilotStatus, now):
            self._ground.update(autopilot, reckoning.reading, reckoning.state, dt)
        needs_gates = self._course.task is Task.RACE
        if not reckoning.state or reckoning.blind_for or (needs_gates and not _is_located(reckoning.state)):
            self._unsettled_at = now

    def _decide(self, now: int, stalled: bool, landed: bool) -> None:
        """The rules, most urgent first."""
        state, reckoning = self._status.state, self._reckoning
        autopilot, odometry = self._watchdog.fresh(AutopilotStatus, now), reckoning.state
        if absence := self._why_not_in_control(now):
            self._interrupt(WAITING, absence)
        elif state is not WAITING and not self._ground.airborne and (landed or state not in (TAKING_OFF, TASK)):
            self._interrupt(WAITING, "landed")
        elif state is WAITING and (not self._ground.airborne or reckoning.blind_for):
            self._say(self._obstacle_to_start(now) or "ready to start")
            if self._starts_itself:
                self.start(now)
        elif odometry is None:
            self._interrupt(RELEASED, "neither a pose nor an IMU is left to fly on")
        elif reckoning.imus_disagree or reckoning.blind_for > _POSE_LOST_AFTER:
            if state is not DESCENDING:
                self._interrupt(DESCENDING, "the IMUs disagree" if reckoning.imus_disagree else "the pose is lost")
        elif state in (WAITING, RELEASED):
            self._interrupt(HOLDING, "engaged in the air")
        elif state in (LANDING, DESCENDING):
            pass
        elif autopilot and autopilot.battery_low:
            self._interrupt(LANDING, "the battery is low")
        elif state is TAKING_OFF:
            self._watch_take_off(now)
        elif state is TASK and (fault := "the supervisor stalled" if stalled else self._task_fault(now, odometry)):
            self._interrupt(HOLDING, fault)

    def _watch_take_off(self, now: int) -> None:
        if self._position[2] > self._manoeuvres.height - 0.1:
            self._begin_task()
        elif now - self._status.stamp > _TAKE_OFF_TIME:
            self._interrupt(LANDING, "the take-off does not reach its height")

    def _task_fault(self, now: int, odometry: Odometry) -> str:
        if self._reckoning.blind_for:
            return "the pose is stale"
        if not self._watchdog.fresh(BodyRateCommand, now):
            return "the controller gives no fresh, finite command"
        if self._status.task is Task.RACE and not self._watchdog.fresh(GateDetections, now):
            return "the gate detector is silent"
        depth = self._watchdog.fresh(DepthStatus, now)
        if self._status.task is not Task.RACE and not (depth and depth.usable):
            return depth.reason if depth else "there is no depth"
        if not self._fence.contains(self._manoeuvres.stopping_point(odometry, self._reckoning.reading)):
            return "it could not stop inside the geofence"
        return ""

    def _command(self, now: int, dt: float) -> tuple[float, Array] | None:
        state, odometry = self._status.state, self._reckoning.state
        if not self._ground.airborne and state not in (TAKING_OFF, TASK):
            self._manoeuvres.forget_disturbance()
            return (0.0, np.zeros(3)) if self._ground.surely_down else None
        # A proposal from before the task began was made for no task.
        if state is TASK and (proposal := self._watchdog.fresh(BodyRateCommand, now)):
            if proposal.stamp > self._status.stamp or self._ground.airborne:
                return proposal.thrust, proposal.body_rates
            return 0.0, np.zeros(3)
        if odometry is None or (state is WAITING and self._reckoning.blind_for > _POSE_LOST_AFTER):
            return None
        thrust, rates = self._manoeuvres.command(state, odometry, dt)
        if state in (LANDING, DESCENDING) and self._ground.may_be_touching:
            thrust = min(thrust, PROBING_THRUST)
        return thrust, rates

    def _why_not_in_control(self, now: int) -> str:
        autopilot = self._watchdog.fresh(AutopilotStatus, now)
        if self._replaying or (autopilot and autopilot.armed and autopilot.engaged):
            return ""
        if autopilot is None:
            return "the autopilot is not heard"
        return autopilot.fault or ("the pilot or a failsafe has control" if autopilot.armed else "not armed")

    def _obstacle_to_start(self, now: int) -> str:
        autopilot, racing = self._watchdog.fresh(AutopilotStatus, now), self._course.task is Task.RACE
        if autopilot is None or self._why_not_in_control(now) or autopilot.fault:
            return self._why_not_in_control(now) or (autopilot.fault if autopilot else "a replay starts no task")
        from_pad = not self._ground.airborne and math.dist(self._position, self._course.start.position) < _PAD_RADIUS
        is_limited = min(self._parameters.thrust_limit, self._parameters.rate_limit) < 1
        obstacles = {
            f"it is {self._status.state.value}": self._status.state not in (WAITING, HOLDING),
            "the battery is low": autopilot.battery_low,
            "the two IMUs disagree; is the mount right?": self._reckoning.imus_disagree,
            "there is no valid pose": self._reckoning.blind_for,
            "the controller is silent": not self._watchdog.fresh(BodyRateCommand, now),
            "there is no depth": not self._watchdog.fresh(DepthStatus, now),
            "the gate detector is silent": not self._watchdog.fresh(GateDetections, now),
            "the pose has not settled" + racing * ": no gate is in view, or those in view disagree with the map": now
            - self._unsettled_at
            < _SETTLING_TIME,
            "it is outside the geofence": not self._fence.contains(self._position),
            "a race starts from the course's pad": racing and not from_pad,
            "a race needs the vehicle's full thrust and rates": racing and is_limited,
        }
        return next((obstacle for obstacle, applies in obstacles.items() if applies), "")

    def _obstacle_to_steer(self) -> Reply | None:
        if self._status.state in (WAITING, DESCENDING, RELEASED):
            return Reply(False, f"it is {self._status.state.value}: {self._status.reason}")
        return None

    def _begin_task(self) -> Reply:
        task = Task.GOAL if self._goals and self._course.task is not Task.RACE else self._course.task
        if task is Task.NONE or (task is Task.GOAL and not self._goals):
            return self._enter(HOLDING, "waiting for a goal")
        return self._enter(TASK, "started", task)

    @property
    def _position(self) -> Array:
        return self._reckoning.state.pose.position if self._reckoning.state else np.full(3, np.nan)

    def _interrupt(self, state: FlightState, reason: str) -> Reply:
        self._started = False
        return self._say(reason) if state is self._status.state else self._enter(state, reason)

    def _enter(self, state: FlightState, reason: str, task: Task = Task.NONE) -> Reply:
        goal = self._goals[0] if task is Task.GOAL else np.zeros(3)
        self._status = SupervisorStatus(self._now, state, reason, task, goal)
        self._manoeuvres.restart()
        return Reply(True, reason)

    def _say(self, reason: str) -> Reply:
        if reason != self._status.reason:
            self._status = replace(self._status, reason=reason)
        return Reply(True, reason)


def _is_located(odometry: Odometry) -> bool:
    return bool(odometry.pose_covariance[5, 5] < _MAX_YAW_STDDEV**2)
