"""Upright square gates, fitted to their sightings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from dronenav.estimation.placing import gate_seen, same_gate_within
from dronenav.geometry.arrays import Array
from dronenav.survey.sightings import Sighting

_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2  # Left and up, in openings.
_MAX_MISFIT = 4.0
_MAX_RANGE_IN_OPENINGS, _MIN_SIGHTINGS = 9.0, 4
_KNOT_SPACING, _MOST_KNOTS, _DRIFT_PER_ROOT_METRE = 4.0, 40, 0.012
_SIGHTINGS_PER_VIEW = 10.0  # The detector repeats its error on the same view.


class Gate(NamedTuple):
    place: Array
    """x, y, z and yaw. The yaw may be half a turn off."""
    sightings: list[Sighting]

    @property
    def evidence(self) -> float:
        """A few near sightings outweigh many far ones, which repeat their error."""
        return sum(math.dist(one.camera.position, self.place[:3]) ** -2 for one in self.sightings)


def misses(place: Array, opening: float, views: Sequence[Array], drift: Array | float = 0.0) -> Array:
    """In deviations, as (sightings, 8). `views` are stacked sightings, whose cameras have drifted by `drift`."""
    rotations, positions, rays, stddev = views
    positions = positions - drift
    forward, left = np.array(
        [[math.cos(place[3]), math.sin(place[3]), 0], [-math.sin(place[3]), math.cos(place[3]), 0]]
    )
    side = np.sign((place[:3] - positions) @ forward)[:, None, None]
    corners = place[:3] + opening * (side * _CORNERS[:, :1] * left + _CORNERS[:, 1:] * [0, 0, 1])
    points = (corners - positions[:, None]) @ rotations
    return (points[..., :2] / np.maximum(points[..., 2:], 0.1) - rays[..., :2]).reshape(-1, 8) / stddev[:, None]


def gates_among(sightings: Sequence[Sighting], opening: float) -> list[Gate]:
    """The nearest sightings found each gate, and farther ones join it."""
    guesses = [(gate_seen(one.rays, one.camera, opening), one) for one in sightings]
    ranged = sorted(
        ((math.dist(place[:3], one.camera.position), place, one) for place, one in guesses), key=lambda row: row[0]
    )
    gates: list[Gate] = []
    for distance, place, one in ranged:
        gaps = [math.dist(place[:3], gate.place[:3]) for gate in gates]
        if distance > _MAX_RANGE_IN_OPENINGS * opening:
            break
        if gaps and min(gaps) < same_gate_within(opening, distance):
            gates[int(np.argmin(gaps))].sightings.append(one)
        else:
            gates.append(Gate(place, [one]))
    fitted = (_refitted(gate, opening) for gate in gates if len(gate.sightings) >= _MIN_SIGHTINGS)
    return [gate for gate in fitted if len(gate.sightings) >= _MIN_SIGHTINGS]


def measured_opening(gates: Sequence[Gate], opening: float) -> float:
    """What parallax makes of the opening, whatever it was said to be."""

    def own_size(gate: Gate) -> float:
        views = _stacked(gate.sightings)

        def residuals(unknowns: Array) -> Array:
            return misses(unknowns[:4], unknowns[4], views).ravel()

        return float(least_squares(residuals, np.append(gate.place, opening), loss="soft_l1").x[4])

    return float(np.median([own_size(gate) for gate in gates]))


def without_drift(gates: Sequence[Gate], opening: float, positions: Array) -> tuple[list[Gate], Array]:
    """The gates and the path, adjusted together: a gate that is seen twice ties the path between the two times."""
    travelled = np.r_[0, np.cumsum(np.linalg.norm(np.diff(positions, axis=0), axis=1))]
    knots = np.linspace(0, travelled[-1] + 1e-6, min(round(travelled[-1] / _KNOT_SPACING) + 2, _MOST_KNOTS))
    shares = np.array([np.interp(travelled, knots, hat) for hat in np.eye(len(knots))[1:]]).T
    views = [(_stacked(gate.sightings), shares[[one.frame for one in gate.sightings]]) for gate in gates]

    def split(unknowns: Array) -> tuple[Array, Array]:
        return unknowns[: 4 * len(gates)].reshape(-1, 4), unknowns[4 * len(gates) :].reshape(-1, 3)

    def residuals(unknowns: Array) -> Array:
        places, drift = split(unknowns)
        seen = [misses(place, opening, view, share @ drift) for place, (view, share) in zip(places, views, strict=True)]
        softened = np.arcsinh(np.vstack(seen)) / _SIGHTINGS_PER_VIEW**0.5
        return np.r_[
            softened.ravel(), np.diff(drift, axis=0, prepend=0).ravel() / (_DRIFT_PER_ROOT_METRE * knots[1] ** 0.5)
        ]

    first = np.r_[np.ravel([gate.place for gate in gates]), np.zeros(3 * shares.shape[1])]
    places, drift = split(least_squares(residuals, first, max_nfev=12).x)
    return [gate._replace(place=place) for gate, place in zip(gates, places, strict=True)], positions - shares @ drift


def _refitted(gate: Gate, opening: float) -> Gate:
    views = _stacked(gate.sightings)

    def residuals(place: Array) -> Array:
        return misses(place, opening, views).ravel()

    # Seen from the front, a gate turned either way looks much the same.
    fits = (least_squares(residuals, gate.place + np.array([0, 0, 0, turn]), loss="cauchy") for turn in (-0.5, 0, 0.5))
    place = min(fits, key=lambda fit: fit.cost).x
    misfits = np.sqrt(np.square(misses(place, opening, views)).mean(axis=1))
    return Gate(place, [one for one, misfit in zip(gate.sightings, misfits, strict=True) if misfit < _MAX_MISFIT])


def _stacked(sightings: Sequence[Sighting]) -> list[Array]:
    rows = ((one.camera.rotation, one.camera.position, one.rays, one.stddev) for one in sightings)
    return [np.array(column) for column in zip(*rows, strict=True)]
