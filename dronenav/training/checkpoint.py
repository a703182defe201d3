"""Lets a training that was stopped go on where it was."""

import time
from pathlib import Path
from typing import Any

import torch

from dronenav.core.errors import InputError
from dronenav.core.files import replacing

_VERSION = 1
_PERIOD = 20.0


class Checkpoint:
    """Lies beside the model `out`, and belongs to one `training`: whatever decides its result."""

    def __init__(self, out: Path, training: str) -> None:
        self.path, self._training = out.with_name(out.name + ".checkpoint"), training
        self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            content = torch.load(self.path, weights_only=True)
            ours = (content["version"], content["training"]) == (_VERSION, self._training)
        except Exception as error:  # Damage shows as any of a dozen errors.
            raise InputError(f"{self.path}: not a checkpoint that can be read; move it away to start anew") from error
        if not ours:
            raise InputError(f"{self.path}: belongs to a training with other arguments; move it away to start anew")
        return dict(content["state"])

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved > _PERIOD

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as draft:
            torch.save({"version": _VERSION, "training": self._training, "state": state}, draft)
        self._saved = time.monotonic()
