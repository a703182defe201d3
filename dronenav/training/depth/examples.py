"""Images to learn depth from: rendered, or recorded."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from dronenav.assembly import load_setup
from dronenav.core.calibration import load_rig
from dronenav.core.errors import InputError
from dronenav.core.messages import CameraClock, Depth, Image, Message, Odometry, nanoseconds
from dronenav.core.pose_history import PoseHistory
from dronenav.core.rig import Side
from dronenav.depth.ensemble import INPUT_SIZE, OUTPUT_SIZE, at_output_size, network_input
from dronenav.depth.rectification import Rectifier, base_from_rectified, depth_camera
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.graph import LEFT_IMAGE, runnable_stages
from dronenav.recording.replay import check_image_sizes, open_recording
from dronenav.runner import Runner
from dronenav.sim.renderer import Renderer
from dronenav.training.scenes import random_views
from dronenav.training.woods import moments_in_woods

_WOODS_SHARE = 0.35
_STAGES = ("vio", "odometry_input", "stereo_depth", "depth_input")
_FRAME_SPACING, _SAME_FRAME = nanoseconds(0.09), nanoseconds(0.017)
_MOST_FRAMES = 20_000


class Example(NamedTuple):
    image: Array
    log_depth: Array | None
    """NaN where unknown."""
    pose: Pose | None = None
    camera: Camera | None = None


def rendered(count: int, rng: np.random.Generator) -> Iterator[Example]:
    outdoors, rig = round(count * _WOODS_SHARE), load_rig("racer")
    renderer = Renderer(rig.cameras[Side.LEFT].camera.resized(320, 240), rng)
    halls = ((view.image, view.depth) for view in random_views(count - outdoors, 320, 240, 1.0, rng))
    woods = (moment.image(renderer, rig.base_from_camera(Side.LEFT)) for moment in moments_in_woods(outdoors, rng))
    for image, depth in chain(halls, woods):
        yield Example(
            network_input(image), cv2.resize(np.log(depth.clip(0.1, 40)), OUTPUT_SIZE, interpolation=cv2.INTER_AREA)
        )


def recorded(paths: Sequence[Path], calibration: str | None) -> list[list[Example]]:
    """For each recording, about ten frames a second with the teacher's depth and the pose, where there are any."""
    return [_recorded(path, calibration, _MOST_FRAMES // len(paths)) for path in paths]


def _recorded(path: Path, calibration: str | None, most: int) -> list[Example]:
    recording = open_recording(path, {})
    setup = load_setup(calibration or recording.rig(), "racer", "")
    check_image_sizes(recording, setup.rig)
    rectifier, poses = Rectifier(setup.rig, Side.LEFT), PoseHistory(recording.length, setup.rig.time_shift)
    images: dict[int, Array] = {}
    depths: dict[int, Array] = {}
    teacher: deque[Depth] = deque(maxlen=1)
    latest = -_FRAME_SPACING

    def listen(_: str, message: Message) -> None:
        if isinstance(message, Odometry):
            poses.add(message.stamp, message.pose)
        elif isinstance(message, CameraClock):
            poses.on_clock(message)
        elif isinstance(message, Depth):
            teacher.append(message)

    runner = Runner(setup, [name for name in runnable_stages(recording.sources) if name in _STAGES], listen)
    for topic, message in tqdm(recording.messages(), "reading", recording.length, mininterval=1):
        if topic == LEFT_IMAGE and isinstance(message, Image) and message.stamp - latest >= _FRAME_SPACING:
            if len(images) == most:
                raise InputError(f"{path}: the recordings may have {_MOST_FRAMES // 600} minutes in all")
            latest, images[message.stamp] = message.stamp, network_input(rectifier(message.pixels))
        runner.deliver(topic, message)
        # A depth camera's image may come before the left one or after it.
        if teacher and latest not in depths and abs(teacher[0].stamp - latest) < _SAME_FRAME:
            depths[latest] = np.log(at_output_size(teacher[0].metres))
    mount, camera = base_from_rectified(setup.rig, Side.LEFT), depth_camera(setup.rig).resized(*INPUT_SIZE)
    return [
        Example(image, depths.get(stamp), (pose := poses.at(stamp)) and pose @ mount, camera)
        for stamp, image in images.items()
    ]
