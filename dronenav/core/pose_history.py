"""Recent poses, for looking up where the drone was when an image was taken."""

from bisect import bisect_left
from collections import deque

from dronenav.core.messages import CameraClock, nanoseconds
from dronenav.geometry.pose import Pose

_SAME_INSTANT = nanoseconds(0.0005)


class PoseHistory:
    """Poses are added by the IMU's clock, and looked up by the cameras', which is `time_shift` behind it."""

    def __init__(self, length: int = 64, time_shift: int = 0) -> None:
        self._stamps: deque[int] = deque(maxlen=length)
        self._poses: deque[Pose] = deque(maxlen=length)
        self.time_shift = time_shift

    def on_clock(self, clock: CameraClock) -> None:
        self.time_shift = clock.stamp - clock.image_stamp

    def add(self, stamp: int, pose: Pose) -> None:
        if not self._stamps or stamp > self._stamps[-1]:
            self._stamps.append(stamp)
            self._poses.append(pose)

    def clear(self) -> None:
        self._stamps.clear()
        self._poses.clear()

    def reaches(self, image_stamp: int) -> bool:
        """Whether waiting for further poses is pointless for this image."""
        return bool(self._stamps) and self._stamps[-1] + _SAME_INSTANT >= image_stamp + self.time_shift

    def at(self, image_stamp: int) -> Pose | None:
        """Interpolated; None outside the history."""
        stamp = image_stamp + self.time_shift
        if not self.reaches(image_stamp) or stamp < self._stamps[0] - _SAME_INSTANT:
            return None
        after = min(bisect_left(self._stamps, stamp), len(self._stamps) - 1)
        if after == 0 or self._stamps[after] <= stamp:
            return self._poses[after]
        start, end = self._stamps[after - 1], self._stamps[after]
        return self._poses[after - 1].towards(self._poses[after], (stamp - start) / (end - start))
