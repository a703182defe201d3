"""Measure the thrust map and the IMU's mount from one flight by hand, and add them to a Kalibr file.

ros2 launch dronenav drone.launch.py calibrate:=true record:=by_hand calibration:=camchain.yaml autopilot:=URL
dronenav calibrate by_hand --calibration camchain.yaml --out drone.yaml
"""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np

from dronenav.autopilot.calibration_flight import CalibrationFlight, fit_airframe
from dronenav.cli.common import add_json_option, report
from dronenav.core.calibration import rig_from_kalibr
from dronenav.core.files import find_config, new_output, read_yaml, write_yaml
from dronenav.geometry.pose import GRAVITY, Pose
from dronenav.geometry.rotations import rotation_from_vector
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help="the calibration flight")
    parser.add_argument("--calibration", required=True, metavar="F", help="the Kalibr file of the cameras and IMU")
    parser.add_argument("--out", type=Path, required=True, metavar="F", help="the new file, to fly with")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    content = read_yaml(path := find_config("rigs", arguments.calibration))
    rig, flight, out = rig_from_kalibr(content, path), CalibrationFlight(), new_output(arguments.out)
    for name, ros_message in BagReader(arguments.bag).read([f"/{topic}" for topic in flight.by_topic]):
        flight.by_topic[name[1:]].append(codecs.from_wire(name[1:], ros_message))
    fit = fit_airframe(flight)

    # Gyroscopes cannot show where the IMU sits, so a position that the user measured is kept.
    mount = Pose(rotation_from_vector(np.array(fit.airframe.autopilot_from_imu)), rig.base_from_imu.position)
    airframe = asdict(fit.airframe)
    imu = {**content.get("imu0", {}), "T_base_imu": mount.matrix.round(6).tolist()}
    write_yaml(out, content | {"version": 1, "imu0": imu, "airframe": airframe})

    curve = fit.airframe.thrust
    hover = curve.throttle(GRAVITY, curve.voltage)
    text = f"wrote {out}: hovers at {hover:.0%} throttle on {curve.voltage} V"
    text += f"; {fit.seconds:.0f} s of flight fit to {fit.thrust_error:.2f} m/s²"
    report(arguments, {"airframe": airframe, "hover_throttle": hover, "thrust_rmse": fit.thrust_error}, text)
    return 0
