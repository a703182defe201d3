"""Grey textures, drawn from a seed."""

import cv2
import numpy as np

from dronenav.geometry.arrays import Array

SIZE = 512
_LETTERS = list("ABCDEFGHKLMNOPRSTUVXZ0123456789")


def surface_texture(rng: np.random.Generator) -> Array:
    """For floors, walls and obstacles: a pattern under some grain, from faint to bold."""
    pattern = (_patches, _tiles, _grain)[rng.choice(3, p=[0.5, 0.3, 0.2])](rng)
    mixed = _standardised(pattern) + rng.uniform(0.3, 0.8) * _grain(rng)
    return _grey(rng.uniform(70, 170) + rng.uniform(12, 40) * _standardised(mixed))


def gate_texture(rng: np.random.Generator) -> Array:
    """Dark or light cloth, with a print of letters or checks."""
    cloth, ink = rng.permutation([rng.uniform(10, 55), rng.uniform(195, 250)])
    printed = (_letters, _checks)[rng.integers(2)](rng)
    return _grey(cloth + rng.uniform(0.1, 1.0) * (ink - cloth) * printed + 4 * _grain(rng))


def _grey(values: Array) -> Array:
    return np.clip(values, 0, 255).astype(np.uint8)


def _standardised(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def _grain(rng: np.random.Generator) -> Array:
    """Noise at every scale."""
    grain, falloff = np.zeros((2, 2), np.float32), rng.uniform(0.7, 1.0)
    for octave, size in enumerate(4 << np.arange(8)):
        grain = cv2.pyrUp(grain) + falloff**octave * rng.standard_normal((size, size), np.float32)
    return _standardised(grain)


def _patches(rng: np.random.Generator) -> Array:
    """Overlapping shapes, many small and few large, as in photographs."""
    canvas = np.full((SIZE, SIZE), 128, np.uint8)
    count = int(np.exp(rng.uniform(4.5, 7)))
    radii = np.minimum(4 / rng.uniform(size=count) ** 0.7, 90)[:, None] * rng.uniform(0.5, 1.5, (count, 2))
    boxy = rng.uniform()
    for (x, y, grey), (a, b) in zip(
        rng.integers([SIZE, SIZE, 256], size=(count, 3)).tolist(), radii.astype(int).tolist(), strict=True
    ):
        if rng.uniform() < boxy:
            cv2.rectangle(canvas, (x - a, y - b), (x + a, y + b), (grey,), -1)
        else:
            cv2.ellipse(canvas, (x, y), (a, b), rng.uniform(0, 180), 0, 360, (grey,), -1)
    return canvas.astype(np.float32)


def _tiles(rng: np.random.Generator) -> Array:
    """Tiles, planks or panels, with joints."""
    height, width = 2 ** rng.integers(4, 8, 2)
    shades = rng.standard_normal((SIZE // height, SIZE // width), np.float32)
    canvas = shades.repeat(height, axis=0).repeat(width, axis=1)
    canvas[::height] = canvas[:, ::width] = rng.uniform(-3, 3)
    return canvas


def _letters(rng: np.random.Generator) -> Array:
    canvas, spacing = np.zeros((SIZE, SIZE), np.uint8), int(rng.integers(40, 90))
    for y in range(spacing, SIZE, spacing):
        text = "".join(rng.choice(_LETTERS, 20))
        cv2.putText(canvas, text, (0, y), cv2.FONT_HERSHEY_SIMPLEX, spacing / 45, (1,), spacing // 14)
    return canvas.astype(np.float32)


def _checks(rng: np.random.Generator) -> Array:
    rows, columns = np.indices((SIZE, SIZE)) // rng.integers(8, 40)
    return ((rows + columns) % 2).astype(np.float32)
