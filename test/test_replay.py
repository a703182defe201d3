import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.core.calibration import kalibr_of
from dronenav.core.files import write_yaml
from dronenav.core.messages import SECOND, DepthSource, FlightState
from dronenav.core.rig import Side
from dronenav.graph import DEPTH_CAMERA, IMU, LEFT_IMAGE, RIGHT_IMAGE
from dronenav.recording.replay import open_recording
from helpers import as_ros, ate, position_errors, read_bag, write_bag

OUTPUTS = ("odometry", "vio/odometry", "command", "supervisor/status", "depth/image", "depth/stddev", "depth/status")


@pytest.fixture(scope="module")
def euroc(data):
    return data / "euroc_mh01"


@pytest.fixture(scope="module")
def replayed(euroc, tmp_path_factory):
    from dronenav.cli.main import main

    bag = tmp_path_factory.mktemp("euroc") / "out"
    assert main(["replay", str(euroc), "--out", str(bag)]) == 0
    return read_bag(bag, *OUTPUTS)


def quality(bag, depth_camera, first):
    """AbsRel, and the share within two deviations."""
    truth = np.array([m.metres[::2, ::2] for m in depth_camera[first:]])
    depth, stddev = (np.array([m.metres for m in bag[topic][first:]])[truth > 0] for topic in OUTPUTS[-3:-1])
    errors = np.abs(depth - truth[truth > 0])
    return np.mean(errors / truth[truth > 0]), np.mean(errors < 2 * stddev)


def test_poses_on_a_real_recording_are_within_a_centimetre(euroc, replayed):
    for topic in ("odometry", "vio/odometry"):
        assert replayed[topic][-1].stamp - replayed[topic][0].stamp > 18 * SECOND
        assert ate(replayed[topic], euroc / "groundtruth_tum.txt") < 0.01


def test_each_real_frame_has_depth_and_its_deviation(replayed):
    assert len(replayed["depth/image"]) == 400
    assert {status.source for status in replayed["depth/status"]} == {DepthSource.STEREO}
    for depth, stddev in zip(replayed["depth/image"], replayed["depth/stddev"], strict=True):
        assert np.array_equal(depth.metres > 0, stddev.metres > 0)
        assert 0.3 < np.nanmedian(depth.metres) < 10


def test_the_commands_of_a_replay_pull_back_to_the_first_pose(replayed):
    assert replayed["supervisor/status"][-1].state is FlightState.HOLDING
    stamps, heights = zip(*((m.stamp, m.pose.position[2]) for m in replayed["odometry"]), strict=True)
    commands = [command for command in replayed["command"] if command.stamp > stamps[0]]
    below = heights[0] - np.interp([command.stamp for command in commands], stamps, heights)
    assert np.corrcoef(below, [command.thrust for command in commands])[0, 1] > 0.3


def test_depth_and_poses_go_on_when_a_real_camera_fails(dronenav, euroc, replayed, tmp_path):
    assert dronenav("replay", euroc, "--fail", "right-camera@10", "--out", tmp_path / "out").status == 0
    bag = read_bag(tmp_path / "out", *OUTPUTS)
    assert [status.source for status in bag["depth/status"]] == [DepthSource.STEREO] * 200 + [DepthSource.MONO] * 200
    assert "right camera" in bag["depth/status"][-1].reason
    mono, stereo = (np.array([depth.metres for depth in run["depth/image"][200:]]) for run in (bag, replayed))
    assert np.nanmedian(np.abs(mono - stereo) / stereo) < 0.1
    assert ate(bag["odometry"], euroc / "groundtruth_tum.txt") < 0.01


def test_the_same_clip_as_a_bag_gives_the_same_result(dronenav, euroc, replayed, tmp_path):
    names = {LEFT_IMAGE: "/cam0/image_raw", RIGHT_IMAGE: "/cam1/image_raw", IMU: "/imu0"}
    lateness = {LEFT_IMAGE: 80_000_000, RIGHT_IMAGE: 20_000_000, IMU: 0}
    entries = ((names[t], m.stamp + lateness[t], as_ros(t, m)) for t, m in open_recording(euroc, {}).messages())
    bag = write_bag(tmp_path / "clip", entries)
    dronenav("replay", bag).assert_refused("camera_info", "--calibration")
    dronenav("replay", bag, "--calibration", "racer").assert_refused("752x480", "640x480")
    assert (
        dronenav("replay", bag, "--calibration", euroc / "camchain-imucam.yaml", "--out", tmp_path / "out").status == 0
    )
    again = read_bag(tmp_path / "out", *OUTPUTS)
    assert_allclose(*([m.pose.position for m in run["odometry"]] for run in (again, replayed)), atol=1e-4)
    assert_allclose(again["depth/image"][-1].metres, replayed["depth/image"][-1].metres, rtol=1e-3)


