"""The one geometry of all depth images: the left camera, undistorted and turned square to the baseline."""

import cv2
import numpy as np

from dronenav.core.rig import Rig, Side
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

DEPTH_PIXELS = 160 * 120
OVERSAMPLING = 2
"""Rectified images have this many pixels to a depth pixel, each way."""


def depth_camera(rig: Rig) -> Camera:
    left = rig.cameras[Side.LEFT].camera
    scale = (DEPTH_PIXELS / (left.width * left.height)) ** 0.5
    width, height, focal = round(left.width * scale), round(left.height * scale), scale * max(left.fx, left.fy)
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def base_from_rectified(rig: Rig, side: Side) -> Pose:
    poses = {side: rig.base_from_camera(side) for side in rig.cameras}
    if len(poses) == 1:
        return poses[side]
    right = poses[Side.RIGHT].position - poses[Side.LEFT].position
    down = np.cross(sum(pose.rotation[:, 2] for pose in poses.values()), right)
    axes = np.column_stack([right, down, np.cross(right, down)])
    return Pose(axes / np.linalg.norm(axes, axis=0), poses[side].position)


class Rectifier:
    def __init__(self, rig: Rig, side: Side) -> None:
        target, source = depth_camera(rig), rig.cameras[side].camera
        self.camera = target.resized(OVERSAMPLING * target.width, OVERSAMPLING * target.height)
        # Halving first averages the pixels that remapping alone would skip.
        halvings = max(int(np.log2(source.width / self.camera.width) + 0.01), 0)
        source = source.resized(source.width >> halvings, source.height >> halvings)
        self._shrunk_size = (source.width, source.height)
        turn = rig.base_from_camera(side).rotation.T @ base_from_rectified(rig, side).rotation
        pixels = source.project(self.camera.pixel_rays().reshape(-1, 3) @ turn.T)
        pixels = pixels.reshape(self.camera.height, self.camera.width, 2)
        self.unseen = ~source.contains(pixels, margin=-1.0)
        self._columns, self._rows = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)

    def __call__(self, image: Array) -> Array:
        shrunk = cv2.resize(image, self._shrunk_size, interpolation=cv2.INTER_AREA)
        return cv2.remap(shrunk, self._columns, self._rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
