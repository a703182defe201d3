"""Finding the shipped files, reading users' YAML, and guarding their outputs."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from dronenav.core.errors import InputError

MAX_YAML_BYTES, MAX_NESTING = 1_000_000, 32

_PACKAGE = Path(__file__).parents[1]
# Installed, the data folders are inside the package; in a checkout they are beside it.
_INSTALLED = (_PACKAGE / "config").is_dir()
_ROOT = _PACKAGE if _INSTALLED else _PACKAGE.parent
CONFIG, MODELS = _ROOT / "config", _ROOT / "models"
MESSAGE_DEFINITIONS = _ROOT / ("definitions" if _INSTALLED else "msg")


def find_config(kind: str, name_or_path: str | Path) -> Path:
    """A shipped file in `config/<kind>` by its name, or else the user's own file."""
    shipped = {path.stem: path for path in sorted((CONFIG / kind).glob("*.yaml"))}
    path = shipped.get(str(name_or_path), Path(name_or_path))
    if not path.exists():
        raise InputError(f"{path}: no such file, and not one of the shipped {kind} ({', '.join(shipped)})")
    return path


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path}: larger than the {MAX_YAML_BYTES:,} bytes that a YAML file may be")
        # OpenCV and Kalibr users' files start with a directive that is not YAML.
        text = path.read_text(encoding="utf-8-sig").replace("%YAML:1.0", "#", 1).replace("\N{NO-BREAK SPACE}", " ")
        if np.cumsum([1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", text)]).max(initial=0) > MAX_NESTING:
            raise InputError(f"{path}: its brackets nest deeper than {MAX_NESTING}")
        content = YAML(typ="safe", pure=True).load(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except MarkedYAMLError as error:
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: not valid YAML: {error.problem}") from error
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML in UTF-8: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected keys and values")
    return content


def write_yaml(path: Path, content: Any) -> None:
    """Of a dataclass or a dictionary. Keys without a value are left out."""
    plain = json.loads(json.dumps(content if isinstance(content, dict) else asdict(content)))
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output, yaml.width = False, 120
    with replacing(path) as draft:
        yaml.dump({key: value for key, value in plain.items() if value not in (None, [])}, draft)


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def new_output(path: Path) -> Path:
    """Make way for a new file or folder, without touching one that is there."""
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists, and is never overwritten")
    return make_folder_for(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` whole or not at all."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_folder_for(path: Path) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot create its folder: {error.strerror}") from error
    return path
