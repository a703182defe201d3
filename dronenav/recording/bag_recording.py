"""A bag as a recording."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from dronenav.core.calibration import kalibr_of, rig_from_kalibr
from dronenav.core.errors import InputError
from dronenav.core.messages import SECOND, Message, Odometry
from dronenav.core.rig import Rig
from dronenav.geometry.pose import Pose
from dronenav.graph import DEPTH_CAMERA, LEFT_IMAGE
from dronenav.recording.bag_calibration import BagCalibration
from dronenav.recording.bag_reader import BagReader
from dronenav.recording.recording import Recording
from dronenav.recording.topics import choose_topics
from dronenav.ros import codecs, wire
from dronenav.ros.wire import MalformedMessageError

_LATE, _LATE_IN_FLIGHT = 10.0, 1.0  # Seconds, beyond which a message is on another clock.


class BagRecording(Recording):
    def __init__(self, path: Path, chosen: Mapping[str, str], preset: str = "") -> None:
        super().__init__(path)
        self.bag = bag = BagReader(path)
        try:
            self.sources = choose_topics(
                {name: kind for name, kind in bag.types.items() if bag.counts[name]}, chosen, preset
            )
            if LEFT_IMAGE not in self.sources:
                raise InputError(f"no camera among its topics ({', '.join(bag.types) or 'it has none'})")
            self._calibration = BagCalibration(bag, self.sources)
            if DEPTH_CAMERA in self.sources and not self._calibration.depth_is_registered():
                left_out = self.sources.pop(DEPTH_CAMERA)
                self.notes.append(f"left out {left_out}, which is not registered to {self.sources[LEFT_IMAGE]}")
            self._child_from_imu = self._calibration.odometry_child_from_imu()
        except (InputError, MalformedMessageError) as error:
            raise InputError(f"{path}: {error}".replace(f"{path}: {path}", str(path))) from error
        self._other_clocks: dict[str, str] = {}
        self.is_our_flight = "/supervisor/status" in bag.types
        self.length = sum(bag.counts[source] for source in self.sources.values())

    def rig(self) -> Rig:
        try:
            kalibr = self.bag.facts.get("calibration") or kalibr_of(self._calibration.rig())
            return rig_from_kalibr(kalibr, f"{self.path}: its own calibration")
        except (LookupError, MalformedMessageError) as error:
            raise InputError(f"{self.path}: {error}; give a Kalibr file with --calibration") from error

    def _as_stored(self) -> Iterator[tuple[str, Message]]:
        topics = {source: topic for topic, source in self.sources.items()}
        _, logged, first = next(self.bag.read_logged([self.sources[LEFT_IMAGE]]))
        clock, tolerance = wire.read_stamp(first.header) - logged, _LATE_IN_FLIGHT if self.is_our_flight else _LATE
        for source, logged, ros_message in self.bag.read_logged(topics):
            try:
                message = codecs.from_wire(topic := topics[source], ros_message)
            except MalformedMessageError as error:
                self.dropped[f"{source}: {error}"] += 1
                continue
            if topic != LEFT_IMAGE and abs(offset := (message.stamp - logged - clock) / SECOND) > tolerance:
                cause = f"{source}: it is stamped {offset:+.0f} s from the left camera's clock"
                self.dropped[self._other_clocks.setdefault(source, cause)] += 1
            else:
                clock = message.stamp - logged
                yield topic, _of_part(message, self._child_from_imu) if type(message) is Odometry else message


def _of_part(odometry: Odometry, child_from_part: Pose) -> Odometry:
    """How something moves that is fixed to the odometry's child frame."""
    velocity = odometry.velocity + np.cross(odometry.angular_velocity, child_from_part.position)
    twist = np.array([velocity, odometry.angular_velocity]) @ child_from_part.rotation
    return replace(odometry, pose=odometry.pose @ child_from_part, velocity=twist[0], angular_velocity=twist[1])
