"""Runs the stages on a recording, in process."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from dronenav.assembly import Setup
from dronenav.core.errors import InputError
from dronenav.core.messages import Message
from dronenav.core.rig import Rig, Side
from dronenav.core.timeline import LOOP
from dronenav.graph import IMAGE_TOPICS, runnable_stages
from dronenav.recording.bag_recording import BagRecording
from dronenav.recording.euroc import EurocFolder, euroc_root
from dronenav.recording.failures import Failures
from dronenav.recording.recording import Recording
from dronenav.runner import Listener, Runner


def open_recording(path: Path, chosen_topics: Mapping[str, str], preset: str = "") -> Recording:
    root = euroc_root(path)
    return EurocFolder(root, chosen_topics) if root else BagRecording(path, chosen_topics, preset)


def check_image_sizes(recording: Recording, rig: Rig) -> None:
    """A calibration for another camera is bad input, and not a sensor that fails."""
    unchecked = {
        topic: side for side, topic in IMAGE_TOPICS.items() if topic in recording.sources and side in rig.cameras
    }
    for topic, message in recording.messages():
        if side := unchecked.pop(topic, None):
            camera, (height, width) = rig.cameras[side].camera, message.pixels.shape
            if (width, height) != (camera.width, camera.height):
                raise InputError(
                    f"{recording.path}: {recording.sources[topic]} is {width}x{height}, "
                    f"but the calibration is for {camera.width}x{camera.height}"
                )
        if not unchecked:
            break
    if Side.LEFT in unchecked.values():
        raise InputError(
            f"{recording.path}: no camera image can be read: {', '.join(recording.dropped) or 'none is there'}"
        )
    recording.dropped.clear()


def replay_runner(recording: Recording, setup: Setup, listener: Listener) -> Runner:
    """Every stage that the data allows. The supervisor holds the first valid pose."""
    stages = runnable_stages(recording.sources)
    return Runner(setup.preferring("supervisor", when_ready="hold"), stages, listener)


def replay(runner: Runner, messages: Iterable[tuple[str, Message]], failures: Failures) -> None:
    """Where a recording in stamp order runs back in time, it loops."""
    now = 0
    for topic, message in messages:
        if message.stamp < now - LOOP:
            runner.start_over()
        if failures.allows(topic, message):
            runner.deliver(topic, message)
        runner.advance(now := message.stamp)
