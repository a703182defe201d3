import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.assembly import build_view
from dronenav.core.files import CONFIG, read_yaml
from dronenav.core.messages import SECOND
from dronenav.depth.rectification import depth_camera
from dronenav.graph import VIEWS
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs
from helpers import read_bag

NOW = 29 * SECOND // 10


@pytest.fixture(scope="module")
def drawn(setup, lap_bag):
    """Each view, just after the launch."""
    heard, views = read_bag(lap_bag, *{topic for row in VIEWS.values() for topic in row.inputs}), {}
    for name, row in VIEWS.items():
        view = build_view(name, setup)
        for topic, method in row.inputs.items():
            for message in (one for one in heard[topic] if one.stamp < NOW):
                getattr(view, method)(message)
        views[name] = view.draw(NOW)
    return views


def test_the_markers_show_the_state_and_a_seen_gate_lies_on_a_mapped_one(drawn, setup):
    markers = {marker.name: marker for marker in drawn["markers"].items}
    assert (markers["supervisor"].text, markers["depth source"].text) == ("task: started", "depth: stereo")
    assert len(markers["gates mapped"].points) == 8 * len(setup.course.gates)
    seen = markers["gates seen"].points.reshape(-1, 8, 3).mean(axis=1)
    assert np.linalg.norm(seen[:, None] - setup.course.gate_corners.mean(axis=1), axis=2).min() < 0.4


def test_the_camera_has_its_detections_and_the_cloud_its_uncertainty(drawn, setup):
    assert (np.ptp(drawn["display/camera"].pixels, axis=2) > 100).sum() > 50
    points = drawn["display/depth"].points
    pixels = depth_camera(setup.rig).project(points[:, :3])
    assert len(points) > 5000
    assert_allclose(pixels, pixels.round(), atol=1e-3)
    assert np.corrcoef(points[:, 2], points[:, 3])[0, 1] > 0.2


@pytest.mark.parametrize("topic", VIEWS)
def test_rclpy_reads_each_view(ros, drawn, topic):
    from rclpy.serialization import deserialize_message

    from dronenav.ros.node import rclpy_type

    theirs = deserialize_message(codecs.encode(topic, drawn[topic]), rclpy_type(codecs.ros_type(topic)))
    if topic == "markers":
        assert [(one.ns, one.text) for one in theirs.markers] == [(one.name, one.text) for one in drawn[topic].items]
    elif topic == "display/depth":
        assert_allclose(
            np.frombuffer(theirs.data, "<f4").reshape(theirs.width, len(theirs.fields)), drawn[topic].points
        )
    else:
        assert bytes(theirs.data) == drawn[topic].pixels.tobytes()


def test_the_rviz_file_shows_every_view_with_standard_displays(lap_bag):
    displays = read_yaml(CONFIG / "rviz" / "dronenav.rviz")["Visualization Manager"]["Displays"]
    assert {one["Topic"]["Value"] for one in displays if "Topic" in one} == VIEWS.keys()
    assert all(one["Class"].startswith("rviz_default_plugins/") for one in displays)
    assert BagReader(lap_bag).counts["/markers"] > 30
