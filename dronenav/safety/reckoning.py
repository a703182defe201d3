"""The supervisor's own idea of the drone's state, which outlives the estimator and either IMU."""

import math
from collections import deque

import numpy as np

from dronenav.core.messages import SECOND, ImuBias, ImuSample, Odometry, nanoseconds
from dronenav.core.rig import Rig
from dronenav.estimation.inertial import ImuBuffer, Motion, base_odometry, dead_reckon, imu_motion
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import skew

_SUSPECT_POSES = 60  # A lying IMU has spoilt about this many by the time that it is found out.
_MAX_IMU_AGE, _MAX_BLINDNESS = nanoseconds(0.05), nanoseconds(20)
_SHORTEST_PERIOD = nanoseconds(0.001)
# The two IMUs are compared on every tick. A quick mean of the difference shows a fault, and a slow one, the bias.
_QUICK_SHARE = np.repeat([0.2, 0.08], 3)
_MAX_EVIDENCE, _WEIGHT_IN_FLIGHT, _MAX_STEP = 100.0, 0.1, np.repeat([0.1, 3.0], 3)
_MAX_GYRO_DIFFERENCE, _MAX_FORCE_DIFFERENCE = 0.5, 3.0


class Reckoning:
    """Both IMUs' samples are kept as at base_link, and in its axes."""

    def __init__(self, rig: Rig, timeout: int) -> None:
        self._base_from_imu, self._timeout = rig.base_from_imu.rotation, timeout
        self._lever = rig.base_from_imu.position
        self._ours, self._autopilots = ImuBuffer(), ImuBuffer()
        self._our_bias = ImuBias(0, np.zeros(3), np.zeros(3))
        self._autopilots_bias, self._difference, self._evidence = np.zeros(6), np.zeros(6), 0.0
        self._poses: deque[Odometry] = deque(maxlen=_SUSPECT_POSES)
        self._motion: Motion | None = None
        dead_reckon(Motion(0, Pose(), np.zeros(3)), ImuBuffer.at_rest(), 0.0, 1)  # Load the compiled loops early.
        skew(np.zeros(3))
        self.imus_disagree = False
        """Then ours is taken to be the liar: the autopilot could not fly if its own were."""
        self.state: Odometry | None = None
        self.reading: Array | None = None
        """The newest of the IMU in use."""
        self.blind_for = math.inf
        """Nanoseconds since the last pose that can be believed; 0 while there is a fresh one."""

    def on_bias(self, bias: ImuBias) -> None:
        self._our_bias = bias

    def on_imu(self, sample: ImuSample) -> None:
        rates = self._base_from_imu @ (sample.angular_velocity - self._our_bias.angular_velocity)
        force = self._base_from_imu @ (sample.acceleration - self._our_bias.acceleration)
        # Away from the centre, as in a camera on the nose, it also feels the turning.
        if self._lever.any() and self._ours.newest and 0 < (period := sample.stamp - self._ours.newest) <= _MAX_IMU_AGE:
            spin_up = (rates - self._ours.at(sample.stamp)[:3]) * SECOND / max(period, _SHORTEST_PERIOD)
            force = force - (skew(spin_up) + skew(rates) @ skew(rates)) @ self._lever
        self._ours.add(ImuSample(sample.stamp, rates, force))

    def on_autopilot_imu(self, sample: ImuSample) -> None:
        self._autopilots.add(sample)

    def on_odometry(self, odometry: Odometry) -> None:
        if odometry.plausible and not self.imus_disagree:
            self._poses.append(odometry)

    def update(self, now: int, airborne: bool) -> None:
        ours_alive, theirs_alive = (
            imu.newest and abs(now - imu.newest) <= _MAX_IMU_AGE for imu in (self._ours, self._autopilots)
        )
        if ours_alive and theirs_alive:
            self._compare_imus(airborne)
        imu, bias = self._autopilots if theirs_alive else None, self._autopilots_bias
        if ours_alive and not self.imus_disagree:
            imu, bias = self._ours, np.zeros(6)
        self.reading = imu.at(now) - bias if imu else None

        pose = self._poses[-1] if self._poses else None
        if pose and abs(now - pose.stamp) <= self._timeout and not self.imus_disagree:
            self.state, self._motion, self.blind_for = pose, imu_motion(pose, Pose()), 0
            return
        self.state, self.blind_for = None, abs(now - pose.stamp) if pose else math.inf
        if imu and self._motion and self.blind_for < _MAX_BLINDNESS and imu.remembers(self._motion.stamp):
            if imu.newest > self._motion.stamp:
                self._motion = dead_reckon(self._motion, imu, bias, imu.newest)
            self.state = base_odometry(self._motion, (imu.at(now) - bias)[:3], Pose())

    def _compare_imus(self, airborne: bool) -> None:
        stamp = min(self._ours.newest, self._autopilots.newest)
        theirs = self._autopilots.at(stamp)
        difference = theirs - self._autopilots_bias - self._ours.at(stamp)
        self._difference += _QUICK_SHARE * (difference - self._difference)
        # Small errors of timing and of place show in proportion to the spin.
        spin = math.hypot(*theirs[:3])
        differ = (
            math.hypot(*self._difference[:3]) > _MAX_GYRO_DIFFERENCE + 0.2 * spin
            or math.hypot(*self._difference[3:]) > _MAX_FORCE_DIFFERENCE + spin
        )
        if differ and not self.imus_disagree and self._poses:
            self._motion = imu_motion(self._poses[0], Pose())
        self.imus_disagree = differ or (self.imus_disagree and airborne)
        if not self.imus_disagree and self.blind_for == 0:
            weight = _WEIGHT_IN_FLIGHT if airborne else 1.0
            self._evidence = min(self._evidence + weight, _MAX_EVIDENCE)
            self._autopilots_bias += difference.clip(-_MAX_STEP, _MAX_STEP) * weight / self._evidence
