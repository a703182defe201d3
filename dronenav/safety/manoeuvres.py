"""What the supervisor flies by itself: take-off, hold and the two ways down."""

import numpy as np

from dronenav.control.position import Station, VelocityControl, stopping_point
from dronenav.core.messages import FlightState, Odometry
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.arrays import Array
from dronenav.geometry.pose import GRAVITY, UP, Pose

# Without a pose the velocity drifts, so the way down is kept short.
_SINK_RATES = {FlightState.LANDING: 0.6, FlightState.DESCENDING: 0.85}
_SLOW_ENOUGH_TO_SINK = 2.0


class Manoeuvres:
    def __init__(self, vehicle: Vehicle, max_thrust: float) -> None:
        self._max_thrust, self._drag = max_thrust, min(vehicle.drag) / vehicle.mass
        self._control = VelocityControl(max_thrust)
        self._station: Station | None = None
        self.height = 0.0
        """Where a take-off ends."""
        # Load the compiled maths now, and not when a fault first calls for it.
        at_rest = Odometry(0, Pose(), np.zeros(3), np.zeros(3))
        self.command(FlightState.WAITING, at_rest, 0.0)
        self.stopping_point(at_rest, None)

    def restart(self) -> None:
        self._station = None

    def stopping_point(self, odometry: Odometry, reading: Array | None) -> Array:
        pose, force = odometry.pose, np.zeros(3) if reading is None else reading[3:]
        velocity, acceleration = pose.rotation @ odometry.velocity, pose.rotation @ force - GRAVITY * UP
        return np.array(stopping_point(pose.position, velocity, acceleration, self._max_thrust, self._drag))

    def command(self, state: FlightState, odometry: Odometry, dt: float) -> tuple[float, Array]:
        if state is FlightState.WAITING:  # The pilot is flying, so the place to hold moves along.
            self._station, self._control = None, VelocityControl(self._max_thrust)
        station = self._station = self._station or Station(odometry)
        if state is FlightState.TAKING_OFF:
            station.place[2] = self.height
        elif state is FlightState.DESCENDING:  # The position is in doubt, so only the velocity is steered.
            station.braking = True
        velocity = station.velocity(odometry)
        if state in _SINK_RATES:
            velocity[2] = -_SINK_RATES[state] if np.linalg.norm(odometry.velocity) < _SLOW_ENOUGH_TO_SINK else 0.0
        return self._control.command(odometry, velocity, station.yaw, dt)

    def forget_disturbance(self) -> None:
        """What the ground pushed with is no wind."""
        self._control = VelocityControl(self._max_thrust)
