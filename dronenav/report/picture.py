"""A picture of a recorded flight: the path from above and from the side, coloured by speed."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dronenav.core.course import Course
from dronenav.core.errors import InputError
from dronenav.core.messages import Odometry
from dronenav.graph import GROUND_TRUTH
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs


def draw_flight(bag: Path, course: Course | None, out: Path) -> None:
    paths: dict[str, list[Odometry]] = {"/odometry": [], f"/{GROUND_TRUTH}": []}
    for topic, ros_message in BagReader(bag).read(paths):
        paths[topic].append(codecs.from_wire("odometry", ros_message))
    estimate, truth = paths.values()
    if not estimate:
        raise InputError(f"{bag}: it has no /odometry to draw")
    positions = np.array([odometry.pose.position for odometry in estimate])
    speeds = np.linalg.norm([odometry.velocity for odometry in estimate], axis=1)

    figure = Figure(figsize=(8, 8.5), layout="constrained")
    above, side = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for axes, up, label in ((above, 1, "y (m)"), (side, 2, "z (m)")):
        dots = axes.scatter(positions[:, 0], positions[:, up], c=speeds, s=9, cmap="plasma", label="estimate")
        if truth:
            axes.plot(*np.array([odometry.pose.position[[0, up]] for odometry in truth]).T, "k", lw=0.5, label="truth")
        for corners in course.gate_corners if course else ():
            axes.fill(corners[:, 0], corners[:, up], fill=False, edgecolor="teal", linewidth=3)
        axes.set(ylabel=label, aspect="equal", adjustable="datalim")
    for number, corners in enumerate(course.gate_corners if course else (), start=1):
        above.annotate(str(number), corners[0, :2], (4, 4), textcoords="offset points", color="teal", size=13)
    side.set_xlabel("x (m)")
    above.set_title("Simulated flight" if truth else "Estimated path")
    above.legend(loc="upper left")
    figure.colorbar(dots, ax=[above, side], label="speed (m/s)", shrink=0.6)
    figure.savefig(out, format="png", dpi=100)
