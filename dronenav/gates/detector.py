"""The `gate_detector` stage."""

from collections.abc import Iterator
from dataclasses import dataclass

from dronenav.core.camera_stage import CameraStage
from dronenav.core.messages import GateDetections, Message
from dronenav.core.network import Network
from dronenav.core.rig import Rig
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.gates.finder import find_gates


class GateDetector(CameraStage):
    """Looks through the left camera, or through the right one when the left has failed."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        model: str = setting("", "A network from `dronenav train gates`, in place of the shipped one.")
        min_confidence: float = setting(0.5, "Less likely gates are dropped. The map rejects false ones.", gt=0, lt=1)

    def __init__(self, parameters: Parameters, rig: Rig, gates: Network) -> None:
        super().__init__(rig)
        self._min_confidence, self.networks = parameters.min_confidence, [gates]

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.images and not frame.repeated:
            side, image = next(iter(frame.images.items()))
            yield GateDetections(frame.stamp, side, *find_gates(self.networks[0], image, self._min_confidence))
