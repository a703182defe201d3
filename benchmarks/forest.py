"""Success against speed in forests from seed 1000, for two cameras and for one, beside a blind straight flight.

python benchmarks/forest.py speeds --runs 100 --plot forest.png
python benchmarks/forest.py one-camera     at 5 m/s, also with learning off and with the deviation ignored
python benchmarks/forest.py worlds         at 3 m/s, in kinds of world that the policy was not trained on
python benchmarks/forest.py stops          facing a wall, a dead end or darkness, where it must come to rest
python benchmarks/forest.py ordinary       at 5 m/s, with the ordinary drone and its D435i
python benchmarks/forest.py step           the policy's time

With one camera, the left and the right fail in turn, in mid-forest.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from flights import fly
from matplotlib.figure import Figure

from dronenav.assembly import load_setup
from dronenav.core.messages import Image
from dronenav.graph import GROUND_TRUTH, IMAGE_TOPICS
from dronenav.recording.failures import Failures
from dronenav.sim.flight import Flight
from dronenav.sim.obstacles import bodies_of, clearance, obstacles_of
from dronenav.sim.sensors import IMU_HZ

MID_FOREST = 25.0
WALL = tuple((40.0, y, 1.0) for y in np.arange(-24.0, 24.0))
BARRIERS = {
    "a wall": WALL,
    "a dead end": (*WALL[19:30], *((x, y, 1.0) for x in np.arange(-8.0, 40.0, 1.5) for y in (-5.0, 5.0))),
    "darkness": WALL,
}


class OneCameraFlight(Flight):
    def __init__(self, setup, seed, *arguments):
        super().__init__(setup, seed, *arguments)
        self._dies, self._dead = list(IMAGE_TOPICS.values())[seed % 2], False

    def _sensed(self):
        self._dead |= self.simulator.truth.pose.position[0] > MID_FOREST
        return (sensed for sensed in super()._sensed() if not (self._dead and sensed[0] == self._dies))


class CarelessFlight(OneCameraFlight):
    """The controller is told that every deviation is zero."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        navigator = self.runner.stages["controller"]._navigator
        see = navigator.see
        navigator.see = lambda depth, stddev: see(depth, replace(stddev, metres=np.zeros_like(stddev.metres)))


class DarkFlight(Flight):
    """From mid-forest the light fades over a second, to what the sensor's noise all but drowns."""

    _faded = 0.0

    def _sensed(self):
        self._faded = min(self._faded + (self.simulator.truth.pose.position[0] > MID_FOREST) / IMU_HZ, 0.99)
        for topic, message in super()._sensed():
            if isinstance(message, Image) and self._faded:
                noise = np.random.default_rng(message.stamp).normal(8, 2, message.pixels.shape)
                message = replace(
                    message, pixels=((1 - self._faded) * message.pixels + self._faded * noise).astype(np.uint8)
                )
            yield topic, message


def stop(seed, speed, obstacle, flight_class):
    """How it is flying when the referee gives up."""
    setup = load_setup("racer", "racer", "forest").preferring("controller", speed=speed)
    course = replace(setup.course, forest=None, trees=BARRIERS[obstacle])
    result, heard = fly(replace(setup, course=course), seed, [GROUND_TRUTH], flight_class=flight_class)
    if not result.failure.startswith("stopped"):
        return result.failure or "got through"
    return "at rest" if np.linalg.norm(heard[GROUND_TRUTH][-1].velocity) < 0.5 else "moving"


def trial(seed, speed, kind="trunks", flight_class=Flight, learn=True, drone=("racer", "racer")):
    setup = load_setup(*drone, "forest").preferring("controller", speed=speed).preferring("mono_depth", learn=learn)
    course = replace(setup.course, forest=replace(setup.course.forest, kind=kind))
    result, _ = fly(replace(setup, course=course), seed, flight_class=flight_class)
    return (
        "crossed"
        if result.finished
        else " ".join(result.failure.replace(",", "").split()[: 1 if "stopped" in result.failure else 3])
    )


def step_times(seed):
    """Milliseconds of CPU for each choice of the policy in one flight."""
    setup = load_setup("racer", "racer", "forest").preferring("controller", speed=10.0)
    flight, times = Flight(setup, seed, Failures(), lambda *_: None), []
    avoider = flight.runner.stages["controller"]._navigator._avoider
    choose = avoider.choose

    def timed(*arguments):
        started, choice = time.thread_time(), choose(*arguments)
        times.append(1000 * (time.thread_time() - started))
        return choice

    avoider.choose = timed
    flight.fly()
    return times


def blind(runs):
    setup, line = load_setup("racer", "racer", "forest"), np.linspace([0, 0, 2], [55, 0, 2], 1000)
    forests = (bodies_of(obstacles_of(setup.course, np.random.default_rng(1000 + run))) for run in range(runs))
    return np.mean([min(clearance(bodies, point, 0.0) for point in line) > setup.vehicle.radius for bodies in forests])


def main(experiment, runs, seed, speeds, plot, jobs):
    with ProcessPoolExecutor(jobs) as pool:

        def measure(label, speed, trial=trial, **options):
            flights = [pool.submit(trial, seed + run, speed, **options) for run in range(runs)]
            endings = Counter(flight.result() for flight in flights)
            print(f"{label}, {speed:g} m/s: {dict(endings.most_common())}", flush=True)
            return 100 * endings["crossed"] / runs

        if experiment == "worlds":
            for kind in ("branches", "doorways", "poles", "moving"):
                measure(kind, 3.0, kind=kind)
        elif experiment == "stops":
            for obstacle, speed in product(BARRIERS, (5.0, 10.0)):
                for flight_class in [DarkFlight] if obstacle == "darkness" else [Flight, OneCameraFlight]:
                    measure(
                        f"{obstacle}, {flight_class.__name__}",
                        speed,
                        stop,
                        obstacle=obstacle,
                        flight_class=flight_class,
                    )
        elif experiment == "step":
            median, slowest = np.quantile(step_times(seed), [0.5, 0.99])
            print(f"a step takes a median of {median:.2f} ms, and 99% take {slowest:.2f}")
        elif experiment == "ordinary":
            measure("the ordinary drone", 5.0, drone=("d435i", "ordinary"))
        elif experiment == "one-camera":
            measure("one camera", 5.0, flight_class=OneCameraFlight)
            measure("one camera, learning off", 5.0, flight_class=OneCameraFlight, learn=False)
            measure("one camera, deviation ignored", 5.0, flight_class=CarelessFlight)
        else:
            curves = {"two cameras": [measure("two cameras", speed) for speed in speeds]}
            print(f"blind and straight: {(chance := blind(1000)):.0%}")
            if plot:
                curves["one camera"] = [measure("one camera", speed, flight_class=OneCameraFlight) for speed in speeds]
                draw(speeds, curves | {"blind and straight": [100 * chance] * len(speeds)}, plot)


def draw(speeds, curves, path):
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for label, successes in curves.items():
        axes.plot(speeds, successes, "o-", label=f"{label} (simulated)")
    axes.plot(10, 60, "k*", markersize=12, label="Loquercio et al., as reported")
    axes.set(xlabel="commanded speed (m/s)", ylabel="crossed (%)", ylim=(-3, 103))
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", choices=["speeds", "one-camera", "worlds", "stops", "ordinary", "step"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--speeds", type=float, nargs="+", default=[3, 5, 7, 10, 12, 15])
    parser.add_argument("--plot", metavar="PNG", help="also fly each speed on one camera, and draw the curves")
    parser.add_argument("--jobs", type=int, default=2)
    main(**vars(parser.parse_args()))
