"""Builds the table's stages from the user's files, the same way for both hosts."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from dronenav.core.calibration import kalibr_of, load_rig
from dronenav.core.course import Course, load_course
from dronenav.core.errors import InputError
from dronenav.core.files import MODELS, digest_of, read_yaml
from dronenav.core.rig import Rig
from dronenav.core.schema import parse
from dronenav.core.vehicle import Vehicle, load_vehicle
from dronenav.graph import STAGES, VIEWS


@dataclass(frozen=True)
class Setup:
    """All that the stages are told."""

    rig: Rig
    vehicle: Vehicle
    course: Course = field(default_factory=Course)
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By stage, the values that differ from the defaults."""
    actual: Vehicle | None = None
    """What the simulator flies, if not `vehicle`. No stage is told of it."""
    actual_course: Course | None = None
    """Likewise."""

    def preferring(self, stage: str, **values: Any) -> "Setup":
        """With other defaults for one stage; what the user has set still wins."""
        return replace(self, parameters={**self.parameters, stage: {**values, **self.parameters.get(stage, {})}})


def load_setup(calibration: str | Rig, vehicle: str, course: str, parameters: str = "") -> Setup:
    """From files, or the names of shipped ones. `course` and `parameters` may be empty."""
    return Setup(
        calibration if isinstance(calibration, Rig) else load_rig(calibration),
        load_vehicle(vehicle),
        load_course(course) if course else Course(),
        load_parameters(Path(parameters)) if parameters else {},
    )


def imported(path: str) -> Any:
    """What `module:name` names."""
    module, _, attribute = path.partition(":")
    return getattr(import_module(module), attribute)


def build_stage(name: str, setup: Setup) -> Any:
    row = STAGES[name]
    cls = imported(row.path)
    parameters = parse(cls.Parameters, setup.parameters.get(name, {}), name)
    told = replace(setup, course=replace(setup.course, trees=(), forest=None))
    arguments = {key: getattr(told, key) for key in row.takes}
    if row.networks:
        from dronenav.core.network import Network, shipped_networks  # Only the stages that have one load onnxruntime.

        for kind, parameter in row.networks.items():
            given = getattr(parameters, parameter)
            found = [Network(Path(given), kind)] if given else shipped_networks(kind)
            chosen = found[0] if len(found) == 1 else cls.choose(found, parameters, told.vehicle, told.rig, told.course)
            arguments[kind] = chosen
    return cls(parameters, **arguments)


def successor_of(stage: Any, name: str, setup: Setup) -> Any:
    """A fresh stage, which keeps what this one has learned."""
    fresh = build_stage(name, setup)
    if STAGES[name].learns:
        fresh.recall(stage.lessons())
    return fresh


def build_view(topic: str, setup: Setup) -> Any:
    return imported(VIEWS[topic].path)(**{key: getattr(setup, key) for key in VIEWS[topic].takes})


def facts_of(setup: Setup) -> dict[str, Any]:
    """What a bag keeps of how it was flown."""
    chosen = (setup.parameters.get(name, {}).get(key) for name, row in STAGES.items() for key in row.networks.values())
    models = [path for path in map(Path, filter(None, chosen)) if path.is_file()] + sorted(MODELS.glob("*.onnx"))
    about = {"course": asdict(setup.course), "vehicle": asdict(setup.vehicle), "parameters": setup.parameters}
    return about | {
        "calibration": kalibr_of(setup.rig),
        "models": {path.name: digest_of(path) for path in reversed(models)},
    }


def load_parameters(path: Path) -> dict[str, dict[str, Any]]:
    """Read and check a file of `stage: {parameter: value}`."""
    parameters = {name: values or {} for name, values in read_yaml(path).items()}
    for name, values in parameters.items():
        if name not in STAGES:
            raise InputError(f"{path}: unknown key '{name}'; the stages are {', '.join(STAGES)}")
        parse(imported(STAGES[name].path).Parameters, values, f"{path}: {name}")
    return parameters
