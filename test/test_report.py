import base64
import json
import re
import shutil

import cv2
import numpy as np
import pytest
from evo.tools.file_interface import read_tum_trajectory_file
from numpy.testing import assert_allclose

from dronenav.core.messages import Diagnosis
from dronenav.graph import DIAGNOSTICS, LEFT_IMAGE
from dronenav.recording.bag_reader import BagReader
from helpers import as_ros, read_bag, write_bag


def test_the_report_is_one_page_with_the_path_the_lap_and_the_events(dronenav, lap_bag, tmp_path):
    result = dronenav(
        "report", lap_bag, "--out", tmp_path / "page.html", "--tum", tmp_path / "poses.txt", "--json"
    ).json
    (lap,), page = result["laps_s"], (tmp_path / "page.html").read_text()
    assert 5.086 < lap < 6
    assert re.findall(r"<h2>(\w+)", page) == ["Path", "Laps", "Speed", "Depth", "How", "Switches", "Latency", "Models"]
    assert "task: started" in page
    sources = re.findall(r'(?:src|href)="([^"]*)', page)
    assert {source[:22] for source in sources} == {"data:image/png;base64,"}
    path = cv2.imdecode(np.frombuffer(base64.b64decode(sources[0][22:]), np.uint8), cv2.IMREAD_COLOR)
    assert (np.ptp(path[:, :400], axis=2) > 100).sum() > 3000
    poses = [one.pose.matrix for one in read_bag(lap_bag, "odometry")["odometry"]]
    assert_allclose(read_tum_trajectory_file(tmp_path / "poses.txt").poses_se3, poses, atol=1e-5)


def test_text_in_a_bag_stays_text(dronenav, lap_bag, tmp_path):
    pose = read_bag(lap_bag, "odometry")["odometry"][0]
    entries = [
        ("/odometry", 1, as_ros("odometry", pose)),
        (DIAGNOSTICS, 2, as_ros(DIAGNOSTICS, Diagnosis(2, "<b>", "<script>"))),
    ]
    assert dronenav("report", write_bag(tmp_path / "<i>", entries)).status == 0
    page = (tmp_path / "<i>.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search("<(b|i|script)>", page)


def test_a_bag_that_a_power_loss_cut_off_is_read_up_to_the_cut(lap_bag, tmp_path):
    with (lap_bag / "bag.mcap").open("rb") as whole:
        (tmp_path / "bag_0.mcap").write_bytes(whole.read(9_000_000))
    salvaged, images = read_bag(tmp_path, LEFT_IMAGE)[LEFT_IMAGE], BagReader(lap_bag).read(["/" + LEFT_IMAGE])
    assert 10 < len(salvaged) == BagReader(tmp_path).counts["/" + LEFT_IMAGE]
    assert all((ours.pixels.ravel() == theirs.data).all() for ours, (_, theirs) in zip(salvaged, images, strict=False))


def test_a_sqlite_bag_without_its_metadata_is_read(data, tmp_path):
    bag = data / "ros_bags" / "ros2_talker_sqlite3"
    shutil.copy(next(bag.glob("*.db3")), tmp_path)
    assert BagReader(tmp_path).counts == BagReader(bag).counts


def test_bench_times_every_stage(dronenav):
    result = json.loads(dronenav("bench", "--seconds", 1, "--json").out)
    assert len(result["stages"]) == 8
    assert result["all"]["mean_ms"] == pytest.approx(
        sum(cost["mean_ms"] for cost in result["stages"].values()), abs=0.1
    )
