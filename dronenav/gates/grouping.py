"""Joins corners that point at each other into candidates for gates."""

import numpy as np

from dronenav.gates.corners import Corners
from dronenav.gates.quads import are_convex, as_complex, from_top_left
from dronenav.geometry.arrays import Array

_MAX_MISMATCH = 0.9
_LENGTH_WEIGHT = 0.4  # Radians of direction that count as much as a factor of e in length.
_MIN_EVIDENCE = 0.25  # The sum of a candidate's corners' confidence.


def candidates(corners: Corners, limit: int) -> Array:
    """Quadrilaterals (N, 4, 2) from top left, the likeliest first. Missing corners are guessed."""
    confidence = corners.confidence.tolist()
    rated = [(sum(confidence[corner] for corner in chain), chain) for chain in _chains(_mismatch(corners))]
    chains = [chain for evidence, chain in sorted(rated, reverse=True)[:limit] if evidence > _MIN_EVIDENCE]
    quads = np.array([_completed(corners.pixels[chain], corners.edges[chain]) for chain in chains]).reshape(-1, 4, 2)
    quads = quads[are_convex(quads)]
    return np.take_along_axis(quads, from_top_left(quads)[..., None], axis=1)


def _mismatch(corners: Corners) -> Array:
    """How badly corner j fits as the one after corner i."""
    points, edges = as_complex(corners.pixels), as_complex(corners.edges)
    gaps = points[None] - points[:, None] + 1e-9
    # The ratio of two complex numbers holds the error of length, and of direction.
    ratios = np.array([gaps / edges[:, None, 0], -gaps / edges[None, :, 1]], np.complex64)
    return np.hypot(_LENGTH_WEIGHT * np.log(np.abs(ratios)), np.angle(ratios)).sum(axis=0)


def _chains(mismatch: Array) -> list[list[int]]:
    """Link the best fits first, into chains of up to four."""
    chain_of = [[corner] for corner in range(len(mismatch))]
    links = np.argwhere(mismatch < _MAX_MISMATCH).tolist()
    for first, second in sorted(links, key=lambda link: mismatch[link[0], link[1]]):
        head, tail = chain_of[first], chain_of[second]
        if head is not tail and head[-1] == first and tail[0] == second and len(head) + len(tail) <= 4:
            head += tail
            for corner in tail:
                chain_of[corner] = head
    return [chain for corner, chain in enumerate(chain_of) if chain[0] == corner]


def _completed(pixels: Array, edges: Array) -> list[Array]:
    after, before = pixels[-1] + edges[-1, 0], pixels[0] + edges[0, 1]
    if len(pixels) == 1:
        return [pixels[0], after, after + before - pixels[0], before]
    if len(pixels) == 2:
        return [*pixels, after, before]
    return [*pixels, (after + before + 2 * (pixels[0] + pixels[2] - pixels[1])) / 4][:4]
