"""Reads ROS 1 bags and rosbag2, also those that a power loss has cut off."""

import json
import re
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap.exceptions import McapError
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag1 import ReaderError as Rosbag1Error
from rosbags.rosbag2 import ReaderError as Rosbag2Error
from rosbags.serde import SerdeError
from zstandard import ZstdError

from dronenav.core.errors import InputError
from dronenav.core.files import read_yaml
from dronenav.ros.wire import typestore

FACTS_KEY, FACTS_FILE = "dronenav_facts", "facts.json"
METADATA, METADATA_KEY = "metadata.yaml", "rosbag2_bagfile_information"
_UNREADABLE = (AnyReaderError, Rosbag1Error, Rosbag2Error, SerdeError, OSError, UnicodeDecodeError)
_MCAP_MAGIC = b"\x89MCAP0\r\n"


class BagReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        # A recorder that was cut off has left no metadata.yaml, and no index at the end of its last file.
        whole = not path.is_dir() or (path / METADATA).exists()
        loose = [] if whole else [*path.glob("*.mcap"), *path.glob("*.db3")]
        self._parts = sorted(loose, key=lambda part: [int(n) for n in re.findall(r"\d+", part.stem)]) or [path]
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        try:
            for part in self._parts:
                self._survey(part)
        except _UNREADABLE as error:
            raise InputError(f"{path}: not a readable bag or EuRoC folder: {error}") from error
        if not self.counts.total():
            raise InputError(f"{path}: the bag is empty, or was cut off before its first message")

    @property
    def facts(self) -> dict[str, Any]:
        """What dronenav flew with, if it wrote this bag."""
        metadata, spare = self._path / METADATA, self._path / FACTS_FILE
        about = read_yaml(metadata).get(METADATA_KEY, {}) if metadata.is_file() else {}
        text = (about.get("custom_data") or {}).get(FACTS_KEY)
        return dict(json.loads(text or (spare.read_text() if spare.is_file() else "{}")))

    def read(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """The ROS messages of these topics, as they were logged."""
        return ((topic, message) for topic, _, message in self.read_logged(topics))

    def read_logged(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        try:
            for part in self._parts if any(self.counts[topic] for topic in topics) else ():
                if _is_cut_off(part):
                    for topic, kind, message in _salvaged(part):
                        if topic in topics:
                            yield topic, message.log_time, typestore().deserialize_cdr(message.data, kind)
                    continue
                with _opened(part) as reader:
                    connections = [connection for connection in reader.connections if connection.topic in topics]
                    for connection, time, data in reader.messages(connections) if connections else ():
                        yield connection.topic, time, reader.deserialize(data, connection.msgtype)
        except _UNREADABLE as error:
            raise InputError(f"{self._path}: the bag is damaged: {error}") from error

    def _survey(self, part: Path) -> None:
        if _is_cut_off(part):
            for topic, kind, _ in _salvaged(part):
                self.types[topic], self.counts[topic] = kind, self.counts[topic] + 1
            return
        with _opened(part) as reader:
            self.types |= {connection.topic: connection.msgtype for connection in reader.connections}
            self.counts.update({name: topic.msgcount for name, topic in reader.topics.items()})


def _opened(path: Path) -> AnyReader:
    return AnyReader([path], default_typestore=typestore())


def _is_cut_off(path: Path) -> bool:
    if path.suffix != ".mcap" or path.is_dir():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(_MCAP_MAGIC), 0))
        return file.read() != _MCAP_MAGIC


def _salvaged(path: Path) -> Iterator[tuple[str, str, Message]]:
    """Every message of an MCAP file up to where it breaks off, with its topic and type."""
    kinds: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file, suppress(McapError, ZstdError, struct.error, ValueError):
        for record in StreamReader(file).records:
            if isinstance(record, Schema):
                kinds[record.id] = record.name
            elif isinstance(record, Channel):
                channels[record.id] = record.topic, kinds.get(record.schema_id, "")
            elif isinstance(record, Message):
                yield *channels[record.channel_id], record
