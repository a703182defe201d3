"""Persistent self-supervised learning (van Hecke et al.): stereo teaches mono while both work."""

import numpy as np

from dronenav.geometry.arrays import Array

_RIDGE = 0.003
_TEACHER_FLOOR = 0.1
"""A teacher's relative deviation below this earns no more weight."""
_SCORE_MEMORY = 30


class Correction:
    """A linear layer on one member's features, fitted to what that member gets wrong in log depth."""

    def __init__(self, size: int, memory: float) -> None:
        self._keep = 1 - 1 / memory
        self._gram, self._moment = np.zeros((size, size)), np.zeros(size)
        self.weights = np.zeros(size, np.float32)

    def learn(self, features: Array, errors: Array, teacher_stddev: Array) -> None:
        """`features` is (size, N). Errors and deviations are of log depth."""
        weighted = features / (1 + (teacher_stddev / _TEACHER_FLOOR) ** 2) / len(errors)
        self._gram = self._keep * self._gram + weighted @ features.T
        self._moment = self._keep * self._moment + weighted @ errors
        ridge = _RIDGE * self._gram.diagonal().mean() * np.eye(len(self._moment))
        self.weights = np.linalg.solve(self._gram + ridge, self._moment).astype(np.float32)


class Scorecard:
    """How mono did against the teacher on recent frames, each scored before it was learned from."""

    def __init__(self) -> None:
        self.relative_error = float("nan")
        self.stddev_scale = 1.0
        """The factor that would have put 95% of the errors within two deviations."""
        self._frames = 0

    def score(self, depth: Array, stddev: Array, teacher: Array) -> None:
        errors = np.abs(depth - teacher)
        self._frames += 1
        share = 1 / min(self._frames, _SCORE_MEMORY)
        previous = np.nan_to_num(self.relative_error)
        self.relative_error = float(previous + share * (np.mean(errors / teacher) - previous))
        self.stddev_scale += share * (float(np.quantile(errors / stddev, 0.95)) / 2 - self.stddev_scale)
