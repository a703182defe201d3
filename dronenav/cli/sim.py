"""Fly a course in the simulator, from cameras and IMU alone. The same seed gives the same flight.

dronenav sim split-s --record flight
dronenav sim split-s --seed 1000 --runs 10 --fail right-camera@8
dronenav sim forest --speed 10 --runs 1000 --cluster tcp://scheduler:8786
"""

import argparse
import time
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import median

from tqdm import tqdm

from dronenav.assembly import Setup, load_setup
from dronenav.cli.common import add_stack_options, learning, recorder, report, whole_number
from dronenav.core.course import load_course
from dronenav.core.errors import InputError
from dronenav.core.files import new_output
from dronenav.core.messages import SECOND
from dronenav.core.vehicle import load_vehicle
from dronenav.graph import SENSOR_TOPICS
from dronenav.recording.failures import Failures
from dronenav.ros.rehearsal import simulated_rig
from dronenav.sim.autopilot import AUTOPILOTS
from dronenav.sim.campaign import on_a_cluster, on_every_core
from dronenav.sim.flight import Flight
from dronenav.sim.referee import Result
from dronenav.sim.simulator import START_TIME, with_trees_drawn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("course", metavar="COURSE", help="split-s, forest, room, or a course file")
    parser.add_argument("--calibration", default="racer", metavar="F", help="a Kalibr file of the rig to render")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="of the first run (default: 0)")
    parser.add_argument("--runs", type=whole_number(1), default=1, metavar="N", help="each takes the next seed")
    parser.add_argument("--record", type=Path, metavar="BAG", help="write every topic to a new bag")
    parser.add_argument("--speed", type=float, metavar="M_PER_S", help="the limit (default: the policy's, else 1)")
    parser.add_argument("--autopilot", choices=AUTOPILOTS, default="", help="fly through the link and a simulated one")
    parser.add_argument(
        "--actual", metavar="F", help="the vehicle that really flies, while the stack believes --vehicle"
    )
    parser.add_argument("--actual-course", metavar="F", help="the one that really stands, while the stack has COURSE")
    parser.add_argument("--policy", metavar="F", help="from 'train race' (default: the shipped one that fits)")
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler to fly the runs on (default: every core)"
    )
    add_stack_options(parser)


def run(arguments: argparse.Namespace) -> int:
    calibration = simulated_rig(arguments.calibration, arguments.autopilot)
    setup = load_setup(calibration, arguments.vehicle, arguments.course, arguments.parameters)
    if arguments.actual:
        setup = replace(setup, actual=load_vehicle(arguments.actual))
    if arguments.actual_course:
        setup = replace(setup, actual_course=load_course(arguments.actual_course))
    if arguments.policy:
        setup = setup.preferring("controller", model=arguments.policy)
    if arguments.speed is not None:
        if not arguments.speed > 0:
            raise InputError("--speed must be more than 0")
        setup = setup.preferring("controller", speed=arguments.speed)
    if arguments.record and arguments.runs > 1:
        raise InputError("--record holds one flight, so it cannot be used with --runs")
    if arguments.cluster and (arguments.record or arguments.learned):
        raise InputError("--record and --learned write to this computer, so they cannot be used with --cluster")
    Failures(arguments.fail).check(SENSOR_TOPICS)
    fly = partial(
        _fly,
        setup,
        arguments.fail,
        arguments.autopilot,
        arguments.record and new_output(arguments.record),
        arguments.learned,
    )
    seeds = range(arguments.seed, arguments.seed + arguments.runs)
    if arguments.cluster:
        flights = on_a_cluster(arguments.cluster, fly, seeds)
    else:  # What one run learns, the next starts from.
        flights = map(fly, seeds) if len(seeds) == 1 or arguments.learned else on_every_core(fly, seeds)

    runs, flown, started = [], 0.0, time.perf_counter()
    with tqdm(flights, total=len(seeds), unit=" flights", leave=False, disable=None if len(seeds) > 1 else True) as bar:
        for (result, seconds), seed in zip(bar, seeds, strict=True):
            runs.append({"seed": seed, **asdict(result)})
            flown += seconds
            if not arguments.json:
                bar.write(f"seed {seed}: {result}")
    times = [run["race_s"] for run in runs if run["finished"]]
    pace = round(flown / (time.perf_counter() - started), 2)
    summary = {"runs": runs, "finished": len(times), "median_race_s": median(times) if times else None}
    text = f"{len(times)} of {len(runs)} finished" + (f", in a median of {median(times):.2f} s" if times else "")
    report(arguments, summary | {"real_time_factor": pace}, f"{text}; simulated at {pace} times real time")
    return 0 if len(times) == len(runs) else 1


def _fly(
    setup: Setup, fail: list[str], autopilot: str, bag: Path | None, learned: Path | None, seed: int
) -> tuple[Result, float]:
    """Also gives the simulated seconds."""
    with (
        recorder(bag, replace(setup, course=with_trees_drawn(setup.course, seed))) as listener,
        closing(Flight(setup, seed, Failures(fail), listener, autopilot)) as flight,
        learning(learned, flight.runner),
    ):
        return flight.fly(), (flight.simulator.now - START_TIME) / SECOND
