"""Reads a data set in EuRoC's folder layout."""

import csv
import heapq
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dronenav.core.calibration import rig_from_kalibr
from dronenav.core.errors import InputError
from dronenav.core.files import read_yaml
from dronenav.core.messages import Image, ImuSample, Message
from dronenav.core.rig import Rig
from dronenav.graph import IMU, LEFT_IMAGE, RIGHT_IMAGE
from dronenav.recording.recording import Recording
from dronenav.recording.topics import choose_topics
from dronenav.ros.images import grey_of_file
from dronenav.ros.wire import MalformedMessageError

_FOLDERS = {LEFT_IMAGE: "cam0", RIGHT_IMAGE: "cam1", IMU: "imu0"}
_TYPES = {"cam0": "sensor_msgs/msg/Image", "cam1": "sensor_msgs/msg/Image", "imu0": "sensor_msgs/msg/Imu"}


def euroc_root(path: Path) -> Path | None:
    roots = (root for root in (path / "mav0", path) if any((root / name).is_dir() for name in _FOLDERS.values()))
    return next(roots, None)


class EurocFolder(Recording):
    def __init__(self, path: Path, chosen_folders: Mapping[str, str]) -> None:
        super().__init__(path)
        present = {name: kind for name, kind in _TYPES.items() if (path / name).is_dir()}
        self.sources = choose_topics(present, chosen_folders)
        # Unasked, cam1 never stands in for cam0, whose calibration it would be given.
        if LEFT_IMAGE not in self.sources or not ("cam0" in present or chosen_folders.get(LEFT_IMAGE)):
            raise InputError(f"{path}: no camera: the folder cam0 is missing or left out")
        self.length = sum(1 for topic in self.sources for _ in self._rows(topic))

    def rig(self) -> Rig:
        kalibr: dict[str, Any] = {}
        body_from_imu = np.eye(4)
        for topic, folder in reversed(self.sources.items()):
            path, name = self.path / folder / "sensor.yaml", _FOLDERS[topic]
            if not path.exists():
                raise InputError(f"{path}: no such file; give the calibration with --calibration")
            sensor = read_yaml(path)
            try:
                body_from_sensor = np.reshape(sensor["T_BS"]["data"], (4, 4)).astype(float)
                if topic == IMU:
                    body_from_imu = body_from_sensor
                    kalibr[name] = {key: sensor[key] for key in sensor if key.endswith(("_density", "_walk"))}
                    continue
                kalibr[name] = {
                    key: sensor[key] for key in ("camera_model", "resolution", "intrinsics", "distortion_model")
                }
                kalibr[name]["distortion_coeffs"] = sensor["distortion_coefficients"]
                kalibr[name]["T_imu_cam"] = np.linalg.solve(body_from_imu, body_from_sensor).tolist()
            except KeyError as error:
                raise InputError(f"{path}: {error} is missing") from error
            except (TypeError, ValueError) as error:
                raise InputError(f"{path}: T_BS must hold a 4x4 transform") from error
        return rig_from_kalibr(kalibr, self.path)

    def _as_stored(self) -> Iterator[tuple[str, Message]]:
        for stamp, topic, values in heapq.merge(*map(self._rows, self.sources), key=lambda row: row[0]):
            if topic == IMU:
                yield topic, ImuSample(stamp, values[:3], values[3:])
                continue
            try:
                yield topic, Image(stamp, grey_of_file(np.fromfile(values, np.uint8)))
            except (OSError, MalformedMessageError):
                self.dropped[f"{self.sources[topic]}: an image file is missing or unreadable"] += 1

    def _rows(self, topic: str) -> Iterator[tuple[int, str, Any]]:
        """Each stamp, with the IMU's six numbers or the image's path."""
        path, line = self.path / self.sources[topic] / "data.csv", 0
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                for line, row in enumerate(csv.reader(file, skipinitialspace=True), start=1):
                    if not any(row) or row[0].startswith("#") or (line == 1 and row[0][:1].isalpha()):
                        continue
                    values = (
                        np.array(row[1:7], float).reshape(6) if topic == IMU else path.parent / "data" / row[1].strip()
                    )
                    yield int(row[0]), topic, values
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except (ValueError, IndexError, csv.Error) as error:
            expected = "six numbers" if topic == IMU else "a file name"
            raise InputError(f"{path}, line {line}: expected whole nanoseconds and {expected}, with commas") from error
