"""Whole races from the pad, with the estimator's errors but no images: a quick measure of a policy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dronenav.control.observation import INPUTS, PERIOD
from dronenav.core.network import Network
from dronenav.geometry.arrays import Array
from dronenav.sim.referee import FIRST_MOTION, SPOOL_UP
from dronenav.training.race.environment import Entry, RaceEnvironment

RACES = 1000


class Trial(NamedTuple):
    finished: float
    """The share of the races."""
    median_race_s: float | None

    @property
    def merit(self) -> float:
        """Each race in a hundred that is lost weighs as much as 1% of the time."""
        return self.finished / self.median_race_s if self.median_race_s else 0.0


def run_trial(policy: Network, entries: Sequence[Entry], camera_axis: Array, rng: np.random.Generator) -> Trial:
    environment = RaceEnvironment(entries, camera_axis, margin=0.0, count=RACES, rng=rng)
    goals = np.array([entry.course.passages for entry in entries])
    clocks, times = np.full(RACES, SPOOL_UP - PERIOD), []
    while len(racers := environment.racers):
        _, _, crashed = environment.fly(policy(environment.observe()[:, :INPUTS])[0])
        clocks += PERIOD * (np.linalg.norm(racers["quadrotor"]["position"] - racers["pad"], axis=1) > FIRST_MOTION)
        finished = ~crashed & (racers["passages"] == goals[racers["race"]])
        if (over := finished | crashed).any():
            times += clocks[finished].tolist()
            environment.racers, clocks = racers[~over], clocks[~over]
    return Trial(len(times) / RACES, round(float(np.median(times)), 3) if times else None)
