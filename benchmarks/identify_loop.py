"""Fly, identify, retrain: on a simulated vehicle that is far from the nominal racer that the stack believes in.

python benchmarks/identify_loop.py [--runs 10]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from flights import command

from dronenav.core.files import write_yaml
from dronenav.core.vehicle import Quirks, load_vehicle

QUIRKS = Quirks(quadratic_drag=(0.015, 0.015, 0.02), thrust_sag=0.15, ground_effect=0.25, mount_flex_deg=0.3)
COMMAND_DELAY = 0.04
LOGGED_RACES = 3


def main(runs, folder):
    actual, learned, policy = (folder / name for name in ("actual.yaml", "learned.yaml", "policy.onnx"))
    write_yaml(actual, replace(load_vehicle("racer"), quirks=QUIRKS, command_delay=COMMAND_DELAY))

    def race(label, *options):
        result = command("sim", "split-s", "--actual", actual, "--seed", 1000, "--runs", runs, *options)
        print(*(run["failure"] for run in result["runs"] if run["failure"]), sep="; ")
        print(f"{label}: {result['finished']} of {runs} finished, median {result['median_race_s']} s", flush=True)

    race("before")
    bags = []
    for seed in range(LOGGED_RACES):  # Flat out, since the residual holds only for speeds that it has seen.
        bag = folder / f"flight_{seed}"
        (run,) = command("sim", "split-s", "--actual", actual, "--seed", seed, "--record", bag)["runs"]
        bags += [bag] * (run["gates_passed"] > 3)
    print(command("identify", *bags, "--out", learned))
    print(command("train", "race", "--vehicle", learned, "--out", policy), flush=True)
    race("after", "--vehicle", learned, "--policy", policy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=10)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().runs, Path(scratch))
