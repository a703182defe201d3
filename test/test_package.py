import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from dronenav.core.files import MODELS

ROOT = Path(__file__).parents[1]
LAYERS = [
    *(
        "geometry",
        "core",
        "depth",
        "gates",
        "estimation",
        "control",
        "safety",
        "display",
        "graph",
        "assembly",
        "runner",
    ),
    *("ros", "recording", "autopilot", "sim", "identification", "survey", "training", "report", "cli", "__main__"),
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")


def test_each_folder_imports_only_from_those_above_it():
    paths = [path for path in (ROOT / "dronenav").rglob("*.py") if path.name != "__init__.py"]
    assert len(paths) > 50
    for path in paths:
        layer = LAYERS.index(path.relative_to(ROOT / "dronenav").parts[0].removesuffix(".py"))
        for package, *rest in imports_of(path):
            if package == "dronenav" and rest != ["msg"]:
                assert LAYERS.index(rest[0]) <= layer, f"{path} imports {rest}"
            if package in ("rclpy", "rosbags") or package.endswith(("_msgs", "_srvs", "_interfaces")):
                assert layer >= LAYERS.index("ros"), f"{path} imports {package}"
            if package == "torch":
                assert LAYERS[layer] == "training", f"{path} imports torch"


def test_each_model_has_a_card_and_all_fit_in_20_mb():
    models = list(MODELS.glob("*.onnx"))
    assert len(models) == 6
    assert sum(model.stat().st_size for model in models) < 20e6
    for model in models:
        assert f"dronenav train {model.stem.split('-')[0]}" in model.with_suffix(".md").read_text()


def test_the_wheel_flies_outside_the_checkout_without_ros_or_torch(tmp_path, one_lap):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "flights")
    source, site = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored), tmp_path / "site"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", source, "--wheel-dir", tmp_path], check=True, env=environment)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True, env=environment
    )
    for absent in ("torch", "onnx", "rclpy"):
        (site / f"{absent}.py").write_text("raise ImportError")
    flight = subprocess.run(
        [site / "bin" / "dronenav", "sim", one_lap, "--seed", "1004", "--json", "--record", "bag"],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": str(site)},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert json.loads(flight.stdout)["finished"] == 1
    assert list(site.glob("dronenav/sim/__pycache__/*.nbi")), "the wheel's own code must be what flew"


def test_the_reference_page_is_current():
    written = subprocess.check_output([sys.executable, ROOT / "scripts" / "write-reference"], text=True)
    assert (ROOT / "docs" / "reference.md").read_text() == written
