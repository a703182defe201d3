"""Random race tracks, and random vehicles to fly them."""

import math
from dataclasses import replace

import numpy as np

from dronenav.control.traits import ORDINARY, traits_of
from dronenav.core.course import Box, Course, GateSize, Place
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array

_MIN_LEG, _MAX_LEG, _MIN_SPACING = 3.5, 16.0, 2.8
_STACKED_SHARE, _ASKEW_SHARE, _OUT_OF_TURN_SHARE = 0.08, 0.12, 0.7


def random_track(rng: np.random.Generator, laps: int = 2, tangled: bool = False) -> Course:
    """4 to 12 gates, at any height, in a room 10 to 35 m across.

    They are taken round the room, but for one pair out of turn on most tracks, which makes a hairpin or a
    crossing. On a `tangled` track they come in any order, so that nearly every gate is a hairpin.
    """
    room = np.exp(rng.uniform(math.log(10), math.log(35), 2))
    count = int(rng.integers(4, min(room.prod() / 22, 12) + 1))
    margin, opening = np.minimum(rng.uniform(2.5, 6), room / 4), round(rng.uniform(1.2, 1.8), 2)
    size = GateSize(opening, round(opening + rng.uniform(0.3, 0.6), 2))
    for _ in range(20):
        points = _gate_centres(count, room / 2 - margin, size, rng)
        points = points if tangled else _round_the_room(points, rng)
        yaws = _headings(points, rng)
        behind = yaws[0] + rng.normal(0, 0.45)
        start = points[0, :2] - rng.uniform(3, 8) * np.array([math.cos(behind), math.sin(behind)])
        legs = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
        clear = np.linalg.norm(points[:, :2] - start, axis=1).min() > 2 and (np.abs(start) < room / 2 - 1.5).all()
        if len(points) >= 4 and legs[0] > _MIN_LEG and clear:
            height = points[:, 2].max() + rng.uniform(2, 4)
            return Course(
                Place.near([*start, rng.uniform(0.35, 0.7)], behind + rng.normal(0, 0.2)),
                laps,
                size,
                tuple(map(Place.near, points, yaws)),
                bounds=Box(_rounded([*-room / 2, 0]), _rounded([*room / 2, height])),
            )
    return random_track(rng, laps, tangled)


def with_keep_outs(course: Course, rng: np.random.Generator) -> Course:
    """Pillars and crates, away from the gates and the start."""
    (low, high), boxes = course.free_space, []
    places = np.array([place.position[:2] for place in (course.start, *course.gates)])
    for _ in range(rng.integers(1, 6)):
        centre, half = rng.uniform(low[:2], high[:2]), rng.uniform(0.2, 1.0, 2)
        if np.linalg.norm(np.maximum(np.abs(places - centre) - half, 0), axis=1).min() > 3:
            boxes.append(Box(_rounded([*centre - half, 0]), _rounded([*centre + half, rng.uniform(1, 2 * high[2])])))
    return replace(course, keep_out=tuple(boxes))


def random_vehicle(like: Vehicle, rng: np.random.Generator) -> Vehicle:
    """Any of the ordinary ones, with the mass and the rotors' layout of `like`."""
    wanted = {name: rng.uniform(*limits) for name, limits in ORDINARY.items()}
    ratio = {name: wanted[name] / value for name, value in traits_of(like).items()}
    return replace(
        like,
        inertia=_scaled(like.inertia, ratio["thrust"] / ratio["tilt_acceleration"]),
        radius=wanted["radius"],
        drag=_scaled(like.drag, ratio["drag"]),
        max_body_rates=(wanted["tilt_rate"], wanted["tilt_rate"], wanted["yaw_rate"]),
        command_delay=wanted["command_delay"],
        rotors=replace(
            like.rotors, max_thrust=like.rotors.max_thrust * ratio["thrust"], time_constant=wanted["rotor_lag"]
        ),
    )


def _gate_centres(count: int, reach: Array, size: GateSize, rng: np.random.Generator) -> Array:
    lowest, points = size.outer / 2 + 0.05, np.empty((0, 3))
    for point in rng.uniform([*-reach, -1], [*reach, 4], (8 * count, 3)):
        point[2] = lowest + max(point[2], 0) * rng.random()
        gaps = np.linalg.norm(points[:, :2] - point[:2], axis=1)
        if len(points) > 1 and gaps[:-1].min() > _MIN_SPACING and rng.random() < _STACKED_SHARE * (gaps[-1] > 8):
            step = size.outer if points[-1, 2] < lowest + size.outer else -size.outer
            if (points[-1, :2] != points[-2, :2]).any():
                points = np.vstack([points, points[-1] + [0, 0, step]])
        elif not len(points) or (gaps.min() > _MIN_SPACING and _MIN_LEG < gaps[-1] < _MAX_LEG):
            points = np.vstack([points, point])
    return points[:count]


def _round_the_room(points: Array, rng: np.random.Generator) -> Array:
    angles = np.angle((points - points.mean(axis=0))[:, :2] @ [1, 1j] * np.exp(1j * rng.uniform(0, math.tau)))
    order = np.argsort(rng.choice([-1, 1]) * angles, kind="stable")
    if len(order) > 4 and rng.random() < _OUT_OF_TURN_SHARE:
        first, second = rng.choice(np.arange(1, len(order)), 2, replace=False)
        order[[first, second]] = order[[second, first]]
    return points[order]


def _headings(points: Array, rng: np.random.Generator) -> Array:
    """Roughly along the path. Stacked gates are passed in opposite directions."""
    legs = (points - np.roll(points, 1, axis=0))[:, :2] @ [1, 1j]
    arriving = legs / (np.abs(legs) + 1e-9)
    share = rng.uniform(0.2, 0.7, len(points))
    yaws = np.angle((1 - share) * arriving + share * np.roll(arriving, -1))
    yaws += rng.normal(0, np.where(rng.random(len(points)) < _ASKEW_SHARE, 0.8, 0.25))
    return np.where(legs == 0, np.roll(yaws, 1) + np.pi, yaws)


def _rounded(vector: Array | list[float]) -> tuple[float, float, float]:
    return round(float(vector[0]), 2), round(float(vector[1]), 2), round(float(vector[2]), 2)


def _scaled(vector: tuple[float, float, float], factor: float) -> tuple[float, float, float]:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor
