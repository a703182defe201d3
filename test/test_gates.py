import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.core.rig import Side
from dronenav.gates.corners import Corners
from dronenav.gates.finder import find_gates
from dronenav.gates.grouping import candidates
from dronenav.gates.labels import read_labelled_photos
from dronenav.gates.scoring import score
from dronenav.geometry.pose import Pose
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.world import course_world

HEADER = "image,tl_x,tl_y,tr_x,tr_y,br_x,br_y,bl_x,bl_y"
SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def corners_of(*gates, hidden=()):
    pixels = np.concatenate(gates)
    edges = np.concatenate([np.stack([np.roll(g, -1, 0) - g, np.roll(g, 1, 0) - g], axis=1) for g in gates])
    shown = np.random.default_rng(0).permutation([index for index in range(len(pixels)) if index not in hidden])
    return Corners(pixels[shown], np.full(len(shown), 0.9), edges[shown])


def test_overlapping_gates_are_told_apart_and_ordered_from_top_left():
    tilted = 30 * SQUARE @ [[0.8, 0.6], [-0.6, 0.8]] + 130
    assert_allclose(sorted(candidates(corners_of(50 * SQUARE + 100, tilted), 9).tolist()), [50 * SQUARE + 100, tilted])


@pytest.mark.parametrize("hidden", [[0], [1], [2], [3], [0, 1], [1, 2, 3]])
def test_hidden_corners_are_guessed_in_their_places(hidden):
    assert_allclose(candidates(corners_of(20 * SQUARE + 50, hidden=hidden), 9), [20 * SQUARE + 50])


@pytest.mark.parametrize("shape", [(480, 640), (1, 1), (3, 900)])
def test_a_blank_image_has_no_gate(shape):
    assert not len(find_gates(Network(MODELS / "gates.onnx", "gates"), np.full(shape, 90, np.uint8)).corners)


def test_the_score_counts_a_gate_once_and_ignores_small_ones():
    large, small, false = 50 * SQUARE + 100, 10 * SQUARE + 300, 50 * SQUARE + 108
    three_corners = np.vstack([large[:3] + 2, [np.nan, np.nan]])
    found, truth = np.array([large, three_corners, false, small]), np.array([large, small, large + 400])
    assert score([(found, truth)]) == {"recall": 0.5, "precision": 0.5}


def test_real_gates_are_found(data):
    network, photos = (
        Network(MODELS / "gates.onnx", "gates"),
        read_labelled_photos(data / "gate_photos" / "corners.csv"),
    )
    quality = score((find_gates(network, image).corners, gates) for image, gates in photos)
    assert quality["recall"] > 0.7
    assert quality["precision"] > 0.85


@pytest.fixture
def labels(tmp_path):
    photo = np.full((200, 240), 200, np.uint8)
    photo[40:160, 60:180], photo[55:145, 75:165] = 30, 180
    cv2.imwrite(str(tmp_path / "tor 1.png"), photo)
    (tmp_path / "corners.csv").write_text(f"{HEADER}\ntor 1.png,74.5,54.5,164.5,54.5,164.5,144.5,74.5,144.5\n")
    return tmp_path / "corners.csv"


def test_labels_as_a_spreadsheet_saves_them_read_the_same(labels):
    clean = read_labelled_photos(labels)
    row = '"tor 1.png";74,5;54,5;164,5;54,5;164,5;144,5;74,5;144,5;'
    labels.write_bytes(
        f"\ufeffsep=;\r\nMy gates;;\r\n{HEADER.upper().replace(',', ';')};\r\n{row}\r\n;;;;\r\n".encode()
    )
    assert_allclose(read_labelled_photos(labels)[0][1], clean[0][1])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tl_x", "x", "'tl_x' is missing"),
        ("png,74.5", "png,left", "line 2"),
        ("png,74.5", "png,", "corner is missing"),
        ("tor", "gate", "gate 1.png"),
    ],
)
def test_bad_labels_are_named(dronenav, labels, old, new, cause):
    labels.write_text(labels.read_text().replace(old, new))
    dronenav("train", "gates", "--photos", labels, "--out", labels.with_name("own.onnx")).assert_refused(cause)


def test_it_learns_from_photos_and_draws_what_it_finds(dronenav, labels):
    model, photo = labels.with_name("own.onnx"), labels.with_name("tor 1.png")
    assert dronenav("train", "gates", "--photos", labels, "--steps", 6, "--out", model, "--json").json["recall"] == 1
    assert dronenav("gates", photo, "--model", model, "--draw", labels.parent / "drawn").status == 0
    blue, green, _ = cv2.imread(str(labels.parent / "drawn" / "tor 1.png"))[52:58, 120].astype(int).T
    assert (green - blue).max() > 80
    dronenav("gates", photo, "--draw", labels.parent).assert_refused("already exists")


def test_the_command_finds_the_gate_ahead_in_unseen_halls(dronenav, setup, tmp_path):
    camera, expected = setup.rig.cameras[Side.LEFT].camera, {}
    for seed in range(1000, 1010):
        rng, gate = np.random.default_rng(seed), seed % 7
        scene = scene_of(course_world(setup.course, setup.course.start.pose, 0.2, [], rng))
        pose = (
            setup.course.gates[gate].pose
            @ Pose(position=np.array([-3.5, 0.5, 0]))
            @ setup.rig.base_from_camera(Side.LEFT)
        )
        cv2.imwrite(
            path := str(tmp_path / f"{seed}.png"), Renderer(camera, rng).render(scene, pose, *np.zeros((2, 3)))[0]
        )
        expected[path] = camera.project(pose.inverse().apply(setup.course.gate_corners[gate]))

    def found(gate, truth):
        return np.mean([np.linalg.norm(c - t) for c, t in zip(gate["corners"], truth, strict=True) if c]) < 4

    result = dronenav("gates", *expected, "--json").json
    assert sum(any(found(gate, truth) for gate in result[path]) for path, truth in expected.items()) >= 8
