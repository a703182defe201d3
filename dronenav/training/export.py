"""Writes a trained torch module as the ONNX file that `core.network` loads."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from dronenav.core.network import FORMAT_VERSION, METADATA_KEY


def export(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    facts: dict[str, Any],
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> None:
    """`inputs` are examples. `facts` hold the model's `kind`, and whatever its stage must know."""
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor writes source paths into the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            buffer,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dynamic_axes,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps({"version": FORMAT_VERSION, **facts})})
    path.write_bytes(model.SerializeToString())


def load_weights(module: torch.nn.Module, path: Path) -> None:
    """The reverse of `export`, for a module of the same layers."""
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    module.load_state_dict({name: torch.tensor(stored[name]) for name in module.state_dict()})
