"""Draw the flight in a bag that dronenav wrote.

dronenav plot flight --course split-s --out flight.png
"""

import argparse
from pathlib import Path

from dronenav.core.course import load_course
from dronenav.core.files import new_output
from dronenav.report.picture import draw_flight


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG")
    parser.add_argument("--course", metavar="F", help="draw this course's gates too")
    parser.add_argument("--out", type=Path, required=True, metavar="PNG")


def run(arguments: argparse.Namespace) -> int:
    draw_flight(arguments.bag, load_course(arguments.course) if arguments.course else None, new_output(arguments.out))
    return 0
