"""The policy for any course, on generated tracks from seed 1000, which it was not trained on.

python benchmarks/tracks.py FOLDER [--tracks 20] [--runs 3] [--tangled] [--vehicle ordinary --calibration d435i]

It writes each course into FOLDER. Where `NAME.json` lies beside `NAME.yaml` and has the shortest race that physics
allows as `race_s`, it also gives the race's time against that limit.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from flights import fly

from dronenav.assembly import load_setup
from dronenav.core.files import make_folder_for, write_yaml
from dronenav.sim.tracks import random_track


def race(path, seed, calibration, vehicle):
    return fly(load_setup(calibration, vehicle, str(path)), seed)[0]


def main(folder, tracks, runs, seed, tangled, jobs, **drone):
    paths, finished, ratios = [folder / f"{seed + track}.yaml" for track in range(tracks)], 0, []
    for path in paths:
        write_yaml(make_folder_for(path), random_track(np.random.default_rng(int(path.stem)), 1, tangled))
    with ProcessPoolExecutor(jobs) as pool:
        races = [
            [pool.submit(race, path, int(path.stem) + tracks * run, **drone) for run in range(runs)] for path in paths
        ]
        for path, running in zip(paths, races, strict=True):
            results, limit = [one.result() for one in running], path.with_suffix(".json")
            times = [result.race_s for result in results if result.finished]
            finished += len(times)
            ratios += [time / json.loads(limit.read_text())["race_s"] for time in times if limit.exists()]
            print(path.name, *(result.race_s or result.failure for result in results), sep="  ", flush=True)
    print(
        f"{finished} of {tracks * runs} finished"
        + (f", in a median of {np.median(ratios):.3f} times the limit" if ratios else "")
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tracks", type=int, default=20)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--tangled", action="store_true", help="gates in any order, not round the room")
    parser.add_argument("--vehicle", default="racer")
    parser.add_argument("--calibration", default="racer")
    parser.add_argument("--jobs", type=int, default=2)
    main(**vars(parser.parse_args()))
