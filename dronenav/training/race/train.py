"""`dronenav train race`: the training's course of events."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import trange

from dronenav.control.observation import INPUTS, MIN_SPEED_LIMIT, NO_SPEED_LIMIT, PERIOD
from dronenav.control.racer import MIN_CLEARANCE, best_policy, layout_of, usual_speed, why_unfit
from dronenav.control.traits import ORDINARY, traits_of, view_of
from dronenav.core.course import Course
from dronenav.core.errors import InputError
from dronenav.core.network import Network, shipped_networks
from dronenav.core.residual import EstimatorError
from dronenav.core.rig import Rig, Side
from dronenav.core.vehicle import Vehicle
from dronenav.sim.tracks import random_track, random_vehicle, with_keep_outs
from dronenav.training.checkpoint import Checkpoint
from dronenav.training.export import export, load_weights
from dronenav.training.loop import seeded
from dronenav.training.ppo import ROLLOUT_STEPS, Learner, Schedule
from dronenav.training.race.environment import Entry, RaceEnvironment
from dronenav.training.race.trial import run_trial

STEPS, STEPS_FOR_ANY_COURSE = 1000, 7000
_RACERS_PER_THREAD, _THREADS = 512, 2
_TRACKS = 5000
_MARGIN, _MARGIN_FOR_ANY_COURSE = 0.065, 0.1
_ERROR_ON_ANY_COURSE = EstimatorError(position=0.045, velocity=0.06)
_FOR_ONE_COURSE = Schedule(noise=(0.35, 0.05), horizon=(60.0, 100.0), caution=0.2, critic_alone=15)
_FROM_NOTHING = Schedule()
_GOING_ON = Schedule(noise=(0.25, 0.06), horizon=(100.0, 130.0), caution=3.0, critic_alone=60)
_VEHICLE_TOLERANCE = 0.03
_RIG_TOLERANCE, _RIG_TOLERANCE_ON_ANY_COURSE = (10.0, 0.85), (25.0, 0.65)  # Degrees of tilt, and a share of the field.


def train_race(
    out: Path,
    course: Course | None,
    vehicle: Vehicle,
    rig: Rig,
    seed: int,
    steps: int | None = None,
    start: Path | None = None,
) -> dict[str, Any]:
    """With no course it trains for any. A policy at `out` stays unless the new one beats it on the same races."""
    rng, steps = seeded(seed), steps or (STEPS if course else STEPS_FOR_ANY_COURSE)
    incumbent = _incumbent(out, course, vehicle, rig)
    checkpoint = Checkpoint(out, repr((course, vehicle, seed, steps, start)))
    camera_axis = rig.base_from_camera(Side.LEFT).rotation[:, 2].copy()

    def entries(tracks: int, varied: bool) -> list[Entry]:
        if course:
            return [Entry(course, vehicle, NO_SPEED_LIMIT)]
        return [_random_entry(vehicle, varied, rng) for _ in range(tracks)]

    margin, tracks = _MARGIN if course else _MARGIN_FOR_ANY_COURSE, min(_TRACKS, 2 * steps)
    environments = [
        RaceEnvironment(entries(tracks, True), camera_axis, margin, _RACERS_PER_THREAD, child)
        for child in map(np.random.default_rng, rng.integers(1 << 62, size=_THREADS))
    ]
    general = [policy for policy in shipped_networks("race") if not policy.facts["course"]]
    start = start or (best_policy(general, course, vehicle, rig, 0.0).path if course else None)
    schedule = _FOR_ONE_COURSE if course else _GOING_ON if start else _FROM_NOTHING
    learner = Learner(INPUTS, RaceEnvironment.privileged_inputs, schedule)
    if start:
        load_weights(learner.actor, Network(start, "race").path)
    pace = _practise(learner, environments, steps, checkpoint)

    draft = out.with_name(out.name + ".draft")
    example, batch = {"observation": torch.zeros(1, INPUTS)}, {name: {0: "races"} for name in ("observation", "action")}
    export(learner.actor, example, ["action"], draft, _facts(course, vehicle, rig), batch)
    fresh = entries(min(steps, 200), False)
    trials = [
        run_trial(policy, fresh, camera_axis, np.random.default_rng([seed, 2]))
        for policy in (Network(draft, "race"), incumbent)
        if policy
    ]
    better = trials[0].merit >= trials[-1].merit
    if better:
        draft.replace(out)
    draft.unlink(missing_ok=True)
    checkpoint.path.unlink(missing_ok=True)
    earlier = {f"earlier_{key}": value for trial in trials[1:] for key, value in trial._asdict().items()}
    return {**trials[0]._asdict(), **earlier, "steps_per_s": pace, "written": better}


def _practise(learner: Learner, environments: list[RaceEnvironment], steps: int, checkpoint: Checkpoint) -> int:
    """Gives the environment's steps a second."""
    if state := checkpoint.load():
        learner.restore(state)
    first, tally = learner.steps, np.zeros(3)
    with (
        ThreadPoolExecutor(_THREADS) as threads,
        trange(first, steps, initial=first, total=steps, mininterval=1) as bar,
    ):
        for step in bar:
            learner.improve(environments, step / steps, threads)
            tally = 0.95 * tally + sum(environment.take_tally() for environment in environments)
            flown, _, crashes = tally / max(tally[1], 1)
            bar.set_description(f"{flown * PERIOD:.3f} s and {crashes:.4f} crashes a gate", refresh=False)
            if checkpoint.due:
                checkpoint.save(learner.state())
        seconds = max(bar.format_dict["elapsed"], 1e-3)
    return round((steps - first) * ROLLOUT_STEPS * _RACERS_PER_THREAD * _THREADS / seconds)


