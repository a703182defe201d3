"""The corner network's input and output.

A drone sees gates at any roll, so corners have no names such as top left. Each instead points along
its two edges: to the next corner clockwise, and to the previous one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dronenav.core.network import Network
from dronenav.geometry.arrays import Array

INPUT_AREA = 448 * 336
INPUT_MULTIPLE = 16
STRIDE = 4
# The channels of each output cell: a corner's logit, its offset from the cell's centre in cells,
# the unit directions of its two edges, and the logarithms of their lengths in units of EDGE_UNIT.
SCORE, OFFSET, DIRECTIONS, LENGTHS = 0, slice(1, 3), slice(3, 7), slice(7, 9)
CHANNELS = 9
EDGE_UNIT = 24.0
_MAX_CORNERS = 64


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
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def cell_centres(cells: Array) -> Array:
    return (cells + 0.5) * STRIDE - 0.5


def find_corners(network: Network, image: Array, min_confidence: float) -> Corners:
    small = shrink(image)
    output = network(small[None, None].astype(np.float32))[0][0]
    logits = output[SCORE]
    peaks = (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))) & (
        logits > np.log(min_confidence / (1 - min_confidence))
    )
    rows, columns = np.nonzero(peaks)
    best = np.argsort(-logits[rows, columns], kind="stable")[:_MAX_CORNERS]
    rows, columns = rows[best], columns[best]
    cells = output[:, rows, columns].T.astype(float)

    enlargement = np.divide(image.shape, small.shape)[::-1]
    pixels = cell_centres(np.column_stack([columns, rows]) + cells[:, OFFSET])
    directions = cells[:, DIRECTIONS].reshape(-1, 2, 2)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    edges = directions * EDGE_UNIT * np.exp(cells[:, LENGTHS, None])
    return Corners((pixels + 0.5) * enlargement - 0.5, 1 / (1 + np.exp(-cells[:, SCORE])), edges * enlargement)
