"""Pairs the two cameras' images and judges them, alike for every stage that sees."""

from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.core.messages import Image, nanoseconds
from dronenav.core.rig import Rig, Side
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera

_SAME_INSTANT = nanoseconds(0.005)
_MIN_CONTRAST = 4.0
"""Grey levels of standard deviation; a covered lens shows only the sensor's noise."""
_NOISE = 1.2
"""Neighbours in pure noise differ by 1.41 times its contrast, and in a picture by far less."""
_SHARPNESS, _MOST_SENSOR_NOISE = 1.15, 6.0
"""Behind a finger or mud, light varies so slowly that pixels 8 apart differ no more than neighbours do."""


class CameraHealth:
    def __init__(self, camera: Camera) -> None:
        self._shape = (camera.height, camera.width)
        self._previous: Array = np.empty(0, np.uint8)
        self.repeats = 0

    def fault(self, pixels: Array) -> str | None:
        """What is wrong with this camera's next image, if anything."""
        if pixels.shape != self._shape:
            return "sends {1}x{0} images but is calibrated for {3}x{2}".format(*pixels.shape, *self._shape)
        sparse = pixels[::8, :-1:8].copy()
        previous, self._previous = self._previous, sparse
        if (contrast := cv2.meanStdDev(sparse)[1].item()) < _MIN_CONTRAST:
            return "is blank"
        self.repeats = self.repeats + 1 if np.array_equal(previous, self._previous) else 0
        if self.repeats > 1:  # Healthy drivers send a frame twice now and then.
            return "is frozen"
        fine = cv2.norm(pixels[::8, 1::8].copy(), sparse) / sparse.size**0.5
        if fine > _NOISE * contrast:
            return "shows only noise"
        coarse = cv2.meanStdDev(cv2.subtract(sparse[:, 1:], sparse[:, :-1], dtype=cv2.CV_16S))[1].item()
        if coarse < min(_SHARPNESS * fine + 0.5, _MOST_SENSOR_NOISE):
            return "is covered"
        return None


@dataclass(frozen=True)
class Frame:
    """The usable images of one instant, the left one first, and why any other is not."""

    stamp: int
    images: dict[Side, Array]
    fault: str
    repeated: bool = False
    """Whether the images are those of the frame before."""


class StereoInput:
    """Turns images into frames, in stamp order. A frame waits only for a camera that is alive."""

    def __init__(self, rig: Rig) -> None:
        self._health = {side: CameraHealth(mounted.camera) for side, mounted in rig.cameras.items()}
        self._alive = set(rig.cameras)
        self._waiting: dict[Side, Image] = {}
        self._released: int | None = None

    def add(self, side: Side, image: Image) -> list[Frame]:
        if side not in self._health:
            return []
        self._alive.add(side)
        if self._released is not None and image.stamp <= self._released + _SAME_INSTANT:
            return []
        frames = []
        if side in self._waiting:  # A whole period has passed without the other camera's image.
            self._alive = {side}
            frames.append(self._release())
        for partner in list(self._waiting.values()):
            if image.stamp < partner.stamp - _SAME_INSTANT:
                return [self._judge({side: image})]
            if image.stamp > partner.stamp + _SAME_INSTANT:
                frames.append(self._release())
        self._waiting[side] = image
        if self._alive <= self._waiting.keys():
            frames.append(self._release())
        return frames

    def _release(self) -> Frame:
        images, self._waiting = self._waiting, {}
        return self._judge(images)

    def _judge(self, images: dict[Side, Image]) -> Frame:
        self._released = (images.get(Side.LEFT) or images[Side.RIGHT]).stamp
        usable, faults = {}, []
        for side in Side:
            fault = self._health[side].fault(images[side].pixels) if side in images else "sends no images"
            if fault:
                faults.append(f"the {side.value} camera {fault}")
            else:
                usable[side] = images[side].pixels
        stale = [side for side in usable if self._health[side].repeats]
        if 0 < len(stale) < len(usable):  # The other camera shows that the view has changed.
            del usable[stale[0]]
            faults.append(f"the {stale.pop().value} camera is frozen")
        return Frame(self._released, usable, " and ".join(faults), bool(stale))
