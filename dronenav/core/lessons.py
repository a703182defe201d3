"""The file in which what a stage has learned in flight outlives the flight."""

import hashlib
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np

from dronenav.core.errors import InputError
from dronenav.core.files import make_folder_for, replacing
from dronenav.geometry.arrays import Array

FORMAT_VERSION = 1
_MAX_BYTES = 20_000_000


class Learner(Protocol):
    learner: str

    def lessons(self) -> dict[str, Array]: ...

    def recall(self, lessons: dict[str, Array]) -> None: ...


class Notebook:
    """Keeps a stage's lessons during a live flight. Writing never holds up the stage, and no file stops the flight."""

    def __init__(self, path: Path, stage: Learner, warn: Callable[[str], None]) -> None:
        if not path.suffix:
            path /= f"depth-{hashlib.sha256(stage.learner.encode()).hexdigest()[:8]}.npz"
        self._path, self.stage, self._warn, self._writer = path, stage, warn, ThreadPoolExecutor(1)
        self._writable = self._attempt(load_lessons, path, stage)

    def save(self) -> None:
        if self._writable:
            self._writer.submit(self._attempt, save_lessons, self._path, self.stage.learner, self.stage.lessons())

    def close(self) -> None:
        self.save()
        self._writer.shutdown()

    def _attempt(self, action: Callable[..., None], *arguments: object) -> bool:
        try:
            action(*arguments)
        except InputError as error:
            self._warn(f"{error}; it is left as it is, and what is learned now is not kept")
            return False
        return True


def load_lessons(path: Path, stage: Learner) -> None:
    """A file that is not there yet is no error. Any that raises one must be left as it is."""
    if not make_folder_for(path).exists():
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                raise ValueError("it is far too large")
        with np.load(path, allow_pickle=False) as stored:
            if stored["version"] > FORMAT_VERSION:
                raise InputError(f"{path}: format version {stored['version']} needs a newer dronenav")
            if stored["learner"] != stage.learner:
                raise InputError(f"{path}: it was learned with another camera or depth model")
            lessons = {key: stored[key].astype(float).reshape(blank.shape) for key, blank in stage.lessons().items()}
        stage.recall(lessons)
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        NotImplementedError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path}: damaged, or not a file of learned depth: {error}") from error


def save_lessons(path: Path, learner: str, lessons: dict[str, Array]) -> None:
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, version=FORMAT_VERSION, learner=learner, **lessons)  # type: ignore[arg-type]
    except OSError as error:
        raise InputError(f"{path}: what was learned cannot be saved: {error.strerror}") from error
