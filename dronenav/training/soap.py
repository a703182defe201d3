"""SOAP (Vyas et al., 2024): Adam, run along the principal axes of each layer's gradients.

On networks this small its extra products cost little, and it needs far fewer steps.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.99
_STEPS_PER_REFRESH = 25


class _Layer:
    """One parameter as a matrix, with a row for each output."""

    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        shape = (len(parameter), parameter[0].numel())
        self.mean, self.square = torch.zeros(shape), torch.zeros(shape)
        self.scatters = [torch.zeros(side, side) for side in shape]
        self.axes = [torch.eye(side) for side in shape]

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        gradient = gradient.reshape(self.mean.shape)
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        if self.parameter.dim() == 1:
            return self._adam(gradient, self.mean, step)
        self.scatters[0].addmm_(gradient, gradient.T, beta=_MEMORY)
        self.scatters[1].addmm_(gradient.T, gradient, beta=_MEMORY)
        rows, columns = self.axes
        turned = self._adam(rows.T @ gradient @ columns, rows.T @ self.mean @ columns, step)
        if step % _STEPS_PER_REFRESH == 1:
            self._refresh_axes()
        return rows @ turned @ columns.T

    def _adam(self, gradient: Tensor, mean: Tensor, step: int) -> Tensor:
        self.square.lerp_(gradient.square(), 1 - _MEMORY)
        return mean / (1 - _MOMENTUM**step) / ((self.square / (1 - _MEMORY**step)).sqrt() + 1e-8)

    def _refresh_axes(self) -> None:
        # The floor keeps the solver from failing on inputs that are always zero.
        fresh = [torch.linalg.eigh(scatter + 1e-12 * torch.eye(len(scatter)))[1] for scatter in self.scatters]
        rows, columns = ((new.T @ old).square() for new, old in zip(fresh, self.axes, strict=True))
        self.square, self.axes = rows @ self.square @ columns.T, fresh


class Soap:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        self._layers = [_Layer(parameter) for parameter in parameters]
        self._weight_decay, self._step = weight_decay, 0

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Follow the parameters' gradients, and clear them."""
        self._step += 1
        for layer in self._layers:
            parameter, gradient = layer.parameter, layer.parameter.grad
            if gradient is not None:
                direction = layer.direction(gradient, self._step).reshape(parameter.shape)
                parameter.mul_(1 - learning_rate * self._weight_decay).sub_(direction, alpha=learning_rate)
                parameter.grad = None
