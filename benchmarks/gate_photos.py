"""The detector on real photos, labelled in a folder's `corners.csv`. `dronenav.gates.scoring` states the rule.

python benchmarks/gate_photos.py FOLDER            the shipped model, on each half of the sequence and on all
python benchmarks/gate_photos.py FOLDER --learn    also after learning from 30 photos of the first half
"""

import csv
import re
import sys
import tempfile
import time
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np

from dronenav.cli.main import main as dronenav_command
from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.gates.finder import find_gates
from dronenav.gates.labels import read_labelled_photos
from dronenav.gates.scoring import score


def measure(label, model, labels):
    network, photos = Network(model, "gates"), read_labelled_photos(labels)
    started = time.thread_time()
    found = [find_gates(network, image).corners for image, _ in photos]
    cost = 1000 * (time.thread_time() - started) / len(photos)
    quality = score(zip(found, (gates for _, gates in photos), strict=True))
    print("{}: recall {recall:.0%}, precision {precision:.0%}, {:.1f} ms a photo".format(label, cost, **quality))


def main(folder, learn, scratch):
    header, *rows = csv.reader((folder / "corners.csv").read_text().splitlines())
    names = sorted({row[0] for row in rows}, key=lambda name: int(re.sub(r"\D", "", name)))

    def block(title, chosen):
        with (scratch / title).open("w", newline="") as file:
            csv.writer(file).writerows([header, *([folder / name, *rest] for name, *rest in rows if name in chosen)])
        return scratch / title

    half = len(names) // 2
    for title, chosen in (("first half", names[:half]), ("second half", names[half:]), ("all", names)):
        measure(f"shipped, {title}", MODELS / "gates.onnx", block(title, chosen))
    if learn:
        lessons = block("lessons", [names[index] for index in np.linspace(0, half - 1, 30).astype(int)])
        started = time.perf_counter()
        dronenav_command(["train", "gates", "--photos", str(lessons), "--out", str(scratch / "own.onnx")])
        print(f"learning took {time.perf_counter() - started:.0f} s")
        measure("learned, second half", scratch / "own.onnx", scratch / "second half")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), "--learn" in sys.argv, Path(scratch))
