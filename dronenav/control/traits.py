"""The few numbers about a vehicle that a policy depends on."""

import numpy as np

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


def misfit(vehicle: Vehicle, ranges: dict[str, tuple[float, float]]) -> str:
    """Why a vehicle is not among those of `ranges`, if it is not."""
    for name, value in traits_of(vehicle).items():
        if not ranges[name][0] <= value <= ranges[name][1]:
            return f"its {name} is {value:.3g}, and not from {ranges[name][0]:.3g} to {ranges[name][1]:.3g}"
    return ""
