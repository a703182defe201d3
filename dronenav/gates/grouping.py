"""Joins corners that point at each other into gates."""

import numpy as np

from dronenav.gates.corners import Corners
from dronenav.geometry.arrays import Array

_MAX_MISMATCH = 0.8
_LENGTH_WEIGHT = 0.4  # Radians of direction that count as much as a factor of e in length.
_MIN_CORNERS = 3


def group_into_gates(corners: Corners) -> tuple[Array, Array]:
    """Pixels (gates, 4, 2), clockwise from top left and NaN where unseen, and confidence (gates, 4)."""
    chains = [chain for chain in _chains(_mismatch(corners)) if len(chain) >= _MIN_CORNERS]
    pixels, confidence = np.full((len(chains), 4, 2), np.nan), np.zeros((len(chains), 4))
    for gate, chain in enumerate(chains):
        places = (_place_of_first(corners.edges[chain, 0]) + np.arange(len(chain))) % 4
        pixels[gate, places], confidence[gate, places] = corners.pixels[chain], corners.confidence[chain]
    return pixels, confidence


def _complex(vectors: Array) -> Array:
    return vectors[..., 0] + 1j * vectors[..., 1]


def _mismatch(corners: Corners) -> Array:
    """How badly corner j fits as the one after corner i."""
    points, edges = _complex(corners.pixels), _complex(corners.edges)
    gaps = points[None] - points[:, None] + 1e-9
    # The logarithm of a complex ratio holds the error of length, and of direction.
    errors = np.log([gaps / edges[:, None, 0], -gaps / edges[None, :, 1]])
    return np.hypot(_LENGTH_WEIGHT * errors.real, errors.imag).sum(axis=0)


def _chains(mismatch: Array) -> list[list[int]]:
    """Link the best fits first, into chains of up to four."""
    chain_of = [[corner] for corner in range(len(mismatch))]
    candidates = np.argwhere(mismatch < _MAX_MISMATCH).tolist()
    for first, second in sorted(candidates, key=lambda link: mismatch[link[0], link[1]]):
        head, tail = chain_of[first], chain_of[second]
        if head is not tail and head[-1] == first and tail[0] == second and len(head) + len(tail) <= 4:
            head += tail
            for corner in tail:
                chain_of[corner] = head
    return [chain for corner, chain in enumerate(chain_of) if chain[0] == corner]


def _place_of_first(edges: Array) -> int:
    """From the top left corner the edge runs right, and each further one a quarter turn clockwise."""
    directions = _complex(edges) / np.abs(_complex(edges))
    heading = np.angle(np.sum(directions / 1j ** np.arange(len(edges))))
    return round(heading / (np.pi / 2)) % 4
