"""Mono depth on real recordings, against the teacher's depth on the frames after that teacher has failed.

python benchmarks/mono.py KITCHEN EUROC

Then the kinds of uncertainty, on the same frames and the same networks. ECE-delta compares the Gaussian's mass
within 25% of the prediction with how often the truth is that near, over 100 bins.
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import cv2
import numpy as np
from scipy.special import erf

from dronenav.assembly import build_stage, load_setup
from dronenav.core.messages import SECOND
from dronenav.core.rig import Side
from dronenav.depth.carrying import Carrier
from dronenav.depth.ensemble import OUTPUT_SIZE, Ensemble, at_output_size
from dronenav.depth.rectification import Rectifier, base_from_rectified, depth_camera
from dronenav.depth.ufm import PublishedUfm, Ufm
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.graph import LEFT_IMAGE, RIGHT_IMAGE, STAGES, runnable_stages
from dronenav.recording.replay import open_recording
from dronenav.runner import Runner

FARTHEST = 15.0  # Beyond this the teacher knows no better.


class Recording:
    """Each frame's image, pose, landmarks and teacher's depth."""

    def __init__(self, path):
        recording, self.name = open_recording(path, {}), path.name
        self.setup, frames = load_setup(recording.rig(), "racer", ""), []
        inputs = STAGES["mono_depth"].inputs.keys() - {RIGHT_IMAGE, "vio/camera_clock"}
        sources = [name for name in runnable_stages(recording.sources) if inputs & set(STAGES[name].outputs)]
        heard = []
        runner = Runner(self.setup, sources, lambda topic, message: topic in inputs and heard.append((topic, message)))
        for topic, message in recording.messages():
            frames += [{LEFT_IMAGE: message}] * (topic == LEFT_IMAGE)
            runner.deliver(topic, message)
        stamps = np.array([frame[LEFT_IMAGE].stamp for frame in frames])
        for topic, message in heard:
            frames[np.abs(stamps - message.stamp).argmin()][topic] = message
        self.frames, self.hz = frames, round(SECOND / np.median(np.diff(stamps)))

    def run(self, taught_for, order=slice(None), recall=True, landmarks=True, **parameters):
        """Depth, deviation and truth of the frames after the failure, and the milliseconds that a frame took."""
        frames, heard = self.frames[order], defaultdict(dict)
        period = abs(order.step or 1) * SECOND // self.hz
        runner = Runner(
            self.setup.preferring("mono_depth", **parameters),
            ["mono_depth"],
            lambda topic, message: heard[topic].update({message.stamp: message}),
        )
        if not recall:
            runner.stages["mono_depth"]._monocular.remember = lambda *_: None
        started, truth = time.thread_time(), {}
        for index, frame in enumerate(frames):
            stamp, taught = SECOND + index * period, index * period < taught_for * SECOND
            for topic, message in sorted(frame.items(), reverse=True):
                if (taught or not topic.startswith("stereo")) and (landmarks or topic != "vio/landmarks"):
                    runner.deliver(topic, replace(message, stamp=stamp))
            if not taught and "stereo/depth" in frame:
                truth[stamp] = frame["stereo/depth"].metres
        cost = 1000 * (time.thread_time() - started) / len(frames)
        rows = [
            (*(heard[t][stamp].metres for t in ("mono/depth", "mono/stddev")), true) for stamp, true in truth.items()
        ]
        return np.array(rows).transpose(1, 0, 2, 3), cost


def quality(depth, stddev, truth):
    known = truth < FARTHEST
    filled = np.isfinite(depth[known]).mean()
    depth, stddev, truth = (values[known & np.isfinite(depth)][::7].astype(float) for values in (depth, stddev, truth))
    errors = np.abs(depth - truth)
    expected, near = erf(0.25 * depth / stddev / 2**0.5), errors < 0.25 * depth
    ece = np.abs(np.bincount(np.minimum(100 * expected, 99).astype(int), expected - near)).sum() / len(near)
    relative = errors / truth

    def sparsified(ranking):
        return np.mean(np.cumsum(relative[np.argsort(ranking)]) / np.arange(1, len(relative) + 1))

    ause = sparsified(stddev / depth) - sparsified(relative)
    nll = np.mean(np.log(2 * np.pi * stddev**2) + (errors / stddev) ** 2) / 2
    return (
        f"AbsRel {relative.mean():.3f}, filled {filled:.0%}, within 2 sd {np.mean(errors < 2 * stddev):.0%}, "
        f"ECE-delta {ece:.3f}, NLL {nll:.2f}, AUSE {ause:.3f}"
    )


def thinned(recording, taught_for):
    """One frame a second, with poses but no landmarks, as from external odometry: one run for each phase."""
    hz = recording.hz
    runs = [recording.run(taught_for, slice(first, None, hz), landmarks=False)[0] for first in range(hz)]
    print(f"  {'one frame a second':34} {quality(*np.concatenate(runs, axis=1))}")
    worst = max(runs, key=lambda maps: np.nanmean(np.abs(maps[0] / maps[2] - 1)))
    print(f"  {'  its worst run':34} {quality(*worst)}")


def baselines(recording, after):
    """One network, the whole ensemble, and UfM as published; and what a frame of each costs."""
    rig, seconds, results = recording.setup.rig, defaultdict(float), defaultdict(list)
    ensemble = Ensemble(build_stage("mono_depth", recording.setup).networks[0])
    grid = depth_camera(rig).resized(*OUTPUT_SIZE)
    rectifier, published = Rectifier(rig, Side.LEFT), PublishedUfm(grid)
    carrier = Carrier(grid)
    ours = Ufm(OUTPUT_SIZE[::-1], 6)
    last = Pose()
    depth = np.ones(OUTPUT_SIZE[::-1], np.float32)
    frames = [
        frame
        for frame in recording.frames[(after - 2) * recording.hz :]
        if {"vio/odometry", "stereo/depth"} <= frame.keys()
    ]

    def timed(name, function, *arguments):
        started = time.thread_time()
        result = function(*arguments)
        seconds[name] += (time.thread_time() - started) * (index > 0)
        return result

    for index, frame in enumerate(frames):
        image = cv2.resize(rectifier(frame[LEFT_IMAGE].pixels), (160, 120), interpolation=cv2.INTER_AREA)
        pose = frame["vio/odometry"].pose @ base_from_rectified(rig, Side.LEFT)
        members = [timed("ten networks", ensemble.predict, image, member) for member in range(ensemble.members)]
        means = np.exp([one.log_depth for one in members])
        variances, turn = np.square(means * np.exp([one.log_stddev for one in members])), index % ensemble.members
        sources, growth = timed("our merge", carrier.move, depth, pose.inverse() @ last)
        merged = timed(
            "our merge",
            ours.merge,
            members[turn].log_depth,
            np.exp(2 * members[turn].log_stddev),
            sources,
            np.log(growth),
            0.0,
        )
        depth, last = np.exp(merged[0]), pose
        estimates = {
            "one network": (means[0], variances[0]),
            "ensemble of ten": (means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)),
            "UfM as published": published.merge(means[turn], variances[turn], pose),
            "our merge alone": (depth, depth**2 * merged[1]),
        }
        truth = at_output_size(frame["stereo/depth"].metres)
        for name, (mean, variance) in estimates.items() if index >= 2 * recording.hz else ():
            results[name].append((mean, np.sqrt(variance), truth))
    for name, rows in results.items():
        print(f"  {name:34} {quality(*np.array(rows).transpose(1, 0, 2, 3))}")
    share = 1 / ensemble.members + seconds["our merge"] / seconds["ten networks"]
    print(f"  one network and our merge cost {share:.3f} of the ensemble")


def merge_at_224():
    carrier, ufm = Carrier(Camera(224, 224, 200.0, 200.0, 112.0, 112.0)), Ufm((224, 224), 6)
    depth, seconds = np.random.default_rng(0).uniform(2, 3, (224, 224)).astype(np.float32), []
    for _ in range(50):
        started = time.thread_time()
        sources, growth = carrier.move(depth, Pose(position=np.array([0.02, 0, 0.01])))
        ufm.merge(depth, depth, sources, np.log(growth), 0.0)
        seconds.append(time.thread_time() - started)
    print(f"our merge at 224x224: {1000 * np.median(seconds):.2f} ms")


def main(kitchen, euroc):
    for recording, taught_for in ((Recording(kitchen), 20), (Recording(euroc), 10)):
        print(recording.name)
        for label, arguments in {
            "the default": {},
            "backwards": {"order": slice(None, None, -1)},
            "without its first quarter": {
                "order": slice(len(recording.frames) // 4, None),
                "taught_for": taught_for / 2,
            },
            "recalling no places": {"recall": False},
            "never taught": {"learn": False},
        }.items():
            maps, cost = recording.run(**{"taught_for": taught_for} | arguments)
            print(f"  {label:26} {cost:4.1f} ms {quality(*maps)}", flush=True)
        thinned(recording, taught_for)
        baselines(recording, taught_for)
    merge_at_224()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
