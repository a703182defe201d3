"""Drawing on grey canvases, to a fraction of a pixel."""

import cv2
import numpy as np

from dronenav.geometry.arrays import Array

_BITS = 4
_LETTERS = np.array(list("ABCDEFGHIKLMNOPRSTUVXZaegnrst0123456789  "))
UNIT_SQUARE = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def fill(canvas: Array, polygon: Array, grey: float) -> None:
    cv2.fillConvexPoly(canvas, _fixed(polygon), (float(grey),), cv2.LINE_AA, _BITS)


def stroke(canvas: Array, points: Array, grey: float, width: float, closed: bool = False) -> None:
    cv2.polylines(canvas, [_fixed(points)], closed, (float(grey),), max(round(width), 1), cv2.LINE_AA, _BITS)


def write(canvas: Array, centre: Array, height: float, letters: int, grey: float, rng: np.random.Generator) -> None:
    text = "".join(_LETTERS[rng.integers(len(_LETTERS), size=letters)])
    font, scale, weight = int(rng.integers(8)), height / 24, max(round(height * rng.uniform(0.04, 0.2)), 1)
    (width, rise), _ = cv2.getTextSize(text, font, scale, weight)
    origin = (round(centre[0] - width / 2), round(centre[1] + rise / 2))
    cv2.putText(canvas, text, origin, font, scale, (float(grey),), weight, cv2.LINE_AA)


def truss(canvas: Array, quad: Array, bays: int, grey: float) -> None:
    """A zigzag between a quadrilateral's first edge and the one opposite."""
    along = np.linspace(0, 1, bays + 1)[:, None]
    rails = [quad[0] + along * (quad[1] - quad[0]), quad[3] + along * (quad[2] - quad[3])]
    stroke(canvas, np.where(np.arange(bays + 1)[:, None] % 2, *rails), grey, 1)
    stroke(canvas, quad, grey, 1, closed=True)


def _fixed(points: Array) -> Array:
    return (np.clip(points, -3000, 3000) * (1 << _BITS)).round().astype(np.int32)
