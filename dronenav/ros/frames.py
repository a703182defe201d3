"""The fixed frames of a drone, as `/tf_static` carries them."""

from dronenav.core.messages import Transforms
from dronenav.core.rig import Rig, Side
from dronenav.depth.rectification import base_from_rectified
from dronenav.graph import IMAGE_TOPICS, IMU, TOPICS


def static_transforms(rig: Rig, stamp: int) -> Transforms:
    poses = {IMAGE_TOPICS[side]: rig.base_from_camera(side) for side in rig.cameras}
    poses |= {IMU: rig.base_from_imu, "depth/image": base_from_rectified(rig, Side.LEFT)}
    return Transforms(stamp, {("base_link", TOPICS[topic].frame): pose for topic, pose in poses.items()})
