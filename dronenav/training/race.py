"""`dronenav train race`: a policy for one course and one vehicle."""

from pathlib import Path

import torch
from tqdm import trange

from dronenav.control.observation import PERIOD
from dronenav.control.racer import trained_for
from dronenav.core.course import Course
from dronenav.core.rig import Rig
from dronenav.core.vehicle import Vehicle
from dronenav.training.export import export
from dronenav.training.loop import seeded
from dronenav.training.ppo import Ppo
from dronenav.training.race_environment import RaceEnvironment

STEPS = 3000
_RACERS = 1024
_STEPS_PER_REPORT = 50


def train_race(
    out: Path, course: Course, vehicle: Vehicle, rig: Rig, seed: int, steps: int = STEPS
) -> dict[str, float]:
    """Gives the pace and the crash rate of the last rollouts, which still carry exploration noise."""
    environment = RaceEnvironment(course, vehicle, rig, _RACERS, seeded(seed))
    ppo = Ppo(environment)
    for step in (bar := trange(steps, desc="training", mininterval=1)):
        if step % _STEPS_PER_REPORT == 0:
            environment.steps = environment.passages = environment.crashes = 0
        ppo.improve(step / steps)
        laps = max(environment.passages, 1) / len(course.gates)
        quality = {"lap_s": environment.steps * PERIOD / laps, "crashes_per_lap": environment.crashes / laps}
        bar.set_postfix(quality, refresh=False)
    example = {"observation": torch.zeros(1, environment.actor_inputs)}
    export(ppo.actor, example, ["action"], out, {"kind": "race", **trained_for(course, vehicle)})
    return quality
