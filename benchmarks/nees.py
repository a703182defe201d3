"""Whether VIO's covariance is honest: the mean normalised squared error of three axes, which should be 3.

python benchmarks/nees.py sim [RUNS]     races on Split-S from seed 1000, through the whole front end
python benchmarks/nees.py FOLDER...      a real flight's IMU and true poses, with synthetic features

A FOLDER has EuRoC's imu.csv.gz and groundtruth.csv.gz. Yaw and position are measured from the first pose.
"""

import sys
from collections import defaultdict
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from flights import fly

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND, ImuSample, Odometry
from dronenav.core.rig import ImuNoise
from dronenav.estimation.filter import VioFilter
from dronenav.estimation.inertial import ImuBuffer, Motion
from dronenav.estimation.odometer import Tracking, odometry_of
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_quaternion, rotation_from_yaw, vector_from_rotation, yaw_of
from dronenav.graph import GROUND_TRUTH

FOCAL, BASELINE, FIELD = 458.0, 0.11, np.array([0.8, 0.5])  # As EuRoC's cameras.


def nees(pairs):
    """Of pairs of estimated and true odometry."""
    first, true_first = (odometry.pose for odometry in pairs[0])
    turn = rotation_from_yaw(yaw_of(first.rotation @ true_first.rotation.T))
    odom_from_world = Pose(turn, first.position - turn @ true_first.position)
    scores = defaultdict(list)
    for estimate, truth in pairs:
        pose = odom_from_world @ truth.pose
        for name, error, covariance in (
            ("position", pose.position - estimate.pose.position, estimate.pose_covariance[:3, :3]),
            (
                "attitude",
                vector_from_rotation(pose.rotation @ estimate.pose.rotation.T),
                estimate.pose_covariance[3:, 3:],
            ),
            ("velocity", truth.velocity - estimate.velocity, estimate.twist_covariance[:3, :3]),
        ):
            scores[name].append(error @ np.linalg.solve(covariance, error))
    return {name: np.mean(values) for name, values in scores.items()}


def simulated(seed):
    _, heard = fly(load_setup("racer", "racer", "split-s"), seed, ("vio/odometry", GROUND_TRUTH))
    truth = heard[GROUND_TRUTH]
    stamps, pairs = [odometry.stamp for odometry in truth], []
    for estimate in heard["vio/odometry"]:
        after = np.searchsorted(stamps, estimate.stamp)
        a, b, share = truth[after - 1], truth[after], (estimate.stamp - stamps[after - 1]) / (stamps[1] - stamps[0])
        velocity = a.velocity + share * (b.velocity - a.velocity)
        pairs.append((estimate, Odometry(estimate.stamp, a.pose.towards(b.pose, share), velocity, np.zeros(3))))
    return nees(pairs)


def with_real_imu(folder, rng):
    samples, rows = (np.loadtxt(folder / f"{name}.csv.gz", delimiter=",") for name in ("imu", "groundtruth"))
    imu, tracking = ImuBuffer(len(samples)), Tracking()
    for stamp, *reading in samples:
        imu.add(ImuSample(int(stamp), np.array(reading[:3]), np.array(reading[3:])))
    noise, drift = tracking.pixel_noise / FOCAL, tracking.pixel_drift / FOCAL
    estimator, points, slides, pairs = None, np.empty((0, 3)), np.empty((0, 2)), []
    for row in rows[::10]:
        stamp, pose = int(row[0]), Pose(rotation_from_quaternion(row[[5, 6, 7, 4]]), row[1:4])
        estimator = estimator or VioFilter(Motion(stamp, pose, np.zeros(3)), ImuNoise())
        estimator.propagate(imu, stamp)
        estimator.add_anchor(Pose(), imu)
        local, slides = pose.inverse().apply(points), slides + drift * rng.normal(size=slides.shape)
        rays = local / local[:, 2:]
        fit = (local[:, 2] > 0.3) & (np.abs(rays[:, :2]) < FIELD).all(axis=1) & (rng.random(len(rays)) > 0.02)
        rays[:, :2] += slides + noise * rng.normal(size=slides.shape)
        fit = estimator.update(rays, fit, noise, drift) if len(fit) else fit
        estimator.keep_landmarks(fit)

        count = tracking.landmarks - fit.sum()
        rays, depths = np.c_[rng.uniform(-FIELD, FIELD, (count, 2)), np.ones(count)], rng.uniform(2, 8, count)
        points = np.vstack([points[fit], pose.apply(rays * depths[:, None])])
        slides, spread = np.vstack([slides[fit], np.zeros((count, 2))]), np.full(count, noise / BASELINE)
        estimator.add_landmarks(
            rays + noise * rng.normal(size=rays.shape), rng.normal(1 / depths, spread), noise, spread
        )
        if stamp > rows[0, 0] + SECOND:
            pairs.append(
                (odometry_of(estimator, imu, Pose()), Odometry(stamp, pose, row[8:11] @ pose.rotation, row[:3]))
            )
    return nees(pairs)


def show(label, runs):
    print(f"{label}: " + ", ".join(f"{name} {np.mean([run[name] for run in runs]):.1f}" for name in runs[0]))


if __name__ == "__main__":
    if sys.argv[1] == "sim":
        show("simulated races", [simulated(1000 + run) for run in range(int(sys.argv[2]) if sys.argv[2:] else 10)])
    for folder in map(Path, sys.argv[1:] * (sys.argv[1] != "sim")):
        show(folder.name, [with_real_imu(folder, np.random.default_rng(seed)) for seed in range(1)])
