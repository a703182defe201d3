"""How well found gates match labelled ones."""

from collections.abc import Iterable

import numpy as np

from dronenav.gates.quads import ROLLS, openings
from dronenav.geometry.arrays import Array

_MIN_OPENING = 30.0
_MIN_TOLERANCE, _TOLERANCE_PER_OPENING = 3.0, 0.05


def score(images: Iterable[tuple[Array, Array]], any_roll: bool = False) -> dict[str, float]:
    """From each image's found and true corners.

    A true gate counts if the square root of its opening's area is 30 px or more. It is found if the
    corners given have a mean error within 3 px or 5% of that, whichever is more. Each true gate
    excuses one found gate, whatever its size; every other found gate is false.
    """
    counted = recalled = given = right = 0
    for found, truth in images:
        sizes, orders = openings(truth), ROLLS if any_roll else ROLLS[:1]
        errors = np.nanmean(np.linalg.norm(found[:, None, None] - truth[:, orders], axis=4), axis=3).min(axis=2)
        matched = (errors <= np.maximum(_MIN_TOLERANCE, _TOLERANCE_PER_OPENING * sizes)).any(axis=0)
        counted, recalled = counted + (sizes >= _MIN_OPENING).sum(), recalled + matched[sizes >= _MIN_OPENING].sum()
        given, right = given + len(found), right + min(matched.sum(), len(found))
    return {"recall": float(recalled / max(counted, 1)), "precision": float(right / max(given, 1))}
