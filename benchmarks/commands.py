"""Each command's time and peak memory, start-up included, on a small input and on one about ten times as large.

python benchmarks/commands.py DATA
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(label, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    outcome = f"{time.perf_counter() - started:5.1f} s {usage.ru_maxrss / 1000:5.0f} MB"
    print(f"{label:34} {outcome}{' FAILED' * bool(status)}", flush=True)


def first_tenth(euroc, folder):
    root = euroc / "mav0" if (euroc / "mav0").is_dir() else euroc
    shutil.copytree(root, folder, copy_function=lambda source, target: Path(target).symlink_to(Path(source).resolve()))
    for table in folder.glob("*/data.csv"):
        lines = table.read_text().splitlines(keepends=True)
        table.unlink()
        table.write_text("".join(lines[: 1 + len(lines) // 10]))
    return folder


def main(data, scratch):
    def command(label, *arguments):
        timed(label, "-m", "dronenav", *arguments)

    command("--help", "--help")
    command("doctor", "doctor")
    photos = sorted(data.glob("gate*/**/*.jpg"))
    for count in (1, 15, 150):
        command(f"gates, {count} photos", "gates", *photos[:count])
    for seconds, euroc in ((2, first_tenth(data / "euroc_mh01", scratch / "short")), (20, data / "euroc_mh01")):
        command(f"replay, {seconds} s of EuRoC", "replay", euroc, "--out", scratch / str(seconds))
        command(f"report, {seconds} s of EuRoC", "report", scratch / str(seconds))
    logs = sorted(data.glob("flight_logs/*.csv*"))
    for count in (1, len(logs)):
        command(f"identify, {count} logs", "identify", *logs[:count])
    command("sim split-s", "sim", "split-s")
    command("bench", "bench")
    stage = "from dronenav.assembly import *; build_stage('stereo_depth', load_setup('racer', 'racer', ''))"
    timed("Python, until a stage is built", "-c", stage)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
