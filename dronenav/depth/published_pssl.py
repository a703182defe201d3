"""Persistent self-supervised learning as van Hecke et al. published it: the baseline for ours.

It estimates one number for an image, the mean disparity, from a histogram of textons.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.cluster.vq import kmeans2, vq

from dronenav.geometry.arrays import Array

_PATCH, _TEXTONS, _SAMPLES, _NEIGHBOURS = 5, 10, 500, 5


class TextonRegressor:
    def __init__(self, images: list[Array], rng: np.random.Generator) -> None:
        """Its two dictionaries, of intensities and of gradients, are clustered from `images`."""
        self._rng = rng
        patches = map(np.vstack, zip(*map(self._patches, images), strict=True))
        self._dictionaries = [
            kmeans2(kind, kind[rng.choice(len(kind), _TEXTONS, replace=False)], minit="matrix")[0] for kind in patches
        ]
        self._examples, self._count = np.empty((1024, 2 * _TEXTONS + 2)), 0

    def describe(self, image: Array) -> Array:
        """Both histograms, and their entropy."""
        words = (
            vq(kind, book, check_finite=False)[0]
            for kind, book in zip(self._patches(image), self._dictionaries, strict=True)
        )
        shares = np.concatenate([np.bincount(nearest, minlength=_TEXTONS) for nearest in words]) / (2 * _SAMPLES)
        return np.append(shares, -(shares @ np.log2(shares + 1e-12)) / np.log2(len(shares)))

    def learn(self, description: Array, disparity: float) -> None:
        if self._count == len(self._examples):
            self._examples = np.tile(self._examples, (2, 1))
        self._examples[self._count], self._count = np.append(description, disparity), self._count + 1

    def estimate(self, description: Array, but_last: int = 0) -> float:
        """The latest examples can be left out, since they all but give the answer away."""
        examples = self._examples[: max(self._count - but_last, 0)]
        if len(examples) <= _NEIGHBOURS:
            return float("nan")
        distances = np.square(examples[:, :-1] - description).sum(axis=1)
        return float(examples[np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS], -1].mean())

    def _patches(self, image: Array) -> tuple[Array, Array]:
        rows, columns = self._rng.integers(np.subtract(image.shape, _PATCH), size=(_SAMPLES, 2)).T
        patches = sliding_window_view(image, (_PATCH + 1, _PATCH + 1))[rows, columns].astype(np.float32)
        greys = patches[:, :-1, :-1]
        slopes = np.hypot(patches[:, 1:, :-1] - greys, patches[:, :-1, 1:] - greys)
        return greys.reshape(_SAMPLES, -1), slopes.reshape(_SAMPLES, -1)


def true_positive_rate(estimates: Array, near: Array, false_positive_rate: float) -> float:
    """A point of the ROC curve. A frame with no estimate is NaN, and is a miss if it was near."""
    return float(np.mean(estimates[near] > np.nanquantile(estimates[~near], 1 - false_positive_rate)))


def collision_risk(alarms: Array, near: Array, frames: int) -> float:
    """The chance of missing an obstacle in `frames` frames running. Misses come in runs, so they are a Markov chain."""
    missed = near & ~alarms
    after_a_miss = missed[:-1] & near[1:]
    repeats = missed[1:][after_a_miss].mean() if after_a_miss.any() else 0.0
    return float(missed.sum() / near.sum() * repeats ** (frames - 1))


def threshold_for(estimates: Array, near: Array, frames: int, risk: float) -> float:
    """The highest, and so the one with the fewest false alarms, that keeps the chance of a collision within `risk`."""
    candidates = np.nanquantile(estimates[near], np.linspace(0.9, 0, 46)) - 1e-9
    safe = (one for one in candidates if collision_risk(estimates > one, near, frames) <= risk)
    return float(next(safe, candidates[-1]))
