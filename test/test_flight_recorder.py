import shutil
from collections import namedtuple

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from dronenav.core.messages import SECOND, Diagnosis, Image, Transforms
from dronenav.geometry.pose import Pose
from dronenav.graph import DIAGNOSTICS, FRAMES, LEFT_IMAGE, SENSOR_TOPICS
from dronenav.recording.bag_reader import BagReader
from dronenav.recording.flight_log import FlightLog
from dronenav.ros import codecs
from dronenav.ros.plans import plan
from helpers import as_ros, read_bag, write_bag

LIMIT = 30_000_000


def recorded(path, frames):
    log = FlightLog(path, {"parameters": {"vio": {"landmarks": 40}}}, LIMIT, compressed=False)
    log.write("/tf_static", 1, codecs.encode("/tf_static", Transforms(1, {("base_link", "imu"): Pose()})))
    for stamp in range(1, frames + 1):
        log.write(LEFT_IMAGE, stamp, codecs.encode(LEFT_IMAGE, Image(stamp, np.zeros((480, 640), np.uint8))))
        assert sum(file.stat().st_size for file in path.iterdir()) < 1.03 * LIMIT
    return log


def test_at_its_limit_it_keeps_the_newest_of_the_flight_and_all_of_an_earlier_one(tmp_path):
    recorded(tmp_path / "earlier", 50).close()
    recorded(tmp_path / "later", 300).close()
    earlier, later = (read_bag(tmp_path / name, LEFT_IMAGE, "/tf_static") for name in ("earlier", "later"))
    assert len(earlier[LEFT_IMAGE]) == 50
    assert [image.stamp for image in later[LEFT_IMAGE]] == list(range(301 - len(later[LEFT_IMAGE]), 301))
    assert len(later[LEFT_IMAGE]) > 75
    assert later["/tf_static"]
    with AnyReader([tmp_path / "later"]) as reader:
        assert reader.message_count == len(list(reader.messages()))


def test_a_flight_that_lost_its_power_opens_with_its_facts(tmp_path):
    log = recorded(tmp_path / "flight", 38)
    assert len(read_bag(tmp_path / "flight", LEFT_IMAGE)[LEFT_IMAGE]) >= 34
    assert BagReader(tmp_path / "flight").facts == {"parameters": {"vio": {"landmarks": 40}}}
    log.close()


def test_a_full_disk_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(OSError, match="less than 500 MB"):
        recorded(tmp_path / "flight", 1)
    assert not list(tmp_path.iterdir())


def test_the_drone_launch_records_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    first, second = (plan("drone", {"calibration": "racer"}).processes["recorder"] for _ in range(2))
    assert f"{tmp_path}/dronenav/flights/2" in " ".join(first)
    assert first != second
    assert "recorder" not in plan("drone", {"calibration": "racer", "record": "none"}).processes


def test_a_replay_skips_what_the_flight_skipped_and_marks_where_it_departs(dronenav, lap_bag, tmp_path):
    flown = read_bag(lap_bag, *SENSOR_TOPICS, "depth/image", "gates/detections", "supervisor/status")
    early = [(topic, one) for topic in flown for one in flown[topic] if one.stamp < 1.7 * SECOND]
    stamps = [image.stamp for topic, image in early if topic == LEFT_IMAGE]
    given = dict.fromkeys(SENSOR_TOPICS[:2], " ".join(map(str, stamps[::2])))
    early.append((FRAMES, Diagnosis(stamps[-1], "gate_detector", "", given)))

    def replay(name):
        entries = [
            (f"/{topic}", one.stamp, as_ros(topic, one))
            for topic, one in sorted(early, key=lambda entry: entry[1].stamp)
        ]
        bag = write_bag(tmp_path / name, entries)
        return dronenav("replay", bag, "--calibration", "racer", "--out", tmp_path / f"{name}.out", "--json").json

    faithful = replay("faithful")
    assert (faithful["departure"], faithful["messages"]["gates/detections"]) == (None, len(stamps[::2]))
    odd = flown["depth/image"][9]
    early[early.index(("depth/image", odd))] = "depth/image", type(odd)(odd.stamp, 1.1 * odd.metres)
    assert replay("changed")["departure"]["stamp"] == odd.stamp
    marks = [one for one in read_bag(tmp_path / "changed.out", DIAGNOSTICS)[DIAGNOSTICS] if one.subject == "replay"]
    assert [(mark.stamp, "depth/image differs" in mark.fault) for mark in marks] == [(odd.stamp, True)]
