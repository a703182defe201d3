"""Leaves each real flight log out in turn, and scores `identify` on it beside NeuroBEM's own predictions.

python benchmarks/aerodynamics.py FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from dronenav.core.tables import Table
from dronenav.core.vehicle import load_vehicle
from dronenav.identification.aerodynamics import measured_wrench
from dronenav.identification.identify import Identification
from dronenav.identification.logs import read_log
from dronenav.identification.regression import rms

MASS = 0.752


def main(folder):
    vehicle = replace(load_vehicle("racer"), mass=MASS)
    logs = list(map(read_log, sorted(folder.glob("*.csv*"))))
    rows = []
    print(f"{'left out':26} force, N: ours NeuroBEM simulator | torque, Nm: ours NeuroBEM")
    for log in logs:
        ours = Identification(vehicle, [other for other in logs if other is not log]).score(log)
        theirs = Table(log.path).numbers([f"neurobem_{kind}{axis}" for kind in "fm" for axis in "xyz"])
        missed = theirs - measured_wrench(vehicle, log)
        forces = ours["force_rmse"], rms(missed[:, :3]), ours["simulator_force_rmse"]
        rows.append([*forces, ours["torque_rmse"], rms(missed[:, 3:])])
        print(f"{log.path.name:26}", *(f"{value:9.4f}" for value in rows[-1]))
    print(f"{'mean':26}", *(f"{value:9.4f}" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
