"""Runs a plan where `launch_ros` is not installed."""

import subprocess
import sys
import time
from collections.abc import Sequence

from dronenav.ros.plans import REFUSED, Plan
from dronenav.ros.process import catch_signals

_GRACE = 10.0


def start(plan: Plan) -> int:
    """Gives the status of the process that ended the launch, or 0 after Ctrl-C."""
    if plan.check and (status := subprocess.call(plan.check)):
        return status
    signals = catch_signals()
    running = {subprocess.Popen(command): name for name, command in plan.processes.items()}
    try:
        while not signals:
            for child, name in list(running.items()):
                if child.poll() is None or signals:
                    continue
                del running[child]
                if plan.live or child.returncode not in (0, 1, REFUSED):
                    print(f"dronenav: {name} ended with status {child.returncode}", file=sys.stderr)
                if plan.ends_with(name, child.returncode) or not running:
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
