"""The views of what the drone sees: the camera with its detections, and depth as a cloud."""

from collections import deque

import numpy as np

from dronenav.core.join import StampJoin
from dronenav.core.messages import Cloud, Depth, DepthStddev, GateDetections, Image, Message, Picture
from dronenav.core.rig import Rig, Side
from dronenav.depth.rectification import depth_camera
from dronenav.gates.drawing import with_gates

_FARTHEST = 20.0


class CameraView:
    """Whichever camera the detector looks through."""

    def __init__(self) -> None:
        self._images = {side: deque[Image](maxlen=8) for side in Side}
        self.on_left, self.on_right = (self._images[side].append for side in Side)
        self._detections: deque[GateDetections] = deque(maxlen=4)
        self.on_gates = self._detections.append

    def draw(self, _: int) -> Picture | None:
        for found in reversed(self._detections):
            for image in self._images[found.side]:
                if image.stamp == found.stamp:
                    return Picture(image.stamp, with_gates(image.pixels, found.corners))
        latest = [images[-1] for images in self._images.values() if images]
        newest = max(latest, key=lambda image: image.stamp, default=None)
        return Picture(newest.stamp, with_gates(newest.pixels, np.empty((0, 4, 2)))) if newest else None


class DepthView:
    def __init__(self, rig: Rig) -> None:
        self._rays, self._parts = depth_camera(rig).pixel_rays().astype(np.float32), StampJoin(Depth, DepthStddev)
        self._latest: tuple[Depth, DepthStddev] | None = None

    def on_depth(self, part: Message) -> None:
        self._latest = self._parts.add(part) or self._latest

    def draw(self, _: int) -> Cloud | None:
        if not self._latest:
            return None
        (depth, stddev), near = self._latest, self._latest[0].metres < _FARTHEST
        metres = depth.metres[near]
        return Cloud(depth.stamp, np.column_stack([self._rays[near] * metres[:, None], stddev.metres[near] / metres]))
