"""The close-up network's input and output.

Each candidate is cut out and squared up, so this network sees every gate at one size and from the
front. It says whether there is a gate, where its corners really are, and how sure it is of each.
"""

import cv2
import numpy as np

from dronenav.geometry.arrays import Array

SIZE = 64
OPENING = 36.0
SQUARE = ((SIZE - 1) / 2 + OPENING / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])).astype(np.float32)
"""Where a candidate's corners lie in its close-up."""
# The outputs: the gate's logit, each corner's shift in units of SHIFT_UNIT pixels of the close-up,
# and the logarithm of the mean error that it expects of each, in the same unit.
SCORE, SHIFTS, LOG_ERRORS = 0, slice(1, 9), slice(9, 13)
OUTPUTS = 13
SHIFT_UNIT = 4.0
_LEVELS = 5


class Pyramid:
    """An image, and as many halvings of it as turn out to be needed."""

    def __init__(self, image: Array) -> None:
        self._levels = [image]

    def warped(self, image_from_view: Array, step: float, size: int) -> Array:
        """A square view, one of whose pixels spans about `step` of the image's. It is grey outside the image."""
        level = min(int(np.log2(max(step * 1.3, 1))), _LEVELS, int(np.log2(min(self._levels[0].shape))))
        while len(self._levels) <= level:
            self._levels.append(cv2.resize(self._levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        scale = 0.5**level
        level_from_image = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        transform = level_from_image @ image_from_view
        return cv2.warpPerspective(self._levels[level], transform, (size, size), flags=flags, borderValue=(128,))


def close_up(pyramid: Pyramid, quad: Array, opening: float) -> tuple[Array, Array]:
    """The view of a candidate, and the homography that takes it back to the image."""
    image_from_view = cv2.getPerspectiveTransform(SQUARE, quad.astype(np.float32))
    return pyramid.warped(image_from_view, opening / OPENING, SIZE), image_from_view


def transformed(homographies: Array, points: Array) -> Array:
    """Points (..., N, 2) through homographies (..., 3, 3)."""
    mapped = points @ homographies[..., :2].swapaxes(-1, -2) + homographies[..., None, :, 2]
    return mapped[..., :2] / mapped[..., 2:]


def corners_seen(outputs: Array, image_from_views: Array) -> Array:
    """Where the network puts each candidate's corners, in the image."""
    return transformed(image_from_views, SQUARE + SHIFT_UNIT * outputs[:, SHIFTS].reshape(-1, 4, 2))
