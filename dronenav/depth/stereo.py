"""The `stereo_depth` stage: semi-global matching, with a deviation for every pixel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.core.camera_stage import CameraStage
from dronenav.core.messages import Depth, DepthSource, DepthStatus, DepthStddev, Message
from dronenav.core.rig import Rig, Side
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.depth.rectification import Rectifier, depth_camera
from dronenav.geometry.arrays import Array

_BLOCK = 5
_SUBPIXELS = 16
_MIN_DISPARITY = 0.25
# A disparity's variance has a floor, a part that grows where the image has little slope across,
# and a part that grows with the scatter of its neighbours.
_FLOOR, _GREY_NOISE, _SCATTER_SHARE = 0.15, 0.5, 0.5


class StereoDepth(CameraStage):
    @dataclass(frozen=True)
    class Parameters(Schema):
        min_depth: float = setting(0.3, "Metres; nearer things are not searched for.", ge=0.1)
        min_agreement: float = setting(0.5, "Stereo has failed when the matched images correlate less.", ge=0, le=1)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        super().__init__(rig)
        self._parameters, self._camera = parameters, depth_camera(rig)
        self._rectifiers = {side: Rectifier(rig, side) for side in rig.cameras}
        baseline = np.linalg.norm(np.ptp([rig.base_from_camera(side).position for side in rig.cameras], axis=0))
        self._disparity_at_a_metre = self._rectifiers[Side.LEFT].camera.fx * float(baseline)
        self._disparities = 16 * max(math.ceil(self._disparity_at_a_metre / parameters.min_depth / 16), 1)
        self._matcher = cv2.StereoSGBM.create(
            numDisparities=self._disparities,
            blockSize=_BLOCK,
            P1=8 * _BLOCK**2,
            P2=32 * _BLOCK**2,
            disp12MaxDiff=1,
            uniquenessRatio=10,
            speckleWindowSize=40,
            speckleRange=2,
            mode=cv2.StereoSGBM_MODE_SGBM_3WAY,
        )

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.fault:
            yield DepthStatus(frame.stamp, DepthSource.NONE, frame.fault)
            return
        left, right = (self._rectifiers[side](frame.images[side]) for side in Side)
        disparity, slope = self._match(left, right), _slope(left)
        if (agreement := _agreement(slope, _slope(right), disparity)) < self._parameters.min_agreement:
            yield DepthStatus(frame.stamp, DepthSource.NONE, f"the cameras' images agree by only {agreement:.0%}")
            return
        depth, stddev = self._measure(disparity, slope)
        yield Depth(frame.stamp, depth)
        yield DepthStddev(frame.stamp, stddev)
        yield DepthStatus(frame.stamp, DepthSource.STEREO, "both cameras work")

    def _measure(self, disparity: Array, slope: Array) -> tuple[Array, Array]:
        # With no texture the matcher says zero too, and that is unknown, not far.
        matched = (disparity >= _MIN_DISPARITY) | ((disparity >= 0) & (cv2.blur(np.abs(slope), (_BLOCK, _BLOCK)) > 1))
        disparity = np.maximum(disparity, _MIN_DISPARITY)
        share = self._pooled(matched.astype(np.float32))
        total, squares = self._pooled(disparity * matched), self._pooled(disparity**2 * matched)
        mean = total / np.where(share > 0.5, share, np.float32(np.nan))

        nearby = [cv2.blur(sums, (5, 5)) for sums in (share, total, squares)]
        weight = np.maximum(nearby[0], 1e-3)
        scatter = np.maximum(nearby[2] / weight - (nearby[1] / weight) ** 2, 0)
        texture = cv2.blur(self._pooled(slope**2), (3, 3))
        variance = (_FLOOR**2 + _GREY_NOISE**2 / (texture + 0.1) + _SCATTER_SHARE**2 * scatter) / weight**2

        depth = self._disparity_at_a_metre / mean
        return depth, depth * np.sqrt(variance) / mean

    def _match(self, left: Array, right: Array) -> Array:
        # The matcher skips as many columns as it searches, so it is given that many to skip.
        padded = [
            cv2.copyMakeBorder(image, 0, 0, self._disparities, 0, cv2.BORDER_REPLICATE) for image in (left, right)
        ]
        disparity = self._matcher.compute(*padded)[:, self._disparities :].astype(np.float32) / _SUBPIXELS
        off_the_edge = disparity > np.arange(left.shape[1]) - _BLOCK // 2
        disparity[off_the_edge | self._rectifiers[Side.LEFT].unseen] = -1
        return disparity

    def _pooled(self, values: Array) -> Array:
        return cv2.resize(values, (self._camera.width, self._camera.height), interpolation=cv2.INTER_AREA)


def _slope(image: Array) -> Array:
    return cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / 8)


def _agreement(left: Array, right: Array, disparity: Array) -> float:
    """The correlation of two images' slopes once matched. The matcher fills much even of unrelated images."""
    grid: Array = np.indices(left.shape, np.float32)
    matched = cv2.remap(right, grid[1] - disparity, grid[0], cv2.INTER_LINEAR) * (disparity >= 0)
    return float(np.vdot(left, matched) / np.sqrt(np.vdot(left, left) * np.vdot(matched, matched) + 1e-9))
