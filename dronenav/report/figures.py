"""The report's pictures."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.special import erf

from dronenav.core.course import Course
from dronenav.geometry.arrays import Array
from dronenav.report.summary import DEVIATIONS, Summary


def path(estimate: Array, truth: Array, course: Course) -> Figure:
    """From above and from the side, coloured by speed. Rows are seconds, position and speed."""
    figure = Figure(figsize=(8, 8.5), layout="constrained")
    above, side = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for axes, up, label in ((above, 1, "y (m)"), (side, 2, "z (m)")):
        dots = axes.scatter(estimate[:, 1], estimate[:, 1 + up], c=estimate[:, 4], s=9, cmap="plasma", label="estimate")
        if len(truth):
            axes.plot(truth[:, 1], truth[:, 1 + up], "k", lw=0.5, label="truth")
        for corners in course.gate_corners:
            axes.fill(corners[:, 0], corners[:, up], fill=False, edgecolor="teal", linewidth=3)
        axes.set(ylabel=label, aspect="equal", adjustable="datalim")
    for number, corners in enumerate(course.gate_corners, start=1):
        above.annotate(str(number), corners[0, :2], (4, 4), textcoords="offset points", color="teal", size=13)
    for x, y, radius in course.trees:
        above.add_patch(Circle((x, y), radius, color="saddlebrown"))
    for box in course.keep_out:
        above.fill_between([box.min[0], box.max[0]], box.min[1], box.max[1], color="silver")
    side.set_xlabel("x (m)")
    above.set_title("Simulated flight" if len(truth) else "Estimated path")
    above.legend(loc="upper left")
    if estimate[:, 4].any():
        figure.colorbar(dots, ax=[above, side], label="speed (m/s)", shrink=0.6)
    return figure


def commands(summary: Summary) -> Figure:
    motion, sent = (np.reshape(summary.rows[topic], (-1, 5)) for topic in ("odometry", "command"))
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    speed, thrust, rates = figure.subplots(3, sharex=True)
    speed.plot(motion[:, 0], motion[:, 4])
    thrust.plot(sent[:, 0], sent[:, 1], lw=0.8)
    rates.legend(rates.plot(sent[:, 0], sent[:, 2:], lw=0.8), ["roll", "pitch", "yaw"], ncols=3)
    for axes, label in ((speed, "speed (m/s)"), (thrust, "thrust (m/s²)"), (rates, "body rates (rad/s)")):
        axes.set_ylabel(label)
    rates.set_xlabel("seconds")
    return figure


def depths(summary: Summary) -> Figure:
    figure = Figure(figsize=(2.1 * len(summary.snapshots) + 1, 5), layout="constrained")
    grid = figure.subplots(3, len(summary.snapshots), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, (time, image, depth, stddev) in zip(grid.T, summary.snapshots, strict=True):
        column[0].set_title(f"{time:.1f} s")
        if image is None:
            column[0].text(0.5, 0.5, "no image in this bag", ha="center")
        else:
            column[0].imshow(image, cmap="gray", vmin=0, vmax=255)
        far = column[1].imshow(depth, cmap="turbo_r", norm=LogNorm(0.3, 30))
        doubt = column[2].imshow(100 * stddev / depth, cmap="magma", vmin=0, vmax=50)
    figure.colorbar(far, ax=grid[1], label="depth (m)")
    figure.colorbar(doubt, ax=grid[2], label="deviation (%)")
    return figure


def calibration(summary: Summary) -> Figure:
    figure = Figure(figsize=(4.2, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], "k:", label="honest")
    axes.plot(100 * erf(DEVIATIONS / 2**0.5), 100 * summary.within[:-1] / summary.within[-1], label="mono")
    axes.set(xlabel="share that its deviation promises (%)", ylabel="share within that of the teacher (%)")
    axes.legend()
    return figure
