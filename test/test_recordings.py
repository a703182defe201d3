"""Bags as drivers and recorders really leave them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rosbags.rosbag1 import Writer as Rosbag1Writer
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from dronenav.assembly import build_stage
from dronenav.core.calibration import load_rig
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, CameraInfo, Image, ImuSample, Message, Odometry, Transforms
from dronenav.core.rig import Side
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_yaw
from dronenav.graph import IMU, LEFT_IMAGE, LEFT_INFO, RIGHT_IMAGE, SENSOR_TOPICS
from dronenav.recording.ordering import in_stamp_order
from dronenav.recording.replay import open_recording
from dronenav.ros import wire
from dronenav.ros.presets import PRESETS
from helpers import as_ros, read_bag, write_bag

CAMERA = Camera(64, 64, 50.0, 50.0, 31.5, 31.5)
PIXELS = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8), (0, 0), 3)
IMAGE, SAMPLE = Image(SECOND, PIXELS), ImuSample(SECOND, np.zeros(3), np.array([0, 0, 9.81]))
NAMES = {LEFT_IMAGE: "/cam0/image_raw", RIGHT_IMAGE: "/cam1/image_raw", IMU: "/imu0"}


@pytest.fixture(scope="module")
def clip(lap_bag):
    """The first two seconds of a flight's sensors."""
    bag = read_bag(lap_bag, *SENSOR_TOPICS)
    entries = [(topic, one) for topic in SENSOR_TOPICS for one in bag[topic] if one.stamp < 3 * SECOND]
    return sorted(entries, key=lambda entry: entry[1].stamp)


def stereo_bag(path, shifts, names=("left/image_raw", "right/image_raw"), extra=()):
    entries = list(extra)
    for name, shift in zip(names, shifts, strict=True):
        info = as_ros(LEFT_INFO, CameraInfo(SECOND, CAMERA))
        info.p, info.header.frame_id = np.array([40.0, 0, 30, shift, 0, 40, 30, 0, 0, 0, 1, 0]), name.split("/")[0]
        entries += [(f"/{name}", 1, as_ros(LEFT_IMAGE, IMAGE)), (f"/{name.split('/')[0]}/camera_info", 1, info)]
    return open_recording(write_bag(path, entries), {})


def baseline_of(rig):
    return (rig.base_from_camera(Side.LEFT).inverse() @ rig.base_from_camera(Side.RIGHT)).position


@pytest.mark.parametrize("shifts", [(0, -4), (0, 4), (4, 0), (2, -2)])
def test_the_baseline_comes_from_both_projections(tmp_path, shifts):
    assert_allclose(baseline_of(stereo_bag(tmp_path / "bag", shifts).rig()), [0.1, 0, 0], atol=1e-9)


@pytest.mark.parametrize("shifts", [(0, 0), (-4, -4)])
def test_a_baseline_that_the_projections_lack_comes_from_tf_or_is_asked_for(tmp_path, shifts):
    with pytest.raises(InputError, match=r"baseline.*--calibration"):
        stereo_bag(tmp_path / "without", shifts).rig()
    tf = as_ros("/tf_static", Transforms(0, {("left", "right"): Pose(position=np.array([0.07, 0, 0]))}))
    assert_allclose(
        baseline_of(stereo_bag(tmp_path / "with", shifts, extra=[("/tf_static", 0, tf)]).rig()), [0.07, 0, 0], atol=1e-9
    )


def test_rectified_images_are_described_by_the_projection(tmp_path):
    raw = stereo_bag(tmp_path / "raw", (0, -4))
    rectified = stereo_bag(tmp_path / "rectified", (0, -4), ("left/image_rect", "right/image_rect"))
    assert [one.rig().cameras[Side.LEFT].camera.fx for one in (raw, rectified)] == [50, 40]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_picks_its_drivers_topics_among_others_and_in_any_namespace(tmp_path, preset):
    wanted = {topic: f"/drone/front/{name}" for topic, name in PRESETS[preset].topics.items()}
    others = [("/rear/left/image", 1, as_ros(LEFT_IMAGE, IMAGE)), ("/mavros/imu/data_raw", 1, as_ros(IMU, SAMPLE))]
    entries = [(name, 1, as_ros(topic, IMAGE if "image" in topic else SAMPLE)) for topic, name in wanted.items()]
    assert open_recording(write_bag(tmp_path / "alone", entries), {}).sources == wanted
    assert open_recording(write_bag(tmp_path / "among", entries + others), {}, preset).sources == wanted


