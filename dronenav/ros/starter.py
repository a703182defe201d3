"""Runs a plan where `launch_ros` is not installed."""

import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from dronenav.ros.plans import Process

_GRACE = 10.0


def start(processes: Sequence[Process]) -> int:
    """Gives the status of the process that ended the launch, or 0 after Ctrl-C."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    running = {subprocess.Popen(process.command): process for process in processes}
    try:
        while not signals:
            for child, process in list(running.items()):
                if child.poll() is None or signals:
                    continue
                del running[child]
                if child.returncode not in (0, 2):
                    print(f"dronenav: {process.name} ended with status {child.returncode}", file=sys.stderr)
                if process.ends_launch or not running:
                    return child.returncode if child.returncode >= 0 else 1
            time.sleep(0.05)
        return 0
    finally:
        _stop(list(running))


def _stop(children: Sequence["subprocess.Popen[bytes]"]) -> None:
    for child in children:
        child.terminate()
    deadline = time.monotonic() + _GRACE
    for child in children:
        try:
            child.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
