"""VIO alone on a EuRoC folder that has `groundtruth_tum.txt`, started from frames 0, 10, ... 140.

python benchmarks/vio.py FOLDER [--one-camera] [--late SECONDS]

`--late` stamps the images that much too late, for the filter to find out.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from euroc import ate_cm

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND, CameraClock, Odometry, nanoseconds
from dronenav.graph import IMU, LEFT_IMAGE, RIGHT_IMAGE
from dronenav.recording.replay import open_recording
from dronenav.runner import Runner


def main(folder, one_camera, late):
    recording = open_recording(folder, {})
    setup = load_setup(recording.rig(), "racer", "")
    messages = [(topic, m) for topic, m in recording.messages() if not (one_camera and topic == RIGHT_IMAGE)]
    frames = [m.stamp for topic, m in messages if topic == LEFT_IMAGE]
    messages = [(topic, m if topic == IMU else replace(m, stamp=m.stamp + nanoseconds(late))) for topic, m in messages]
    errors, waits, costs, offsets = [], [], [], []
    for first in range(0, 150, 10):
        heard = []
        runner = Runner(setup, ["vio"], lambda _, message, heard=heard: heard.append(message))
        started = time.thread_time()
        for topic, message in messages:
            if message.stamp >= frames[first]:
                runner.deliver(topic, message)
        costs.append(1000 * (time.thread_time() - started) / len(frames[first:]))
        poses, clocks = ([m for m in heard if isinstance(m, kind)] for kind in (Odometry, CameraClock))
        errors.append(ate_cm(poses, folder / "groundtruth_tum.txt"))
        waits.append((poses[0].stamp - frames[first]) / SECOND)
        offsets.append((clocks[-1].image_stamp - clocks[-1].stamp) / 1e6)
        print(f"from frame {first:3}: ATE {errors[-1]:.2f} cm, {len(poses)} poses, the first after {waits[-1]:.2f} s")
    print(f"ATE: median {np.median(errors):.2f} cm, worst {max(errors):.2f} cm; first pose within {max(waits):.2f} s")
    print(f"images found {min(offsets):.1f} to {max(offsets):.1f} ms late; {np.median(costs):.1f} ms a frame")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--one-camera", action="store_true")
    parser.add_argument("--late", type=float, default=0.0)
    main(**vars(parser.parse_args()))
