import cv2
import numpy as np
import pytest
from hypothesis import assume, example, given
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from dronenav.geometry.camera import Camera
from dronenav.geometry.rotations import (
    quaternion_from_rotation,
    rotation_between,
    rotation_from_quaternion,
    rotation_from_vector,
    skew,
    vector_from_rotation,
)
from helpers import poses, vectors

LENSES = [
    ("radtan", (-0.28, 0.07, 2e-4, -1e-4)),
    ("radtan", (0.9, 0.1, 1e-3, -1e-3, 0.01, 1.2, 0.3, 0.03)),
    ("equidistant", (-0.01, 0.04, -0.04, 0.007)),
]


@given(vectors)
def test_rotation_vectors_agree_with_scipy(vector):
    assert_allclose(rotation_from_vector(vector), Rotation.from_rotvec(vector).as_matrix(), atol=1e-9)


@given(vectors, vectors)
def test_skew_is_the_cross_product(a, b):
    assert_allclose(skew(a) @ b, np.cross(a, b), atol=1e-12)


@given(vectors, vectors)
@example(np.array([0.0, 0.0, 1.0]), np.array([0.0, 0.0, -2.0]))
@example(np.array([1.0, 2.0, 3.0]), np.array([2.0, 4.0, 6.0]))
def test_rotation_between_turns_one_direction_into_the_other(a, b):
    assume(min(a @ a, b @ b) > 1e-4)
    assert_allclose(rotation_between(a, b) @ a / np.linalg.norm(a), b / np.linalg.norm(b), atol=1e-6)


@given(poses, poses, vectors)
def test_poses_compose_and_invert(a, b, point):
    assert_allclose((a @ b).apply(point), a.apply(b.apply(point)), atol=1e-9)
    assert_allclose(a.inverse().apply(a.apply(point)), point, atol=1e-9)
    assert_allclose(a.towards(b, 1.0).matrix, b.matrix, atol=1e-6)


@pytest.mark.parametrize(("model", "distortion"), LENSES)
def test_cameras_project_as_opencv_does_and_back(model, distortion):
    camera = Camera(752, 480, 458.0, 457.0, 367.0, 248.0, model, distortion)
    points = np.random.default_rng(0).uniform([-1.5, -1, 2], [1.5, 1, 4], (100, 3))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(points[:, None], np.zeros(3), np.zeros(3), camera.matrix, np.array(distortion))[0]
    assert_allclose(camera.project(points), expected.reshape(-1, 2), atol=1e-6)
    assert_allclose(camera.rays(camera.project(points)), points / points[:, 2:], atol=1e-7)


def test_a_resized_camera_keeps_the_image_edges():
    camera = Camera(640, 480, 200.0, 210.0, 300.0, 250.0)
    assert_allclose(camera.resized(160, 120).rays([[-0.5, 119.5]]), camera.rays([[-0.5, 479.5]]))


@given(vectors)
def test_quaternions_and_rotation_vectors_agree_with_scipy(vector):
    theirs = Rotation.from_rotvec(vector)
    assert_allclose(vector_from_rotation(theirs.as_matrix()), theirs.as_rotvec(), atol=1e-9)
    assert_allclose(rotation_from_quaternion(-1.1 * theirs.as_quat()), theirs.as_matrix(), atol=1e-9)
    assert abs(quaternion_from_rotation(theirs.as_matrix()) @ theirs.as_quat()) > 1 - 1e-12
