"""Sharp depth along the way of a camera that moves fast: stereo between its present image and an earlier one.

Both are redrawn in Mercator's projection, with the pole where the camera is heading. There every point slides
along its row, by about the baseline over its range, and a surface that nears keeps its size. So the stereo matcher
serves as it is, and looks most closely at what the drone would hit.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from dronenav.depth.disparity import Correspondence
from dronenav.depth.matching import Matcher
from dronenav.depth.parallax import Measurement
from dronenav.depth.rectification import OVERSAMPLING
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_between

_ROWS, _COLUMNS, _DISPARITIES = 320, 160, 30
_STEP = math.tau / _ROWS
_FIRST_COLUMN = math.log(math.tan(math.radians(65) / 2)) - _COLUMNS * _STEP
_COARSENESS = 4  # The projection is smooth, so it is worked out for only some of the pixels.
_BASELINE, _MIN_BASELINE, _KEYFRAME_SPACING = 0.62, 0.4, 0.08
_MIN_AGE, _MAX_AGE = 0.115, 0.6
_MIN_AGREEMENT = 0.3
_PIXEL_NOISE, _SCALE_NOISE = 0.15, 0.06
_BLIND_SPOT, _ASSUMPTION_NOISE = math.radians(5), 0.15
_AHEAD = np.array([0.0, 0.0, 1.0])


class _Keyframe(NamedTuple):
    time: float
    image: Array
    pose: Pose


class Looming:
    """Images have the size of `camera`, and depths that of `grid`."""

    def __init__(self, camera: Camera, grid: Camera) -> None:
        self._camera, self._matcher = camera, Matcher(_ROWS, _COLUMNS, _DISPARITIES)
        rays = grid.pixel_rays()
        self._bearings = (rays / np.linalg.norm(rays, axis=2, keepdims=True)).astype(np.float32)
        self._keyframes: deque[_Keyframe] = deque(maxlen=round(2 * _BASELINE / _KEYFRAME_SPACING))
        rows, columns = (np.indices((_ROWS // _COARSENESS, _COLUMNS // _COARSENESS)) + 0.5) * _COARSENESS * _STEP
        chart = [np.cos(rows), np.sin(rows), -np.sinh(_FIRST_COLUMN + columns)]
        self._chart = np.dstack(chart).astype(np.float32)
        self._reach = round(2 * _BLIND_SPOT * grid.fy) + 1  # Across the blind spot, in pixels.

    def forget(self) -> None:
        self._keyframes.clear()

    def add(self, time: float, image: Array, pose: Pose) -> None:
        if not self._keyframes or math.dist(pose.position, self._keyframes[-1].pose.position) > _KEYFRAME_SPACING:
            self._keyframes.append(_Keyframe(time, image, pose))

    def partner(self, time: float, pose: Pose) -> _Keyframe | None:
        """The earlier image to match, if it has just come a good way."""
        baselines = [(math.dist(pose.position, key.pose.position), time - key.time, key) for key in self._keyframes]
        usable = [one for one in baselines if one[0] > _MIN_BASELINE and one[1] < _MAX_AGE]
        old_enough = [key for baseline, age, key in usable if baseline > _BASELINE and age > _MIN_AGE]
        return old_enough[-1] if old_enough else usable[0][2] if usable else None

    def measure(self, image: Array, pose: Pose, key: _Keyframe) -> Measurement | None:
        """None unless the images bear the poses out."""
        camera_from_chart = rotation_between(_AHEAD, (pose.position - key.pose.position) @ pose.rotation)
        now, unseen_now = self._charted(image, camera_from_chart)
        then, _ = self._charted(key.image, key.pose.rotation.T @ pose.rotation @ camera_from_chart)
        found = Correspondence(self._matcher, now, then, unseen_now)
        if found.agreement < _MIN_AGREEMENT:
            return None
        measured, blind = self._in_the_image(
            *found.pooled(), camera_from_chart, math.dist(pose.position, key.pose.position)
        )
        self._bridge(measured, blind, up=pose.rotation[2])
        return measured

    def _charted(self, image: Array, camera_from_chart: Array) -> tuple[Array, Array]:
        """The image in the projection, and where that lies outside it."""
        x, y, z = cv2.split(cv2.transform(self._chart, self._camera.matrix @ camera_from_chart))
        columns, rows = (cv2.resize(one / np.maximum(z, 1e-3), (_COLUMNS, _ROWS)) for one in (x, y))
        unseen = (columns < 0) | (rows < 0) | (columns > self._camera.width - 1) | (rows > self._camera.height - 1)
        return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), unseen

    def _in_the_image(
        self, disparity: Array, stddev: Array, camera_from_chart: Array, baseline: float
    ) -> tuple[Measurement, Array]:
        """Also gives the blind spot."""
        x, y, along = cv2.split(cv2.transform(self._bearings, camera_from_chart.T))
        aside, around = cv2.cartToPolar(x, y)
        aside += 1e-6
        latitude = np.log(aside / (1 + along + 1e-6))
        columns, rows = np.array([latitude - _FIRST_COLUMN, around], np.float32) / (_STEP * OVERSAMPLING) - 0.5
        slide, doubt = cv2.split(cv2.remap(cv2.merge([disparity, stddev]), columns, rows, cv2.INTER_NEAREST) * _STEP)
        per_slide = aside / (baseline * self._bearings[..., 2])
        nearness = (np.sinh(latitude) - np.sinh(latitude - slide)) * per_slide
        # Near the pole, the projection shows more pixels than the camera has.
        variance = (doubt**2 + (_PIXEL_NOISE / self._camera.fx / aside) ** 2) * (per_slide / aside) ** 2
        known = (slide > 0) & (aside > _BLIND_SPOT)
        weight = 1 / (variance + (_SCALE_NOISE * nearness) ** 2)
        return Measurement(np.where(known, nearness, 0), np.where(known, weight, 0)), (aside <= _BLIND_SPOT) & (
            along > 0
        )

    def _bridge(self, measured: Measurement, blind: Array, up: Array) -> None:
        """Dead ahead nothing slides, so whatever stands both above and below there is taken to stand between."""
        (nearness, weight), smooth = measured, cv2.medianBlur(measured.nearness, 3)
        steps = np.outer(np.arange(1, self._reach + 1), up[1::-1] / (math.hypot(*up[:2]) + 1e-9)).round().astype(int)
        places = np.argwhere(blind)[:, None, None] + np.array([steps, -steps])
        beyond = smooth.take(np.ravel_multi_index(tuple(places.T), smooth.shape, mode="clip"))
        assumed = beyond.max(axis=0).min(axis=0)
        nearness[blind], weight[blind] = assumed, (assumed > 0) / (_ASSUMPTION_NOISE * assumed + 0.01) ** 2
