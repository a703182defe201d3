"""Builds the table's stages from the user's files, the same way for both hosts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from dronenav.core.course import Course
from dronenav.core.errors import InputError
from dronenav.core.files import MODELS, read_yaml
from dronenav.core.rig import Rig
from dronenav.core.schema import parse
from dronenav.core.vehicle import Vehicle
from dronenav.graph import STAGES


@dataclass(frozen=True)
class Setup:
    """All that the stages are told."""

    rig: Rig
    vehicle: Vehicle
    course: Course | None = None
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By stage, the values that differ from the defaults."""


def stage_class(name: str) -> Any:
    module, _, attribute = STAGES[name].path.partition(":")
    return getattr(import_module(module), attribute)


def build_stage(name: str, setup: Setup) -> Any:
    row, cls = STAGES[name], stage_class(name)
    parameters = parse(cls.Parameters, setup.parameters.get(name, {}), name)
    arguments = {key: getattr(setup, key) for key in row.takes}
    if row.network:
        from dronenav.core.network import Network  # Only the stages that have one load onnxruntime.

        arguments["network"] = Network(Path(parameters.model or MODELS / f"{row.network}.onnx"), row.network)
    return cls(parameters, **arguments)


def load_parameters(path: Path) -> dict[str, dict[str, Any]]:
    """Read and check a file of `stage: {parameter: value}`."""
    parameters = {name: values or {} for name, values in read_yaml(path).items()}
    for name, values in parameters.items():
        if name not in STAGES:
            raise InputError(f"{path}: unknown key '{name}'; the stages are {', '.join(STAGES)}")
        parse(stage_class(name).Parameters, values, f"{path}: {name}")
    return parameters
