"""The `stereo_depth` stage: semi-global matching, polished on the grey values, with a deviation for every pixel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dronenav.core.camera_stage import CameraStage
from dronenav.core.messages import Depth, DepthSource, DepthStatus, DepthStddev, Message
from dronenav.core.rig import Rig, Side
from dronenav.core.schema import Schema, setting
from dronenav.core.stereo_input import Frame
from dronenav.depth.disparity import Correspondence
from dronenav.depth.matching import MAX_DISPARITIES, Matcher
from dronenav.depth.rectification import Rectifier

_MAX_DISPARITY_SHARE = 0.25
_MAX_ROW_OFFSET = 0.6


class StereoDepth(CameraStage):
    @dataclass(frozen=True)
    class Parameters(Schema):
        min_depth: float = setting(0.3, "Metres; nearer things are not searched for.", ge=0.1)
        min_agreement: float = setting(0.3, "Stereo has failed when the matched images correlate less.", ge=0, le=1)

    def __init__(self, parameters: Parameters, rig: Rig) -> None:
        super().__init__(rig)
        self._parameters = parameters
        self._rectifiers = {side: Rectifier(rig, side) for side in rig.cameras}
        fine = self._rectifiers[Side.LEFT].camera
        baseline = np.linalg.norm(np.ptp([rig.base_from_camera(side).position for side in rig.cameras], axis=0))
        self._disparity_at_a_metre = fine.fx * float(baseline)
        reach = min(self._disparity_at_a_metre / parameters.min_depth, _MAX_DISPARITY_SHARE * fine.width)
        self._matcher = Matcher(fine.height, fine.width, min(math.ceil(reach) + 2, MAX_DISPARITIES))

    def on_frame(self, frame: Frame) -> Iterator[Message]:
        if frame.fault:
            yield DepthStatus(frame.stamp, DepthSource.NONE, frame.fault)
            return
        left, right = (self._rectifiers[side](frame.images[side]) for side in Side)
        found = Correspondence(self._matcher, left, right, self._rectifiers[Side.LEFT].unseen)
        if fault := self._disagreement(found):
            yield DepthStatus(frame.stamp, DepthSource.NONE, fault)
            return
        disparity, stddev = found.pooled()
        depth = self._disparity_at_a_metre / disparity
        yield Depth(frame.stamp, depth)
        yield DepthStddev(frame.stamp, depth * stddev / disparity)
        yield DepthStatus(frame.stamp, DepthSource.STEREO, "both cameras work")

    def _disagreement(self, found: Correspondence) -> str:
        if (agreement := found.agreement) < self._parameters.min_agreement:
            return f"the cameras' images agree by only {agreement:.0%}: one is covered, or out of calibration"
        return "the cameras' rows are out of line: calibrate them again" if found.row_offset > _MAX_ROW_OFFSET else ""
