"""The `imu_input` stage, for a driver that gives the gyroscope and the accelerometer a topic each."""

from collections.abc import Iterator
from dataclasses import dataclass

from dronenav.core.messages import ImuSample, Message
from dronenav.core.schema import Schema
from dronenav.estimation.inertial import MAX_GAP


class ImuInput:
    """Each of the gyroscope's samples goes out at once, with the latest force. To wait would delay control."""

    @dataclass(frozen=True)
    class Parameters(Schema):
        pass

    def __init__(self, _: Parameters) -> None:
        self._force: ImuSample | None = None

    def on_accelerometer(self, sample: ImuSample) -> None:
        self._force = sample

    def on_gyroscope(self, turn: ImuSample) -> Iterator[Message]:
        if (force := self._force) and abs(turn.stamp - force.stamp) < MAX_GAP:
            variances = turn.variances[0], force.variances[1]
            yield ImuSample(turn.stamp, turn.angular_velocity, force.acceleration, variances)
