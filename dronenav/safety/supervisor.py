"""The `supervisor` stage: the controller proposes, and this decides."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dronenav.core.messages import (
    SECOND,
    BodyRateCommand,
    FlightState,
    ImuSample,
    Message,
    Odometry,
    Reply,
    SupervisorStatus,
    TaskFinished,
    nanoseconds,
)
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, UP, Pose
from dronenav.geometry.rotations import rotation_from_vector
from dronenav.safety.position_control import PositionHold, rates_towards

_STATUS_PERIOD = nanoseconds(0.2)
_DESCENT_THRUST = 0.9 * GRAVITY
_MAX_DISTANCE, _MAX_SPEED = 1e5, 100.0
_MAX_YAW_STDDEV = math.radians(3)


class Supervisor:
    @dataclass(frozen=True)
    class Parameters(Schema):
        when_ready: Literal["wait", "start", "hold"] = setting(
            "wait", "What it does unasked, once it can. Simulation starts and replay holds."
        )
        timeout: float = setting(0.1, "Seconds after which a pose, IMU sample or proposal is stale.", gt=0, le=1)
        settling_time: float = setting(0.5, "Seconds of good poses before a task may start.", ge=0)

    def __init__(self, parameters: Parameters, vehicle: Vehicle, rig: Rig) -> None:
        self._parameters, self._vehicle, self._rig = parameters, vehicle, rig
        self._state, self._reason = FlightState.WAITING, ""
        self._status: SupervisorStatus | None = None
        self._odometry: Odometry | None = None
        self._imu: ImuSample | None = None
        self._proposal: BodyRateCommand | None = None
        self._hold: PositionHold | None = None
        self._attitude = np.eye(3)
        self._settled_at = self._last_tick = 0
        # Load the compiled maths now, and not when a fault first calls for it.
        at_rest = Odometry(0, Pose(), np.zeros(3), np.zeros(3))
        PositionHold(vehicle, at_rest).command(at_rest, 0.0)

    def on_odometry(self, odometry: Odometry) -> None:
        pose = odometry.pose
        plausible = math.hypot(*pose.position) < _MAX_DISTANCE and math.hypot(*odometry.velocity) < _MAX_SPEED
        if plausible and np.isfinite(pose.rotation).all():
            located = odometry.pose_covariance[5, 5] < _MAX_YAW_STDDEV**2
            if not (located and self._fresh(self._odometry, odometry.stamp)):
                self._settled_at = odometry.stamp + nanoseconds(self._parameters.settling_time)
            self._odometry, self._attitude = odometry, pose.rotation

    def on_imu(self, sample: ImuSample) -> None:
        """Carries the attitude on from the last pose, in case no other comes."""
        if not np.isfinite(sample.angular_velocity).all():
            return
        previous, self._imu = self._imu, sample
        if previous and self._odometry and sample.stamp > self._odometry.stamp:
            seconds = (sample.stamp - max(previous.stamp, self._odometry.stamp)) / SECOND
            rates = self._rig.base_from_imu.rotation @ sample.angular_velocity
            self._attitude = self._attitude @ rotation_from_vector(seconds * rates)

    def on_proposal(self, proposal: BodyRateCommand) -> None:
        if np.isfinite([proposal.thrust, *proposal.body_rates]).all():
            self._proposal = proposal

    def on_finished(self, _: TaskFinished) -> None:
        if self._state is FlightState.TASK:
            self._enter(FlightState.HOLDING, "the task is finished")

    def start(self, now: int) -> Reply:
        """Hand over to the controller."""
        if self._state is not FlightState.WAITING:
            return Reply(False, "a task starts only from the pad")
        if obstacle := self._obstacle_to_start(now):
            return Reply(False, obstacle)
        return self._enter(FlightState.TASK, "started")

    def hold(self, now: int) -> Reply:
        """Stop, and stay there."""
        if not self._fresh(self._odometry, now):
            return Reply(False, "there is no valid pose")
        return self._enter(FlightState.HOLDING, "asked to hold")

    def tick(self, now: int) -> Iterator[Message]:
        self._decide(now)
        status = self._status
        changed = status is None or (status.state, status.reason) != (self._state, self._reason)
        if changed or (status and now - status.stamp >= _STATUS_PERIOD):
            self._status = SupervisorStatus(now, self._state, self._reason)
            yield self._status
        if command := self._command(now):
            thrust, rates = command
            limit = np.array(self._vehicle.max_body_rates)
            yield BodyRateCommand(now, min(max(thrust, 0.0), self._vehicle.max_thrust), rates.clip(-limit, limit))
        self._last_tick = now

    def _decide(self, now: int) -> None:
        if self._state is FlightState.WAITING:
            self._reason = self._obstacle_to_start(now) or "ready to start"
            if self._parameters.when_ready != "wait":
                getattr(self, self._parameters.when_ready)(now)
        elif not self._fresh(self._odometry, now):
            if self._fresh(self._imu, now):
                self._enter(FlightState.DESCENDING, "the pose is lost")
            else:
                self._enter(FlightState.RELEASED, "the IMU is silent")
        elif self._state in (FlightState.DESCENDING, FlightState.RELEASED):
            self._enter(FlightState.HOLDING, "the pose is back")
        elif self._state is FlightState.TASK and not self._fresh(self._proposal, now):
            self._enter(FlightState.HOLDING, "the controller gives no fresh, finite command")

    def _command(self, now: int) -> tuple[float, Array] | None:
        if self._state is FlightState.WAITING:
            return 0.0, np.zeros(3)
        if self._state is FlightState.TASK and self._proposal:
            return self._proposal.thrust, self._proposal.body_rates
        if self._state is FlightState.HOLDING and self._odometry:
            self._hold = self._hold or PositionHold(self._vehicle, self._odometry)
            return self._hold.command(self._odometry, min((now - self._last_tick) / SECOND, self._parameters.timeout))
        if self._state is FlightState.DESCENDING:
            return _DESCENT_THRUST * self._attitude[2, 2], rates_towards(self._attitude, UP)
        return None

    def _obstacle_to_start(self, now: int) -> str:
        if not self._fresh(self._odometry, now):
            return "there is no valid pose"
        if not self._fresh(self._proposal, now):
            return "the controller is silent"
        if self._odometry and self._odometry.stamp <= self._settled_at:
            return "the pose has not settled on the course; is a gate in view?"
        return ""

    def _fresh(self, message: Message | None, now: int) -> bool:
        """A stamp from the future is as wrong as an old one."""
        return message is not None and abs(now - message.stamp) <= nanoseconds(self._parameters.timeout)

    def _enter(self, state: FlightState, reason: str) -> Reply:
        self._state, self._reason, self._hold = state, reason, None
        return Reply(True, reason)
