"""Options and habits that several subcommands share."""

import argparse
import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dronenav.assembly import Setup, build_view, facts_of
from dronenav.core.lessons import load_lessons, save_lessons
from dronenav.core.messages import Message
from dronenav.graph import VIEWS
from dronenav.recording.bag_writer import BagWriter
from dronenav.recording.failures import SENSORS
from dronenav.ros.frames import static_transforms
from dronenav.runner import Listener, Runner


def whole_number(minimum: int) -> Callable[[str], int]:
    def checked(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least {minimum}")
        return int(text)

    return checked


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_stack_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--vehicle", default="racer", metavar="F", help="a vehicle file or 'ordinary' (default: racer)")
    parser.add_argument("--parameters", default="", metavar="F", help="a YAML file of 'stage: {parameter: value}'")
    parser.add_argument(
        "--fail",
        action="append",
        default=[],
        metavar="SENSOR@SECONDS",
        help=f"silence one of {', '.join(SENSORS)}, counting from the first message; may be repeated",
    )
    parser.add_argument("--learned", type=Path, metavar="F", help="start mono depth from this file, and save to it")
    add_json_option(parser)


@contextmanager
def learning(path: Path | None, runner: Runner) -> Iterator[None]:
    if path:
        load_lessons(path, runner.stages["mono_depth"])
    try:
        yield
    finally:
        if path:
            stage = runner.stages["mono_depth"]
            save_lessons(path, stage.learner, stage.lessons())


def report(arguments: argparse.Namespace, result: dict[str, Any], text: str) -> None:
    print(json.dumps(result) if arguments.json else text)


@contextmanager
def recorder(path: Path | None, setup: Setup) -> Iterator[Listener]:
    """A listener that writes a bag, if there is a path. Ctrl-C takes effect between two messages."""
    bag: BagWriter | None = None
    signals: list[int] = []
    markers = build_view("markers", setup)

    def listen(topic: str, message: Message) -> None:
        nonlocal bag
        if signals:
            raise KeyboardInterrupt
        if path and not bag:  # Only now, so that bad input leaves no empty bag behind.
            bag = BagWriter(path, facts_of(setup))
            bag.write("/tf_static", static_transforms(setup.rig, message.stamp))
        if bag:
            bag.write(topic, message)
            if method := VIEWS["markers"].inputs.get(topic):
                getattr(markers, method)(message)
            if topic == "supervisor/status":
                bag.write("markers", markers.draw(message.stamp))

    numbers = (signal.SIGINT, signal.SIGTERM) if path else ()
    handlers = {number: signal.signal(number, lambda number, _: signals.append(number)) for number in numbers}
    try:
        yield listen
    finally:
        if bag:
            bag.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)
