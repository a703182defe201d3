"""The `depth_switch` stage: stereo's depth while there is any, and mono's when there is not."""

from collections.abc import Iterator
from dataclasses import dataclass

from dronenav.core.join import StampJoin
from dronenav.core.messages import CameraInfo, Depth, DepthSource, DepthStatus, DepthStddev, Message, nanoseconds
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.depth.rectification import depth_camera


class DepthSwitch:
    @dataclass(frozen=True)
    class Parameters(Schema):
        timeout: float = setting(0.15, "Seconds of silence after which stereo counts as failed.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        self._timeout, self._camera = nanoseconds(parameters.timeout), depth_camera(rig)
        self._stereo_parts = StampJoin(Depth, DepthStddev, DepthStatus)
        self._mono_parts = StampJoin(Depth, DepthStddev, DepthStatus)
        self._mono: tuple[Depth, DepthStddev, DepthStatus] | None = None
        self._stereo_fault = ""
        self._stereo_heard: int | None = None
        self._published = -1

    def on_stereo(self, part: Message) -> Iterator[Message]:
        self._stereo_heard = part.stamp
        if isinstance(part, DepthStatus) and part.source is DepthSource.NONE:
            self._stereo_fault = part.reason
            yield from self._fall_back()
        elif stereo := self._stereo_parts.add(part):
            self._stereo_fault = ""
            depth, stddev, status = stereo
            yield from self._publish(depth, stddev, status.source, status.reason)

    def on_mono(self, part: Message) -> Iterator[Message]:
        if mono := self._mono_parts.add(part):
            self._mono, self._stereo_heard = mono, self._stereo_heard or part.stamp
            if part.stamp - self._stereo_heard > self._timeout:
                self._stereo_fault = "stereo_depth is silent"
            yield from self._fall_back()

    def _fall_back(self) -> Iterator[Message]:
        if self._stereo_fault and self._mono:
            depth, stddev, status = self._mono
            yield from self._publish(depth, stddev, status.source, self._stereo_fault)

    def _publish(self, depth: Depth, stddev: DepthStddev, source: DepthSource, reason: str) -> Iterator[Message]:
        if depth.stamp > self._published:
            self._published = depth.stamp
            yield CameraInfo(depth.stamp, self._camera)
            yield depth
            yield stddev
            yield DepthStatus(depth.stamp, source, reason, self._mono[2].mono_error if self._mono else float("nan"))