def _incumbent(out: Path, course: Course | None, vehicle: Vehicle, rig: Rig) -> Network | None:
    if not out.exists():
        return None
    policy = Network(out, "race")
    if policy.facts["course"] != (course and layout_of(course)) or why_unfit(
        policy.facts, course or Course(), vehicle, rig, 0.0
    ):
        raise InputError(f"{out}: holds a policy for another course, vehicle or rig, and is never overwritten")
    return policy


def _random_entry(like: Vehicle, varied: bool, rng: np.random.Generator) -> Entry:
    course, vehicle, speed_limit = random_track(rng, tangled=varied and rng.random() < 0.15), like, usual_speed(like)
    if varied:
        course = replace(course, bounds=None) if rng.random() < 0.6 else course
        course = with_keep_outs(course, rng) if rng.random() < 0.1 else course
        vehicle = random_vehicle(like, rng) if rng.random() < 0.25 else like
        speed_limit = MIN_SPEED_LIMIT * 10 ** rng.random() if rng.random() < 0.2 else usual_speed(vehicle)
    radius = min(vehicle.radius, course.gate_size.opening / 2 - MIN_CLEARANCE)
    return Entry(course, replace(vehicle, radius=radius, estimator_error=_ERROR_ON_ANY_COURSE), speed_limit)


def _facts(course: Course | None, vehicle: Vehicle, rig: Rig) -> dict[str, Any]:
    around = np.array([1 - _VEHICLE_TOLERANCE, 1 + _VEHICLE_TOLERANCE])
    vehicles = {name: (value * around).tolist() for name, value in traits_of(vehicle).items()} if course else ORDINARY
    (tilt, field), (turn, narrowing) = view_of(rig).values(), _RIG_TOLERANCE if course else _RIG_TOLERANCE_ON_ANY_COURSE
    rigs = {"tilt": [round(tilt - turn), round(tilt + turn)], "field": [round(narrowing * field), 180]}
    return {
        "kind": "race",
        "course": course and layout_of(course),
        "vehicles": vehicles,
        "rigs": rigs,
        "thrust": round(vehicle.max_thrust, 2),
    }
