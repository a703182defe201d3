"""`dronenav map` on one slow lap of each of ten generated tracks, against the true gates.

python benchmarks/survey.py [--tracks 10]

The survey's map starts at the drone, so it is compared as it is, and also after the best turn and shift.
"""

import argparse
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from by_hand import lap
from flights import command

from dronenav.assembly import load_setup
from dronenav.geometry.rotations import rotation_from_yaw, yaw_of
from dronenav.sim.tracks import random_track


def errors(found, true, start):
    """Of each gate: metres from the start, and metres and degrees once the maps are laid on each other."""
    ours, theirs = np.array([gate["position"] for gate in found]), np.array([gate.position for gate in true])
    direct = np.linalg.norm(start.apply(ours - [0, 0, start.position[2]]) - theirs, axis=1)
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    turn = rotation_from_yaw(np.angle(np.vdot(ours[:, :2] @ [1, 1j], theirs[:, :2] @ [1, 1j])))
    yaws = [
        abs(math.remainder(one["yaw_deg"] + math.degrees(yaw_of(turn)) - other.yaw_deg, 360))
        for one, other in zip(found, true, strict=True)
    ]
    return np.column_stack([direct, np.linalg.norm(ours @ turn.T - theirs, axis=1), yaws])


def surveyed(seed):
    course = random_track(np.random.default_rng(seed), 1)
    with tempfile.TemporaryDirectory() as scratch:
        bag = Path(scratch) / "lap"
        start, result = lap(bag, replace(load_setup("racer", "racer", ""), course=course), seed)
        if not result.finished:
            return f"the pilot {result}", None
        sizes = "--opening", course.gate_size.opening, "--start-height", course.start.position[2]
        survey = command("map", bag, *sizes, "--out", Path(scratch) / "course.yaml")
    found = survey["course"]["gates"] if survey else []
    if len(found) != len(course.gates):
        return f"{len(found)} of {len(course.gates)} gates; {survey and survey['warnings']}", None
    missed = errors(found, course.gates, start)
    return "{} gates, at worst {:.2f} m; laid over it, {:.2f} m and {:.1f}°".format(
        len(found), *missed.max(axis=0)
    ), missed


def main(tracks, seed, jobs):
    with ProcessPoolExecutor(jobs) as pool:
        whole = []
        for track, (text, missed) in enumerate(pool.map(surveyed, range(seed, seed + tracks)), start=seed):
            print(f"{track}: {text}", flush=True)
            whole += [missed] * (missed is not None)
    gates = np.vstack(whole)
    print(f"{len(whole)} of {tracks} have every gate and no other; medians {np.median(gates, axis=0).round(3)}")
    good = np.count_nonzero((gates[:, 1] < 0.1) & (gates[:, 2] < 3))
    print(f"{good} of their {len(gates)} gates are within 0.1 m and 3°")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tracks", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    main(**vars(parser.parse_args()))
