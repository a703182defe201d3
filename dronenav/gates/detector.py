"""The `gate_detector` stage."""

from collections.abc import Iterator
from dataclasses import dataclass

from dronenav.core.camera_stage import CameraStage
from dronenav.core.course import Course, Task
from dronenav.core.messages import SECOND, GateDetections, Message, nanoseconds
from dronenav.core.network import Network
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.gates.finder import find_gates

_PAUSE_WITH_NO_GATES = nanoseconds(0.19)


class GateDetector(CameraStage):
    """Looks through the left camera, or through the right one when the left has failed."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        model: str = setting("", "A network from `dronenav train gates`, in place of the shipped one.")
        min_confidence: float = setting(0.5, "Less likely gates are dropped. The map rejects false ones.", gt=0, lt=1)

    def __init__(self, parameters: Parameters, rig: Rig, course: Course, gates: Network) -> None:
        super().__init__(rig)
        self._min_confidence, self.networks = parameters.min_confidence, [gates]
        self._pause, self._looked_at = _PAUSE_WITH_NO_GATES * (course.task in (Task.GOAL, Task.EXPLORE)), -SECOND

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.images and not frame.repeated and frame.stamp - self._looked_at >= self._pause:
            (side, image), self._looked_at = next(iter(frame.images.items())), frame.stamp
            yield GateDetections(frame.stamp, side, *find_gates(self.networks[0], image, self._min_confidence))
