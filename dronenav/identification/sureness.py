"""How sure an identification is: the jackknife, leaving out one stretch of the logs at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY
from dronenav.identification.logs import Log
from dronenav.identification.residuals import fit_force, force_of

_STRETCHES, _TIE = 6, 1.0001


class Figure(NamedTuple):
    value: float
    stddev: float


def figures_of(nominal: Vehicle, logs: Sequence[Log], thrusts: Sequence[Array]) -> dict[str, Figure]:
    """In m/s²: the thrust that a command to hover gives, and one as hard as any logged; and the drag at top speed."""
    speed = max(float(np.linalg.norm(log.velocity, axis=1).max()) for log in logs)
    hardest = max(float(np.quantile(thrust, 0.98)) for thrust in thrusts)
    velocity, asked = np.outer([0, 0, speed], [1, 0, 0]), np.array([GRAVITY, hardest, GRAVITY])
    probe = replace(logs[0], velocity=velocity, height=np.full(3, 10.0))

    def forces(chosen: list[Array]) -> Array:
        kept = [log.where(rows) for log, rows in zip(logs, chosen, strict=True)]
        residual = fit_force(nominal, kept, [thrust[rows] for thrust, rows in zip(thrusts, chosen, strict=True)])
        return force_of(replace(nominal, residual=residual), probe, asked)[[0, 1, 2], [2, 2, 0]] * [1, 1, -1]

    names = f"thrust for {GRAVITY:.1f} m/s²", f"thrust for {hardest:.1f} m/s²", f"drag at {speed:.1f} m/s"
    return dict(zip(names, _jackknife(forces, [len(log.times) for log in logs]), strict=True))


def best_of(candidates: Array, misfits: Array) -> Figure:
    """`misfits` are (candidates, rows). The first wins a tie."""

    def best(chosen: list[Array]) -> Array:
        totals = misfits[:, chosen[0]].sum(axis=1)
        return candidates[[np.argmax(totals <= _TIE * totals.min())]]

    value, stddev = _jackknife(best, [misfits.shape[1]])[0]
    return Figure(value, round(max(stddev, abs(candidates[1] - candidates[0]) / 2), 4))


def _jackknife(estimate: Callable[[list[Array]], Array], lengths: Sequence[int]) -> list[Figure]:
    stretches = [np.arange(length) * _STRETCHES // length for length in lengths]
    whole, *parts = (estimate([one != left_out for one in stretches]) for left_out in range(-1, _STRETCHES))
    stddev = np.std(parts, axis=0) * (_STRETCHES - 1) ** 0.5
    return [Figure(*pair) for pair in np.column_stack([whole, stddev]).round(4).tolist()]
