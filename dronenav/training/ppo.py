"""Proximal policy optimisation, with a critic that sees the truth and a set schedule of noise.

Two threads share the work, each with its own half of the environments and then its own network,
so a seed gives the same policy however they are scheduled.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from dronenav.geometry.arrays import Array
from dronenav.training.loop import fast_precision, for_fast_precision
from dronenav.training.soap import Soap

ROLLOUT_STEPS = 32
_BATCH = 2048
_WIDTH = 128
_CLIP = 0.2
_TRACE_DECAY = 0.95
_VALUE_SCALE = 10.0


class Environment(Protocol):
    inputs: int
    privileged_inputs: int

    def observe(self) -> Array: ...

    def step(self, actions: Array) -> tuple[Array, Array, Array]: ...


@dataclass(frozen=True)
class Schedule:
    """Each pair moves from its first value to its second over the training."""

    noise: tuple[float, float] = (0.5, 0.08)
    horizon: tuple[float, float] = (60.0, 120.0)
    learning_rate: float = 1.5e-3
    caution: float = 1.0
    """How much of all that it would have earned afterwards a crash also costs."""
    critic_alone: int = 0
    """Steps in which a new critic catches up with an actor that can already fly."""


class _Rollout(NamedTuple):
    seen: Tensor
    means: Tensor
    actions: Tensor
    advantages: Tensor
    returns: Tensor


def perceptron(inputs: int, outputs: int) -> nn.Sequential:
    hidden = [layer for size in (inputs, _WIDTH, _WIDTH) for layer in (nn.Linear(size, _WIDTH), nn.ReLU(inplace=True))]
    last = nn.Linear(_WIDTH, outputs)
    last.weight.data *= 0.1
    last.bias.data *= 0.0
    return nn.Sequential(*hidden, last)


class Learner:
    def __init__(self, inputs: int, privileged_inputs: int, schedule: Schedule) -> None:
        self.actor, self.critic = perceptron(inputs, 4), perceptron(inputs + privileged_inputs, 1)
        self._actor_optimiser, self._critic_optimiser = Soap(self.actor.parameters()), Soap(self.critic.parameters())
        self._inputs, self._schedule, self._mean_reward = inputs, schedule, 0.0
        self.steps, self._actor_from = 0, schedule.critic_alone

    def state(self) -> dict[str, Any]:
        """For a checkpoint. The optimisers find their bearings again within a few steps."""
        networks = {"actor": self.actor.state_dict(), "critic": self.critic.state_dict()}
        return {**networks, "steps": self.steps, "mean_reward": self._mean_reward}

    def restore(self, state: dict[str, Any]) -> None:
        self.actor.load_state_dict(state["actor"])
        self.critic.load_state_dict(state["critic"])
        self.steps, self._mean_reward = state["steps"], state["mean_reward"]
        self._actor_from = max(self.steps, self._actor_from)

    def improve(self, environments: Sequence[Environment], progress: float, threads: ThreadPoolExecutor) -> None:
        """Fly one rollout and learn from it. `progress` runs from 0 to 1."""
        schedule = self._schedule
        noise, horizon = (first * (last / first) ** progress for first, last in (schedule.noise, schedule.horizon))
        draws = [torch.Generator().manual_seed(int(torch.randint(1 << 62, ()))) for _ in environments]
        flown = list(threads.map(partial(self._fly, noise=noise, discount=1 - 1 / horizon), environments, draws))
        rollout = _Rollout(*map(torch.cat, zip(*(rollout for rollout, _ in flown), strict=True)))
        mean_reward = max(float(np.mean([reward for _, reward in flown])), 0.0)
        self.steps += 1
        self._mean_reward += max(0.05, 1 / self.steps) * (mean_reward - self._mean_reward)

        batches = torch.randperm(len(rollout.seen)).split(_BATCH)
        rate = schedule.learning_rate * (1.01 - progress)
        critic = threads.submit(self._teach_critic, rollout, batches, rate * 0.7)
        if self.steps > self._actor_from:
            # The step that moves the policy by a given divergence shrinks with the noise.
            warmth = min((self.steps - self._actor_from) / 10, 1.0)
            self._teach_actor(rollout, batches, noise, rate * warmth * 2 * noise)
        critic.result()

    def _value(self, seen: Tensor) -> Tensor:
        with fast_precision():
            return self.critic(seen).squeeze(-1).float() * _VALUE_SCALE

    def _mean(self, seen: Tensor) -> Tensor:
        with fast_precision():
            return self.actor(seen[:, : self._inputs]).float()

    @torch.no_grad()
    def _fly(
        self, environment: Environment, draws: torch.Generator, noise: float, discount: float
    ) -> tuple[_Rollout, float]:
        steps, outcomes = [], []
        with fast_precision():  # Within one such block the weights are converted only once.
            for _ in range(ROLLOUT_STEPS):
                seen = for_fast_precision(environment.observe())
                means = self._mean(seen)
                actions = means + noise * torch.randn(means.shape, generator=draws)
                steps.append((seen, means, actions, self._value(seen)))
                outcomes.append(environment.step(actions.numpy()))
            next_value = self._value(for_fast_precision(environment.observe())).numpy()
        seen, means, actions, values = map(torch.cat, zip(*steps, strict=True))

        # Values are learned less that of earning the mean reward for ever, which keeps them small.
        crash_value = np.float32(-self._schedule.caution * self._mean_reward / (1 - discount))
        by_step = values.numpy().reshape(ROLLOUT_STEPS, -1)
        advantages, advantage = np.empty_like(by_step), np.zeros_like(next_value)
        for t, (rewards, crashed, stopped) in reversed(list(enumerate(outcomes))):
            future = np.where(crashed, crash_value, next_value + _TRACE_DECAY * advantage)
            advantage = (rewards - self._mean_reward + discount * future - by_step[t]) * ~stopped
            advantages[t], next_value = advantage, by_step[t]
        flat = torch.from_numpy(advantages.ravel())
        rollout = _Rollout(seen, means, actions, (flat - flat.mean()) / flat.std(), flat + values)
        return rollout, float(np.mean([rewards for rewards, _, _ in outcomes]))

    def _teach_critic(self, rollout: _Rollout, batches: Sequence[Tensor], learning_rate: float) -> None:
        for batch in batches:
            errors = self._value(rollout.seen.index_select(0, batch)) - rollout.returns[batch]
            (errors / _VALUE_SCALE).square().mean().backward()
            self._critic_optimiser.step(learning_rate)

    def _teach_actor(self, rollout: _Rollout, batches: Sequence[Tensor], noise: float, learning_rate: float) -> None:
        for batch in batches:
            seen, old_means, actions, advantages = (part.index_select(0, batch) for part in rollout[:4])
            means = self._mean(seen)
            log_ratio = ((actions - old_means).square() - (actions - means).square()).sum(-1)
            ratio = (log_ratio / (2 * noise**2)).clamp(max=2).exp()
            gain = torch.minimum(ratio * advantages, ratio.clamp(1 - _CLIP, 1 + _CLIP) * advantages).mean()
            # Beyond the actions' limits nothing pulls a mean back, so this does.
            overshoot = (means.abs() - 1.2).relu().square().mean()
            (overshoot - gain).backward()
            self._actor_optimiser.step(learning_rate)
