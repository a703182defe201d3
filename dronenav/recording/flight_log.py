"""The flight recorder's bag: a rosbag2 in parts, of which the oldest make way when the disk limit is reached."""

import json
import shutil
from collections import Counter, deque
from pathlib import Path
from typing import Any

from dronenav.core.files import new_output, read_yaml, write_yaml
from dronenav.recording.bag_reader import FACTS_FILE, METADATA, METADATA_KEY
from dronenav.recording.bag_writer import BagWriter

_PARTS = 10
_RESERVE = 500_000_000
"""Bytes of the disk that it leaves to others."""


class FlightLog:
    """It deletes only parts that it wrote itself. Without its end, the parts and the facts still open as a bag."""

    def __init__(self, path: Path, facts: dict[str, Any], limit: float, compressed: bool) -> None:
        self._path, self._facts, self._compressed = new_output(path), facts, compressed
        self._limit = min(limit, shutil.disk_usage(path.parent).free - _RESERVE)
        if self._limit <= 0:
            raise OSError(f"its disk has less than {_RESERVE // 1_000_000} MB free")
        path.mkdir()
        (path / FACTS_FILE).write_text(json.dumps(facts))
        self._closed: deque[dict[str, Any]] = deque()
        self._static: list[bytes] = []
        self._count = 0
        self._open_part()

    def write(self, topic: str, time: int, data: bytes) -> None:
        if self._written > self._limit / _PARTS:
            self._close_part()
            while self._closed and sum(one.stat().st_size for one in self._files) > self._limit * (1 - 1 / _PARTS):
                self._files[0].unlink()
                self._closed.popleft()
            self._open_part()
            for transforms in self._static:
                self._part.write_bytes("/tf_static", time, transforms)
        self._static += [data] * (topic == "/tf_static")
        self._part.write_bytes(topic, time, data)
        self._written += len(data)

    def close(self) -> None:
        self._close_part()
        write_yaml(self._path / METADATA, {METADATA_KEY: _joined(list(self._closed))})

    @property
    def _files(self) -> list[Path]:
        return [self._path / part["relative_file_paths"][0] for part in self._closed]

    def _open_part(self) -> None:
        self._folder, self._count, self._written = self._path / f"part_{self._count}", self._count + 1, 0
        self._part = BagWriter(self._folder, self._facts, self._compressed)
        # rosbags gives each file a folder of its own, and rosbag2 wants them side by side.
        for file in self._folder.iterdir():
            file.rename(self._path / file.name)

    def _close_part(self) -> None:
        self._part.close()
        self._closed.append(read_yaml(self._folder / METADATA)[METADATA_KEY])
        shutil.rmtree(self._folder)


def _joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
    topics, counts = {}, Counter[str]()
    for entry in (entry for part in parts for entry in part["topics_with_message_count"]):
        topics[name := entry["topic_metadata"]["name"]] = entry
        counts[name] += entry["message_count"]
    first, last = (part["starting_time"]["nanoseconds_since_epoch"] for part in (parts[0], parts[-1]))
    return parts[0] | {
        "duration": {"nanoseconds": last - first + parts[-1]["duration"]["nanoseconds"]},
        "message_count": counts.total(),
        "topics_with_message_count": [entry | {"message_count": counts[name]} for name, entry in topics.items()],
        **{key: [one for part in parts for one in part[key]] for key in ("relative_file_paths", "files")},
    }
