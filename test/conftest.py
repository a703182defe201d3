import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from dronenav.assembly import load_setup
from dronenav.cli.main import main
from dronenav.core.files import CONFIG

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the tests that lack ROS 2, a tool or the recordings")


def _lacking(request, reason):
    (pytest.fail if request.config.getoption("--no-skips") else pytest.skip)(reason)


@pytest.fixture
def lacking(request):
    return partial(_lacking, request)


@pytest.fixture(scope="session")
def data(request):
    if not Path(os.environ.get("DRONENAV_DATA", "/nonexistent")).is_dir():
        _lacking(request, "DRONENAV_DATA does not name the folder of real recordings")
    return Path(os.environ["DRONENAV_DATA"])


@pytest.fixture(scope="session")
def ros(request, tmp_path_factory):
    """Everything that the tests start stays on loopback, in a domain of its own."""
    from dronenav.core.errors import InputError
    from dronenav.ros.process import loopback_environment, require_ros

    try:
        require_ros()
    except InputError as error:
        _lacking(request, str(error))
    os.environ.update(loopback_environment(), ROS_DOMAIN_ID=str(40 + os.getpid() % 50))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def setup():
    return load_setup("racer", "racer", "split-s")


@pytest.fixture(scope="session")
def one_lap(tmp_path_factory):
    path = tmp_path_factory.mktemp("course") / "one lap.yaml"
    path.write_text((CONFIG / "courses" / "split-s.yaml").read_text().replace("laps: 3", "laps: 1"))
    return path


@pytest.fixture(scope="session")
def lap_bag(tmp_path_factory, one_lap):
    """One lap, flown and recorded by the command line."""
    bag = tmp_path_factory.mktemp("lap") / "bag"
    assert main(["sim", str(one_lap), "--seed", "1000", "--record", str(bag)]) == 0
    return bag


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def assert_refused(self, *causes):
        assert self.status == 2
        assert self.out == ""
        assert len(self.err.splitlines()) == 1
        for cause in causes:
            assert str(cause) in self.err


@pytest.fixture
def dronenav(capfd):
    def run(*arguments):
        capfd.readouterr()
        status = main(list(map(str, arguments)))
        return Outcome(status, *capfd.readouterr())

    return run