def test_a_folder_of_a_data_set_can_be_left_out_or_chosen(dronenav, euroc, tmp_path):
    assert open_recording(euroc, {RIGHT_IMAGE: "none"}).sources == {LEFT_IMAGE: "cam0", IMU: "imu0"}
    second = open_recording(euroc, {LEFT_IMAGE: "cam1"})
    assert second.sources == {LEFT_IMAGE: "cam1", IMU: "imu0"}
    assert [one.camera for one in second.rig().cameras.values()] == [
        open_recording(euroc, {}).rig().cameras[Side.RIGHT].camera
    ]
    dronenav("replay", euroc, "--odometry", "vicon0").assert_refused("--odometry vicon0")
    (tmp_path / "cam1").symlink_to(euroc / "mav0" / "cam1")
    dronenav("replay", tmp_path).assert_refused("cam0 is missing")


def test_mono_learns_from_a_real_frame_a_second_with_external_odometry(dronenav, data, tmp_path):
    kitchen = open_recording(data / "kitchen", {})
    messages = list(kitchen.messages())
    kept = [m.stamp for topic, m in messages if topic == LEFT_IMAGE][::30]
    entries = [(kitchen.sources[t], m.stamp, as_ros(t, m)) for t, m in messages if m.stamp in kept]
    write_yaml(calibration := tmp_path / "rig.yaml", kalibr_of(kitchen.rig()))
    options = ("--calibration", calibration, "--fail", "depth@19.5", "--out", tmp_path / "out")
    assert dronenav("replay", write_bag(tmp_path / "thin", entries), *options).status == 0
    truth = [m for topic, m in messages if topic == DEPTH_CAMERA and m.stamp in kept]
    abs_rel, covered = quality(read_bag(tmp_path / "out", *OUTPUTS[-3:]), truth, first=20)
    assert abs_rel < 0.3
    assert covered > 0.85


def test_a_bag_from_ros_itself_with_no_camera_is_refused(dronenav, data):
    for name in ("ros2_talker_mcap", "ros2_talker_sqlite3"):
        dronenav("replay", data / "ros_bags" / name).assert_refused("no camera")


def test_a_recorded_flight_replays_to_the_same_poses_with_the_calibration_that_it_carries(
    dronenav, lap_bag, one_lap, tmp_path
):
    outcome = dronenav("replay", lap_bag, "--course", one_lap, "--out", tmp_path / "out", "--json")
    assert outcome.json["skipped"] == []
    estimates = read_bag(tmp_path / "out", "odometry")["odometry"]
    assert len(estimates) > 1000
    assert position_errors(estimates, read_bag(lap_bag, "odometry")["odometry"]).max() < 0.005


def test_one_camera_alone_gives_depth_and_a_malformed_frame_is_counted(dronenav, lap_bag, tmp_path):
    images = [as_ros(LEFT_IMAGE, image) for image in read_bag(lap_bag, LEFT_IMAGE)[LEFT_IMAGE][:6]]
    images[2].data = images[2].data[:100]
    bag = write_bag(tmp_path / "bag", [("/front/image", index, image) for index, image in enumerate(images)])
    result = dronenav("replay", bag, "--calibration", "racer", "--json").json
    assert result["depth_sources"] == {"mono": 5}
    assert list(result["dropped"].values()) == [1]
    assert "vio" in result["skipped"]


def test_ambiguous_topics_are_listed_and_can_be_chosen(dronenav, lap_bag, tmp_path):
    image = as_ros(LEFT_IMAGE, read_bag(lap_bag, LEFT_IMAGE)[LEFT_IMAGE][0])
    bag = write_bag(tmp_path / "bag", [("/front", 1, image), ("/rear", 1, image)])
    dronenav("replay", bag, "--calibration", "racer").assert_refused("/front", "/rear", "--left")
    assert dronenav("replay", bag, "--calibration", "racer", "--left", "rear", "--json").json["inputs"] == {
        LEFT_IMAGE: "/rear"
    }


def test_mono_goes_on_when_a_real_depth_camera_fails(dronenav, data, tmp_path):
    kitchen, learned = data / "kitchen", tmp_path / "learned.npz"
    assert (
        dronenav("replay", kitchen, "--fail", "depth@20", "--learned", learned, "--out", tmp_path / "out").status == 0
    )
    bag = read_bag(tmp_path / "out", "odometry", *OUTPUTS[-3:])
    assert [status.source for status in bag["depth/status"]] == [DepthSource.CAMERA] * 600 + [DepthSource.MONO] * 400
    assert len(bag["odometry"]) == 1000
    abs_rel, covered = quality(bag, [m for t, m in open_recording(kitchen, {}).messages() if t == DEPTH_CAMERA], 600)
    assert abs_rel < 0.13
    assert 0.88 < covered < 0.99

    before = learned.read_bytes()
    dronenav("sim", "room", "--learned", learned).assert_refused("another camera")
    assert learned.read_bytes() == before
