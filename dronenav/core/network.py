"""The one loader of ONNX networks."""

import json
from pathlib import Path
from typing import Any

import onnxruntime

from dronenav.core.errors import InputError
from dronenav.core.files import digest_of
from dronenav.geometry.arrays import Array

FORMAT_VERSION = 1
METADATA_KEY = "dronenav"
_PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")


class Network:
    """A network, with the `facts` that its training recorded: what it is and what it is for."""

    def __init__(self, path: Path, kind: str) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such model file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3  # Errors only: older releases warn of every constant that they fold.
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers=providers)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise InputError(f"{path}: not an ONNX model that onnxruntime can load") from error
        self.path = path
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.facts: dict[str, Any] = json.loads(metadata.get(METADATA_KEY, "{}"))
        if self.facts.get("kind") != kind:
            raise InputError(f"{path}: not a model made by 'dronenav train {kind}'")
        if self.facts["version"] > FORMAT_VERSION:
            raise InputError(f"{path}: format version {self.facts['version']} needs a newer dronenav")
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
