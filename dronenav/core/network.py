"""The one loader of ONNX networks."""

import json
import os
from pathlib import Path
from typing import Any

import onnxruntime

from dronenav.core.errors import InputError
from dronenav.core.files import MODELS, digest_of
from dronenav.geometry.arrays import Array

FORMAT_VERSION = 1
METADATA_KEY = "dronenav"
_PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")

_Shapes = list[tuple[int | None, ...]]
_SHAPES: dict[str, tuple[_Shapes, _Shapes]] = {
    "gates": ([(1, 1, None, None), (None, 1, 64, 64)], [(1, 9, None, None), (None, 13)]),
    "depth": ([(1, 1, 96, 128), ()], [(1, None, 48, 64)]),
    "race": ([(None, 96)], [(None, 4)]),
    "avoid": ([(1, 16, 5, 27)], [(1, 2, 5, 27)]),
}
"""Of each kind's inputs and outputs, in order. All are float32 but a lone number, which is int64."""
_FACTS = {"depth": {"members"}, "race": {"course", "vehicles", "rigs", "thrust"}}


class Network:
    """A network, with the `facts` that its training recorded: what it is and what it is for."""

    def __init__(self, path: Path, kind: str) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such model file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3  # Errors only: older releases warn of every constant that they fold.
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers=_providers(path))
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise InputError(f"{path}: not an ONNX model that onnxruntime can load") from error
        self.path = path
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.facts = _facts_in(path, metadata.get(METADATA_KEY, "{}"), kind)
        for role, arguments, shapes in zip(
            ("inputs", "outputs"), (self._session.get_inputs(), self._session.get_outputs()), _SHAPES[kind], strict=True
        ):
            if len(arguments) != len(shapes) or not all(map(_fits, arguments, shapes)):
                found = ", ".join(f"{one.type} {one.shape}" for one in arguments)
                raise InputError(
                    f"{path}: a {kind} model's {role} are {str(shapes).replace('None', 'any')}, not {found}"
                )
        self._input_names = [argument.name for argument in self._session.get_inputs()]

    @property
    def digest(self) -> str:
        return digest_of(self.path)

    @property
    def provider(self) -> str:
        """The execution provider that is really in use."""
        return str(self._session.get_providers()[0])

    def __call__(self, *inputs: Array) -> list[Array]:
        return self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))


def shipped_networks(kind: str) -> list[Network]:
    return [Network(path, kind) for path in sorted(MODELS.glob(f"{kind}*.onnx"))]


def _providers(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """TensorRT takes minutes to build an engine, so each model's is kept."""
    options: dict[str, dict[str, Any]] = {
        name: {} for name in _PROVIDERS if name in onnxruntime.get_available_providers()
    }
    if _PROVIDERS[0] in options:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dronenav" / digest_of(path)
        cache.mkdir(parents=True, exist_ok=True)
        options[_PROVIDERS[0]] = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
    return list(options.items())


def _facts_in(path: Path, text: str, kind: str) -> dict[str, Any]:
    try:
        facts = dict(json.loads(text))
    except (ValueError, TypeError):
        facts = {}
    if facts.get("kind") != kind or not isinstance(facts.get("version"), int):
        raise InputError(f"{path}: not a model made by 'dronenav train {kind}', or it lacks the '{METADATA_KEY}' entry")
    if facts["version"] > FORMAT_VERSION:
        raise InputError(f"{path}: format version {facts['version']} needs a newer dronenav")
    if missing := _FACTS.get(kind, set()) - facts.keys():
        raise InputError(f"{path}: its '{METADATA_KEY}' entry lacks '{min(missing)}'")
    return facts


def _fits(argument: Any, shape: tuple[int | None, ...]) -> bool:
    """A length that the file leaves open fits any."""
    if argument.type != ("tensor(float)" if shape else "tensor(int64)") or len(argument.shape) != len(shape):
        return False
    return all(
        wanted in (None, given) or not isinstance(given, int)
        for given, wanted in zip(argument.shape, shape, strict=True)
    )
