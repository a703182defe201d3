"""The file in which what a stage has learned in flight outlives the flight."""

import zipfile
import zlib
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
    except (OSError, ValueError, TypeError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: damaged, or not a file of learned depth: {error}") from error


def save_lessons(path: Path, learner: str, lessons: dict[str, Array]) -> None:
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, version=FORMAT_VERSION, learner=learner, **lessons)  # type: ignore[arg-type]
    except OSError as error:
        raise InputError(f"{path}: what was learned cannot be saved: {error.strerror}") from error
