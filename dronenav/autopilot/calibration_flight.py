"""Fits the thrust map and the mount to one flight by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares

from dronenav.autopilot.mount import fit_rotation
from dronenav.core.airframe import Airframe, ThrustMap
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, AutopilotStatus, ImuSample, Message, Odometry
from dronenav.core.schema import parse
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY
from dronenav.geometry.rotations import vector_from_rotation

_RATE = 200
_MIN_SECONDS = 10.0
_MIN_THRUST_SPREAD = 0.1 * GRAVITY
_MAX_THRUST_ERROR = 0.08 * GRAVITY
_MAX_GYRO_ERROR = 0.3
_THRUST_LAGS = range(31)  # In samples.
# A short flight hardly shows how thrust falls with the voltage. For a plain motor it goes as the square.
_EXPONENT, _EXPONENT_WEIGHT = 2.0, 0.02


@dataclass
class CalibrationFlight:
    imu: list[ImuSample] = field(default_factory=list)
    autopilot_imu: list[ImuSample] = field(default_factory=list)
    statuses: list[AutopilotStatus] = field(default_factory=list)
    odometry: list[Odometry] = field(default_factory=list)

    @property
    def by_topic(self) -> dict[str, list]:
        return {
            "imu": self.imu,
            "autopilot/imu": self.autopilot_imu,
            "autopilot/status": self.statuses,
            "odometry": self.odometry,
        }


@dataclass(frozen=True)
class Fit:
    airframe: Airframe
    seconds: float
    thrust_error: float
    """RMS, in m/s²."""


def fit_airframe(flight: CalibrationFlight) -> Fit:
    for topic, messages in flight.by_topic.items():
        if not messages and topic != "odometry":
            raise InputError(f"the flight has no {topic}; record it with 'drone.launch.py calibrate:=true'")
    armed = [status for status in flight.statuses if status.armed]
    if not armed or (armed[-1].stamp - armed[0].stamp) / SECOND < _MIN_SECONDS:
        raise InputError(f"the drone must fly for at least {_MIN_SECONDS:.0f} s")
    stamps = np.arange(armed[0].stamp, armed[-1].stamp, SECOND // _RATE)

    def resampled(messages: Sequence[Message], rows: list, smoothing: float) -> Array:
        times, values = np.array([message.stamp for message in messages]) - stamps[0], np.array(rows, float)
        known = np.isfinite(values).all(axis=1)
        if not known.any():
            raise InputError("the autopilot reports no battery voltage")
        columns = [np.interp(stamps - stamps[0], times[known], column) for column in values[known].T]
        return gaussian_filter1d(np.transpose(columns), smoothing * _RATE, axis=0)

    ours, theirs = (
        resampled(imu, [[*sample.angular_velocity, *sample.acceleration] for sample in imu], 0.05)
        for imu in (flight.imu, flight.autopilot_imu)
    )
    rotation, gyro_scale = _fit_mount(ours[:, :3], theirs[:, :3])
    force = ours[:, 3:] @ rotation[2]
    throttle, voltage = resampled(flight.statuses, [[one.throttle, one.voltage] for one in flight.statuses], 0.05).T
    airspeed = np.zeros(len(stamps))
    if flight.odometry:  # Its base_link may not have had the right mount, which the drag term can absorb.
        airspeed = resampled(flight.odometry, [odometry.velocity for odometry in flight.odometry], 0.05)
    flying = _in_flight(throttle, force)
    curve, error = _fit_thrust(throttle, voltage, airspeed.reshape(len(stamps), -1), force, flying)

    scales = [gyro_scale, force[flying].mean() / theirs[flying, 5].mean()]
    values = {
        "autopilot": armed[0].name,
        "thrust": curve,
        "autopilot_from_imu": vector_from_rotation(rotation).round(5).tolist(),
        # Sensors' ranges differ by powers of two. What is left over is bias, and no scale.
        "imu_scales": [2.0 ** round(np.log2(scale)) for scale in np.abs(scales)],
    }
    return Fit(parse(Airframe, values, "the flight"), flying.sum() / _RATE, error)


def _fit_mount(ours: Array, theirs: Array) -> tuple[Array, float]:
    scale = float(np.sqrt(ours.var(axis=0).sum() / max(theirs.var(axis=0).sum(), 1e-12)))
    rotation = fit_rotation(ours, scale * theirs)
    if rotation is None:
        raise InputError("the flight turns too little to show the mount; rock the drone about every axis")
    if (ours @ rotation.T - scale * theirs).var(axis=0).sum() > _MAX_GYRO_ERROR**2 * ours.var(axis=0).sum():
        raise InputError("the two gyroscopes did not feel the same turns; are the IMU's mount and stamps sound?")
    return rotation, scale


def _in_flight(throttle: Array, force: Array) -> Array:
    """The ground carries the drone while the throttle is well under its usual one and the weight is all there."""
    usual = np.median(throttle[throttle > throttle.max() / 4]) if throttle.max() > 0 else np.inf
    grounded = (throttle < 0.6 * usual) & (force > 0.9 * GRAVITY)
    grounded[[0, -1]] = True
    return np.convolve(grounded, np.ones(3 * _RATE), "same") == 0


def _fit_thrust(
    throttle: Array, voltage: Array, airspeed: Array, force: Array, flying: Array
) -> tuple[ThrustMap, float]:
    if flying.sum() < _MIN_SECONDS / 2 * _RATE or force[flying].std() < _MIN_THRUST_SPREAD:
        raise InputError("the flight varies its thrust too little; pump the throttle up and down, clear of the ground")
    lag = max(_THRUST_LAGS, key=lambda lag: np.corrcoef(np.roll(throttle, lag)[flying], force[flying])[0, 1])
    throttle, voltage = np.roll(throttle, lag)[flying], np.roll(voltage, lag)[flying]
    usual_voltage = float(np.median(voltage))

    def errors(x: Array) -> Array:
        thrust = (x[0] + x[1] * throttle) * throttle * (voltage / usual_voltage) ** x[2]
        misfit = (thrust - airspeed[flying] @ x[3:] - force[flying]) / np.sqrt(len(throttle))
        return np.append(misfit, _EXPONENT_WEIGHT * (x[2] - _EXPONENT))

    drags = airspeed.shape[1]
    bounds = [0, 0, 0, *[-2] * drags], [np.inf, np.inf, 3, *[2] * drags]
    solution = least_squares(errors, [10, 10, _EXPONENT, *[0] * drags], bounds=bounds)
    if (error := float(np.linalg.norm(solution.fun[:-1]))) > _MAX_THRUST_ERROR:
        raise InputError(f"the throttle explains the thrust only to {error:.1f} m/s²; on PX4, fly in Stabilized mode")
    linear, quadratic, exponent = solution.x[:3].round(3).tolist()
    values = {
        "linear": linear,
        "quadratic": quadratic,
        "voltage": round(usual_voltage, 2),
        "voltage_exponent": exponent,
    }
    return parse(ThrustMap, values, "the flight"), error
