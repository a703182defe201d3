"""The `odometry_input` stage: another system's odometry in place of VIO."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dronenav.core.diagnosis import Diagnostician
from dronenav.core.messages import SECOND, Message, Odometry
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.estimation.inertial import Motion, base_odometry
from dronenav.geometry.pose import Pose

_MAX_SPEED, _MAX_STEP = 50.0, 0.5


class OdometryInput:
    """A pose that cannot be true is never passed on. After a jump it goes on from the last good pose."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        frame: Literal["imu", "base_link"] = setting("imu", "What `external_odometry` is the pose of.")

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        self._base_from_child = rig.base_from_imu if parameters.frame == "imu" else Pose()
        self._diagnostician, self._odom_from_theirs = Diagnostician("external odometry"), Pose()
        self._last: Odometry | None = None

    def on_odometry(self, theirs: Odometry) -> Iterator[Message]:
        last = self._last
        if last and theirs.stamp <= last.stamp:
            return
        covariances = np.nan_to_num([theirs.pose_covariance, theirs.twist_covariance], posinf=0.0, neginf=0.0)
        if not theirs.plausible:
            yield from self._diagnostician.report(theirs.stamp, "lost: its pose or velocity cannot be true")
            return
        motion = Motion(theirs.stamp, theirs.pose, theirs.pose.rotation @ theirs.velocity)
        ours = base_odometry(motion, theirs.angular_velocity, self._base_from_child)
        step = self._odom_from_theirs.apply(ours.pose.position) - (last or ours).pose.position
        jumped = last and np.linalg.norm(step) > _MAX_STEP + _MAX_SPEED * (ours.stamp - last.stamp) / SECOND
        if jumped:
            self._odom_from_theirs = Pose(position=-step) @ self._odom_from_theirs
        pose = self._odom_from_theirs @ ours.pose
        self._last = replace(ours, pose=pose, pose_covariance=covariances[0], twist_covariance=covariances[1])
        yield self._last
        yield from self._diagnostician.report(ours.stamp, "its position jumped" if jumped else "")
