"""Bends a predicted depth image through the landmarks that VIO has placed."""

import numpy as np

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.camera import Camera

# The network's error in log depth is taken as a Gaussian process: a part that the whole image shares,
# and a part shared by pixels that are near each other in the image and in predicted depth.
_SHARED_VARIANCE, _LOCAL_VARIANCE, _LANDMARK_VARIANCE = 0.3, 0.1, 0.01
_REACH, _LOG_DEPTH_REACH = 0.2, 1.0  # The first is in image widths.


def pinned(log_depth: Array, camera: Camera, points: Array) -> Array:
    """`points` (N, 3) are in the frame of `camera`, which has the size of `log_depth`."""
    points = points[points[:, 2] > 0]
    pixels = camera.project(points)
    inside = camera.contains(pixels)
    columns, rows = pixels[inside].round().astype(int).T
    errors = np.log(points[inside, 2]) - log_depth[rows, columns]

    place = np.indices(log_depth.shape, np.float32) / np.float32(_REACH * camera.width)
    features = np.concatenate([place, log_depth[None] / _LOG_DEPTH_REACH]).reshape(3, -1)
    landmarks = rows * camera.width + columns
    likeness = _negated_distances(features, landmarks)
    np.exp(likeness, out=likeness)
    covariance = _SHARED_VARIANCE + _LOCAL_VARIANCE * likeness[:, landmarks] + _LANDMARK_VARIANCE * np.eye(len(errors))
    weights = np.linalg.solve(covariance, errors).astype(np.float32)
    correction = _LOCAL_VARIANCE * weights @ likeness + _SHARED_VARIANCE * float(weights.sum())
    return log_depth + correction.reshape(log_depth.shape)


@compiled
def _negated_distances(features: Array, landmarks: Array) -> Array:
    xs, ys, zs = features[0], features[1], features[2]
    negated = np.empty((len(landmarks), features.shape[1]), np.float32)
    for row, at in enumerate(landmarks):
        x, y, z = xs[at], ys[at], zs[at]
        for k in range(len(xs)):
            negated[row, k] = -np.sqrt((xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2)
    return negated
