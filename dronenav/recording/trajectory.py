"""Trajectories in TUM's format, which evo reads."""

from pathlib import Path

from dronenav.core.messages import SECOND
from dronenav.geometry.rotations import quaternion_from_rotation
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs


def write_tum(bag: Path, out: Path) -> None:
    with out.open("w") as file:
        for _, ros_message in BagReader(bag).read(["/odometry"]):
            odometry = codecs.from_wire("odometry", ros_message)
            numbers = (*odometry.pose.position, *quaternion_from_rotation(odometry.pose.rotation))
            print("{}.{:09}".format(*divmod(odometry.stamp, SECOND)), *(f"{one:.6f}" for one in numbers), file=file)
