"""The fronts of imagined gates: cloth or board, with panels, lettering, stripes, checks and strips of light."""

from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.geometry.arrays import Array
from dronenav.training.gates.brush import UNIT_SQUARE, fill, log_uniform, stroke, write

SIZE = 256


@dataclass(frozen=True)
class Front:
    greys: Array
    cover: Array
    """255 on the frame and 0 off it."""
    band: int
    """The frame's width in pixels."""

    @property
    def outer(self) -> float:
        """In openings."""
        return SIZE / (SIZE - 2 * self.band)


def random_front(rng: np.random.Generator) -> Front:
    share = rng.uniform(0.12, 0.3) if rng.random() < 0.8 else rng.uniform(0.06, 0.36)
    band = round(SIZE * share / (1 + 2 * share))
    cloth = rng.uniform(10, 110) if rng.random() < 0.6 else rng.uniform(60, 250)
    ink = rng.uniform(min(cloth + 90, 230), 255) if cloth < 140 else rng.uniform(0, cloth - 70)
    greys: Array = np.full((SIZE, SIZE), cloth, np.uint8)
    # Opposite sides are mostly printed alike, and so are the four corners.
    designs = rng.integers(1 << 30, size=5)
    sides = designs[[[0, 0, 0, 0], [0, 1, 0, 1], [0, 1, 0, 1], [0, 1, 2, 3]][rng.integers(4)]]
    for design in sides:
        _print_side(greys, band, cloth, ink, np.random.default_rng(design))
        greys = cv2.rotate(greys, cv2.ROTATE_90_CLOCKWISE)
    for flip in (0, 1, 0, 1):
        _print_corner(greys, band, ink, np.random.default_rng(designs[4]))
        greys = cv2.flip(greys, flip)
    for inset in (band - 1, 0, band / 2):
        if rng.random() < (0.25 if inset != band / 2 else 0.08):
            outline = (SIZE - 1) / 2 + UNIT_SQUARE * ((SIZE - 1) / 2 - inset)
            stroke(greys, outline, rng.uniform(0, 255), rng.uniform(1, 2 + band / 6), closed=True)
    return Front(greys, _cover(band, rng), band)


def _cover(band: int, rng: np.random.Generator) -> Array:
    """Some frames have their outer corners cut off."""
    rows, columns = np.abs(np.indices((SIZE, SIZE), np.float32) - (SIZE - 1) / 2)
    cut = band * rng.uniform(0.3, 1.3) * (rng.random() < 0.15)
    return np.uint8(255) * ((np.maximum(rows, columns) > SIZE / 2 - band) & (rows + columns < SIZE - cut))


def _print_side(greys: Array, band: int, cloth: float, ink: float, rng: np.random.Generator) -> None:
    """Along the top."""
    middle = np.array([SIZE / 2, band / 2])
    if rng.random() < 0.55:
        half, slant = rng.uniform(0.18, 0.5) * SIZE, rng.uniform(-1, 1) * band * (rng.random() < 0.6)
        panel = middle + UNIT_SQUARE * [half, band / 2] + slant * np.array([[-1, 0], [1, 0], [0, 0], [0, 0]])
        fill(greys, panel, np.clip(cloth + rng.normal(0, 50), 0, 255))
    if rng.random() < 0.15:
        period, slant = band * rng.uniform(0.5, 3), rng.uniform(-1, 1) * band
        for x in np.arange(0, SIZE, period):
            stripe = [[x, 0], [x + period / 2, 0], [x + period / 2 + slant, band], [x + slant, band]]
            fill(greys, np.array(stripe), ink)
    elif rng.random() < 0.08:
        greys[:band][_checks((band, SIZE), band / rng.integers(1, 5))] = ink
    if rng.random() < 0.75:
        height = band * rng.uniform(0.25, 0.8)
        write(greys, middle, height, max(round(SIZE * rng.uniform(0.2, 0.6) / height), 2), ink, rng)
    for _ in range(rng.integers(4) * (rng.random() < 0.4)):
        logo = [rng.uniform(0, SIZE), band / 2] + rng.uniform(-0.5, 0.5, (4, 2)) * [log_uniform(rng, 1, 4) * band, band]
        fill(greys, logo, rng.uniform(0, 255))


def _print_corner(greys: Array, band: int, ink: float, rng: np.random.Generator) -> None:
    """At the top left."""
    kind, reach = rng.random(), min(round(band * rng.uniform(1, 2.6)), SIZE // 2)
    patch = greys[:reach, :reach]
    if kind < 0.45:
        cell = band / rng.uniform(1.5, 5)
        shape = (cell * rng.uniform(1, 1.5), cell) if rng.random() < 0.4 else cell
        rows, columns = np.indices(patch.shape) // cell * cell
        patch[_checks(patch.shape, shape, rng.integers(2)) & (rows + columns < reach * rng.uniform(0.9, 2))] = ink
    elif kind < 0.55:
        patch[:] = rng.uniform(0, 255)
    elif kind < 0.65:
        marker = cv2.resize(rng.integers(2, size=(5, 5), dtype=np.uint8), (band, band), interpolation=cv2.INTER_NEAREST)
        greys[:band, :band][marker > 0] = ink


def _checks(shape: tuple[int, ...], cell: float | tuple[float, float], phase: int | np.integer = 0) -> Array:
    return (np.indices(shape) // np.reshape(cell, (-1, 1, 1))[::-1]).sum(axis=0) % 2 == phase
