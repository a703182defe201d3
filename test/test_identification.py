from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dronenav.core.files import write_yaml
from dronenav.core.vehicle import Quirks, load_vehicle
from dronenav.geometry.pose import GRAVITY
from dronenav.identification.identify import Identification
from dronenav.identification.logs import Log
from dronenav.identification.residuals import nominal_response, with_thrust
from dronenav.sim import dynamics

COLUMNS = [
    "t",
    *(f"{name}_{axis}" for name in ("vel", "rate", "acc") for axis in "xyz"),
    *(f"rotor_{n}" for n in "1234"),
]
QUIRKS = Quirks(quadratic_drag=(0.03, 0.03, 0.02), thrust_sag=0.15)


def forces(vehicle, seed):
    """Rows of `COLUMNS` from a wild flight with no wind."""
    rng, quadrotor, rows = np.random.default_rng(seed), dynamics.nominal_quadrotors(vehicle, 1)[0], []
    quadrotor["position"][2], phases = 1000, rng.uniform(0, 6, 4)
    for step in range(8000):
        waves = np.sin(step / 400 * np.array([0.9, 1.3, 0.5, 0.7]) + phases)
        up = quadrotor["rotation"][2]
        rates = 4 * np.array([-up[1], up[0], 0]) + 2.5 * waves[:3]
        dynamics.step(quadrotor, 1.4 * GRAVITY + 8 * waves[3], rates, 1 / 400)
        motion = quadrotor["velocity"] @ quadrotor["rotation"], quadrotor["rates"], dynamics.specific_force(quadrotor)
        rows.append([step / 400, *np.concatenate(motion), *2400 * quadrotor["rotor_speeds"]])
    return np.array(rows)


def saved(path, rows, columns=COLUMNS):
    np.savetxt(path, rows, "%.5f", ",", header=",".join(columns), comments="")
    return path


@pytest.fixture(scope="module")
def flights(setup):
    return [forces(replace(setup.vehicle, quirks=QUIRKS), seed) for seed in range(2)]


def test_it_learns_a_vehicles_quirks_and_the_simulator_flies_them(dronenav, setup, flights, tmp_path):
    logs = [saved(tmp_path / f"{index}.csv", rows) for index, rows in enumerate(flights)]
    result = dronenav("identify", logs[0], "--check", logs[1], "--out", tmp_path / "learned.yaml", "--json").json
    assert max(result["force_rmse"], result["simulator_force_rmse"]) < 0.2 * result["nominal_force_rmse"]
    assert result["torque_rmse"] < 0.01
    learned, nominal = (
        forces(vehicle, 1)[:, 1:4] - flights[1][:, 1:4]
        for vehicle in (load_vehicle(tmp_path / "learned.yaml"), setup.vehicle)
    )
    assert np.abs(learned).mean() < 0.4 * np.abs(nominal).mean()


@pytest.mark.parametrize(
    ("columns", "factor", "cause"),
    [
        (slice(0, 1), 1000, "t must be in seconds"),
        (slice(1, 4), 3.6, "do not fit together"),
        (slice(4, 7), 57.3, "rad/s"),
        (slice(7, 10), 1 / GRAVITY, "m/s²"),
        (slice(10, 14), 9.55, "not RPM"),
    ],
)
def test_wrong_units_are_named(dronenav, flights, tmp_path, columns, factor, cause):
    rows = flights[0][:2000].copy()
    rows[:, columns] *= factor
    dronenav("identify", saved(tmp_path / "log.csv", rows)).assert_refused("wrong units", cause)


def test_a_missing_column_and_too_little_motion_are_named(dronenav, flights, tmp_path):
    dronenav("identify", saved(tmp_path / "a.csv", flights[0][:99, :-1], COLUMNS[:-1])).assert_refused("'rotor_4'")
    hover = np.tile([0.0] * 9 + [GRAVITY] + [1100.0] * 4, (2000, 1))
    hover[:, 0] = np.arange(2000) / 400
    dronenav("identify", saved(tmp_path / "b.csv", hover)).assert_refused("too little motion")


def test_a_bag_gives_the_delay_and_the_estimators_error(dronenav, setup, lap_bag, tmp_path):
    write_yaml(tmp_path / "guess.yaml", replace(setup.vehicle, command_delay=0.05))
    result = dronenav("identify", lap_bag, "--vehicle", tmp_path / "guess.yaml", "--json").json
    assert result["command_delay"] == pytest.approx(setup.vehicle.command_delay, abs=0.007)
    _, hover, hardest, _ = result["figures"].values()
    assert hover["stddev"] > 2 * hardest["stddev"] > 0, "a racing lap never hovers"
    assert hover["value"] == pytest.approx(9.81, abs=0.5 + 3 * hover["stddev"])
    assert 0.01 < result["estimator_error"]["position"] < 0.09
    assert result["torque_rmse"] is None


def test_a_flight_shows_that_the_rotors_give_less_than_the_file_says(setup):
    rng, times = np.random.default_rng(0), np.arange(0, 8, 0.005)
    commands = times[::20], rng.uniform([5, -2, -2, -1], [40, 2, 2, 1], (len(times) // 20, 4))
    log = Log(Path("log"), times, *np.zeros((4, len(times), 3)), np.full(len(times), 9.0), None, commands)
    response = nominal_response(with_thrust(setup.vehicle, 0.8), log, setup.vehicle.command_delay)
    force = np.outer(response[:, 0], [0, 0, 1]) + rng.normal(size=(len(times), 3))
    log = replace(log, velocity=rng.normal(0, 0.3, force.shape), rates=response[:, 1:], specific_force=force)
    assert Identification(setup.vehicle, [log]).vehicle.max_thrust == pytest.approx(
        0.8 * setup.vehicle.max_thrust, rel=0.03
    )


def test_a_real_flight_is_predicted_from_the_others(dronenav, data, setup, tmp_path):
    write_yaml(tmp_path / "vehicle.yaml", replace(setup.vehicle, mass=0.752))
    *logs, race = sorted((data / "flight_logs").iterdir())
    result = dronenav("identify", *logs, "--vehicle", tmp_path / "vehicle.yaml", "--check", race, "--json").json
    assert result["force_rmse"] < 0.7
    assert result["torque_rmse"] < 0.025
