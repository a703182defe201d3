"""`dronenav train depth`: the training's course of events."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from dronenav.core.errors import InputError
from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.depth.ensemble import Ensemble
from dronenav.training.depth.examples import Example, recorded, rendered
from dronenav.training.depth.losses import Photometric, Taught
from dronenav.training.depth.networks import MEMBERS, Member, load_members, save_members
from dronenav.training.loop import minimise, seeded

STEPS, STEPS_WITH_BAGS = 1000, 200
_VIEWS_PER_STEP = 8
_MIN_FRAMES = 10


def train_depth(
    out: Path, seed: int, steps: int | None = None, bags: Sequence[Path] = (), calibration: str | None = None
) -> dict[str, float]:
    """`steps` are for each member. Gives their mean quality alone, on frames that none has learned from."""
    rng = seeded(seed)
    if bags:
        recordings = recorded(bags, calibration)
        tests = [one for frames in recordings for one in frames[len(frames) * 9 // 10 :] if one.log_depth is not None]
        lessons = lessons_in([frames[: len(frames) * 9 // 10] for frames in recordings])
        if len(lessons) < _MIN_FRAMES:
            raise InputError(f"{bags[0]}: too few frames have stereo, a depth camera, or the poses of a moving camera")
        adapt(lessons, out, steps or STEPS_WITH_BAGS)
    else:
        members, steps = [Member() for _ in range(MEMBERS)], steps or STEPS
        lessons, tests = Taught(list(rendered(_VIEWS_PER_STEP * steps, rng))), list(rendered(min(steps, 400), rng))
        _train(members, lessons, out, steps, learning_rate=5e-3)
    return {"frames": len(lessons)} | (score(out, tests) if tests else {})


def lessons_in(recordings: Sequence[Sequence[Example]]) -> Taught | Photometric:
    taught = Taught([one for frames in recordings for one in frames])
    return taught if len(taught) >= _MIN_FRAMES else Photometric(recordings)


def adapt(lessons: Taught | Photometric, out: Path, steps: int = STEPS_WITH_BAGS) -> None:
    _train(load_members(MODELS / "depth.onnx"), lessons, out, steps, learning_rate=6e-4)


def _train(members: list[Member], lessons: Taught | Photometric, out: Path, steps: int, learning_rate: float) -> None:
    for member in members:
        minimise(member, partial(lessons.loss, member), steps, learning_rate)
    save_members(members, out)


def score(model: Path, tests: Sequence[Example]) -> dict[str, float]:
    ensemble = Ensemble(Network(model, "depth"))
    predictions = [ensemble.predict(test.image, index % ensemble.members) for index, test in enumerate(tests)]
    errors = np.array([one.log_depth - test.log_depth for one, test in zip(predictions, tests, strict=True)])
    known, stddev = np.isfinite(errors), np.exp([one.log_stddev for one in predictions])
    covered = np.abs(errors[known]) < 2 * stddev[known]
    return {"abs_rel": float(np.abs(np.expm1(errors[known])).mean()), "within_two_stddev": float(covered.mean())}
