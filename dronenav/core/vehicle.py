"""The quadrotor's nominal model. SI units; x forward, y left, z up."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from dronenav.core.errors import InputError
from dronenav.core.files import find_config, read_yaml
from dronenav.core.residual import EstimatorError, ResidualForce
from dronenav.core.schema import Schema, parse
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY

_LEAST_USEFUL_THRUST = 1.25 * GRAVITY
_FOUR = Field(min_length=4, max_length=4)


@dataclass(frozen=True)
class Rotors(Schema):
    positions: Annotated[tuple[tuple[float, float], ...], _FOUR]
    yaw_signs: Annotated[tuple[Literal[-1, 1], ...], _FOUR]
    max_thrust: PositiveFloat
    torque_per_thrust: PositiveFloat
    time_constant: PositiveFloat

    def __post_init__(self) -> None:
        if np.linalg.matrix_rank(self.wrench_from_thrusts) < 4:
            raise ValueError("these positions and yaw_signs cannot turn the vehicle about every axis")

    @property
    def wrench_from_thrusts(self) -> Array:
        """Takes the four thrusts to their sum and the torque about x, y and z."""
        x, y = np.transpose(self.positions)
        return np.array([np.ones(4), y, -x, self.torque_per_thrust * np.array(self.yaw_signs)])


@dataclass(frozen=True)
class Quirks(Schema):
    """Ways in which a real vehicle departs from the nominal model. Only the simulator knows of them."""

    quadratic_drag: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0, 0.0)
    """Newtons for each (m/s)²."""
    thrust_sag: Annotated[float, Field(ge=-0.5, le=0.4)] = 0.0
    """The share of a rotor's thrust that is missing at full throttle."""
    ground_effect: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The height at which the ground adds a tenth to the thrust."""
    mount_flex_deg: float = 0.0
    """How far the cameras nod for each g of thrust."""


@dataclass(frozen=True)
class Vehicle(Schema):
    mass: PositiveFloat
    inertia: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    radius: PositiveFloat
    drag: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]
    max_body_rates: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    command_delay: Annotated[float, Field(ge=0, le=0.1)]
    rotors: Rotors
    quirks: Quirks | None = None
    residual: ResidualForce | None = None
    estimator_error: EstimatorError | None = None
    version: Literal[1] = 1

    def __post_init__(self) -> None:
        if self.max_thrust <= GRAVITY:
            raise ValueError("rotors.max_thrust is too small to lift this mass")

    @property
    def max_thrust(self) -> float:
        """Of all rotors together, in m/s²."""
        return 4 * self.rotors.max_thrust / self.mass

    def limited_thrust(self, share: float) -> float:
        if share * self.max_thrust < _LEAST_USEFUL_THRUST:
            raise InputError(f"thrust_limit: {share:g} of this vehicle's thrust is too little to fly on")
        return share * self.max_thrust


def load_vehicle(name_or_path: str | Path) -> Vehicle:
    path = find_config("vehicles", name_or_path)
    return parse(Vehicle, read_yaml(path), path)
