"""Proximal policy optimisation, with a critic that sees the truth and a set schedule of noise."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dronenav.training.loop import fast_precision
from dronenav.training.race_environment import RaceEnvironment
from dronenav.training.soap import Soap

ROLLOUT_STEPS = 32
_BATCH = 2048
_CLIP = 0.2
_TRACE_DECAY = 0.95
_VALUE_SCALE = 10.0
# Each of these moves from its first value to its second over the training.
_NOISE = (0.5, 0.07)
_HORIZON = (50.0, 150.0)
_LEARNING_RATE = (2e-3, 5e-5)


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(128, outputs)
    last.weight.data *= 0.1
    last.bias.data *= 0.0
    return nn.Sequential(nn.Linear(inputs, 128), nn.LeakyReLU(0.2), nn.Linear(128, 128), nn.LeakyReLU(0.2), last)


@dataclass
class _Rollout:
    seen: Tensor
    truth: Tensor
    means: Tensor
    actions: Tensor
    advantages: Tensor
    returns: Tensor


class Ppo:
    def __init__(self, environment: RaceEnvironment) -> None:
        self._environment = environment
        self.actor = _perceptron(environment.actor_inputs, 4)
        self._critic = _perceptron(environment.critic_inputs, 1)
        self._optimiser = Soap([*self.actor.parameters(), *self._critic.parameters()])
        self._mean_reward = 0.0

    def improve(self, progress: float) -> None:
        """Fly one rollout and learn from it. `progress` runs from 0 to 1."""
        noise, horizon = (first * (last / first) ** progress for first, last in (_NOISE, _HORIZON))
        first, last = _LEARNING_RATE
        # The step that moves the policy by a given divergence shrinks with the noise.
        learning_rate = last + first * (1 - progress) * noise / _NOISE[0]
        rollout = self._fly(noise, discount=1 - 1 / horizon)
        for batch in torch.randperm(len(rollout.seen)).split(_BATCH):
            self._backpropagate(rollout, batch, noise)
            self._optimiser.step(learning_rate)

    def _value(self, truth: Tensor) -> Tensor:
        with fast_precision():
            return self._critic(truth).squeeze(-1).float() * _VALUE_SCALE

    def _mean(self, seen: Tensor) -> Tensor:
        with fast_precision():
            return self.actor(seen).float()

    @torch.no_grad()
    def _fly(self, noise: float, discount: float) -> _Rollout:
        steps = []
        for _ in range(ROLLOUT_STEPS):
            seen, truth = map(torch.from_numpy, self._environment.observe())
            means = self._mean(seen)
            actions = means + noise * torch.randn_like(means)
            outcome = map(torch.from_numpy, self._environment.step(actions.numpy()))
            steps.append((seen, truth, means, actions, self._value(truth), *outcome))
        seen, truth, means, actions, values, rewards, crashed, stopped = map(torch.stack, zip(*steps, strict=True))

        # Values are learned less that of earning the mean reward for ever, which keeps them small.
        self._mean_reward += 0.05 * (rewards.mean().clamp(min=0).item() - self._mean_reward)
        crash_value = -self._mean_reward / (1 - discount)
        next_value = self._value(torch.from_numpy(self._environment.observe()[1]))
        advantages, advantage = torch.empty_like(values), torch.zeros_like(next_value)
        for t in reversed(range(ROLLOUT_STEPS)):
            future = torch.where(crashed[t], crash_value, next_value + _TRACE_DECAY * advantage)
            advantage = (rewards[t] - self._mean_reward + discount * future - values[t]) * ~stopped[t]
            advantages[t], next_value = advantage, values[t]
        normalised = (advantages - advantages.mean()) / advantages.std()
        parts = (seen, truth, means, actions, normalised, advantages + values)
        return _Rollout(*(part.flatten(0, 1) for part in parts))

    def _backpropagate(self, rollout: _Rollout, batch: Tensor, noise: float) -> None:
        means, actions = self._mean(rollout.seen[batch]), rollout.actions[batch]
        log_ratio = ((actions - rollout.means[batch]).square() - (actions - means).square()).sum(-1)
        ratio, advantages = (log_ratio / (2 * noise**2)).clamp(max=2).exp(), rollout.advantages[batch]
        gain = torch.minimum(ratio * advantages, ratio.clamp(1 - _CLIP, 1 + _CLIP) * advantages).mean()
        value_error = ((self._value(rollout.truth[batch]) - rollout.returns[batch]) / _VALUE_SCALE).square()
        # Beyond the actions' limits nothing pulls a mean back, so this does.
        overshoot = (means.abs() - 1.1).relu().square().mean()
        (value_error.mean() + overshoot - gain).backward()
        nn.utils.clip_grad_norm_(self.actor.parameters(), 1.0)
