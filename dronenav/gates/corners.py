"""The corner network's input and output.

A drone sees gates at any roll, so corners have no names such as top left. Each instead points along
its two edges: to the next corner clockwise, and to the previous one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.geometry.arrays import Array

INPUT_AREA = 320 * 256
INPUT_MULTIPLE = 32
STRIDE = 4
# The channels of each output cell: a corner's logit, its offset from the cell's centre in cells,
# the unit directions of its two edges, and the logarithms of their lengths in units of EDGE_UNIT.
SCORE, OFFSET, DIRECTIONS, LENGTHS = 0, slice(1, 3), slice(3, 7), slice(7, 9)
CHANNELS = 9
EDGE_UNIT = 24.0
_MAX_CORNERS = 40
_MIN_LOGIT = -2.2


@dataclass(frozen=True)
class Corners:
    pixels: Array
    """(N, 2)."""
    confidence: Array
    edges: Array
    """(N, 2, 2): about where the next and the previous corner lie from here, in pixels."""


def shrink(image: Array) -> Array:
    """The image at the size that the network works at."""
    height, width = image.shape
    scale = (INPUT_AREA / image.size) ** 0.5 / INPUT_MULTIPLE
    size = [max(round(side * scale), 1) * INPUT_MULTIPLE for side in (width, height)]
    # Averaging by a whole factor is many times faster than by any other.
    factor = max(round(width / size[0]), 1)
    return cv2.resize(cv2.resize(image, (width // factor, height // factor), interpolation=cv2.INTER_AREA), size)


def corners_in(cells: Array, image_shape: tuple[int, ...]) -> Corners:
    """Read the network's output (channels, rows, columns), in pixels of the image before it was shrunk."""
    logits = cells[SCORE]
    rows, columns = np.nonzero((logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))) & (logits > _MIN_LOGIT))
    best = np.argsort(-logits[rows, columns], kind="stable")[:_MAX_CORNERS]
    rows, columns = rows[best], columns[best]
    peaks = cells[:, rows, columns].T.astype(float)

    cell_size = np.divide(image_shape, logits.shape)[::-1]
    pixels = (np.column_stack([columns, rows]) + peaks[:, OFFSET] + 0.5) * cell_size - 0.5
    directions = peaks[:, DIRECTIONS].reshape(-1, 2, 2)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    edges = directions * EDGE_UNIT * np.exp(peaks[:, LENGTHS, None]) * cell_size / STRIDE
    return Corners(pixels, 1 / (1 + np.exp(-peaks[:, SCORE])), edges)
