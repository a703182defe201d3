"""What stages take and give. Stamps are nanoseconds; `graph.py` gives each topic's frames."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dronenav.core.course import Task
from dronenav.core.rig import Side
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

SECOND = 1_000_000_000


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


@dataclass(frozen=True, eq=False)
class Message:
    stamp: int


@dataclass(frozen=True, eq=False)
class ImuSample(Message):
    angular_velocity: Array
    acceleration: Array
    """Specific force: 9.81 m/s² upwards at rest."""
    variances: tuple[float, float] = (0.0, 0.0)
    """Of one sample of each of the two. Zero is unknown."""


@dataclass(frozen=True, eq=False)
class ImuBias(ImuSample):
    """What the IMU reads beyond the truth."""


@dataclass(frozen=True, eq=False)
class Image(Message):
    pixels: Array
    """Grey, uint8, (height, width), stamped at mid-exposure."""


@dataclass(frozen=True, eq=False)
class CameraInfo(Message):
    camera: Camera


@dataclass(frozen=True, eq=False)
class CameraClock(Message):
    """The IMU's time at which an image was really taken."""

    image_stamp: int


@dataclass(frozen=True, eq=False)
class Diagnosis(Message):
    subject: str
    fault: str
    """Empty when all is well."""
    figures: Mapping[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Depth(Message):
    metres: Array
    """Along the optical axis, float32, (height, width). NaN is unknown."""


@dataclass(frozen=True, eq=False)
class DepthStddev(Message):
    metres: Array
    """One standard deviation of the depth with the same stamp."""


class DepthSource(str, Enum):
    STEREO = "stereo"
    CAMERA = "camera"
    MONO = "mono"
    NONE = "none"


@dataclass(frozen=True, eq=False)
class DepthStatus(Message):
    source: DepthSource
    reason: str
    mono_error: float = float("nan")
    """Mono's mean relative error against stereo, on frames it had not learned from. NaN is unknown."""
    usable: bool = True
    """Whether the depth is good enough to fly on."""


@dataclass(frozen=True, eq=False)
class GateDetections(Message):
    side: Side
    corners: Array
    """Pixels of each opening, (gates, 4, 2), clockwise from top left. NaN is unseen."""
    confidence: Array
    """From 0 to 1, (gates,)."""
    stddev: Array
    """Pixels, (gates, 4)."""


@dataclass(frozen=True, eq=False)
class Odometry(Message):
    pose: Pose
    velocity: Array
    """In base_link, as is `angular_velocity`."""
    angular_velocity: Array
    pose_covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))
    """Position, then rotation about the parent frame's axes."""
    twist_covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))

    @cached_property
    def plausible(self) -> bool:
        """Finite, and within what a drone can do."""
        parts = self.pose.position, self.velocity, self.angular_velocity, self.pose.rotation.ravel()
        distance, speed, spin, turn = (math.hypot(*part.tolist()) for part in parts)
        return distance < 100_000 and speed < 100 and spin < 100 and math.isfinite(turn)


@dataclass(frozen=True, eq=False)
class Landmarks(Message):
    points: Array
    """(N, 3)."""


@dataclass(frozen=True, eq=False)
class Transforms(Message):
    poses: dict[tuple[str, str], Pose]
    """`parent_from_child`, by the names of the two frames."""


@dataclass(frozen=True, eq=False)
class BodyRateCommand(Message):
    thrust: float
    """Of all rotors together, in m/s²."""
    body_rates: Array


@dataclass(frozen=True, eq=False)
class TaskFinished(Message):
    """The controller has nothing left to fly."""


@dataclass(frozen=True, eq=False)
class Goal(Message):
    frame: str
    position: Array


@dataclass(frozen=True, eq=False)
class Waypoints(Message):
    frame: str
    positions: Array


class FlightState(str, Enum):
    WAITING = "waiting"
    TAKING_OFF = "taking_off"
    HOLDING = "holding"
    TASK = "task"
    LANDING = "landing"
    DESCENDING = "descending"
    RELEASED = "released"


@dataclass(frozen=True, eq=False)
class SupervisorStatus(Message):
    state: FlightState
    reason: str
    task: Task = Task.NONE
    goal: Array = field(default_factory=lambda: np.zeros(3))


@dataclass(frozen=True, eq=False)
class AutopilotStatus(Message):
    name: str
    armed: bool
    engaged: bool
    """Whether it follows our commands."""
    throttle: float
    thrust: float
    """In m/s², whoever commands it."""
    voltage: float
    battery_low: bool = False
    fault: str = ""


class Marker(NamedTuple):
    name: str
    points: Array
    """The ends of lines, two for each; or the one place of its text."""
    colour: tuple[float, float, float]
    size: float
    text: str = ""


@dataclass(frozen=True, eq=False)
class Markers(Message):
    items: list[Marker]


@dataclass(frozen=True, eq=False)
class Cloud(Message):
    points: Array
    """(N, 4): x, y, z, and the deviation as a share of the depth."""


@dataclass(frozen=True, eq=False)
class Picture(Message):
    pixels: Array
    """Blue, green and red."""


@dataclass(frozen=True)
class Reply:
    """A stage's answer to a request such as `start`."""

    accepted: bool
    reason: str
