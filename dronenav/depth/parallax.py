"""Depth from how the image has moved since an earlier one, given both poses.

The earlier image is first warped by the depth expected, so that dense optical flow has only the
remainder to find. That remainder also mends the relative pose, before each pixel is triangulated.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector

_KEYFRAMES = 24
# Baselines, in typical depths: between keyframes, the least of any use, and the best.
_KEYFRAME_SPACING, _MIN_BASELINE, _BEST_BASELINE = 0.012, 0.015, 0.1
_MIN_OVERLAP, _NEW_VIEW_OVERLAP, _MIN_NOVELTY = 0.35, 0.9, 0.3
_FLOW_NOISE, _GREY_NOISE = 0.15, 4.0  # Pixels, and grey levels.
_FOUND_WITHIN = 0.8
_POSE_STDDEV = np.repeat([0.01, 0.01], 3)
_LEAST_POSE_STDDEV = np.repeat([0.0005, 0.002], 3)
_MOST_POSE_STDDEV = np.repeat([0.02, 0.03], 3)
_DEPTH_DOUBT = 3.0  # The cells' guessed depths err together, so each is given far more doubt than it has alone.
_SLIP_SHARE, _LEAST_STDDEV = 0.5, 0.02
_POSE_MEMORY = 30


class Measurement(NamedTuple):
    nearness: Array
    """Inverse depth."""
    weight: Array
    """Its inverse variance; zero where nothing was seen."""


class Parallax:
    """Images have the size of `camera`, and depths that of `grid`."""

    def __init__(self, camera: Camera, grid: Camera) -> None:
        self._camera, self._size = camera, (grid.width, grid.height)
        self._fine_rays, self._rays = (one.pixel_rays().astype(np.float32) for one in (camera, grid))
        self._pixels = np.indices((camera.width, camera.height), np.float32).T.copy()
        self._field = np.array([camera.width / camera.fx, camera.height / camera.fy])
        self._keyframes: deque[tuple[Array, Pose]] = deque(maxlen=_KEYFRAMES)
        self._measured_at = np.full(3, np.inf)
        self._pose_variance = _POSE_STDDEV**2
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchSize(8)
        self._flow.setPatchStride(4)
        self._flow.setGradientDescentIterations(8)
        self._flow.setVariationalRefinementIterations(0)

    @property
    def position_stddev(self) -> float:
        """How far off the poses have turned out to be, in metres."""
        return float(np.sqrt(self._pose_variance[3:].mean()))

    def forget(self) -> None:
        self._keyframes.clear()

    def measure(self, image: Array, pose: Pose, nearness: Array, by_looks: Array) -> Measurement | None:
        """`nearness` is the inverse depth expected, and `by_looks` a guess at it that owes nothing to earlier parallax.

        Only a camera that has moved learns anything.
        """
        typical = 1 / float(np.median(nearness[::4, ::4]))
        novelty = min(float(np.linalg.norm(pose.position - self._measured_at)) / (_KEYFRAME_SPACING * typical), 1.0)
        overlaps, baselines = self._compare_keyframes(pose, typical)
        merits = overlaps**2 * np.minimum(baselines / _BEST_BASELINE, np.sqrt(_BEST_BASELINE / (baselines + 1e-9)))
        merits *= (baselines > _MIN_BASELINE) & (overlaps > _MIN_OVERLAP)
        keyframe = self._keyframes[int(merits.argmax())] if merits.any() and novelty > _MIN_NOVELTY else None
        if not self._keyframes or overlaps[-1] < _NEW_VIEW_OVERLAP or baselines[-1] > _KEYFRAME_SPACING:
            self._keyframes.append((image, pose))
        if keyframe is None:
            return None
        self._measured_at, earlier, key_from_camera = pose.position, keyframe[0], keyframe[1].inverse() @ pose
        seen, information = self._follow(image, earlier, key_from_camera, nearness)
        key_from_camera = self._mended(key_from_camera, seen, information, by_looks)
        nearness, weight = _triangulate(self._rays, seen, information, nearness, *_arrays(key_from_camera))
        scale_stddev = self.position_stddev / float(np.linalg.norm(key_from_camera.position))
        slip = _SLIP_SHARE * scale_stddev + _LEAST_STDDEV
        return Measurement(nearness, novelty * weight / (1 + weight * (slip * np.maximum(nearness, 1 / typical)) ** 2))

    def _compare_keyframes(self, pose: Pose, depth: float) -> tuple[Array, Array]:
        """How much of the view each shares, and its baseline in depths. One along the view counts for less."""
        rotations = np.reshape([key.rotation for _, key in self._keyframes], (-1, 3, 3))
        offsets = pose.position - np.reshape([key.position for _, key in self._keyframes], (-1, 3))
        shifts = np.einsum("ki,kij->kj", offsets, rotations) / depth
        centres = shifts + pose.rotation[:, 2] @ rotations
        aside = np.abs(centres[:, :2]) / self._field / np.maximum(centres[:, 2:], 1e-6)
        return np.maximum(1 - aside, 0).prod(axis=1), np.sqrt(shifts**2 @ [1, 1, 0.2])

    def _follow(self, image: Array, earlier: Array, key_from_camera: Pose, nearness: Array) -> tuple[Array, Array]:
        """Where each cell is in the keyframe, at z = 1, and the inverse covariance of that: xx, xy, yy."""
        camera = self._camera
        smooth = cv2.resize(cv2.blur(nearness, (3, 3)), (camera.width, camera.height))
        expected = _reproject(self._fine_rays, smooth, *_arrays(key_from_camera), camera.matrix)
        warped = cv2.remap(
            earlier, expected[..., 0], expected[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        moved = self._pixels + self._flow.calc(image, warped, None)  # type: ignore[call-overload]
        found = cv2.remap(expected, moved[..., 0], moved[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        matched = cv2.remap(earlier, found[..., 0], found[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

        difference: Array = cv2.subtract(matched, image, dtype=cv2.CV_32F)
        difference -= cv2.blur(difference, (9, 9))
        across, down = (cv2.Sobel(image, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        products = cv2.merge([across * across, across * down, down * down, difference * difference])
        sums = cv2.resize(cv2.blur(products, (5, 5)), self._size)
        found = cv2.resize(found, self._size)
        information = _information(sums, camera.contains(found, 2), camera.fx)
        return ((found - [camera.cx, camera.cy]) / [camera.fx, camera.fy]).astype(np.float32), information

    def _mended(self, pose: Pose, seen: Array, information: Array, nearness: Array) -> Pose:
        """The prior on the pose is what the corrections so far have shown the odometry to be worth."""
        total, reported = np.zeros(6), pose.position
        for tolerance in (400.0, 40.0, 9.0):
            normal, pull = _pose_equations(
                self._rays, seen, information, nearness, _DEPTH_DOUBT * nearness, *_arrays(pose), tolerance
            )
            step = np.linalg.solve(normal + np.diag(1 / self._pose_variance), pull - total / self._pose_variance)
            pose, total = Pose(rotation_from_vector(step[:3]) @ pose.rotation, pose.position + step[3:]), total + step
        # Images know nothing of scale, so the baseline's length must come from the odometry.
        position = pose.position * np.linalg.norm(reported) / np.linalg.norm(pose.position)
        total[3:] = position - reported
        wanted = np.maximum(1.5 * np.square(total).reshape(2, 3).mean(axis=1).repeat(3), _LEAST_POSE_STDDEV**2)
        self._pose_variance += (np.minimum(wanted, _MOST_POSE_STDDEV**2) - self._pose_variance) / _POSE_MEMORY
        return Pose(pose.rotation, position)


def _arrays(pose: Pose) -> tuple[Array, Array]:
    return np.ascontiguousarray(pose.rotation), pose.position


@compiled
def _turned(rotation: Array, x: float, y: float) -> tuple[float, float, float]:
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2],
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2],
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2],
    )


@compiled
def _sight(rays: Array, v: int, u: int, nearness: float, rotation: Array, shift: Array) -> tuple[float, ...]:
    """Where a cell's point is in the keyframe at z = 1, its z, and how that place moves with its inverse depth."""
    x, y, z = _turned(rotation, rays[v, u, 0], rays[v, u, 1])
    z = max(z + nearness * shift[2], 0.05)
    x, y = (x + nearness * shift[0]) / z, (y + nearness * shift[1]) / z
    return x, y, z, (shift[0] - x * shift[2]) / z, (shift[1] - y * shift[2]) / z


