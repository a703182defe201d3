"""A rigid quadrotor with four lagging rotors, behind the rate loop of its autopilot."""

import math
from typing import Any

import numpy as np

from dronenav.core.course import Place
from dronenav.core.hall import length
from dronenav.core.residual import TERMS, residual_terms
from dronenav.core.schema import Vector3
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.pose import GRAVITY, UP, Pose
from dronenav.geometry.rotations import rotation_from_yaw

THRUST_SPREAD, DRAG_SPREAD, LAG_SPREAD, MAX_WIND = 0.05, 0.2, 0.2, 1.0
MAX_START_OFFSET, MAX_START_YAW = 0.3, math.radians(10)

# The rate loop asks for an angular acceleration of RATE_GAIN x the error, less RATE_DAMPING x the present one.
RATE_GAIN = (40.0, 40.0, 10.0)
RATE_DAMPING = 0.7
_LEG_TIME = 0.02  # In which the legs take up the speed of a landing.

QUADROTOR = np.dtype(
    [
        ("position", "f8", 3),
        ("velocity", "f8", 3),
        ("rotation", "f8", (3, 3)),
        ("rates", "f8", 3),
        ("rotor_speeds", "f8", 4),  # As shares of full speed.
        ("acceleration", "f8", 3),
        ("angular_acceleration", "f8", 3),
        ("resting", "i8"),
        ("mass", "f8"),
        ("inertia", "f8", 3),
        ("max_rates", "f8", 3),
        ("wrench_from_throttles", "f8", (4, 4)),  # The truth; a throttle is a squared speed.
        ("throttles_from_wrench", "f8", (4, 4)),  # What the autopilot believes.
        ("drag", "f8", 3),
        ("rotor_lag", "f8"),
        ("wind", "f8", 3),
        ("quadratic_drag", "f8", 3),
        ("thrust_sag", "f8"),
        ("ground_effect", "f8"),
        ("top_speed", "f8"),  # Of the residual, and zero without one.
        ("residual", "f8", (3, TERMS)),
    ]
)
Quadrotor = Any
"""One record of that type."""


def nominal_quadrotors(vehicle: Vehicle, count: int) -> Array:
    """Vehicles just as their file has them, level and in mid-air at the origin."""
    quadrotors = np.zeros(count, QUADROTOR)
    quadrotors["rotation"] = np.eye(3)
    quadrotors["mass"], quadrotors["inertia"], quadrotors["drag"] = vehicle.mass, vehicle.inertia, vehicle.drag
    quadrotors["max_rates"], quadrotors["rotor_lag"] = vehicle.max_body_rates, vehicle.rotors.time_constant
    wrench_from_throttles = vehicle.rotors.wrench_from_thrusts * vehicle.rotors.max_thrust
    quadrotors["wrench_from_throttles"] = wrench_from_throttles
    quadrotors["throttles_from_wrench"] = np.linalg.inv(wrench_from_throttles)
    if vehicle.quirks:
        for key in ("quadratic_drag", "thrust_sag", "ground_effect"):
            quadrotors[key] = getattr(vehicle.quirks, key)
    if vehicle.residual:
        quadrotors["residual"], quadrotors["top_speed"] = vehicle.residual.weights, vehicle.residual.top_speed
    return quadrotors


def draw_quadrotors(vehicle: Vehicle, start: Place, count: int, rng: np.random.Generator) -> Array:
    """Vehicles as a run finds them: a little off their file, in some wind, on a pad near the start."""
    quadrotors = nominal_quadrotors(vehicle, count)
    quadrotors["wrench_from_throttles"] *= 1 + rng.uniform(-THRUST_SPREAD, THRUST_SPREAD, (count, 1, 1))
    quadrotors["drag"] *= 1 + rng.uniform(-DRAG_SPREAD, DRAG_SPREAD, (count, 3))
    quadrotors["rotor_lag"] *= 1 + rng.uniform(-LAG_SPREAD, LAG_SPREAD, count)
    quadrotors["wind"] = _level_vectors(MAX_WIND, count, rng)
    quadrotors["position"] = start.position + _level_vectors(MAX_START_OFFSET, count, rng)
    yaws = math.radians(start.yaw_deg) + rng.uniform(-MAX_START_YAW, MAX_START_YAW, count)
    quadrotors["rotation"] = [rotation_from_yaw(yaw) for yaw in yaws]
    quadrotors["resting"] = True
    return quadrotors


def _level_vectors(max_length: float, count: int, rng: np.random.Generator) -> Array:
    """Spread evenly over a disc."""
    heading, length = rng.uniform(0, math.tau, count), max_length * np.sqrt(rng.uniform(size=count))
    return np.column_stack([length * np.cos(heading), length * np.sin(heading), np.zeros(count)])


def pose_of(quadrotor: Quadrotor) -> Pose:
    return Pose(quadrotor["rotation"].copy(), quadrotor["position"].copy())


def specific_force(quadrotor: Quadrotor) -> Array:
    """What a perfect accelerometer at the centre of mass reads."""
    return (quadrotor["acceleration"] + GRAVITY * UP) @ quadrotor["rotation"]


