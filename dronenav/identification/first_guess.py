"""A vehicle from what a scale, a ruler and the calibration flight tell. `identify` then fits what this misses."""

# A quadrotor in an X is taken to be built like the shipped ones, whose lags grow with their size.
_TILT_INERTIA, _YAW_INERTIA = 0.2, 0.36  # In mass x arm².
_RADIUS_PER_ARM, _TORQUE_PER_THRUST_AND_ARM = 1.58, 0.13
_DRAG = (0.28, 0.28, 0.42)  # Per kilogram.
_LAG_PER_ARM, _COMMAND_DELAY = 0.27, 0.02
_RATES = (6.0, 6.0, 2.5)  # The least that the shipped policies take, since no flight has yet shown more.


def vehicle_values(mass: float, arm: float, thrust: float) -> dict[str, object]:
    """As a vehicle file has them. `arm` is from the centre to a motor, and `thrust` the most, in m/s²."""
    side, moment = round(arm / 2**0.5, 4), mass * arm**2
    return {
        "mass": mass,
        "inertia": [round(share * moment, 6) for share in (_TILT_INERTIA, _TILT_INERTIA, _YAW_INERTIA)],
        "radius": round(_RADIUS_PER_ARM * arm, 3),
        "drag": [round(mass * drag, 3) for drag in _DRAG],
        "max_body_rates": _RATES,
        "command_delay": _COMMAND_DELAY,
        "rotors": {
            "positions": [[-side, -side], [side, -side], [-side, side], [side, side]],
            "yaw_signs": [1, -1, -1, 1],
            "max_thrust": round(mass * thrust / 4, 2),
            "torque_per_thrust": round(_TORQUE_PER_THRUST_AND_ARM * arm, 4),
            "time_constant": round(_LAG_PER_ARM * arm, 3),
        },
    }
