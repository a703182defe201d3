"""Ridge regression."""

import numpy as np

from dronenav.geometry.arrays import Array


def ridge(terms: Array, targets: Array, strength: float) -> Array:
    """The weights (terms, targets). `strength` is against each term's own mean square."""
    gram = terms.T @ terms
    return np.linalg.solve(gram + np.diag(strength * gram.diagonal() + 1e-12), terms.T @ targets)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
