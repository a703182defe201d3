"""Held to programs of others: cv_bridge, a browser, and Dask."""

import json
import os
import pickle
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dronenav.core.messages import Depth, Image, Picture
from dronenav.graph import LEFT_IMAGE
from dronenav.ros import wire
from dronenav.ros.images import grey_of, metres_of
from helpers import as_ros

# Debian's cv_bridge is for Debian's Python.
BRIDGE = """
import pickle, sys, numpy
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
views = [CvBridge().imgmsg_to_cv2(Image(**fields), wanted) for fields, wanted in pickle.load(sys.stdin.buffer)]
pickle.dump([view.tolist() for view in views], sys.stdout.buffer)
"""


def through_cv_bridge(lacking, pairs):
    def run(program, **options):
        return subprocess.run(["/usr/bin/python3", "-I", "-c", program], stdout=subprocess.PIPE, env={}, **options)

    if not shutil.which("/usr/bin/python3") or run("import cv_bridge, sensor_msgs.msg").returncode:
        lacking("Debian's python3-cv-bridge and python3-sensor-msgs are not installed")
    names = ("height", "width", "encoding", "is_bigendian", "step")
    plain = [({name: getattr(one, name) for name in names} | {"data": one.data.tobytes()}, to) for one, to in pairs]
    return pickle.loads(run(BRIDGE, input=pickle.dumps(plain), check=True).stdout)


def test_images_are_read_and_written_as_cv_bridge_does(lacking):
    rng, sizes = np.random.default_rng(0), {"mono8": 1, "rgb8": 3, "bgr8": 3, "rgba8": 4, "bgra8": 4, "yuv422": 2}
    sizes |= {f"bayer_{pattern}8": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")} | {"mono16": 2}

    def noise(encoding, size, big_endian=0):
        data = rng.integers(0, 256, 6 * 8 * size, np.uint8)
        return wire.make("sensor_msgs/Image", wire.header(0, ""), 6, 8, encoding, big_endian, 8 * size, data)

    theirs = [noise(encoding, size) for encoding, size in sizes.items()] + [noise("mono16", 2, big_endian=1)]
    grey, metres, colour = (
        rng.integers(0, 256, (6, 8), np.uint8),
        rng.random((6, 8), np.float32),
        rng.integers(0, 256, (6, 8, 3), np.uint8),
    )
    ours = [
        as_ros(LEFT_IMAGE, Image(0, grey)),
        as_ros("depth/image", Depth(0, metres)),
        as_ros("display/camera", Picture(0, colour)),
    ]
    depth = noise("16UC1", 2, big_endian=1)
    *greys, millimetres, a, b, c = through_cv_bridge(
        lacking, [(one, "mono8") for one in theirs] + [(one, "passthrough") for one in (depth, *ours)]
    )
    for image, expected in zip(theirs, greys, strict=True):
        assert np.abs(grey_of(image).astype(int) - expected).max() <= 1, image.encoding
    assert_array_equal((1000 * metres_of(depth)).round(), millimetres)
    assert (a, b, c) == (grey.tolist(), metres.tolist(), colour.tolist())


INSPECTOR = """<iframe src="page.html" width="400" onload="const page = this.contentDocument, view = this.contentWindow;
document.body.textContent = JSON.stringify({
  widths: [...page.images].map(image => image.naturalWidth),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  fetched: view.performance.getEntriesByType('resource').map(entry => entry.name),
  text: page.body.innerText})"></iframe>"""


def test_the_report_shows_in_a_browser_on_a_narrow_screen_and_fetches_nothing(dronenav, lacking, lap_bag, tmp_path):
    if not shutil.which("chromium"):
        lacking("chromium is not on the path")
    (lap,) = dronenav("report", lap_bag, "--out", tmp_path / "page.html", "--json").json["laps_s"]
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    options = ["--headless", "--no-first-run", "--allow-file-access-from-files", *(f"--disable-{one}" for one in quiet)]
    options += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "inspector.html").as_uri()]
    dom = subprocess.run(
        command, capture_output=True, text=True, check=True, env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    ).stdout
    seen = json.loads(dom.partition("<body>")[2].partition("</body>")[0])
    assert (len(seen["widths"]), seen["overflow"], seen["fetched"]) == (4, 0, [])
    assert min(seen["widths"]) > 400
    assert f"1\t{lap}" in seen["text"]


@pytest.mark.alone
def test_runs_are_the_same_on_every_core_and_on_a_cluster_that_loses_a_worker(dronenav, tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "hop.yaml").write_text("start: {position: [0, 0, 0.2], yaw_deg: 0}\ngoal: [1, 0, 1.2]")
    runs = "sim", tmp_path / "hop.yaml", "--runs", 2, "--json"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **options) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        outcome = thread.submit(dronenav, *runs, "--cluster", cluster.scheduler_address)
        pids = client.run(os.getpid)
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not outcome.done()
        os.kill(pids[busy[0]], 9)
        remote = outcome.result().json
    assert remote["finished"] == 2
    assert remote["runs"] == dronenav(*runs).json["runs"]
