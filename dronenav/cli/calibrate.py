"""Measure the thrust map and the IMU's mount from one flight by hand, and add them to a Kalibr file.

ros2 launch dronenav drone.launch.py calibrate:=true record:=by_hand calibration:=camchain.yaml autopilot:=URL
dronenav calibrate by_hand --calibration camchain.yaml --out drone.yaml
dronenav calibrate by_hand --calibration camchain.yaml --out drone.yaml --mass 1.2 --arm 0.16 --vehicle-out quad.yaml
"""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np

from dronenav.autopilot.calibration_flight import CalibrationFlight, fit_airframe
from dronenav.cli.common import add_json_option, report
from dronenav.core.calibration import rig_from_kalibr
from dronenav.core.errors import InputError
from dronenav.core.files import find_config, new_output, read_yaml, write_yaml
from dronenav.core.schema import parse
from dronenav.core.vehicle import Vehicle
from dronenav.geometry.pose import GRAVITY, Pose
from dronenav.geometry.rotations import rotation_from_vector
from dronenav.identification.first_guess import vehicle_values
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs

_SAGGED = 0.93  # The battery gives less at full throttle, and late in a flight.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help="the calibration flight")
    parser.add_argument("--calibration", required=True, metavar="F", help="the Kalibr file of the cameras and IMU")
    parser.add_argument("--out", type=Path, required=True, metavar="F", help="the new file, to fly with")
    parser.add_argument("--mass", type=float, metavar="KG", help="with its battery")
    parser.add_argument("--arm", type=float, metavar="METRES", help="from the centre to a motor")
    parser.add_argument("--vehicle-out", type=Path, metavar="F", help="write a vehicle file from those and the flight")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    sizes = arguments.mass, arguments.arm, arguments.vehicle_out and new_output(arguments.vehicle_out)
    if any(one is not None for one in sizes) and not (
        all(sizes) and 0.02 <= sizes[0] <= 50 and 0.02 <= sizes[1] <= 1.5
    ):
        raise InputError("a vehicle file needs --vehicle-out, --mass from 0.02 to 50 kg and --arm from 0.02 to 1.5 m")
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
    if arguments.vehicle_out:
        thrust = curve.thrust(1.0, _SAGGED * curve.voltage)
        write_yaml(arguments.vehicle_out, parse(Vehicle, vehicle_values(*sizes[:2], thrust), "the new vehicle"))
        text += f"\nwrote {arguments.vehicle_out}: its thrust is {thrust / GRAVITY:.1f} times its weight"
    report(arguments, {"airframe": airframe, "hover_throttle": hover, "thrust_rmse": fit.thrust_error}, text)
    return 0
