"""The `depth_input` stage: a depth camera in place of stereo. Its images must be registered to the left camera's."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.core.messages import Depth, DepthSource, DepthStatus, DepthStddev, Message
from dronenav.core.rig import Rig, Side
from dronenav.core.schema import Schema, setting
from dronenav.depth.rectification import base_from_rectified, depth_camera
from dronenav.geometry.arrays import Array

_MIN_KNOWN = 0.02
_FLOOR = 0.005
_MAX_REPEATS = 1


class DepthInput:
    @dataclass(frozen=True)
    class Parameters(Schema):
        noise: float = setting(0.005, "Metres of deviation at 1 m. It grows with the square of the depth.", gt=0)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        self._noise, camera, left = parameters.noise, depth_camera(rig), rig.cameras[Side.LEFT].camera
        turn = rig.base_from_camera(Side.LEFT).rotation.T @ base_from_rectified(rig, Side.LEFT).rotation
        rays, shape = camera.pixel_rays().reshape(-1, 3) @ turn.T, (camera.height, camera.width)
        # As shares of the image's sides, so that the depth image may be of any size.
        self._places = ((left.project(rays) + 0.5) / [left.width, left.height]).reshape(*shape, 2).astype(np.float32)
        self._stretch = (1 / rays[:, 2]).reshape(shape).astype(np.float32)
        self._previous: Array = np.empty(0)
        self._repeats = 0

    def on_depth(self, image: Depth) -> Iterator[Message]:
        pixels = self._places * np.array(image.metres.shape[::-1], np.float32) - 0.5
        depth = cv2.remap(image.metres, pixels[..., 0], pixels[..., 1], cv2.INTER_NEAREST) * self._stretch
        depth[~((depth > 0) & (depth < np.inf))] = np.nan
        self._repeats = self._repeats + 1 if np.array_equal(depth, self._previous, equal_nan=True) else 0
        self._previous = depth
        if np.isfinite(depth).mean() < _MIN_KNOWN:
            yield DepthStatus(image.stamp, DepthSource.NONE, "the depth camera sees nothing")
        elif self._repeats > _MAX_REPEATS:
            yield DepthStatus(image.stamp, DepthSource.NONE, "the depth camera is frozen")
        else:
            yield Depth(image.stamp, depth)
            yield DepthStddev(image.stamp, _FLOOR + self._noise * depth**2)
            yield DepthStatus(image.stamp, DepthSource.CAMERA, "the depth camera works")
