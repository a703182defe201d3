"""One self-contained HTML page about a flight or a replay."""

import base64
import io
from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure

from dronenav.core.course import Course
from dronenav.graph import GROUND_TRUTH
from dronenav.report import figures
from dronenav.report.summary import Summary

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
img { max-width: 100% } table { border-collapse: collapse } h1, td { overflow-wrap: anywhere }
th, td { text-align: left; padding: 0.15rem 1.5rem 0.15rem 0; border-bottom: 1px solid #ddd }
"""


def laps_of(summary: Summary, course: Course) -> list[float]:
    return np.diff(summary.passages(course)[:: len(course.gates) or 1]).round(2).tolist()


def page(title: str, summary: Summary, course: Course) -> str:
    sections = "".join(f"<h2>{heading}</h2>\n{body}\n" for heading, body in _sections(summary, course))
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    return (
        f'<!doctype html>\n<html lang="en">{head}<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n{sections}</html>\n'
    )


def _sections(summary: Summary, course: Course) -> Iterator[tuple[str, str]]:
    if summary.rows["odometry"]:
        estimate, truth = (np.reshape(summary.rows[topic], (-1, 5)) for topic in ("odometry", GROUND_TRUTH))
        yield "Path", _picture(figures.path(estimate, truth, course), "The path from above and from the side")
        if laps := laps_of(summary, course):
            yield "Laps", _table(["Lap", "Seconds"], enumerate(laps, start=1))
        yield "Speed and commands", _picture(figures.commands(summary), "Speed, thrust and body rates over time")
    if summary.snapshots:
        yield "Depth", _picture(figures.depths(summary), "Images, their depth, and its deviation")
    if summary.within[-1]:
        yield "How honest mono's deviation is", _picture(figures.calibration(summary), "Promised against real coverage")
    events = ((f"{time:.2f}", *rest) for time, *rest in sorted(summary.events))
    yield "Switches and faults", _table(["Seconds", "Of", "What"], events)
    rows = ((stage, *np.quantile(delays, [0.5, 0.99, 1]).round(1)) for stage, delays in summary.latencies.items())
    note = "<p>From a result's stamp until it was logged. A simulation or a replay counts no computing time.</p>"
    yield "Latency", note + _table(["Stage", "Median (ms)", "99% (ms)", "Most (ms)"], rows)
    if models := summary.facts.get("models"):
        yield "Models", _table(["File", "SHA-256"], models.items())


def _picture(figure: Figure, description: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        "".join(f"<th>{cell}" for cell in head),
        *("".join(f"<td>{escape(str(cell))}" for cell in row) for row in rows),
    ]
    return "<table>" + "".join(f"\n<tr>{line}" for line in lines) + "</table>"
