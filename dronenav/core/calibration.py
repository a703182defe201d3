"""Rigs, as Kalibr files hold them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat

from dronenav.core.airframe import Airframe
from dronenav.core.files import find_config, read_yaml
from dronenav.core.messages import SECOND, nanoseconds
from dronenav.core.rig import ImuNoise, Rig, RigCamera, Side
from dronenav.core.schema import Schema, parse
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import quaternion_from_rotation, rotation_from_quaternion

MAX_IMAGE_SIDE = 8192
_MIN_BASELINE = 0.005
_COEFFICIENT_COUNTS = {"none": (0, 4), "radtan": (4, 5, 8), "equidistant": (4,)}
_MODEL_ALIASES = {
    "radial-tangential": "radtan",
    "plumb_bob": "radtan",
    "rational_polynomial": "radtan",
    "equi": "equidistant",
}


def _rigid(rows: list[list[float]]) -> list[list[float]]:
    if [len(row) for row in rows] != [4] * 4:
        raise ValueError("must be four rows of four numbers")
    rotation = np.array(rows)[:3, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2) or np.linalg.det(rotation) < 0:
        raise ValueError("is not a rotation and a translation")
    return rows


def _pose(rows: list[list[float]]) -> Pose:
    matrix = np.array(rows)
    # Through a quaternion, because files round their rotations.
    return Pose(rotation_from_quaternion(quaternion_from_rotation(matrix[:3, :3])), matrix[:3, 3].copy())


_Transform = Annotated[list[list[float]], AfterValidator(_rigid)]
_ImageSide = Annotated[int, Field(ge=64, le=MAX_IMAGE_SIDE)]


@dataclass(frozen=True)
class _KalibrCamera(Schema):
    camera_model: Literal["pinhole"]
    resolution: tuple[_ImageSide, _ImageSide]
    intrinsics: tuple[PositiveFloat, PositiveFloat, float, float]
    distortion_model: str = "none"
    distortion_coeffs: tuple[float, ...] = ()
    T_cam_imu: _Transform | None = None
    T_imu_cam: _Transform | None = None
    timeshift_cam_imu: float = 0.0
    rostopic: str = ""
    T_cn_cnm1: Any = None
    cam_overlaps: Any = None

    def __post_init__(self) -> None:
        if self._model not in _COEFFICIENT_COUNTS:
            raise ValueError(f"distortion_model '{self._model}' is not supported; use radtan or equidistant")
        if len(self.distortion_coeffs) not in _COEFFICIENT_COUNTS[self._model]:
            raise ValueError(f"{self._model} does not take {len(self.distortion_coeffs)} distortion_coeffs")
        if not (self.T_cam_imu or self.T_imu_cam):
            raise ValueError("needs T_cam_imu or T_imu_cam, from a calibration with the IMU")

    @property
    def _model(self) -> str:
        return _MODEL_ALIASES.get(self.distortion_model, self.distortion_model)

    @property
    def mounted(self) -> RigCamera:
        model: Any = "equidistant" if self._model == "equidistant" else "radtan"
        camera = Camera(*self.resolution, *self.intrinsics, model, self.distortion_coeffs)
        if self.T_cam_imu:
            return RigCamera(camera, _pose(self.T_cam_imu).inverse())
        return RigCamera(camera, _pose(self.T_imu_cam or []))


@dataclass(frozen=True)
class _KalibrImu(Schema):
    gyroscope_noise_density: PositiveFloat = ImuNoise.gyroscope_noise_density
    gyroscope_random_walk: PositiveFloat = ImuNoise.gyroscope_random_walk
    accelerometer_noise_density: PositiveFloat = ImuNoise.accelerometer_noise_density
    accelerometer_random_walk: PositiveFloat = ImuNoise.accelerometer_random_walk
    accelerometer_range: PositiveFloat = Rig.accelerometer_range
    T_base_imu: _Transform | None = None
    rostopic: str = ""
    update_rate: Any = None
    time_offset: Any = None
    model: Any = None
    T_i_b: Any = None


@dataclass(frozen=True)
class _KalibrFile(Schema):
    cam0: _KalibrCamera
    cam1: _KalibrCamera | None = None
    imu0: _KalibrImu = _KalibrImu()
    airframe: Airframe | None = None
    version: Literal[1] = 1

    def __post_init__(self) -> None:
        if self.cam1:
            right = (self.cam0.mounted.imu_from_camera.inverse() @ self.cam1.mounted.imu_from_camera).position
            if right[0] < max(_MIN_BASELINE, *np.abs(right[1:])):
                raise ValueError(f"cam1 must be to the right of cam0, but is at {right.round(3).tolist()} m")


def rig_from_kalibr(content: dict[str, Any], source: object) -> Rig:
    kalibr = parse(_KalibrFile, content, source)
    cameras = {Side.LEFT: kalibr.cam0, Side.RIGHT: kalibr.cam1}
    imu = kalibr.imu0
    return Rig(
        {side: camera.mounted for side, camera in cameras.items() if camera},
        ImuNoise(**{key: getattr(imu, key) for key in asdict(ImuNoise())}),
        nanoseconds(kalibr.cam0.timeshift_cam_imu),
        _pose(imu.T_base_imu) if imu.T_base_imu else None,
        kalibr.airframe,
        imu.accelerometer_range,
    )


def kalibr_of(rig: Rig) -> dict[str, Any]:
    """The reverse of `rig_from_kalibr`."""
    imu = asdict(rig.imu_noise) | {"accelerometer_range": rig.accelerometer_range}
    content: dict[str, Any] = {
        f"cam{index}": {
            "camera_model": "pinhole",
            "resolution": (one.camera.width, one.camera.height),
            "intrinsics": (one.camera.fx, one.camera.fy, one.camera.cx, one.camera.cy),
            "distortion_model": one.camera.model if one.camera.distortion else "none",
            "distortion_coeffs": one.camera.distortion,
            "T_imu_cam": one.imu_from_camera.matrix.tolist(),
            "timeshift_cam_imu": rig.time_shift / SECOND,
        }
        for index, one in enumerate(rig.cameras.values())
    }
    content["imu0"] = imu | ({"T_base_imu": rig.mount.matrix.tolist()} if rig.mount else {})
    return content | ({"airframe": asdict(rig.airframe)} if rig.airframe else {})


def load_rig(name_or_path: str | Path) -> Rig:
    path = find_config("rigs", name_or_path)
    return rig_from_kalibr(read_yaml(path), path)
