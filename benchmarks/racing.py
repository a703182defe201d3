"""Races on Split-S from seed 1000, with the error of the estimate, and with what can go wrong for the estimator.

python benchmarks/racing.py [--runs 100] [--trouble misplaced-gates|no-vio|left-camera|right-camera]

Misplaced gates each stand 0.2 m from the map, in any direction. The other troubles begin 5 s after the launch.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np
from flights import fly

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND
from dronenav.graph import GROUND_TRUTH
from dronenav.sim.flight import Flight
from dronenav.sim.simulator import START_TIME, Simulator

TROUBLE_AT = 7


class MisplacedGates(Flight):
    def __init__(self, setup, seed, *arguments):
        super().__init__(setup, seed, *arguments)
        shifts = np.random.default_rng(seed).normal(size=(len(setup.course.gates), 3))
        shifts *= 0.2 / np.linalg.norm(shifts, axis=1, keepdims=True)
        gates = (
            replace(gate, position=tuple(gate.position + shift))
            for gate, shift in zip(setup.course.gates, shifts, strict=True)
        )
        self.simulator = Simulator(replace(setup, course=replace(setup.course, gates=tuple(gates))), seed)


class NoVio(Flight):
    def step(self):
        if self.simulator.now == START_TIME + TROUBLE_AT * SECOND:
            self.runner.stages["vio"].on_frame = lambda _: ()
        super().step()


def race(seed, trouble):
    """The result, and for each pose at speed its error and how far ahead the nearest gate's plane is."""
    setup = load_setup("racer", "racer", "split-s")
    flight_class = {"misplaced-gates": MisplacedGates, "no-vio": NoVio}.get(trouble, Flight)
    failures = [f"{trouble}@{TROUBLE_AT}"] * trouble.endswith("camera")
    result, heard = fly(setup, seed, ("odometry", GROUND_TRUTH), failures, flight_class)
    truth, rows = {one.stamp: one for one in heard[GROUND_TRUTH]}, []
    gate_frames = [gate.pose.inverse() for gate in setup.course.gates]
    for estimate in heard["odometry"][::4]:
        if np.linalg.norm((true := truth[estimate.stamp]).velocity) > 3:
            frame = min(gate_frames, key=lambda frame: np.linalg.norm(frame.apply(true.pose.position)))
            offset = frame.apply(true.pose.position)
            error = frame.rotation @ (estimate.pose.position - true.pose.position)
            rows.append([*error, -2 < offset[0] < 0 and np.abs(offset[1:]).max() < 1.5])
    return result, np.reshape(rows, (-1, 4))


def main(runs, seed, trouble, jobs):
    with ProcessPoolExecutor(jobs) as pool:
        results, errors = [], []
        for index, (result, rows) in enumerate(pool.map(race, range(seed, seed + runs), [trouble] * runs)):
            print(f"seed {seed + index}: {result}", flush=True)
            results, errors = [*results, result], [*errors, rows]
    times, errors = [result.race_s for result in results if result.finished], np.vstack(errors)
    print(
        f"{len(times)} of {runs} finished, in a median of {np.median(times):.2f} s, from {min(times)} to {max(times)} s"
    )
    for label, rows in (("at speed", errors), ("in the 2 m before a gate", errors[errors[:, 3] > 0])):
        squares = np.square(rows[:, :3]).mean(axis=0)
        print(f"RMSE {label}: {squares.sum() ** 0.5:.3f} m; {squares[1:].sum() ** 0.5:.3f} m in the gate's plane")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--trouble", choices=["misplaced-gates", "no-vio", "left-camera", "right-camera"], default="")
    parser.add_argument("--jobs", type=int, default=2)
    main(**vars(parser.parse_args()))
