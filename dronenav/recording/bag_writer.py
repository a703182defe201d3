"""Writes rosbag2 in MCAP."""

import json
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from dronenav.core.errors import InputError
from dronenav.core.files import new_output
from dronenav.core.messages import Message
from dronenav.recording.bag_reader import FACTS_KEY
from dronenav.ros import codecs
from dronenav.ros.wire import typestore

FORMAT_VERSION = 1
_ROSBAG2_VERSION: Final = 8  # Humble cannot read version 9.
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNSET,
    _UNSET,
    QosLiveliness.AUTOMATIC,
    _UNSET,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """Close it however the run ends: what was written until then is a whole bag."""

    def __init__(self, path: Path, facts: dict[str, Any], compressed: bool = True) -> None:
        self._writer = Writer(new_output(path), version=_ROSBAG2_VERSION, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(
            CompressionMode.STORAGE if compressed else CompressionMode.NONE, CompressionFormat.ZSTD
        )
        self._writer.set_custom_data("dronenav_format", str(FORMAT_VERSION))
        self._writer.set_custom_data(FACTS_KEY, json.dumps(facts))
        try:
            self._writer.open()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        self._connections: dict[str, Connection] = {}
        self._time = 0

    def write(self, topic: str, message: Message) -> None:
        """Logs it at the latest stamp so far, which is when it came to exist."""
        self._time = max(self._time, message.stamp)
        self.write_bytes(topic, self._time, codecs.encode(topic, message))

    def write_bytes(self, topic: str, time: int, data: bytes) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                "/" + topic.lstrip("/"),
                codecs.ros_type(topic),
                typestore=typestore(),
                offered_qos_profiles=[_LATCHED] if topic == "/tf_static" else [],
            )
        self._writer.write(self._connections[topic], time, data)

    def close(self) -> None:
        self._writer.close()
