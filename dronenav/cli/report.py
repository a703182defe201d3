"""Write one HTML page about a bag that dronenav recorded: path, laps, commands, depth, faults and latency.

dronenav report flight
dronenav report flight --out flight.html --tum flight.txt
"""

import argparse
from pathlib import Path

from dronenav.cli.common import add_json_option, report
from dronenav.core.course import Course, load_course
from dronenav.core.files import new_output
from dronenav.core.schema import parse
from dronenav.recording.trajectory import write_tum
from dronenav.report.page import laps_of, page
from dronenav.report.summary import Summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG")
    parser.add_argument("--course", metavar="F", help="default: the one that the bag was recorded with")
    parser.add_argument("--out", type=Path, metavar="HTML", help="default: BAG.html, beside the bag")
    parser.add_argument("--tum", type=Path, metavar="F", help="also write `odometry` as a TUM trajectory, for evo")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    bag = arguments.bag.resolve()
    out = new_output(arguments.out or bag.with_name(bag.name + ".html"))
    tum = arguments.tum and new_output(arguments.tum)
    summary = Summary(arguments.bag)
    course = load_course(arguments.course) if arguments.course else parse(Course, summary.facts.get("course", {}), bag)
    out.write_text(page(bag.name, summary, course), encoding="utf-8", errors="replace")
    if tum:
        write_tum(arguments.bag, tum)
    report(
        arguments, {"report": str(out), "laps_s": laps_of(summary, course), "events": summary.events}, f"wrote {out}"
    )
    return 0
