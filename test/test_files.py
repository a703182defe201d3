import json

import numpy as np
import onnx
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dronenav.core.calibration import load_rig, rig_from_kalibr
from dronenav.core.course import Course, load_course
from dronenav.core.errors import InputError
from dronenav.core.files import CONFIG, MODELS, read_yaml
from dronenav.core.network import Network
from dronenav.core.rig import Side
from dronenav.core.schema import parse
from dronenav.core.tables import Table
from dronenav.core.vehicle import Vehicle, load_vehicle

SHIPPED = {"courses": "split-s", "vehicles": "racer", "rigs": "racer"}


def text_of(kind):
    return (CONFIG / kind / f"{SHIPPED[kind]}.yaml").read_text()


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("courses", "laps:", "lapz:", "unknown key 'lapz'"),
        ("courses", "laps: 3", "laps: 0", "laps"),
        ("courses", "laps: 3", "laps: 3\nlaps: 1", "laps"),
        ("courses", "laps: 3", "laps: 3\nversion: 2", "version"),
        ("courses", "9.0, 6.45", ".nan, 6.45", "gates.1.position.0"),
        ("courses", "outer: 1.98", "outer: 1.0", "outer must be larger"),
        ("courses", "laps: 3", "laps: 3\nbounds: {min: [-9, -9, 0], max: [8, 9, 6]}", "outside the bounds"),
        ("courses", "laps: 3", "laps: 3\nkeep_out: [{min: [9.2, 6, 0], max: [10, 7, 4]}]", "within 0.5 m"),
        ("courses", "gates:", "gates: [", "not valid YAML"),
        ("vehicles", "mass: 0.87", "", "'mass' is missing"),
        ("vehicles", "mass: 0.87", "mass: 870", "too small to lift"),
        ("vehicles", "[1, -1, -1, 1]", "[1, 1, 1, 1]", "cannot turn"),
        ("rigs", "pinhole", "omni", "'omni'"),
        ("rigs", "radtan", "fov", "'fov' is not supported"),
        ("rigs", "0.00212", "0", "gyroscope_noise_density"),
        ("rigs", "-0.05]", "0.15]", "cam1 must be to the right"),
        ("rigs", "[-1.0, 0.0", "[-2.0, 0.0", "not a rotation"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(dronenav, tmp_path, kind, old, new, cause):
    path = tmp_path / "bad.yaml"
    path.write_text(text_of(kind).replace(old, new))
    arguments = {
        "courses": [path],
        "vehicles": ["split-s", "--vehicle", path],
        "rigs": ["split-s", "--calibration", path],
    }
    dronenav("sim", *arguments[kind]).assert_refused(path, cause)


def test_a_file_from_windows_reads_the_same(tmp_path):
    for kind, load in (("courses", load_course), ("vehicles", load_vehicle)):
        (tmp_path / "f.yaml").write_text(text_of(kind).replace("0.033", "33e-3"), "utf-8-sig", newline="\r\n")
        assert load(tmp_path / "f.yaml") == load(SHIPPED[kind])


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "huge.yaml").write_text("# padding\n" * 200_000)
    with pytest.raises(InputError, match="larger than"):
        load_course(tmp_path / "huge.yaml")


def test_kalibr_files_give_the_same_rig_with_either_transform(tmp_path):
    content = yaml.safe_load(text_of("rigs"))
    for camera in (content["cam0"], content["cam1"]):
        camera.update(T_cam_imu=np.linalg.inv(camera.pop("T_imu_cam")).tolist(), timeshift_cam_imu=-0.004)
    (tmp_path / "rig.yaml").write_text("%YAML:1.0\n" + yaml.dump(content))
    rig = load_rig(tmp_path / "rig.yaml")
    assert rig.time_shift == -4_000_000
    for side in Side:
        assert_allclose(rig.base_from_camera(side).matrix, load_rig("racer").base_from_camera(side).matrix, atol=1e-8)


def test_without_a_mount_base_link_faces_as_the_left_camera():
    content = yaml.safe_load(text_of("rigs"))
    del content["imu0"]
    rig = rig_from_kalibr(content, "test")
    assert_allclose(rig.base_from_camera(Side.LEFT).rotation, [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], atol=1e-8)
    assert_allclose(rig.base_from_imu.position, 0)


junk = st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=3), st.lists, max_leaves=6)


@given(st.sampled_from(list(SHIPPED)), st.data())
def test_any_value_anywhere_is_read_or_refused_in_one_line(kind, data):
    content = node = read_yaml(CONFIG / kind / f"{SHIPPED[kind]}.yaml")
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.booleans()):
            break
        node = node[key]
    node[key] = data.draw(junk)
    try:
        if kind == "rigs":
            assert rig_from_kalibr(content, "file").cameras
        else:
            assert parse(Course if kind == "courses" else Vehicle, content, "file").version == 1
    except InputError as error:
        assert str(error).startswith("file: ")


@pytest.mark.parametrize(
    ("text", "cause"), [("a: " + "[" * 900_000, "nest deeper"), ("a:\n" + "- " * 5000, "not valid YAML")]
)
def test_deep_nesting_is_refused(tmp_path, text, cause):
    (tmp_path / "deep.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_course(tmp_path / "deep.yaml")


@given(st.lists(st.sampled_from([*b',;\t"\r\n.-1e#\x00\xff']), max_size=30).map(bytes), st.integers(0, 40))
def test_any_bytes_in_a_table_are_read_or_refused(tmp_path_factory, noise, at):
    content, path = b"t,a,b,c,d\n0,1,2,3,4\n1,1.5,2,3,4\n", tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(content[:at] + noise + content[at:])
    try:
        assert np.isfinite(Table(path).numbers(["t", "a", "d"])).all()
    except InputError as error:
        assert str(error).startswith(str(path))


def test_a_model_with_other_inputs_or_lacking_facts_is_refused_on_loading(tmp_path):
    for kind, facts, cause in (("race", {}, "lacks 'course'"), ("depth", {"members": 1}, "a depth model's inputs are")):
        model = onnx.load(MODELS / "avoid.onnx")
        onnx.helper.set_model_props(model, {"dronenav": json.dumps({"version": 1, "kind": kind, **facts})})
        onnx.save(model, tmp_path / "model.onnx")
        with pytest.raises(InputError, match=cause):
            Network(tmp_path / "model.onnx", kind)
