"""Find racing gates in images. Each gate is its opening's corners, clockwise from top left.

dronenav gates photo.jpg --json
"""

import argparse
from pathlib import Path

import numpy as np

from dronenav.cli.common import add_json_option, report
from dronenav.core.errors import InputError
from dronenav.core.files import MODELS
from dronenav.core.network import Network
from dronenav.gates.corners import find_corners
from dronenav.gates.detector import GateDetector
from dronenav.gates.grouping import group_into_gates
from dronenav.geometry.arrays import Array
from dronenav.ros.images import grey_of_file
from dronenav.ros.wire import MalformedMessageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--model", type=Path, default=MODELS / "gates.onnx", metavar="F", help="from 'train gates'")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    network, found = Network(arguments.model, "gates"), {}
    for name in arguments.images:
        gates, _ = group_into_gates(find_corners(network, _read(name), GateDetector.Parameters.min_confidence))
        found[name] = [
            {"corners": [None if np.isnan(corner[0]) else corner.round(2).tolist() for corner in gate]}
            for gate in gates
        ]
    lines = [
        f"{name}: {len(gates)} gates" + "".join(f"\n  {gate['corners']}" for gate in gates)
        for name, gates in found.items()
    ]
    report(arguments, found, "\n".join(lines))
    return 0


def _read(name: str) -> Array:
    try:
        return grey_of_file(np.fromfile(name, np.uint8))
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    except MalformedMessageError as error:
        raise InputError(f"{name}: {error}") from error
