"""The simulated IMU and cameras."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from dronenav.core.messages import SECOND, Image, ImuSample, nanoseconds
from dronenav.core.rig import ImuNoise, Rig, Side
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, Pose
from dronenav.geometry.rotations import rotation_from_vector, skew
from dronenav.sim.dynamics import Quadrotor, pose_of, specific_force
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import World

IMU_HZ, CAMERA_HZ = 200, 30
IMAGE_DELAY = nanoseconds(0.04)
"""From mid-exposure until an image is delivered. It stands for the time that the stages take, too."""
_IMU_NOISE = np.repeat([0.03, 1.0], 3)
_NOISE_AT_REST = 0.1
_MAX_IMU_BIAS = np.repeat([0.02, 0.2], 3)
_MAX_MOUNT_ERROR = math.radians(0.5)


class Imu:
    def __init__(
        self, base_from_imu: Pose, stated: ImuNoise, rng: np.random.Generator, reach: float = Rig.accelerometer_range
    ) -> None:
        self._base_from_imu, self._rng, self._reach = base_from_imu, rng, reach
        densities = stated.gyroscope_noise_density, stated.accelerometer_noise_density
        self._stated_variances = (densities[0] ** 2 * IMU_HZ, densities[1] ** 2 * IMU_HZ)
        self._bias = rng.uniform(-_MAX_IMU_BIAS, _MAX_IMU_BIAS)

    def sample(self, stamp: int, quadrotor: Quadrotor) -> ImuSample:
        rates, mount = quadrotor["rates"], self._base_from_imu
        swing = skew(quadrotor["angular_acceleration"]) + skew(rates) @ skew(rates)
        force = specific_force(quadrotor) + swing @ mount.position
        noise = _IMU_NOISE * (1.0 if quadrotor["rotor_speeds"].max() > 0.01 else _NOISE_AT_REST)
        reading = np.concatenate([rates @ mount.rotation, force @ mount.rotation])
        reading += self._bias + noise * self._rng.standard_normal(6)
        clipped = reading[3:].clip(-self._reach, self._reach)
        return ImuSample(stamp, reading[:3], clipped, self._stated_variances)


class Cameras:
    """Renders on a thread of its own while an image is on its way, in a fixed order."""

    def __init__(self, rig: Rig, world: World, flex: float, rng: np.random.Generator) -> None:
        """`flex` is in radians for each g of thrust beyond the first."""
        axis = rng.normal(size=3)
        slip = Pose(rotation_from_vector(rng.uniform(0, _MAX_MOUNT_ERROR) * axis / np.linalg.norm(axis)))
        self._mounts = {side: slip @ rig.base_from_camera(side) for side in rig.cameras}
        self._renderers = {side: Renderer(mounted.camera, rng) for side, mounted in rig.cameras.items()}
        self._scene, self._time_shift, self._flex = scene_of(world), rig.time_shift, flex
        self._thread = ThreadPoolExecutor(1)
        self._underway: deque[tuple[int, Side, Future[tuple[Array, Array]]]] = deque()

    def expose(self, now: int, quadrotor: Quadrotor) -> None:
        pose, rates, scene = pose_of(quadrotor), quadrotor["rates"], self._scene.at(now / SECOND)
        nod = Pose(rotation_from_vector(np.array([0, self._flex * (specific_force(quadrotor)[2] / GRAVITY - 1), 0])))
        for side, rigid in self._mounts.items():
            mount = nod @ rigid
            velocity = quadrotor["velocity"] @ pose.rotation + skew(rates) @ mount.position
            view = (pose @ mount, velocity @ mount.rotation, rates @ mount.rotation)
            self._underway.append((now, side, self._thread.submit(self._renderers[side].render, scene, *view)))

    def deliver(self, now: int) -> Iterator[tuple[Side, Image]]:
        while self._underway and self._underway[0][0] + IMAGE_DELAY <= now:
            exposed, side, rendering = self._underway.popleft()
            yield side, Image(exposed - self._time_shift, rendering.result()[0])
