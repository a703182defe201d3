"""The shipped detector on real photos, labelled in a folder's `corners.csv`.

python benchmarks/gate_photos.py FOLDER

A gate counts if the square root of its opening's area is 30 px or more. It is found if three or more
corners are given, with a mean error within 3 px or 5% of the opening, whichever is more.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.gates.corners import find_corners
from dronenav.gates.detector import GateDetector
from dronenav.gates.grouping import group_into_gates


def main(folder):
    labels, network = defaultdict(list), Network(MODELS / "gates.onnx", "gates")
    for name, *numbers in list(csv.reader((folder / "corners.csv").read_text().splitlines()))[1:]:
        labels[name].append(np.reshape(numbers, (4, 2)).astype(np.float32))
    counted = found = given = right = 0
    for name, truth in labels.items():
        image = cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE)
        gates, _ = group_into_gates(find_corners(network, image, GateDetector.Parameters.min_confidence))
        openings = np.sqrt([cv2.contourArea(gate) for gate in truth])
        errors = np.nanmean(np.linalg.norm(gates[:, None] - np.array(truth), axis=3), axis=2)
        matches = errors <= np.maximum(3, 0.05 * openings)
        counted, found = counted + (openings >= 30).sum(), found + matches[:, openings >= 30].any(axis=0).sum()
        given, right = given + len(gates), right + matches.any(axis=1).sum()
    print(f"recall {found / counted:.0%} of {counted} gates, precision {right / given:.0%} of {given} detections")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
