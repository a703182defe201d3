"""Many images from a few photos: other viewpoints and light, and their gates cut out and set before each other."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from dronenav.gates.close_up import transformed
from dronenav.gates.quads import openings
from dronenav.geometry.arrays import Array
from dronenav.training.gates.brush import UNIT_SQUARE, fill, log_uniform
from dronenav.training.gates.examples import Example, inside, values_at
from dronenav.training.gates.paintings import photographed

_MIN_CUT_OUT = 60.0  # Pixels of opening.
_OUTER = 1.4  # The labels do not say how wide a frame is, so about this much is cut out.


def variations(photos: Sequence[Example], count: int, rng: np.random.Generator) -> Iterator[Example]:
    cut_outs = [
        (photo.image, gate)
        for photo in photos
        for gate in photo.gates[np.argsort(openings(photo.gates))[-1:]]
        if openings(gate) > _MIN_CUT_OUT and inside(photo.image, _rim(gate, _OUTER)).all()
    ]
    for index in range(count):
        example = _from_elsewhere(photos[index % len(photos)], rng)
        for _ in range(rng.integers(3) if cut_outs else 0):
            example = _with_gate(example, *cut_outs[rng.integers(len(cut_outs))], rng)
        image = photographed(example.image, rng) if rng.random() < 0.4 else example.image
        yield Example(image, example.gates, example.visible)


def _from_elsewhere(photo: Example, rng: np.random.Generator) -> Example:
    size = np.array(photo.image.shape[::-1])
    frame = size / 2 * (1 + UNIT_SQUARE)
    moved = size / 2 * (1 + UNIT_SQUARE * log_uniform(rng, 0.75, 1.5) + rng.normal(0, 0.12, 2))
    warp = _homography(frame, moved + size * rng.normal(0, 0.04, (4, 2)))
    image = cv2.warpPerspective(photo.image, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    gates = transformed(warp, photo.gates)
    return Example(image, gates, photo.visible & inside(image, gates))


def _with_gate(example: Example, source: Array, gate: Array, rng: np.random.Generator) -> Example:
    """Mostly with one of its posts across a gate that is there."""
    size = np.array(example.image.shape[::-1])
    centre, opening = rng.uniform(0.1, 0.9, 2) * size, size.min() * log_uniform(rng, 0.08, 0.4)
    if len(example.gates) and rng.random() < 0.6:
        behind = example.gates[rng.integers(len(example.gates))]
        opening = min(openings(behind) * rng.uniform(1.4, 3), size.min() * 0.7)
        centre = behind.mean(axis=0) + opening * np.array([rng.uniform(-0.8, 0.8), rng.normal(0, 0.1)])
    placed = centre + opening / 2 * (UNIT_SQUARE * [rng.uniform(0.6, 1.05), 1] + rng.normal(0, 0.06, (4, 2)))
    softened = cv2.GaussianBlur(source, (0, 0), max(0.4 * openings(gate) / opening, 0.3))
    pasted = cv2.warpPerspective(softened, _homography(gate, placed), size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    cover = np.zeros_like(pasted)
    fill(cover, _rim(placed, _OUTER * rng.uniform(0.95, 1.03)), 255)
    fill(cover, _rim(placed, rng.uniform(0.9, 0.99)), 0)
    share = cover * np.float32(1 / 255)
    image = cv2.blendLinear(pasted, example.image, share, 1 - share)
    visible = np.vstack([example.visible & (values_at(cover, example.gates) < 128), inside(image, placed)])
    return Example(image, np.concatenate([example.gates, [placed]]), visible)


def _rim(gate: Array, scale: float) -> Array:
    return transformed(_homography(UNIT_SQUARE, gate), scale * UNIT_SQUARE)


def _homography(source: Array, target: Array) -> Array:
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