def stored_as(encoding):
    if encoding in ("png", "jpg"):
        data = cv2.imencode(f".{encoding}", PIXELS, [cv2.IMWRITE_JPEG_QUALITY, 100] * (encoding == "jpg"))[1].ravel()
        return wire.make("sensor_msgs/CompressedImage", wire.header(SECOND, ""), encoding, data)
    channels = {"rgb8": 3, "bgra8": 4, "rgb16": 3, "yuv422": 2}.get(encoding, 1)
    data = (PIXELS.astype("<u2") * 257 if "16" in encoding else PIXELS).repeat(channels).view(np.uint8)
    return wire.make("sensor_msgs/Image", wire.header(SECOND, ""), 64, 64, encoding, 0, len(data) // 64, data)


@pytest.mark.parametrize(
    "encoding", ["rgb8", "bgra8", "mono16", "rgb16", "yuv422", "bayer_rggb8", "bayer_grbg16", "png", "jpg"]
)
def test_any_encoding_gives_the_same_grey(tmp_path, encoding):
    ((_, image),) = open_recording(write_bag(tmp_path / "bag", [("/image", 1, stored_as(encoding))]), {}).messages()
    assert_allclose(image.pixels[2:-2, 2:-2], PIXELS[2:-2, 2:-2], atol=2 * (encoding[:3] in ("bay", "jpg")))


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_compressed_bags_are_read(tmp_path, storage, mode):
    writer = Writer(tmp_path / "bag", version=8, storage_plugin=storage)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/image", "sensor_msgs/msg/Image", typestore=wire.typestore())
        writer.write(connection, 1, wire.serialise(as_ros(LEFT_IMAGE, IMAGE)))
    assert_array_equal(next(open_recording(tmp_path / "bag", {}).messages())[1].pixels, PIXELS)


def test_a_ros_1_bag_is_read(tmp_path):
    kind = "sensor_msgs/msg/Image"
    with Rosbag1Writer(tmp_path / "old.bag") as writer:
        data = wire.typestore().cdr_to_ros1(wire.serialise(as_ros(LEFT_IMAGE, IMAGE)), kind)
        writer.write(writer.add_connection("/image", kind, typestore=get_typestore(Stores.ROS1_NOETIC)), 1, data)
    assert_array_equal(next(open_recording(tmp_path / "old.bag", {}).messages())[1].pixels, PIXELS)


@given(st.lists(st.integers(0, 9), min_size=40, max_size=40), st.integers(1, 3))
def test_late_messages_take_their_place_and_each_loop_comes_whole(delays, loops):
    sent = [((LEFT_IMAGE, IMU)[tenth % 2], Message((100 + tenth) * SECOND // 10)) for tenth in range(40)]
    stored = [entry for _, entry in sorted(enumerate(sent), key=lambda pair: pair[0] + delays[pair[0]])]
    assert list(in_stamp_order(stored * loops)) == sent * loops


def test_one_very_late_image_is_not_a_loop():
    sent = [(LEFT_IMAGE, Message(tenth * SECOND // 10)) for tenth in range(100, 200)]
    assert list(in_stamp_order([*sent[1:80], sent[0], *sent[80:]])) == sent[1:]


def replayed(dronenav, path, entries):
    outcome = dronenav("replay", write_bag(path, entries), "--calibration", "racer", "--out", f"{path}.out", "--json")
    return outcome, read_bag(path.with_name(path.name + ".out"), "vio/odometry", "depth/image")


def test_a_loop_a_split_imu_and_skewed_stamps_give_what_a_clean_bag_gives(dronenav, clip, tmp_path):
    _, clean = replayed(
        dronenav, tmp_path / "clean", [(NAMES[topic], one.stamp, as_ros(topic, one)) for topic, one in clip]
    )
    entries = []
    for topic, one in clip * 2:
        parts = {NAMES[topic]: replace(one, stamp=one.stamp + 2_000_000 * (topic == RIGHT_IMAGE))}
        if topic == IMU:
            parts = {
                "/accel/sample": replace(one, angular_velocity=np.zeros(3)),
                "/gyro/sample": replace(one, acceleration=np.zeros(3)),
            }
        for name, part in parts.items():
            entries.append((name, len(entries) * 2_000_000, as_ros(topic, part)))
    _, odd = replayed(dronenav, tmp_path / "odd", entries)
    assert len(clean["vio/odometry"]) > 15
    assert_array_equal([one.metres for one in odd["depth/image"]], [one.metres for one in clean["depth/image"]] * 2)
    assert_allclose(
        [one.pose.matrix for one in odd["vio/odometry"]],
        [one.pose.matrix for one in clean["vio/odometry"]] * 2,
        atol=1e-6,
    )


@pytest.mark.parametrize("seconds", [120, 1_700_000_000])
def test_an_imu_on_another_clock_is_reported_and_depth_goes_on(dronenav, clip, tmp_path, seconds):
    moved = (
        (topic, one.stamp, replace(one, stamp=one.stamp + seconds * SECOND * (topic == IMU)))
        for topic, one in clip[:60]
    )
    outcome, bag = replayed(
        dronenav, tmp_path / "bag", [(NAMES[topic], time, as_ros(topic, one)) for topic, time, one in moved]
    )
    assert f"/imu0: it is stamped +{seconds} s from" in outcome.err
    assert (len(bag["depth/image"]), len(bag["vio/odometry"])) == (
        sum(topic == LEFT_IMAGE for topic, _ in clip[:60]),
        0,
    )


def test_a_twist_stays_in_the_child_frame_at_any_yaw(setup):
    moving = Odometry(SECOND, Pose(rotation_from_yaw(2.0)), np.array([1.0, 0, 0]), np.zeros(3))
    source, fusion = (build_stage(name, setup) for name in ("odometry_input", "state_fusion"))
    (local,) = (one for one in source.on_odometry(moving) if isinstance(one, Odometry))
    assert_allclose([local.velocity, list(fusion.on_vio(local))[-1].velocity], [[1, 0, 0]] * 2, atol=1e-9)


def test_the_calibration_of_a_bag_can_be_written_for_a_drone(dronenav, clip, tmp_path):
    bag = write_bag(tmp_path / "bag", [(NAMES[topic], one.stamp, as_ros(topic, one)) for topic, one in clip[:12]])
    assert (
        dronenav("replay", bag, "--calibration", "racer-px4", "--write-calibration", tmp_path / "rig.yaml").status == 0
    )
    written, given = load_rig(tmp_path / "rig.yaml"), load_rig("racer-px4")
    assert (written.airframe, written.imu_noise) == (given.airframe, given.imu_noise)
    assert_allclose(written.base_from_camera(Side.RIGHT).matrix, given.base_from_camera(Side.RIGHT).matrix, atol=1e-9)
