"""`dronenav train gates`: from synthetic images alone, or from the shipped model and the user's photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.gates.finder import find_gates
from dronenav.gates.labels import read_labelled_photos
from dronenav.gates.scoring import score
from dronenav.training.gates.close_up_lessons import CloseUpLessons
from dronenav.training.gates.corner_lessons import corner_loss
from dronenav.training.gates.examples import Example, example_of, example_of_photo, inside
from dronenav.training.gates.networks import GateNetworks
from dronenav.training.gates.paintings import paintings
from dronenav.training.gates.variations import variations
from dronenav.training.loop import minimise, seeded
from dronenav.training.scenes import random_views

STEPS, STEPS_WITH_PHOTOS = 10_000, 2000
_CLOSE_UP_STEPS_PER_STEP = 1.6
_RENDERED_SHARE = 0.33


def train_gates(out: Path, seed: int, steps: int | None = None, photos: Path | None = None) -> dict[str, float]:
    """Gives the recall and the precision on fresh synthetic images, or on the photos that it learned from."""
    rng = seeded(seed)
    if photos:
        tests = [example_of_photo(*photo) for photo in read_labelled_photos(photos)]
        steps, networks = steps or STEPS_WITH_PHOTOS, GateNetworks.load(MODELS / "gates.onnx")
        # The synthetic ones keep it from forgetting what the photos happen not to show.
        _teach(networks, [*variations(tests, 2 * steps, rng), *_synthetic(steps, rng)], steps, 4e-4, rng)
    else:
        steps, networks = steps or STEPS, GateNetworks()
        _teach(networks, _synthetic(2 * steps + 20, rng), steps, 4e-3, rng)
        tests = _synthetic(min(steps, 600), rng)
    networks.save(out)
    network = Network(out, "gates")
    in_view = [one.gates[inside(one.image, one.gates).sum(axis=1) >= 3] for one in tests]
    return score(zip((find_gates(network, one.image).corners for one in tests), in_view, strict=True), any_roll=True)


def _synthetic(count: int, rng: np.random.Generator) -> list[Example]:
    rendered = round(count * _RENDERED_SHARE)
    return [*paintings(count - rendered, rng), *map(example_of, random_views(rendered, 640, 480, np.pi, rng))]


def _teach(
    networks: GateNetworks, examples: Sequence[Example], steps: int, learning_rate: float, rng: np.random.Generator
) -> None:
    minimise(networks.corners, lambda: corner_loss(networks.corners, examples, rng), steps, learning_rate)
    lessons, steps = CloseUpLessons(examples, networks.corners), round(steps * _CLOSE_UP_STEPS_PER_STEP)
    minimise(networks.close_up, lambda: lessons.loss(networks.close_up, rng), steps, 0.75 * learning_rate)
