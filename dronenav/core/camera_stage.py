"""What the stages that see have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from dronenav.core.messages import Image, Message
from dronenav.core.rig import Rig, Side
from dronenav.core.stereo_input import Frame, StereoInput


class CameraStage(ABC):
    """A stage that works on frames: the healthy images that the cameras took together."""

    def __init__(self, rig: Rig) -> None:
        self._cameras = StereoInput(rig)

    def on_left(self, image: Image) -> Iterator[Message]:
        for frame in self._cameras.add(Side.LEFT, image):
            yield from self.on_frame(frame)

    def on_right(self, image: Image) -> Iterator[Message]:
        for frame in self._cameras.add(Side.RIGHT, image):
            yield from self.on_frame(frame)

    @abstractmethod
    def on_frame(self, frame: Frame) -> Iterable[Message]: ...
