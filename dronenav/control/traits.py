"""The few numbers about a vehicle and its cameras that a policy depends on."""

import math

import numpy as np

from dronenav.core.rig import Rig, Side
from dronenav.core.vehicle import Vehicle


def traits_of(vehicle: Vehicle) -> dict[str, float]:
    rotors = vehicle.rotors
    torques = np.abs(rotors.wrench_from_thrusts[1:3]).sum(axis=1) * rotors.max_thrust / 2
    return {
        "thrust": vehicle.max_thrust,
        "drag": float(np.mean(vehicle.drag)) / vehicle.mass,
        "tilt_rate": min(vehicle.max_body_rates[:2]),
        "yaw_rate": vehicle.max_body_rates[2],
        "tilt_acceleration": float((torques / vehicle.inertia[:2]).min()),
        "command_delay": vehicle.command_delay,
        "rotor_lag": rotors.time_constant,
        "radius": vehicle.radius,
    }


ORDINARY = {
    "thrust": (18.0, 46.0),
    "drag": (0.15, 0.6),
    "tilt_rate": (6.0, 12.0),
    "yaw_rate": (2.5, 5.0),
    "tilt_acceleration": (100.0, 800.0),
    "command_delay": (0.005, 0.04),
    "rotor_lag": (0.02, 0.06),
    "radius": (0.12, 0.32),
}
"""The vehicles that the general policies are trained for. Units are SI, per kilogram where that applies."""


def scaled_traits(vehicle: Vehicle) -> list[float]:
    """From -1 to 1 over the ordinary vehicles."""
    return [2 * float(np.interp(value, ORDINARY[name], (0, 1))) - 1 for name, value in traits_of(vehicle).items()]


def view_of(rig: Rig) -> dict[str, float]:
    """In degrees: how far up the left camera looks, and how wide."""
    camera, axis = rig.cameras[Side.LEFT].camera, rig.base_from_camera(Side.LEFT).rotation[:, 2]
    return {
        "tilt": math.degrees(math.atan2(axis[2], axis[0])),
        "field": math.degrees(2 * math.atan(camera.width / 2 / camera.fx)),
    }


def misfit(values: dict[str, float], ranges: dict[str, tuple[float, float]]) -> str:
    """Which of the values is outside its range, if any is."""
    for name, value in values.items():
        if not ranges[name][0] <= value <= ranges[name][1]:
            return f"its {name} is {value:.3g}, and not from {ranges[name][0]:.3g} to {ranges[name][1]:.3g}"
    return ""
