"""`--fail SENSOR@SECONDS`: a sensor falls silent."""

import re
from collections.abc import Collection, Iterable

from dronenav.core.errors import InputError
from dronenav.core.messages import Message, nanoseconds
from dronenav.graph import DEPTH_CAMERA, GYROSCOPE, IMU, LEFT_IMAGE, LEFT_INFO, RIGHT_IMAGE, RIGHT_INFO

SENSORS = {
    "left-camera": (LEFT_IMAGE, LEFT_INFO),
    "right-camera": (RIGHT_IMAGE, RIGHT_INFO),
    "depth": (DEPTH_CAMERA,),
    "imu": (IMU, GYROSCOPE),
}


class Failures:
    """The seconds count from the first message that it is asked about."""

    def __init__(self, specifications: Iterable[str] = ()) -> None:
        self._silent_after: dict[str, int] = {}
        self._start: int | None = None
        for text in filter(None, specifications):
            match = re.fullmatch(rf"({'|'.join(SENSORS)})@(\d{{1,9}}\.?\d*|\.\d+)s?", text)
            if not match:
                raise InputError(f"'{text}' is not SENSOR@SECONDS, with a sensor out of {', '.join(SENSORS)}")
            for topic in SENSORS[match[1]]:
                seconds = nanoseconds(float(match[2]))
                self._silent_after[topic] = min(seconds, self._silent_after.get(topic, seconds))

    def check(self, topics: Collection[str]) -> None:
        if DEPTH_CAMERA in self._silent_after and DEPTH_CAMERA not in topics:
            raise InputError("there is no depth camera to fail; stereo fails with left-camera or right-camera")

    def allows(self, topic: str, message: Message) -> bool:
        if self._start is None:
            self._start = message.stamp
        return topic not in self._silent_after or max(message.stamp - self._start, 0) < self._silent_after[topic]
