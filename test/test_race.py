"""The whole stack, in process."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dronenav.core.course import load_course
from dronenav.core.files import CONFIG, MODELS
from dronenav.core.messages import SECOND
from dronenav.geometry.pose import Pose
from dronenav.graph import DEPTH_CAMERA, EXTERNAL_ODOMETRY, GROUND_TRUTH, STAGES, TOPICS
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import wire
from helpers import position_errors, read_bag, rms


def test_three_laps_from_cameras_and_imu(dronenav):
    outcome = dronenav("sim", "split-s", "--seed", 1001, "--json")
    (run,) = outcome.json["runs"]
    assert (outcome.status, run["finished"], run["failure"], len(run["laps_s"])) == (0, True, "", 3)
    assert 5.086 < min(run["laps_s"]) <= max(run["laps_s"]) < 6  # Physics allows no less.


def test_the_same_seed_gives_the_same_flight(dronenav, one_lap, lap_bag, tmp_path):
    assert dronenav("sim", one_lap, "--seed", 1000, "--record", tmp_path / "again").status == 0
    topics = ["/command", "/sim/ground_truth", "/mono/depth"]
    first, second = (
        [wire.serialise(m) for _, m in BagReader(bag).read(topics)] for bag in (lap_bag, tmp_path / "again")
    )
    assert len(first) > 1000
    assert first == second


def test_the_bag_has_every_topic_at_its_rate(lap_bag):
    counts = BagReader(lap_bag).counts
    from_users = {"goal_pose", "waypoints", DEPTH_CAMERA, EXTERNAL_ODOMETRY}
    live = {"imu/gyro", "imu/accel", "frames", "display/camera", "display/depth"}
    assert set(counts) == {"/" + topic.lstrip("/") for topic in TOPICS.keys() - from_users - live}
    assert counts["/depth/image"] == counts["/gates/detections"] == counts["/camera/left/image_raw"]
    for topic, rate in (("command", 100), ("odometry", 200), (GROUND_TRUTH, 200)):
        assert set(np.diff([message.stamp for message in read_bag(lap_bag, topic)[topic]])) == {SECOND // rate}


def test_gates_put_the_estimate_on_the_map(lap_bag):
    bag = read_bag(lap_bag, "odometry", GROUND_TRUTH)
    assert rms(position_errors(bag["odometry"], bag[GROUND_TRUTH])) < 0.15


@pytest.mark.parametrize("side", ["left", "right"])
def test_it_races_on_when_a_camera_dies(dronenav, one_lap, side):
    assert dronenav("sim", one_lap, "--seed", 1003, "--fail", f"{side}-camera@4").status == 0


def test_a_flight_that_fails_exits_with_1(dronenav, one_lap):
    outcome = dronenav("sim", one_lap, "--fail", "imu@3.5", "--json")
    assert outcome.status == 1
    assert outcome.json["finished"] == 0
    assert outcome.json["runs"][0]["failure"]


def test_a_policy_is_refused_on_another_course_or_vehicle(dronenav, tmp_path):
    (tmp_path / "split-s.yaml").write_text((CONFIG / "courses" / "split-s.yaml").read_text().replace("9.0,", "8.0,"))
    arguments = "--policy", MODELS / "race-split-s.onnx", "--record", tmp_path / "bag"
    dronenav("sim", tmp_path / "split-s.yaml", *arguments).assert_refused("another course")
    dronenav("sim", "split-s", "--speed", 5, *arguments).assert_refused("its own pace")
    (tmp_path / "heavy.yaml").write_text((CONFIG / "vehicles" / "racer.yaml").read_text().replace("0.87", "2.5"))
    dronenav("sim", "split-s", "--vehicle", tmp_path / "heavy.yaml").assert_refused("other vehicles", "thrust")
    assert not (tmp_path / "bag").exists()


def test_a_new_track_is_raced_with_no_training_and_within_a_speed_limit_and_surveyed_from_that_lap(dronenav, tmp_path):
    (tmp_path / "track.yaml").write_text(
        "start: {position: [0, 0, 0.4], yaw_deg: 0}\nlaps: 1\ngate_size: {opening: 1.3, outer: 1.7}\ngates:\n"
        "- {position: [4, 0, 1.2], yaw_deg: 10}\n- {position: [8, 3, 2.5], yaw_deg: 90}\n"
        "- {position: [4, 6, 1.5], yaw_deg: 180}\n- {position: [0, 3.5, 1.2], yaw_deg: -80}"
    )
    assert (
        dronenav("sim", tmp_path / "track.yaml", "--seed", 1000, "--speed", 5, "--record", tmp_path / "bag").status == 0
    )
    speeds = [np.linalg.norm(truth.velocity) for truth in read_bag(tmp_path / "bag", GROUND_TRUTH)[GROUND_TRUTH]]
    assert 4 < max(speeds) < 5.5

    survey = "map", tmp_path / "bag", "--start-height", 0.4, "--out", tmp_path / "found.yaml"
    dronenav(*survey, "--opening", 1.8).assert_refused("openings measure 1.")
    assert dronenav(*survey, "--opening", 1.3).status == 0
    start = read_bag(tmp_path / "bag", GROUND_TRUTH)[GROUND_TRUTH][0].pose @ Pose(position=np.array([0, 0, -0.4]))
    found, true = (load_course(tmp_path / name).gates for name in ("found.yaml", "track.yaml"))
    assert_allclose([(start @ gate.pose).matrix for gate in found], [gate.pose.matrix for gate in true], atol=0.2)


def test_no_stage_hears_the_truth_and_only_the_supervisor_commands():
    assert not [name for name, stage in STAGES.items() if GROUND_TRUTH in stage.inputs]
    assert [name for name, stage in STAGES.items() if "command" in stage.outputs] == ["supervisor"]


@pytest.mark.parametrize("autopilot", ["px4", "ardupilot", "betaflight"])
def test_a_lap_through_the_link_and_each_autopilot(dronenav, one_lap, autopilot):
    assert dronenav("sim", one_lap, "--seed", 1006, "--autopilot", autopilot).status == 0


def test_it_explores_a_room_without_touching_anything(dronenav, tmp_path):
    room = "start: {position: [0, 0, 0.2], yaw_deg: 0}\nbounds: {min: [-4, -4, 0], max: [5, 4, 3]}\nexplore_s: 14\n"
    (tmp_path / "room.yaml").write_text(room + "trees: [[3.2, 0, 0.5]]")
    assert dronenav("sim", tmp_path / "room.yaml", "--seed", 1000, "--record", tmp_path / "bag").status == 0
    path = np.array([truth.pose.position for truth in read_bag(tmp_path / "bag", GROUND_TRUTH)[GROUND_TRUTH]])
    assert np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1).sum() > 5


def test_it_crosses_a_forest_at_speed(dronenav):
    (run,) = dronenav("sim", "forest", "--seed", 1000, "--speed", 10, "--json").json["runs"]
    assert (run["finished"], run["failure"]) == (True, "")
    assert 9 <= run["forest_speed"] < 11


def test_it_stops_and_holds_before_a_wall_of_trees(dronenav, tmp_path):
    trees = [[6 - abs(y) / 9, y, 0.6] for y in range(-8, 9)]
    (tmp_path / "goal.yaml").write_text(
        f"start: {{position: [0, 0, 0.2], yaw_deg: 0}}\ngoal: [12, 0, 1.5]\ntrees: {trees}"
    )
    (run,) = dronenav("sim", tmp_path / "goal.yaml", "--seed", 1000, "--speed", 4, "--json").json["runs"]
    assert run["failure"].startswith("stopped")
