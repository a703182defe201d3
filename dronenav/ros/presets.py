"""The topics on which cameras' drivers publish."""

from typing import NamedTuple

from dronenav.graph import ACCELEROMETER, GYROSCOPE, IMU, LEFT_IMAGE, RIGHT_IMAGE


class Driver(NamedTuple):
    namespace: str
    topics: dict[str, str]


def _driver(namespace: str, left: str, right: str, imu: dict[str, str]) -> Driver:
    return Driver(namespace, {LEFT_IMAGE: left, RIGHT_IMAGE: right, **imu})


PRESETS = {
    "d435i": _driver("/camera/camera", "infra1/image_rect_raw", "infra2/image_rect_raw", {IMU: "imu"}),
    "t265": _driver(
        "/camera", "fisheye1/image_raw", "fisheye2/image_raw", {GYROSCOPE: "gyro/sample", ACCELEROMETER: "accel/sample"}
    ),
    "oak-d": _driver("/oak", "left/image_raw", "right/image_raw", {IMU: "imu/data"}),
    "zed": _driver("/zed/zed_node", "left/color/rect/image", "right/color/rect/image", {IMU: "imu/data"}),
    "zed-5.0": _driver("/zed/zed_node", "left/image_rect_color", "right/image_rect_color", {IMU: "imu/data"}),
}
