"""The fault campaign: every single fault, through every simulated autopilot, from one kind of flight.

python benchmarks/faults.py hover
python benchmarks/faults.py cruise --autopilot px4 --only imu
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count, cycle, product

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np

from dronenav.assembly import load_setup
from dronenav.core.course import Course, Place
from dronenav.core.messages import FlightState
from dronenav.sim.autopilot import AUTOPILOTS
from dronenav.sim.faults import FAULTS, BreakableFlight, Outcome

START = Place((0.0, 0.0, 0.2), 0.0)
CRUISE_SPEED = 3.0


def under_way(regime: str, autopilot: str, seed: int) -> BreakableFlight:
    setup = load_setup(f"racer-{autopilot}", "racer", "split-s").preferring("controller", speed=CRUISE_SPEED + 0.3)
    if regime != "race":
        setup = replace(setup, course=Course(START, goal=(17.0, 0.0, 1.4) if regime == "cruise" else None))
    flight = BreakableFlight(setup, seed, autopilot)
    if regime == "hover":
        reached = flight.fly_until(lambda: flight.status.state is FlightState.HOLDING and flight.speed < 0.2)
    elif regime == "cruise":
        reached = flight.fly_until(lambda: flight.speed > CRUISE_SPEED)
    else:  # At any point of the first flying lap.
        reached = flight.fly_until(lambda: flight.simulator.referee.result.gates_passed)
        flight.fly_for(np.random.default_rng(seed).uniform(0, 5.4))
    if not reached:
        print(f"seed {seed} never got under way: {flight.status.reason}")
    return flight


def trial(regime: str, autopilot: str, fault: str, seed: int, reaction_time: float) -> Outcome:
    with closing(under_way(regime, autopilot, seed)) as flight:
        flight.autopilot.reaction_time = reaction_time
        return flight.suffer(fault)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("regime", choices=["hover", "cruise", "race"])
    parser.add_argument("--autopilot", choices=[*AUTOPILOTS, "all", "in-turn"], default="all")
    parser.add_argument("--only", nargs="+", default=[""], help="faults whose names hold any of these")
    parser.add_argument("--seed", type=int, default=1000, help="of the first trial; each takes the next")
    parser.add_argument("--no-pilot", action="store_true", help="nobody takes the sticks after a hand-back")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()

    faults = [fault for fault in FAULTS if any(word in fault for word in arguments.only)]
    if arguments.autopilot == "in-turn":
        cases = list(zip(faults, cycle(AUTOPILOTS)))
    else:
        cases = list(product(faults, AUTOPILOTS if arguments.autopilot == "all" else [arguments.autopilot]))
    reaction_time = math.inf if arguments.no_pilot else 1.0
    survived = by_pilot = bad_commands = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        trials = [
            pool.submit(trial, arguments.regime, autopilot, fault, seed, reaction_time)
            for (fault, autopilot), seed in zip(cases, count(arguments.seed))
        ]
        for (fault, autopilot), running in zip(cases, trials, strict=True):
            outcome = running.result()
            reaction = "" if outcome.reaction_s is None else f"{1000 * outcome.reaction_s:.0f} ms"
            ending = outcome.ending + ", by the pilot" * outcome.needed_pilot
            print(f"{fault:26} {autopilot:11} {reaction:>8}  {ending}", flush=True)
            survived += outcome.survived
            by_pilot += outcome.survived and outcome.needed_pilot
            bad_commands += outcome.bad_commands
    print(f"{survived} of {len(cases)} survived, {by_pilot} of them by the pilot; {bad_commands} bad commands")


if __name__ == "__main__":
    main()