@compiled
def _reproject(rays: Array, nearness: Array, rotation: Array, shift: Array, matrix: Array) -> Array:
    pixels = np.empty((*nearness.shape, 2), np.float32)
    for v in range(len(nearness)):
        for u in range(nearness.shape[1]):
            x, y, _, _, _ = _sight(rays, v, u, nearness[v, u], rotation, shift)
            pixels[v, u, 0], pixels[v, u, 1] = matrix[0, 0] * x + matrix[0, 2], matrix[1, 1] * y + matrix[1, 2]
    return pixels


@compiled
def _information(sums: Array, inside: Array, focal: float) -> Array:
    """Strong slopes place a patch well, unless it fits badly; and none is better than the flow's own noise."""
    information = np.zeros((*inside.shape, 3), np.float32)
    for v in range(len(inside)):
        for u in range(inside.shape[1]):
            if inside[v, u]:
                scale = 3 / (sums[v, u, 3] + _GREY_NOISE**2)
                xx, xy, yy = scale * sums[v, u, 0], scale * sums[v, u, 1], scale * sums[v, u, 2]
                # As far off, in pixels, as would explain the misfit. Beyond one, the flow has not found the patch.
                astray = max(sums[v, u, 3] - _GREY_NOISE**2 / 2, 0.0) / (sums[v, u, 0] + sums[v, u, 2] + 1)
                limit = _FLOW_NOISE**2 * (xx * yy - xy * xy)
                shrink = (
                    focal**2 / (1 + _FLOW_NOISE**2 * (xx + yy + limit)) / (1 + (astray / _FOUND_WITHIN**2) ** 2) ** 2
                )
                information[v, u, 0], information[v, u, 2] = shrink * (xx + limit), shrink * (yy + limit)
                information[v, u, 1] = shrink * xy
    return information