@compiled
def step(quadrotor: Quadrotor, thrust: float, body_rates: Array, dt: float) -> None:
    """Advance by `dt` under a command of thrust in m/s² and body rates."""
    q = quadrotor
    _spin_rotors(q, thrust, body_rates, dt)
    if not q.resting:
        _turn(q, dt)
    _move(q, dt)


@compiled
def _dot(row: Array, vector: Any) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += row[i] * vector[i]
    return total


@compiled
def _gyroscopic_torque(q: Quadrotor, axis: int) -> float:
    j, k = (axis + 1) % 3, (axis + 2) % 3
    return (q.inertia[k] - q.inertia[j]) * q.rates[j] * q.rates[k]


@compiled
def _wanted_torque(q: Quadrotor, body_rates: Array, axis: int) -> float:
    error = min(max(body_rates[axis], -q.max_rates[axis]), q.max_rates[axis]) - q.rates[axis]
    wanted = RATE_GAIN[axis] * error - RATE_DAMPING * q.angular_acceleration[axis]
    return q.inertia[axis] * wanted + _gyroscopic_torque(q, axis)


@compiled
def _spin_rotors(q: Quadrotor, thrust: float, body_rates: Array, dt: float) -> None:
    roll, pitch = _wanted_torque(q, body_rates, 0), _wanted_torque(q, body_rates, 1)
    wrench = (q.mass * thrust, roll, pitch, _wanted_torque(q, body_rates, 2))
    response = dt / (q.rotor_lag + dt / 2)
    for rotor in range(4):
        throttle = min(max(_dot(q.throttles_from_wrench[rotor], wrench), 0.0), 1.0)
        q.rotor_speeds[rotor] += response * (math.sqrt(throttle) - q.rotor_speeds[rotor])


@compiled
def _throttles(q: Quadrotor) -> tuple[float, float, float, float]:
    a, b, c, d = q.rotor_speeds[0] ** 2, q.rotor_speeds[1] ** 2, q.rotor_speeds[2] ** 2, q.rotor_speeds[3] ** 2
    sag = q.thrust_sag
    return a - sag * a * a, b - sag * b * b, c - sag * c * c, d - sag * d * d


@compiled
def _turn(q: Quadrotor, dt: float) -> None:
    for axis in range(3):
        torque = _dot(q.wrench_from_throttles[1 + axis], _throttles(q)) - _gyroscopic_torque(q, axis)
        q.angular_acceleration[axis] = torque / q.inertia[axis]
    # Half the angle turned in this step, about each axis.
    x = (q.rates[0] + q.angular_acceleration[0] * dt / 2) * dt / 2
    y = (q.rates[1] + q.angular_acceleration[1] * dt / 2) * dt / 2
    z = (q.rates[2] + q.angular_acceleration[2] * dt / 2) * dt / 2
    # Cayley's form of the rotation stays orthonormal, and needs no sine.
    scale = 2 / (1 + x * x + y * y + z * z)
    for axis in range(3):
        q.rates[axis] += q.angular_acceleration[axis] * dt
        row = q.rotation[axis]
        u, v, w = row[1] * z - row[2] * y, row[2] * x - row[0] * z, row[0] * y - row[1] * x
        row[0] += scale * (u + v * z - w * y)
        row[1] += scale * (v + w * x - u * z)
        row[2] += scale * (w + u * y - v * x)


@compiled
def _force(q: Quadrotor) -> Vector3:
    """Of the rotors and the air, in the body's axes."""
    air = (q.velocity[0] - q.wind[0], q.velocity[1] - q.wind[1], q.velocity[2] - q.wind[2])
    flow = (_dot(q.rotation[:, 0], air), _dot(q.rotation[:, 1], air), _dot(q.rotation[:, 2], air))
    speed, thrust = length(flow), _dot(q.wrench_from_throttles[0], _throttles(q))
    x = -(q.drag[0] + q.quadratic_drag[0] * speed) * flow[0]
    y = -(q.drag[1] + q.quadratic_drag[1] * speed) * flow[1]
    z = -(q.drag[2] + q.quadratic_drag[2] * speed) * flow[2] + thrust
    if q.ground_effect:  # After Cheeseman and Bennett.
        z += thrust / (11 * max(q.position[2] / q.ground_effect, 0.6) ** 2 - 1)
    if q.top_speed:
        terms = residual_terms(flow, thrust / q.mass, q.position[2], q.top_speed)
        x, y = x + q.mass * _dot(q.residual[0], terms), y + q.mass * _dot(q.residual[1], terms)
        z += q.mass * _dot(q.residual[2], terms)
    return x, y, z


@compiled
def _move(q: Quadrotor, dt: float) -> None:
    force = _force(q)
    q.resting = q.resting and _dot(q.rotation[2], force) <= q.mass * GRAVITY
    for axis in range(3):
        acceleration = _dot(q.rotation[axis], force) / q.mass - (GRAVITY if axis == 2 else 0.0)
        if q.resting:
            acceleration, q.rates[axis], q.angular_acceleration[axis] = -q.velocity[axis] / _LEG_TIME, 0.0, 0.0
        gain = (q.acceleration[axis] + acceleration) / 2 * dt
        q.position[axis] += (q.velocity[axis] + gain / 2) * dt
        q.velocity[axis] += gain
        q.acceleration[axis] = acceleration
