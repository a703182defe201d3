"""What a vehicle's nominal model misses, as `dronenav identify` learns it and the simulator flies it."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from dronenav.core.schema import Schema
from dronenav.geometry.arrays import compiled

TERMS = 14
_GROUND_REACH = 0.3
_Row = Annotated[tuple[float, ...], Field(min_length=TERMS, max_length=TERMS)]


@dataclass(frozen=True)
class ResidualForce(Schema):
    weights: tuple[_Row, _Row, _Row]
    """Of `residual_terms`, for the acceleration along each of the body's axes."""
    top_speed: PositiveFloat
    """The fastest that the logs had. Beyond it the residual grows no further."""


@dataclass(frozen=True)
class EstimatorError(Schema):
    """A Gaussian process in time on each axis: its deviations, and the seconds over which it forgets."""

    position: PositiveFloat = 0.03
    velocity: PositiveFloat = 0.07
    attitude: PositiveFloat = 0.007
    memory: PositiveFloat = 0.5


@compiled
def residual_terms(velocity: Any, thrust: float, height: float, top_speed: float) -> tuple[float, ...]:
    """Of the velocity in the body's axes, the rotors' nominal thrust in m/s², and the height."""
    speed = math.sqrt(velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2)
    scale = 0.1 * min(top_speed / (speed + 1e-9), 1.0)
    x, y, z, s, t = scale * velocity[0], scale * velocity[1], scale * velocity[2], scale * speed, thrust / 20
    cushion = t * math.exp(-max(height, 0.0) / _GROUND_REACH)
    return t, t * t, math.sqrt(max(t, 0.0)), x, y, z, s * x, s * y, s * z, t * x, t * y, t * z, x * x + y * y, cushion
