"""What one flight by hand tells of a drone and its autopilot. `dronenav calibrate` measures it."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from dronenav.core.schema import Schema, Vector3
from dronenav.geometry.pose import GRAVITY


@dataclass(frozen=True)
class ThrustMap(Schema):
    """thrust = (linear x throttle + quadratic x throttle²) x (volts / voltage) ^ voltage_exponent, in m/s²."""

    linear: NonNegativeFloat
    quadratic: NonNegativeFloat
    voltage: PositiveFloat
    voltage_exponent: Annotated[float, Field(ge=0, le=3)]

    def __post_init__(self) -> None:
        if self.linear + self.quadratic <= GRAVITY:
            raise ValueError("full throttle would not lift the drone")

    def thrust(self, throttle: float, volts: float) -> float:
        return (self.linear + self.quadratic * throttle) * throttle * self._strength(volts)

    def throttle(self, thrust: float, volts: float) -> float:
        if thrust <= 0:
            return 0.0
        wanted = thrust / self._strength(volts)
        return min(2 * wanted / (self.linear + math.sqrt(self.linear**2 + 4 * self.quadratic * wanted)), 1.0)

    def _strength(self, volts: float) -> float:
        """A reading far from the calibration's is a broken sensor, and must not swing the throttle."""
        ratio = volts / self.voltage
        return ratio**self.voltage_exponent if 0.6 < ratio < 1.3 else 1.0


@dataclass(frozen=True)
class Airframe(Schema):
    autopilot: Literal["px4", "ardupilot", "betaflight"]
    thrust: ThrustMap
    autopilot_from_imu: Vector3
    """The rotation from our IMU's axes to the autopilot's, as a rotation vector."""
    imu_scales: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    """For the autopilot's gyroscope and accelerometer. Betaflight's units depend on its sensor."""
