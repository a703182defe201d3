"""From logs to a vehicle that flies as they did, and a score for it."""

from collections.abc import Sequence
from dataclasses import replace

from dronenav.core.errors import InputError
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.identification.aerodynamics import Aerodynamics, measured_wrench
from dronenav.identification.logs import Log
from dronenav.identification.regression import rms
from dronenav.identification.residuals import (
    CEILINGS,
    DELAYS,
    ceiling_misfits,
    delay_misfits,
    fit_estimator_error,
    fit_force,
    force_of,
    nominal_response,
    with_thrust,
)
from dronenav.identification.sureness import Figure, best_of, figures_of

_CLEARLY_WEAKER = 0.93  # A smaller shortfall is left to the residual.


class Identification:
    def __init__(self, vehicle: Vehicle, logs: Sequence[Log]) -> None:
        self._nominal = vehicle = replace(vehicle, quirks=None, residual=None)
        with_rotors = [log for log in logs if log.rotor_speeds is not None]
        self._aerodynamics = Aerodynamics(vehicle, with_rotors) if with_rotors else None
        self.figures: dict[str, Figure] = {}
        if flown := [log for log in logs if log.commands and log.commands[0] is not log.times]:
            self.figures["command delay in s"] = delay = best_of(DELAYS, delay_misfits(vehicle, flown))
            vehicle = replace(vehicle, command_delay=delay.value)
            ceiling = best_of(CEILINGS * vehicle.max_thrust, ceiling_misfits(vehicle, flown))
            if ceiling.value < _CLEARLY_WEAKER * vehicle.max_thrust:
                self.figures["most thrust in m/s²"] = ceiling
                vehicle = with_thrust(vehicle, ceiling.value / vehicle.max_thrust)
        self._fitted = vehicle
        thrusts = [self._thrust(log) for log in logs]
        self.figures |= figures_of(vehicle, logs, thrusts)
        self.vehicle = replace(
            vehicle,
            residual=fit_force(vehicle, logs, thrusts),
            estimator_error=fit_estimator_error(logs) or vehicle.estimator_error,
        )

    def score(self, log: Log) -> dict[str, float | None]:
        """Newtons and newton metres, pooled over the axes. Only rotor speeds tell the torque."""
        mass, measured, thrust = self.vehicle.mass, measured_wrench(self.vehicle, log), self._thrust(log)
        nominal, simulated = (
            rms(measured[:, :3] - mass * force_of(one, log, thrust)) for one in (self._nominal, self.vehicle)
        )
        figures: dict[str, float | None] = {"force_rmse": simulated, "torque_rmse": None}
        if self._aerodynamics and log.rotor_speeds is not None:
            missed = measured - self._aerodynamics.wrench(log)
            figures = {"force_rmse": rms(missed[:, :3]), "torque_rmse": rms(missed[:, 3:])}
        return figures | {"simulator_force_rmse": simulated, "nominal_force_rmse": nominal}

    def _thrust(self, log: Log) -> Array:
        if log.commands:
            return nominal_response(self._fitted, log, self._fitted.command_delay)[:, 0]
        if not self._aerodynamics:
            raise InputError(f"{log.path}: it has rotor speeds and no thrust, and the other logs have no rotor speeds")
        return self._aerodynamics.still_air_thrust(log)
