"""Learn from flight logs what a vehicle's nominal model misses. `sim` and `train race` take the result.

dronenav identify flight_1 flight_2 --vehicle my_drone.yaml --out my_drone_identified.yaml
dronenav identify a.csv b.csv --vehicle my_drone.yaml --check c.csv
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from dronenav.cli.common import add_json_option, report
from dronenav.core.files import new_output, write_yaml
from dronenav.core.vehicle import load_vehicle
from dronenav.identification.identify import Identification
from dronenav.identification.logs import read_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="a bag that dronenav recorded, or a CSV file")
    parser.add_argument("--vehicle", default="racer", metavar="F", help="the nominal one (default: the shipped racer)")
    parser.add_argument(
        "--check", type=Path, metavar="LOG", help="score the result on this log, without learning from it"
    )
    parser.add_argument(
        "--reference", default="", metavar="TOPIC", help="the true pose in the bags, as from motion capture, or 'none'"
    )
    parser.add_argument("--out", type=Path, metavar="F", help="the new vehicle file")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    vehicle, out = load_vehicle(arguments.vehicle), arguments.out and new_output(arguments.out)
    logs = [read_log(path, arguments.reference) for path in arguments.logs]
    check = arguments.check and read_log(arguments.check)
    identification = Identification(vehicle, logs)
    result, learned = identification.score(check or logs[-1]), identification.vehicle
    if out:
        write_yaml(out, learned)

    lines = [f"wrote {out}"] * bool(out) + [
        f"on {check.path}:" if check else f"on {logs[-1].path}, which it learned from:"
    ]
    lines += [
        f"  {key} {value:.4f} {'N' if 'force' in key else 'Nm'}" for key, value in result.items() if value is not None
    ]
    lines += [f"{name}: {value:.3g} ± {stddev:.2g}" for name, (value, stddev) in identification.figures.items()]
    error = learned.estimator_error
    lines += [f"the estimate errs by {error.position:.3f} m on each axis"] if error else []
    extras = {
        "figures": {name: figure._asdict() for name, figure in identification.figures.items()},
        "held_out": bool(check),
        "command_delay": learned.command_delay,
        "estimator_error": error and asdict(error),
    }
    report(arguments, result | extras, "\n".join(lines))
    return 0