@compiled
def _pose_equations(
    rays: Array,
    seen: Array,
    information: Array,
    nearness: Array,
    spread: Array,
    rotation: Array,
    shift: Array,
    tolerance: float,
) -> tuple[Array, Array]:
    """Gauss-Newton for a small turn and shift. A miss along a cell's epipolar line may be its depth's fault."""
    normal, pull = np.zeros((6, 6)), np.zeros(6)
    for v in range(1, len(nearness), 3):
        for u in range(1, nearness.shape[1], 3):
            x, y, z, ex, ey = _sight(rays, v, u, nearness[v, u], rotation, shift)
            xx, xy, yy = information[v, u, 0], information[v, u, 1], information[v, u, 2]
            ax, ay = xx * ex + xy * ey, xy * ex + yy * ey
            along = ax * ex + ay * ey + 1 / spread[v, u] ** 2
            xx, xy, yy = xx - ax * ax / along, xy - ax * ay / along, yy - ay * ay / along
            dx, dy, near = seen[v, u, 0] - x, seen[v, u, 1] - y, nearness[v, u] / z
            weight = 1 / (1 + (xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy) / tolerance) ** 2
            jx, jy = (-x * y, 1 + x * x, -y, near, 0.0, -x * near), (-1 - y * y, x * y, x, 0.0, near, -y * near)
            for i in range(6):
                wx, wy = weight * (xx * jx[i] + xy * jy[i]), weight * (xy * jx[i] + yy * jy[i])
                pull[i] += wx * dx + wy * dy
                for j in range(6):
                    normal[i, j] += wx * jx[j] + wy * jy[j]
    return normal, pull


@compiled
def _triangulate(
    rays: Array, seen: Array, information: Array, expected: Array, rotation: Array, shift: Array
) -> tuple[Array, Array]:
    """A cell that was found far from its epipolar line has moved, or was mistaken."""
    nearness, weight = expected.copy(), np.zeros_like(expected)
    for v in range(len(expected)):
        for u in range(expected.shape[1]):
            x, y, _, ex, ey = _sight(rays, v, u, expected[v, u], rotation, shift)
            xx, xy, yy = information[v, u, 0], information[v, u, 1], information[v, u, 2]
            dx, dy, ax, ay = seen[v, u, 0] - x, seen[v, u, 1] - y, xx * ex + xy * ey, xy * ex + yy * ey
            along = ax * ex + ay * ey + 1e-9
            step = (ax * dx + ay * dy) / along
            aside = xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy - along * step * step
            nearness[v, u], weight[v, u] = expected[v, u] + step, along / (1 + aside / 2) ** 2
    return nearness, weight
