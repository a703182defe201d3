"""Accuracy and cost on a EuRoC folder that has `groundtruth_tum.txt`, beside OpenCV's SGBM on the same frames.

python benchmarks/euroc.py FOLDER
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import cv2
import numpy as np
from evo.core import sync
from evo.core.trajectory import PoseTrajectory3D
from evo.tools.file_interface import read_tum_trajectory_file

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND
from dronenav.graph import LEFT_IMAGE, RIGHT_IMAGE, runnable_stages
from dronenav.recording.failures import Failures
from dronenav.recording.replay import open_recording, replay
from dronenav.sim.bench import TimedRunner


def ate_cm(odometry, truth_file):
    stamps = np.array([message.stamp for message in odometry]) / SECOND
    estimate = PoseTrajectory3D(poses_se3=[message.pose.matrix for message in odometry], timestamps=stamps)
    truth, estimate = sync.associate_trajectories(read_tum_trajectory_file(truth_file), estimate)
    estimate.align(truth)
    return 100 * np.sqrt(np.mean(np.sum((truth.positions_xyz - estimate.positions_xyz) ** 2, axis=1)))


def main(folder):
    recording = open_recording(folder, {})
    setup, messages = load_setup(recording.rig(), "racer", ""), list(recording.messages())

    def run(*failures):
        heard = defaultdict(list)
        told = setup.preferring("supervisor", when_ready="hold")
        runner = TimedRunner(told, runnable_stages(recording.sources), lambda topic, m: heard[topic].append(m))
        started = time.thread_time()
        replay(runner, messages, Failures(failures))
        return heard, runner.seconds, time.thread_time() - started

    taught = run("right-camera@10")[0]
    whole, seconds, total = run()
    for label, heard in (("both cameras", whole), ("right camera fails at 10 s", taught)):
        errors = (ate_cm(heard[topic], folder / "groundtruth_tum.txt") for topic in ("odometry", "vio/odometry"))
        print("{}: ATE {:.2f} cm on odometry, {:.2f} cm on vio/odometry".format(label, *errors))
    print(f"first pose after {(whole['odometry'][0].stamp - messages[0][1].stamp) / SECOND:.2f} s")

    lefts, rights = ([m.pixels for topic, m in messages if topic == side] for side in (LEFT_IMAGE, RIGHT_IMAGE))
    matcher = cv2.StereoSGBM.create(0, 64, 5, P1=200, P2=800, mode=cv2.StereoSGBM_MODE_SGBM_3WAY)
    started = time.thread_time()
    for pair in zip(lefts, rights, strict=True):
        matcher.compute(*pair)
    costs = {**seconds, "whole stack": total, "SGBM alone, full size": time.thread_time() - started}
    for name, cost in costs.items():
        print(f"{name:22} {1000 * cost / len(lefts):5.1f} ms a frame")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
