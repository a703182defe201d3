"""Gates drawn on their image."""

import cv2
import numpy as np

from dronenav.geometry.arrays import Array

_GREEN, _ORANGE = (80, 230, 60), (0, 150, 255)
_BITS = 4


def with_gates(image: Array, gates: Array) -> Array:
    """A BGR picture. Edges are green, and each top left corner is orange."""
    picture, width = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), 1 + max(image.shape) // 800
    for gate in gates:
        seen = {k: (corner * 2**_BITS).astype(int).tolist() for k, corner in enumerate(gate) if np.isfinite(corner[0])}
        for place, corner in seen.items():
            cv2.line(picture, corner, seen.get((place + 1) % 4, corner), _GREEN, width, cv2.LINE_AA, _BITS)
            cv2.circle(picture, corner, 3 * width << _BITS, _GREEN if place else _ORANGE, -1, cv2.LINE_AA, _BITS)
    return picture
