import numpy as np
from numpy.testing import assert_allclose

from dronenav.core.course import load_course
from dronenav.graph import GROUND_TRUTH
from helpers import read_bag


def test_a_lap_gives_its_gates_in_order(dronenav, setup, lap_bag, tmp_path):
    result = dronenav("map", lap_bag, "--start-height", 0.61, "--out", tmp_path / "track.yaml", "--json").json
    start = read_bag(lap_bag, GROUND_TRUTH)[GROUND_TRUTH][0].pose
    found = [
        start.rotation @ (gate.pose.position - [0, 0, 0.61]) + start.position
        for gate in load_course(tmp_path / "track.yaml").gates
    ]
    assert_allclose(found, [gate.position for gate in setup.course.gates], atol=0.3)
    assert np.isclose(result["measured_opening"], 1.5, atol=0.08)
    assert (tmp_path / "track.yaml.png").stat().st_size > 10_000
