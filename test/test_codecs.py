from dataclasses import fields

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dronenav.core import messages as m
from dronenav.core.course import Task
from dronenav.core.rig import Side
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector
from dronenav.graph import LEFT_IMAGE, TOPICS, VIEWS
from dronenav.ros import codecs, wire
from dronenav.ros.images import grey_of, metres_of, pixels_of
from dronenav.ros.wire import MalformedMessageError

STAMP = 1_403_636_584_763_555_584
A, B = np.array([1.0, -2.0, 3.0]), np.array([0.25, 0.5, -0.75])
POSE = Pose(rotation_from_vector(B), A)
METRES = np.array([[1.5, np.nan, 3.0], [4.0, 5.0, 6.0]], np.float32)
CORNERS = np.array([[[1, 2], [30, 2], [np.nan, np.nan], [1, 40]]])
EXAMPLES = {
    type(message): message
    for message in [
        m.ImuSample(STAMP, A, B, (0.1, 0.2)),
        m.ImuBias(STAMP, A, B),
        m.Image(STAMP, np.arange(12, dtype=np.uint8).reshape(3, 4)[:, 1:]),
        m.CameraInfo(STAMP, Camera(64, 48, 50.0, 51.0, 31.0, 23.0, "equidistant", (0.1, 0.2, 0.3, 0.4))),
        m.Depth(STAMP, METRES),
        m.DepthStddev(STAMP, METRES),
        m.DepthStatus(STAMP, m.DepthSource.MONO, "why", 0.25, False),
        m.GateDetections(STAMP, Side.RIGHT, CORNERS, np.array([0.75]), np.array([[0.5, 0.75, np.nan, 1]])),
        m.Odometry(STAMP, POSE, A, B, np.arange(36.0).reshape(6, 6), np.eye(6)),
        m.Landmarks(STAMP, np.array([A, B])),
        m.Transforms(STAMP, {("map", "odom"): POSE}),
        m.BodyRateCommand(STAMP, 9.5, A),
        m.TaskFinished(STAMP),
        m.SupervisorStatus(STAMP, m.FlightState.TASK, "why", Task.GOAL, A),
        m.AutopilotStatus(STAMP, "px4", True, False, 0.25, 9.5, 15.5, True, "why"),
        m.Goal(STAMP, "map", A),
        m.Waypoints(STAMP, "map", np.array([A, B])),
        m.CameraClock(STAMP, STAMP - 7),
        m.Diagnosis(STAMP, "vio", "lost", {"features": "3"}),
    ]
}


def assert_same(got, expected):
    if isinstance(expected, m.Message | Pose):
        assert type(got) is type(expected)
        for field in fields(expected):
            assert_same(getattr(got, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert got.keys() == expected.keys()
        for key in expected:
            assert_same(got[key], expected[key])
    elif isinstance(expected, np.ndarray):
        assert_allclose(got, expected, atol=1e-12)
    else:
        assert got == expected


@pytest.mark.parametrize("topic", [topic for topic in TOPICS if topic not in VIEWS])
def test_every_topic_survives_the_wire(topic):
    message = EXAMPLES[TOPICS[topic].message]
    assert_same(codecs.decode(topic, codecs.encode(topic, message)), message)


@pytest.mark.parametrize("topic", [topic for topic in TOPICS if topic not in VIEWS])
def test_rclpy_reads_our_bytes_and_we_read_its(ros, topic):
    from rclpy.serialization import deserialize_message, serialize_message

    from dronenav.ros.node import rclpy_type

    message = EXAMPLES[TOPICS[topic].message]
    theirs = deserialize_message(codecs.encode(topic, message), rclpy_type(codecs.ros_type(topic)))
    if TOPICS[topic].frame:
        assert theirs.header.frame_id == TOPICS[topic].frame
    assert_same(codecs.decode(topic, serialize_message(theirs)), message)


@pytest.mark.parametrize("topic", [LEFT_IMAGE, "odometry", "gates/detections", "supervisor/status"])
@given(st.data())
def test_damaged_bytes_are_read_or_called_malformed(topic, data):
    content = bytearray(codecs.encode(topic, EXAMPLES[TOPICS[topic].message]))
    content[data.draw(st.integers(4, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        decoded = codecs.decode(topic, bytes(content[: data.draw(st.integers(len(content) - 9, len(content)))]))
    except MalformedMessageError as error:
        assert str(error)
    else:
        assert isinstance(decoded, TOPICS[topic].message)


def image(encoding, width, step, content, big_endian=False):
    data = np.frombuffer(bytes(content), np.uint8)
    return wire.make("sensor_msgs/Image", wire.header(0, ""), 2, width, encoding, big_endian, step, data)


def test_padding_byte_order_and_colour_order_are_honoured():
    assert_array_equal(grey_of(image("mono8", 2, 3, [1, 2, 99, 3, 4, 99])), [[1, 2], [3, 4]])
    assert_array_equal(grey_of(image("mono8", 2, 0, [1, 2, 3, 4])), [[1, 2], [3, 4]])
    assert_array_equal(pixels_of(image("mono16", 1, 2, [1, 2, 3, 4], big_endian=True)), [[0x0102], [0x0304]])
    assert_array_equal(grey_of(image("mono16", 1, 2, [1, 2, 3, 4])), [[2], [4]])
    assert_array_equal(grey_of(image("rgb8", 1, 4, [255, 0, 0, 9, 0, 0, 255, 9])), [[76], [29]])
    assert_array_equal(grey_of(image("bgra8", 1, 4, [255, 0, 0, 9, 0, 0, 255, 9])), [[29], [76]])


@pytest.mark.parametrize("arguments", [("mono8", 2, 2, [1, 2, 3]), ("mono8", 2, 1, [1] * 4), ("nv21", 1, 1, [1, 2])])
def test_malformed_images_are_refused(arguments):
    with pytest.raises(MalformedMessageError):
        grey_of(image(*arguments))


def compressed(format_name, header, pixels):
    data = np.concatenate([np.frombuffer(header, np.uint8), cv2.imencode(".png", pixels)[1].ravel()])
    return wire.make("sensor_msgs/CompressedImage", wire.header(0, ""), format_name, data)


def test_depth_is_read_in_millimetres_in_metres_and_compressed():
    expected, millimetres = [[1.25], [np.nan]], np.array([[1250], [0]], np.uint16)
    quantised = np.array([0, 100.0, -20.0], "<f4").tobytes(), np.array([[60], [0]], np.uint16)
    for message in (
        image("16UC1", 1, 2, millimetres.astype(">u2").tobytes(), big_endian=True),
        image("32FC1", 1, 4, np.array(expected, "<f4").tobytes()),
        compressed("16UC1; compressedDepth png", bytes(12), millimetres),
        compressed("png", b"", millimetres),
        compressed("32FC1; compressedDepth", *quantised),
    ):
        assert_allclose(metres_of(message), expected, rtol=1e-6)
    with pytest.raises(MalformedMessageError):
        metres_of(image("mono8", 1, 1, [1, 2]))
