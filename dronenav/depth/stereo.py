"""The `stereo_depth` stage: semi-global matching, polished on the grey values, with a deviation for every pixel."""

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
from dronenav.depth.matching import MAX_DISPARITIES, Matcher
from dronenav.depth.rectification import Rectifier, depth_camera
from dronenav.geometry.arrays import Array

_MAX_DISPARITY_SHARE = 0.25
_MIN_DISPARITY = 0.15
_MIN_TEXTURE = 0.15  # Squared grey levels per pixel, across.
_MAX_SPECK, _SUBPIXELS = 60, 16
# A disparity's variance has a floor, a part for how ill the images fit where they have little slope,
# and a part that grows with the scatter of its neighbours.
_FLOOR, _FLOOR_SHARE, _MISFIT_SHARE, _SCATTER_SHARE = 0.05, 0.008, 0.2, 0.5
_MAX_MISFIT_SHARE, _NOISE_MISFIT = 0.9, 10.0
_MAX_ROW_OFFSET = 0.6


class StereoDepth(CameraStage):
    @dataclass(frozen=True)
    class Parameters(Schema):
        min_depth: float = setting(0.3, "Metres; nearer things are not searched for.", ge=0.1)
        min_agreement: float = setting(0.3, "Stereo has failed when the matched images correlate less.", ge=0, le=1)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        super().__init__(rig)
        self._parameters, self._camera = parameters, depth_camera(rig)
        self._rectifiers = {side: Rectifier(rig, side) for side in rig.cameras}
        fine = self._rectifiers[Side.LEFT].camera
        baseline = np.linalg.norm(np.ptp([rig.base_from_camera(side).position for side in rig.cameras], axis=0))
        self._disparity_at_a_metre = fine.fx * float(baseline)
        reach = min(self._disparity_at_a_metre / parameters.min_depth, _MAX_DISPARITY_SHARE * fine.width)
        self._matcher = Matcher(fine.height, fine.width, min(math.ceil(reach) + 2, MAX_DISPARITIES))
        self._rows, self._columns = np.indices((fine.height, fine.width), np.float32)

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.fault:
            yield DepthStatus(frame.stamp, DepthSource.NONE, frame.fault)
            return
        left, right = (self._rectifiers[side](frame.images[side]) for side in Side)
        disparity, matched = self._match(left, right)
        ours = _detail(left)
        theirs = cv2.remap(_detail(right), self._columns - disparity, self._rows, cv2.INTER_LINEAR) * matched
        if fault := self._disagreement(ours, theirs, matched):
            yield DepthStatus(frame.stamp, DepthSource.NONE, fault)
            return
        depth, stddev = self._measure(disparity, matched, ours * matched, theirs)
        yield Depth(frame.stamp, depth)
        yield DepthStddev(frame.stamp, stddev)
        yield DepthStatus(frame.stamp, DepthSource.STEREO, "both cameras work")

    def _match(self, left: Array, right: Array) -> tuple[Array, Array]:
        """The disparity, and 1 where there is one. Both are 0 elsewhere."""
        whole = (cv2.patchNaNs(self._matcher(left, right), -1) * _SUBPIXELS).astype(np.int16)
        cv2.filterSpeckles(whole, -_SUBPIXELS, _MAX_SPECK, _SUBPIXELS)
        matched = ((whole >= 0) & ~self._rectifiers[Side.LEFT].unseen).astype(np.float32)
        return whole * matched / _SUBPIXELS, matched

    def _disagreement(self, ours: Array, theirs: Array, matched: Array) -> str:
        """The matcher finds partners even in unrelated images, and in rows that are out of line."""
        agreement = np.vdot(ours, theirs) / math.sqrt(np.vdot(ours, ours) * np.vdot(theirs, theirs) + 1e-9)
        if agreement < self._parameters.min_agreement:
            return f"the cameras' images agree by only {agreement:.0%}: one is covered, or out of calibration"
        slope = cv2.Sobel(ours, cv2.CV_32F, 0, 1, scale=1 / 8) * matched
        offset = abs(np.vdot(slope, ours - theirs)) / (np.vdot(slope, slope) + 1e-9)
        return "the cameras' rows are out of line: calibrate them again" if offset > _MAX_ROW_OFFSET else ""

    def _measure(self, disparity: Array, matched: Array, ours: Array, theirs: Array) -> tuple[Array, Array]:
        slope, difference = cv2.Sobel(ours + theirs, cv2.CV_32F, 1, 0, ksize=1, scale=1 / 4) * matched, theirs - ours
        pull = slope * (slope * disparity + difference)
        share, total, squares, texture, pull, misfit, common = (
            cv2.resize(values, (self._camera.width, self._camera.height), interpolation=cv2.INTER_AREA)
            for values in (
                matched,
                disparity,
                disparity * disparity,
                slope * slope,
                pull,
                difference * difference,
                ours * theirs,
            )
        )
        texture, pull, misfit = (cv2.blur(values, (3, 3)) for values in (texture, pull, misfit))
        # With no texture the matcher says zero too, and that is unknown, not far.
        textured = cv2.blur(texture, (7, 7)) > _MIN_TEXTURE
        # What is too near to be searched for finds false partners, which look little alike.
        alike = cv2.blur(misfit - _MAX_MISFIT_SHARE * common, (5, 5)) < _NOISE_MISFIT * cv2.blur(share, (5, 5))
        weight = np.maximum(cv2.blur(share, (3, 3)), 1e-3)
        coarse = total / np.where((share > 0) & (share + weight >= 0.7) & textured & alike, share, np.float32(np.nan))
        polish = ((pull - texture * coarse) / (texture + 0.1 * misfit + 0.1)).clip(-0.5, 0.5)
        fine = np.maximum(coarse + polish, _MIN_DISPARITY)

        total, squares = (cv2.blur(sums, (3, 3)) for sums in (total, squares))
        scatter = np.maximum(squares / weight - (total / weight) ** 2, 0)
        variance = (
            (_FLOOR + _FLOOR_SHARE * fine) ** 2
            + _MISFIT_SHARE**2 * misfit / (texture + 0.1)
            + _SCATTER_SHARE**2 * scatter
        ) / weight**2
        depth = self._disparity_at_a_metre / fine
        return depth, depth * np.sqrt(variance) / fine


def _detail(image: Array) -> Array:
    """Less its local mean, in which two cameras' exposures differ."""
    return cv2.subtract(image, cv2.blur(image, (9, 9)), dtype=cv2.CV_32F)
