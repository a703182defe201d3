import signal
import subprocess
import sys
import time

import pytest

from dronenav.core.files import MODELS
from dronenav.core.messages import TaskFinished
from helpers import as_ros, read_bag, write_bag


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "COMMAND"),
        (["fly"], "'fly'"),
        (["sim", "nowhere.yaml"], "nowhere.yaml: no such file"),
        (["sim", "."], "directory"),
        (["sim", "split-s", "--runs", "0"], "--runs"),
        (["sim", "split-s", "--seed", "-1"], "--seed"),
        (["sim", "split-s", "--fail", "gps@3"], "'gps@3'"),
        (["sim", "split-s", "--fail", "imu@nan"], "'imu@nan'"),
        (["sim", "split-s", "--runs", "2", "--record", "bag"], "one flight"),
        (["replay", "nowhere"], "nowhere: no such file"),
        (["replay", "."], "not a readable bag"),
        (["replay", __file__], "not a readable bag"),
        (["gates", "nowhere.png"], "nowhere.png"),
        (["gates", __file__], "not an image"),
        (["gates", "x.png", "--model", __file__], "not an ONNX model"),
        (["gates", "x.png", "--model", MODELS / "race.onnx"], "train gates"),
        (["train", "race", "--seed", "1000", "--out", "policy.onnx"], "for evaluation"),
        (["launch", "sim", "sead:=1"], "unknown key 'sead'"),
        (["launch", "sim", "seed=1"], "NAME:=VALUE"),
        (["launch", "sim", "namespace:=my drone"], "not a valid ROS name"),
        (["launch", "sim", "groups:=vio+supervisor"], "'supervisor'"),
        (["launch", "drone"], "calibration"),
        (["launch", "sim", "external:=supervisor"], "'supervisor'"),
        (["sim", "split-s", "--fail", "depth@3"], "no depth camera"),
        (["sim", "split-s", "--speed", "1"], "at least 2 m/s"),
        (["train", "race", "--photos", "x.csv", "--out", "policy.onnx"], "train gates"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(dronenav, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    dronenav(*arguments).assert_refused(cause)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("vio: {landmark: 50}", "unknown key 'landmark'"), ("vio: {landmarks: 5}", "landmarks"), ("slam: {}", "'slam'")],
)
def test_bad_parameters_are_named(dronenav, tmp_path, text, cause):
    (tmp_path / "parameters.yaml").write_text(text)
    dronenav("sim", "split-s", "--parameters", tmp_path / "parameters.yaml").assert_refused(cause)


def test_a_bag_with_no_camera_is_refused(dronenav, tmp_path):
    bag = write_bag(tmp_path / "bag", [("/chatter", 1, as_ros("controller/finished", TaskFinished(1)))])
    dronenav("replay", bag, "--out", tmp_path / "out").assert_refused("no camera", "/chatter")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suffix", ["mcap", "db3", "bag"])
def test_a_damaged_bag_is_refused(dronenav, lap_bag, tmp_path, suffix):
    with (lap_bag / "bag.mcap").open("rb") as whole:
        (tmp_path / f"cut.{suffix}").write_bytes(whole.read(100_000))
    dronenav("replay", tmp_path / f"cut.{suffix}").assert_refused(f"cut.{suffix}")


def test_no_output_is_ever_overwritten(dronenav, lap_bag, tmp_path):
    (precious := tmp_path / "precious").write_text("mine")
    commands = [
        ["sim", "split-s", "--record"],
        ["replay", lap_bag, "--out"],
        ["report", lap_bag, "--out"],
        ["train", "gates", "--out"],
    ]
    for command in commands:
        dronenav(*command, precious).assert_refused("already exists")
    dronenav("launch", "sim", f"record:={precious}").assert_refused("already exists")
    assert precious.read_text() == "mine"


def test_ctrl_c_leaves_a_readable_bag(tmp_path):
    bag = tmp_path / "bag"
    with subprocess.Popen(
        [sys.executable, "-m", "dronenav", "sim", "split-s", "--record", bag], stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not any(file.stat().st_size > 5e6 for file in bag.glob("*.mcap")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b""
    assert process.returncode == 130
    assert len(read_bag(bag, "imu")["imu"]) > 20
