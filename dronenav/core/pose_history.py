"""Recent poses, for looking up where the drone was when an image was taken."""

from bisect import bisect_left
from collections import deque

from dronenav.geometry.pose import Pose


class PoseHistory:
    def __init__(self, length: int = 64) -> None:
        self._stamps: deque[int] = deque(maxlen=length)
        self._poses: deque[Pose] = deque(maxlen=length)

    def add(self, stamp: int, pose: Pose) -> None:
        if not self.reaches(stamp):
            self._stamps.append(stamp)
            self._poses.append(pose)

    def reaches(self, stamp: int) -> bool:
        """Whether waiting for further poses is pointless for this stamp."""
        return bool(self._stamps) and self._stamps[-1] >= stamp

    def at(self, stamp: int) -> Pose | None:
        """The pose at `stamp`, interpolated; None outside the history."""
        if not self.reaches(stamp) or stamp < self._stamps[0]:
            return None
        after = bisect_left(self._stamps, stamp)
        if self._stamps[after] == stamp:
            return self._poses[after]
        start, end = self._stamps[after - 1], self._stamps[after]
        return self._poses[after - 1].towards(self._poses[after], (stamp - start) / (end - start))
