"""docs/own-drone.md, step by step, with a simulated drone and track that are like no shipped ones, behind PX4.

python benchmarks/own_drone.py FOLDER [--runs 5]

Only the simulator is given the files whose names start with `true`. Last, the same training and races on the true map
show what the survey costs.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from by_hand import calibration_flight, lap
from flights import command

from dronenav.assembly import Setup
from dronenav.core.calibration import kalibr_of, load_rig
from dronenav.core.course import Course, GateSize, Place
from dronenav.core.files import read_yaml, write_yaml
from dronenav.core.rig import RigCamera, Side
from dronenav.core.vehicle import Quirks, Rotors, Vehicle
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector

MASS, ARM, OPENING, PAD, LAPS = 1.15, 0.15, 1.4, 0.4, 2
ROTORS = Rotors(((-0.1, -0.112), (0.1, -0.112), (-0.1, 0.112), (0.1, 0.112)), (1, -1, -1, 1), 8.0, 0.015, 0.045)
QUIRKS = Quirks((0.012, 0.012, 0.02), thrust_sag=0.05, ground_effect=0.2, mount_flex_deg=0.1)
VEHICLE = Vehicle(MASS, (0.0058, 0.0049, 0.0095), 0.23, (0.25, 0.27, 0.5), (8.0, 8.0, 3.5), 0.03, ROTORS, QUIRKS)
GATES = ((5, 0, 1.3, 10), (10, 4, 2.2, 80), (6, 9, 1.2, 170), (-1, 8, 2.0, 215), (-3, 2.5, 1.4, 305))
TRACK = Course(Place((0, 0, PAD), 0), LAPS, GateSize(OPENING, 1.8), tuple(Place(gate[:3], gate[3]) for gate in GATES))


def own_rig():
    """100 degrees wide, 75 mm apart and tilted up by 20, with an IMU that lies on its side."""
    racer, lens = load_rig("racer"), Camera(640, 400, 268.0, 268.0, 322.0, 197.0, "radtan", (-0.05, 0.01, 0.0, 0.0))
    facing = rotation_from_vector(np.radians([0, 10.0, 0])) @ racer.base_from_camera(Side.LEFT).rotation
    mount = Pose(rotation_from_vector(np.array([1.5, 0.1, 0.0])))
    places = (Pose(facing, np.array([0.07, y, 0.02])) for y in (0.0375, -0.0375))
    cameras = {side: RigCamera(lens, mount.inverse() @ place) for side, place in zip(Side, places, strict=True)}
    return replace(racer, cameras=cameras, mount=mount)


def main(folder, runs):
    folder.mkdir(parents=True)
    file = {
        name: folder / f"{name}.yaml"
        for name in ("true_vehicle", "true_track", "kalibr", "drone", "quad", "track", "fitted")
    }
    truth, seconds = Setup(own_rig(), VEHICLE, replace(TRACK, laps=1)), []
    write_yaml(file["true_vehicle"], VEHICLE)
    write_yaml(file["true_track"], TRACK)
    write_yaml(file["kalibr"], kalibr_of(replace(truth.rig, mount=None)))

    def step(*arguments):
        started, result = time.monotonic(), command(*arguments)
        seconds.append(time.monotonic() - started)
        assert result, f"dronenav {arguments[0]} refused"
        print(f"dronenav {arguments[0]}: {seconds[-1]:.0f} s", flush=True)
        return result

    def race(label, course, vehicle, *options):
        actual = "--actual", file["true_vehicle"], "--actual-course", file["true_track"], "--autopilot", "px4"
        result = command("sim", course, "--calibration", file["drone"], "--vehicle", vehicle, *actual, *options)
        print(f"{label}:", *(run["race_s"] or run["failure"] for run in result["runs"]), flush=True)

    calibration_flight(folder / "by_hand", replace(truth, course=Course(TRACK.start)), 1000, "px4")
    sizes = "--mass", MASS, "--arm", ARM, "--vehicle-out", file["quad"]
    step("calibrate", folder / "by_hand", "--calibration", file["kalibr"], "--out", file["drone"], *sizes)

    lap(folder / "lap", truth, 1001)
    sizes = "--opening", OPENING, "--start-height", PAD
    step("map", folder / "lap", "--calibration", file["drone"], *sizes, "--out", file["track"])
    write_yaml(file["track"], read_yaml(file["track"]) | {"laps": LAPS})

    logs = [folder / f"race_{number}" for number in range(3)]
    for seed, (log, speed) in enumerate(zip(logs, (3, 6, 10), strict=True), start=1002):
        race(f"at up to {speed} m/s", file["track"], file["quad"], "--speed", speed, "--seed", seed, "--record", log)
    print(step("identify", *logs, "--vehicle", file["quad"], "--reference", "none", "--out", file["fitted"])["figures"])

    def train_and_race(course, run):
        policy, drone = course.with_suffix(".onnx"), ("--vehicle", file["fitted"], "--calibration", file["drone"])
        print(run("train", "race", "--course", course, *drone, "--out", policy))
        race(f"flat out on {course.name}", course, file["fitted"], "--policy", policy, "--seed", 1005, "--runs", runs)

    train_and_race(file["track"], step)
    step("report", logs[-1])
    print(f"the guide's computing took {sum(seconds) / 60:.1f} minutes")
    train_and_race(file["true_track"], command)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    main(**vars(parser.parse_args()))
