"""Quadrilaterals in an image, as arrays (..., 4, 2) that run clockwise."""

import numpy as np

from dronenav.geometry.arrays import Array

NEXT, PREVIOUS = [1, 2, 3, 0], [3, 0, 1, 2]
ROLLS = np.array([np.roll(np.arange(4), -first) for first in range(4)])
"""The four orders that start at another corner."""


def as_complex(vectors: Array) -> Array:
    return vectors[..., 0] + 1j * vectors[..., 1]


def openings(quads: Array) -> Array:
    """The square root of each one's area."""
    first, second = (as_complex(quads[..., start + 2, :] - quads[..., start, :]) for start in (0, 1))
    return np.sqrt(np.abs((first.conj() * second).imag) / 2)


def are_convex(quads: Array) -> Array:
    """False also for those that run the wrong way, or are all but flat."""
    edges = as_complex(quads[..., NEXT, :] - quads)
    turns = edges[..., PREVIOUS].conj() * edges
    return (turns.imag > 0.2 * np.abs(turns) + 1).all(axis=-1)


def from_top_left(quads: Array) -> Array:
    """The order (N, 4) in which the first edge runs right, and each further one a quarter turn clockwise."""
    edges = as_complex(quads[:, NEXT] - quads)
    heading = np.angle((edges / (np.abs(edges) + 1e-9) / 1j ** np.arange(4)).sum(axis=1))
    return ROLLS[-np.round(heading / (np.pi / 2)).astype(int) % 4]


def distances(quads: Array, others: Array) -> Array:
    """The mean distance of corners (N, M, 4), for each of `ROLLS` of the others."""
    return np.abs(as_complex(quads)[:, None, None] - as_complex(others)[:, ROLLS]).mean(axis=3)
