"""What the trainings share: seeding, precision, and the supervised loop."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from tqdm import trange

from dronenav.core.errors import InputError
from dronenav.geometry.arrays import Array
from dronenav.training.soap import Soap

FIRST_EVALUATION_SEED = 1000
_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def seeded(seed: int) -> np.random.Generator:
    """Seed torch, and give a generator whose draws no simulated flight shares."""
    if not 0 <= seed < FIRST_EVALUATION_SEED:
        raise InputError(f"--seed must be from 0 to {FIRST_EVALUATION_SEED - 1}; the rest are for evaluation")
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    return np.random.default_rng([seed, 1])


def fast_precision() -> AbstractContextManager[Any]:
    """bfloat16, on the processors where that is faster."""
    return torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16)


def for_fast_precision(values: Array) -> torch.Tensor:
    return torch.from_numpy(values).to(torch.bfloat16 if _HAS_BFLOAT16 else torch.float32)


def minimise(module: torch.nn.Module, batch_loss: Callable[[], torch.Tensor], steps: int, learning_rate: float) -> None:
    optimiser = Soap(module.parameters(), weight_decay=0.02)
    module.train()
    for step in (bar := trange(steps, desc="training", mininterval=1)):
        loss = batch_loss()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 2.0)
        optimiser.step(learning_rate * min((step + 1) / (0.03 * steps), 1.0, 1.5 * (1 - step / steps)))
        if step % 20 == 0:
            bar.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    module.eval()
