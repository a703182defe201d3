"""Reads ROS 1 bags and rosbag2."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag1 import ReaderError as Rosbag1Error
from rosbags.rosbag2 import ReaderError as Rosbag2Error
from rosbags.serde import SerdeError

from dronenav.core.errors import InputError
from dronenav.ros.wire import typestore

_UNREADABLE = (AnyReaderError, Rosbag1Error, Rosbag2Error, SerdeError, OSError, UnicodeDecodeError)


class BagReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        try:
            with self._open() as reader:
                self.types = {connection.topic: connection.msgtype for connection in reader.connections}
                self.counts = {name: topic.msgcount for name, topic in reader.topics.items()}
        except _UNREADABLE as error:
            raise InputError(f"{path}: not a readable bag or EuRoC folder: {error}") from error

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """The ROS messages of these topics, as they were logged."""
        try:
            with self._open() as reader:
                connections = [connection for connection in reader.connections if connection.topic in topics]
                for connection, _, data in reader.messages(connections) if connections else ():
                    yield connection.topic, reader.deserialize(data, connection.msgtype)
        except _UNREADABLE as error:
            raise InputError(f"{self._path}: the bag is damaged: {error}") from error

    def _open(self) -> AnyReader:
        return AnyReader([self._path], default_typestore=typestore())
