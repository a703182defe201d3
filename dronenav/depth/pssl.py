"""Persistent self-supervised learning (van Hecke et al.): stereo teaches mono while both work."""

import numpy as np

from dronenav.geometry.arrays import Array

_RIDGE = 0.003
_TEACHER_FLOOR = 0.1
"""A teacher's relative deviation below this earns no more weight."""
_BAND_EDGES = np.log([1.0, 2.5, 6.0])
_SCORE_MEMORY, _CALIBRATION_MEMORY = 40, 300
_COVERED, _MOST_CAUTION, _MOST_DOUBT = 0.955, 0.3, 1.5


class Corrections:
    """For each member, a linear layer on its features, fitted to what it gets wrong in log depth.

    Each band of depth has a memory of its own, which fades only as new pixels of that band come in.
    So a long flight in the open does not wash out the few close obstacles that it has met.
    """

    def __init__(self, members: int, features: int, memory: float) -> None:
        self._memory = memory
        self.sums = np.zeros((members, len(_BAND_EDGES) + 1, features, features + 1))
        """The normal equations."""
        self.weights = np.zeros((members, features), np.float32)

    def learn(self, member: int, features: Array, errors: Array, log_depth: Array, teacher_stddev: Array) -> None:
        """`features` is (features, N). Errors and deviations are of log depth."""
        rows, bands = np.vstack([features, errors]).T, np.digitize(log_depth, _BAND_EDGES)
        trust = 1 / (1 + (teacher_stddev / _TEACHER_FLOOR) ** 2) / len(errors)
        for band, sums in enumerate(self.sums[member]):
            if (chosen := bands == band).any():
                sums *= 1 - chosen.mean() ** 0.5 / self._memory
                sums += rows[chosen, :-1].T * trust[chosen] @ rows[chosen]
        self.solve(member)

    def solve(self, member: int) -> None:
        sums = self.sums[member].sum(axis=0)
        ridge = (_RIDGE * sums.diagonal().mean() + 1e-9) * np.eye(len(sums))
        self.weights[member] = np.linalg.solve(sums[:, :-1] + ridge, sums[:, -1])


class Scorecard:
    """How mono did against the teacher on recent frames, each scored before it was learned from.

    The variance of log depth is a sum of cues, each with a factor that is learned here and never negative.
    """

    def __init__(self, factors: Array) -> None:
        self.factors, self.scale = np.array(factors, float), 1.0
        self.appearance_scale = 1.0
        """What the ensemble's own variance must be multiplied by, now that it has learned."""
        self.relative_error, self.frames = float("nan"), 0

    @property
    def _inexperience(self) -> float:
        """A few lessons have not shown it how wrong it can be. Before the first, the factors are cautious already."""
        return 1 + 16 / (self.frames + 20) if self.frames else 1.0

    def published(self, log_depth: Array, cues: Array) -> tuple[Array, Array]:
        """The log depth, and the depth's relative deviation.

        In doubt it leans to the near side, where an error costs less. Errors are even in log depth, and so reach
        farther than they come near: two deviations are made to span the far side.
        """
        variance = np.tensordot(self.factors.astype(np.float32), cues, 1)
        log_stddev = np.minimum(self._inexperience * self.scale * np.sqrt(variance), _MOST_DOUBT)
        lean = np.minimum(variance, _MOST_CAUTION)
        return log_depth - lean, np.expm1(2 * log_stddev + lean) / 2

    def score_appearance(self, errors: Array, variance: Array) -> None:
        wanted = self.appearance_scale * float(np.mean(errors**2) / np.mean(variance))
        self.appearance_scale += (wanted - self.appearance_scale) / min(self.frames + 1, _CALIBRATION_MEMORY)

    def score(self, errors: Array) -> None:
        """Of the log depth that was published. A pixel counts as 100% off at most, or thin edges would decide it."""
        self.frames += 1
        relative, previous = np.abs(np.expm1(errors)).clip(max=1).mean(), np.nan_to_num(self.relative_error)
        self.relative_error = float(previous + (relative - previous) / min(self.frames, _SCORE_MEMORY))

    def calibrate(self, log_depth: Array, cues: Array, truth: Array) -> None:
        errors, (given, stddev) = log_depth - truth, self.published(log_depth, cues)
        rate = 3 / min(self.frames + 5, _CALIBRATION_MEMORY)
        parts = self.factors[:, None] * cues
        variance = parts.sum(axis=0)
        # Student's likelihood, so that a few gross errors do not decide the factors.
        surprise = 5 * errors**2 / (3 * variance + errors**2) - 1
        shares = parts / variance
        self.factors *= np.exp(rate * (shares @ surprise / (shares.sum(axis=1) + 0.02 * len(errors))))
        covered = np.mean(np.abs(np.expm1(truth - given)) < 2 * stddev / self._inexperience)
        self.scale *= float(np.exp(2 * rate * (_COVERED - covered)))
