"""What each stage costs on this computer, during a simulated flight."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

import numpy as np
import psutil

from dronenav.assembly import Setup, build_stage
from dronenav.core.messages import SECOND, Message
from dronenav.recording.failures import Failures
from dronenav.runner import Listener, Runner
from dronenav.sim.flight import Flight
from dronenav.sim.sensors import CAMERA_HZ, IMU_HZ

_WARM_UP_SECONDS = 4.5


class TimedRunner(Runner):
    """Counts each stage's CPU time, and the memory that building it took."""

    def __init__(self, setup: Setup, names: Iterable[str], listener: Listener) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.bytes: dict[str, int] = {}
        super().__init__(setup, names, listener)

    def _build(self, name: str, setup: Setup) -> object:
        before, stage = _resident(), build_stage(name, setup)
        self.bytes[name] = max(_resident() - before, 0)
        return stage

    def _tick(self, name: str, now: int) -> None:
        started = time.thread_time()
        super()._tick(name, now)
        self.seconds[name] += time.thread_time() - started

    def _receive(self, name: str, topic: str, message: Message) -> None:
        started = time.thread_time()
        super()._receive(name, topic, message)
        self.seconds[name] += time.thread_time() - started


class _TimedFlight(Flight):
    runner_class = TimedRunner
    runner: TimedRunner


def measure_stages(setup: Setup, seconds: float) -> dict[str, dict[str, float]]:
    """For each stage: milliseconds for a frame, on average and at the 99th percentile, and megabytes."""
    frames = []
    with closing(_TimedFlight(setup, 0, Failures(), lambda *_: None)) as flight:
        start = flight.simulator.now
        for frame in range(1, round((_WARM_UP_SECONDS + seconds) * CAMERA_HZ)):
            while flight.simulator.now < start + frame * SECOND // CAMERA_HZ + SECOND // IMU_HZ:
                flight.step()
            frames.append([1000 * flight.runner.seconds[name] for name in flight.runner.stages])
    costs = np.diff(frames[round(_WARM_UP_SECONDS * CAMERA_HZ) :], axis=0)
    memory = {name: size / 1e6 for name, size in flight.runner.bytes.items()}
    columns = zip([*memory, "all"], [*costs.T, costs.sum(axis=1)], [*memory.values(), _resident() / 1e6], strict=True)
    return {
        name: {"mean_ms": round(cost.mean(), 2), "p99_ms": round(np.quantile(cost, 0.99), 2), "mb": round(megabytes)}
        for name, cost, megabytes in columns
    }


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)
