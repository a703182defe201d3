"""The `depth_switch` stage: the teacher's depth while it can be trusted, and mono's when it cannot."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dronenav.core.join import StampJoin
from dronenav.core.messages import CameraInfo, Depth, DepthSource, DepthStatus, DepthStddev, Message, nanoseconds
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.depth.rectification import depth_camera

_Parts = tuple[Depth, DepthStddev, DepthStatus]
_SAME_FRAME = nanoseconds(0.01)
_SILENT_FRAMES = 3
_LONGEST_PROBATION = nanoseconds(8.0)


class DepthSwitch:
    @dataclass(frozen=True)
    class Parameters(Schema):
        probation: float = setting(
            0.5, "Seconds that stereo must work before it is used again; relapses double it.", ge=0
        )

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        self._camera, self._shortest_probation = depth_camera(rig), nanoseconds(parameters.probation)
        self._stereo_parts = StampJoin(Depth, DepthStddev, DepthStatus)
        self._mono_parts = StampJoin(Depth, DepthStddev, DepthStatus)
        self._waiting: deque[_Parts] = deque(maxlen=_SILENT_FRAMES + 1)
        self._frames_unheard = 0
        self._mono = DepthStatus(0, DepthSource.NONE, "")
        self._fault, self._failed_at, self._recovered_at, self._probation = "", 0, 0, 0
        self._published = -_SAME_FRAME - 1

    def on_stereo(self, part: Message) -> Iterator[Message]:
        self._frames_unheard = 0
        if isinstance(part, DepthStatus) and part.source is DepthSource.NONE:
            yield from self._fail(part.stamp, part.reason)
        elif stereo := self._stereo_parts.add(part):
            # Poor mono is no reason to wait, nor is mono that has died.
            mono_serves = self._mono.usable and part.stamp - self._mono.stamp < self._shortest_probation
            if self._fault and mono_serves and part.stamp - self._failed_at < self._probation:
                self._fault = "stereo has only just recovered"
                return
            self._fault, self._recovered_at = "", part.stamp if self._fault else self._recovered_at
            yield from self._publish(*stereo)

    def on_mono(self, part: Message) -> Iterator[Message]:
        if mono := self._mono_parts.add(part):
            self._mono, self._frames_unheard = mono[2], self._frames_unheard + 1
            self._waiting.append((mono[0], mono[1], mono[2]))
            if self._frames_unheard >= _SILENT_FRAMES and part.stamp > self._published + _SAME_FRAME:
                yield from self._fail(part.stamp, "stereo or the depth camera is silent")
            elif self._fault:
                yield from self._fall_back()

    def _fail(self, stamp: int, reason: str) -> Iterator[Message]:
        if not self._fault:
            relapse = self._recovered_at and stamp - self._recovered_at < _LONGEST_PROBATION
            self._probation = min(2 * self._probation, _LONGEST_PROBATION) if relapse else self._shortest_probation
        self._fault, self._failed_at = reason, stamp
        yield from self._fall_back()

    def _fall_back(self) -> Iterator[Message]:
        while self._waiting:
            depth, stddev, status = self._waiting.popleft()
            reason = self._fault if status.usable or status.reason == self._fault else f"{self._fault}; {status.reason}"
            yield from self._publish(depth, stddev, replace(status, reason=reason))

    def _publish(self, depth: Depth, stddev: DepthStddev, status: DepthStatus) -> Iterator[Message]:
        if depth.stamp > self._published + _SAME_FRAME:
            self._published = depth.stamp
            yield from (CameraInfo(depth.stamp, self._camera), depth, stddev)
            yield replace(status, mono_error=self._mono.mono_error)
