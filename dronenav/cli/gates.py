"""Find racing gates in images. Each gate is its opening's corners, clockwise from top left.

dronenav gates photo.jpg --json
dronenav gates photos/*.jpg --model my_gates.onnx --draw marked
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from dronenav.cli.common import add_json_option, report
from dronenav.core.errors import InputError
from dronenav.core.files import MODELS, new_output
from dronenav.core.network import Network
from dronenav.core.pictures import read_grey
from dronenav.gates.drawing import with_gates
from dronenav.gates.finder import find_gates


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--model", type=Path, default=MODELS / "gates.onnx", metavar="F", help="from 'train gates'")
    parser.add_argument("--draw", type=Path, metavar="FOLDER", help="write each image there, with its gates drawn")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    network, found = Network(arguments.model, "gates"), {}
    names = list(dict.fromkeys(arguments.images))
    drawings = _drawings(names, arguments.draw) if arguments.draw else {}
    for name in tqdm(names, unit=" images", delay=1, disable=None):
        image = read_grey(Path(name))
        gates = find_gates(network, image)
        found[name] = [
            {"corners": [None if np.isnan(corner[0]) else corner.round(2).tolist() for corner in gate]}
            for gate in gates.corners
        ]
        if drawings:
            cv2.imencode(".png", with_gates(image, gates.corners))[1].tofile(drawings[name])
    lines = [
        f"{name}: {len(gates)} gates" + "".join(f"\n  {gate['corners']}" for gate in gates)
        for name, gates in found.items()
    ]
    report(arguments, found, "\n".join(lines))
    return 0


def _drawings(names: list[str], folder: Path) -> dict[str, Path]:
    paths = {name: folder / f"{Path(name).stem}.png" for name in names}
    if len(set(paths.values())) < len(paths):
        raise InputError("--draw: two of the images have the same name; draw them into different folders")
    return {name: new_output(path) for name, path in paths.items()}
