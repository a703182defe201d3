"""Force and torque from rotor speeds, after NeuroBEM (Bauersfeld et al., 2021).

Blade-element and momentum theory give each rotor's forces up to a few constants, which are fitted.
A small random-feature network over the last 50 ms then learns what that model misses.
"""

from collections.abc import Sequence

import numpy as np

from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY
from dronenav.identification.logs import Log
from dronenav.identification.regression import ridge

_HOVER_INFLOW = 4.5  # m/s through the disc. The fitted weights make up for much of a wrong value.
_HISTORY = (0.01, 0.025, 0.05)
_HIDDEN, _INPUT_GAIN = 300, 0.07
_ROTOR_RIDGE, _NETWORK_RIDGE = 4e-5, 0.05
_EVERY = 4


class Aerodynamics:
    def __init__(self, vehicle: Vehicle, logs: Sequence[Log]) -> None:
        self._vehicle = vehicle
        self._hover_speed = float(np.sqrt(np.median(np.concatenate([_hover_squares(log) for log in logs]))))
        wrenches = np.vstack([measured_wrench(vehicle, log) for log in logs])[::_EVERY]
        by_axis = zip(*map(self._rotor_terms, logs), strict=True)
        terms = [np.vstack(parts)[::_EVERY] for parts in by_axis]
        self._weights = [ridge(part, wrench, _ROTOR_RIDGE) for part, wrench in zip(terms, wrenches.T, strict=True)]
        missed = wrenches - _applied(terms, self._weights)

        inputs = np.vstack([self._recent(log) for log in logs])[::_EVERY]
        self._centre, self._spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
        rng = np.random.default_rng(0)
        self._layer = rng.normal(0, _INPUT_GAIN, (inputs.shape[1], _HIDDEN)), rng.normal(0, 0.7, _HIDDEN)
        self._network = ridge(self._hidden(inputs), missed, _NETWORK_RIDGE)

    def wrench(self, log: Log) -> Array:
        """Newtons, then newton metres, for each row."""
        return _applied(self._rotor_terms(log), self._weights) + self._hidden(self._recent(log)) @ self._network

    def still_air_thrust(self, log: Log) -> Array:
        """What the rotors would give on a test stand, in m/s²."""
        return GRAVITY * np.square(self._speeds(log)).mean(axis=1)

    def _speeds(self, log: Log) -> Array:
        assert log.rotor_speeds is not None
        return log.rotor_speeds / self._hover_speed

    def _rotor_terms(self, log: Log) -> list[Array]:
        """For each axis of the wrench, the quantities that it is a weighted sum of."""
        rotors, spin = self._vehicle.rotors, self._speeds(log)
        arms, signs = np.c_[rotors.positions, np.zeros(4)], np.array(rotors.yaw_signs)
        u, v, w = (log.velocity[:, None] + np.cross(log.rates[:, None], arms)).transpose(2, 0, 1) / 10
        edgewise = u * u + v * v
        inflow = w + _induced(spin * _HOVER_INFLOW / 10, edgewise, w)
        spin_up = (spin - log.earlier(spin, 0.01)) / 0.01

        thrusts = np.array([spin**2, spin * inflow, spin * w, edgewise, spin * edgewise, inflow**2, spin, spin**3])
        # In the disc's plane: profile and induced drag, and the flapping that tilts the thrust.
        draggers = np.array([spin, spin**2, inflow, spin * inflow, np.sqrt(edgewise), spin * np.sqrt(edgewise)])
        body = log.velocity.T / 10 * np.linalg.norm(log.velocity / 10, axis=1)
        total, plain = thrusts[0].sum(axis=1), [np.ones(len(spin)), *log.rates.T]

        def across(along: Array, other: Array, axis: int) -> list[Array]:
            return [
                *(draggers * along).sum(axis=2),
                (spin * other) @ signs,
                body[axis],
                total,
                *(body[axis] * np.abs(log.velocity.T / 10)),
            ]

        forces = across(u, v, 0), across(v, u, 1), [*thrusts.sum(axis=2), body[2], np.abs(w[:, 0]) * w[:, 0]]
        # What is measured away from the centre of mass also feels the turning.
        p, q, r = log.rates.T
        lever = [*(log.rates - log.earlier(log.rates, 0.01)).T, p * p, q * q, p * q, p * r, q * r, spin.sum(axis=1)]
        each = [*thrusts[0].T, *plain]
        torques = (
            [*(thrusts @ arms[:, 1]), *forces[1], *each, *(spin_up @ arms[:, 1:2]).T],
            [*(thrusts @ arms[:, 0]), *forces[0], *each, *(spin_up @ arms[:, :1]).T],
            [*(thrusts @ signs), spin_up @ signs, *(draggers * (v * arms[:, 0] - u * arms[:, 1])).sum(axis=2), *each],
        )
        return [np.array(terms).T for terms in (*([*force, *lever] for force in forces), *torques)]

    def _recent(self, log: Log) -> Array:
        now = np.hstack([log.velocity, log.rates, self._speeds(log)])
        return np.hstack([now, *(now - log.earlier(now, seconds) for seconds in _HISTORY)])

    def _hidden(self, inputs: Array) -> Array:
        """Bounded, so that beyond the logs the rotor model is left to speak."""
        return np.tanh((inputs - self._centre) / self._spread @ self._layer[0] + self._layer[1])


def measured_wrench(vehicle: Vehicle, log: Log) -> Array:
    torque = vehicle.inertia * log.angular_acceleration + np.cross(log.rates, vehicle.inertia * log.rates)
    return np.hstack([vehicle.mass * log.specific_force, torque])


def _hover_squares(log: Log) -> Array:
    """The squared rotor speed that would just carry it, by the slowest quarter of the log."""
    assert log.rotor_speeds is not None
    speed = np.linalg.norm(log.velocity, axis=1)
    slow = (speed <= np.quantile(speed, 0.25)) & (log.specific_force[:, 2] > GRAVITY / 2)
    return np.square(log.rotor_speeds[slow]).mean(axis=1) * GRAVITY / log.specific_force[slow, 2]


def _induced(in_hover: Array, edgewise: Array, climb: Array) -> Array:
    """Glauert's induced velocity, softened where the rotor sinks into its own wake."""
    induced = in_hover
    for _ in range(12):
        induced = (induced + in_hover**2 / np.sqrt(edgewise + (climb + induced) ** 2 + 0.1 * in_hover**2 + 1e-9)) / 2
    return induced


def _applied(terms: Sequence[Array], weights: Sequence[Array]) -> Array:
    return np.column_stack([part @ weight for part, weight in zip(terms, weights, strict=True)])
