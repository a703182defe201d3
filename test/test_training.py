from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from dronenav.assembly import build_stage
from dronenav.control.observation import INPUTS, NO_SPEED_LIMIT
from dronenav.core.calibration import kalibr_of
from dronenav.core.files import MODELS, write_yaml
from dronenav.core.network import Network
from dronenav.depth.ensemble import Ensemble
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.graph import DEPTH_CAMERA, STAGES
from dronenav.recording.replay import open_recording
from dronenav.training.checkpoint import Checkpoint
from dronenav.training.depth.examples import Example, recorded
from dronenav.training.depth.losses import Photometric, Taught
from dronenav.training.depth.train import score
from dronenav.training.ppo import Learner, Schedule
from dronenav.training.race import trial
from dronenav.training.race.environment import Entry, RaceEnvironment
from dronenav.training.soap import Soap
from helpers import as_ros, write_bag


@pytest.mark.parametrize("kind", ["gates", "depth", "avoid"])
def test_one_command_trains_a_model_that_its_stage_loads(dronenav, setup, tmp_path, kind):
    outcome = dronenav("train", kind, "--steps", 2, "--out", tmp_path / "model.onnx", "--json")
    assert outcome.status == 0
    assert np.isfinite(list(outcome.json.values())).all()
    ((stage, parameter),) = ((name, row.networks[kind]) for name, row in STAGES.items() if kind in row.networks)
    networks = build_stage(stage, setup.preferring(stage, **{parameter: str(tmp_path / "model.onnx")})).networks
    assert tmp_path in [network.path.parent for network in networks]


def test_a_race_training_resumes_and_keeps_the_better_policy(dronenav, one_lap, tmp_path, monkeypatch):
    out, improve, steps = tmp_path / "policy.onnx", Learner.improve, []

    def interrupted_once(learner, *arguments):
        steps.append(learner.steps)
        if steps == [0, 1, 2]:
            raise KeyboardInterrupt
        improve(learner, *arguments)

    monkeypatch.setattr(Learner, "improve", interrupted_once)
    monkeypatch.setattr(Checkpoint, "due", True)
    monkeypatch.setattr(trial, "RACES", 50)
    command = "train", "race", "--course", one_lap, "--out", out, "--json"
    assert dronenav(*command, "--steps", 4).status == 130
    dronenav(*command, "--steps", 5).assert_refused("other arguments")
    assert dronenav(*command, "--steps", 4).json["finished"] > 0.5
    assert (steps, list(tmp_path.iterdir())) == ([0, 1, 2, 2, 3], [out])

    out.write_bytes(shipped := (MODELS / "race-split-s.onnx").read_bytes())
    assert dronenav(*command, "--steps", 1).json["written"] is False
    assert out.read_bytes() == shipped
    dronenav("train", "race", "--course", "any", "--out", out).assert_refused("another course")


def test_depth_is_adapted_to_a_recording(dronenav, lap_bag, tmp_path):
    outcome = dronenav("train", "depth", "--bags", lap_bag, "--steps", 2, "--out", tmp_path / "own.onnx", "--json")
    assert outcome.json["frames"] > 50
    assert np.isfinite(outcome.json["abs_rel"])


def kitchen_clip(data, bag, chosen_topics):
    """Its first seconds, and their calibration."""
    kitchen = open_recording(data / "kitchen", chosen_topics)
    write_yaml(calibration := bag.with_suffix(".yaml"), kalibr_of(kitchen.rig()))
    entries = [(kitchen.sources[t], m.stamp, as_ros(t, m)) for t, m in islice(kitchen.messages(), 300)]
    return write_bag(bag, entries), str(calibration)


def test_one_real_camera_with_poses_teaches_what_its_depth_camera_confirms(dronenav, data, tmp_path):
    bag, calibration = kitchen_clip(data, tmp_path / "with depth", {})
    assert len(Taught(frames := recorded([bag], calibration)[0])) == len(frames) > 30

    bag, _ = kitchen_clip(data, tmp_path / "without", {DEPTH_CAMERA: "none"})
    options = ("--calibration", calibration, "--steps", 2, "--out", tmp_path / "own.onnx", "--json")
    assert dronenav("train", "depth", "--bags", bag, *options).json["frames"] > 20
    assert score(tmp_path / "own.onnx", frames)["abs_rel"] < score(MODELS / "depth.onnx", frames)["abs_rel"]


def test_the_photometric_loss_is_least_at_the_true_depth():
    camera, rng = Camera(128, 96, 100.0, 100.0, 63.5, 47.5), np.random.default_rng(0)
    wall = cv2.GaussianBlur(rng.integers(255, size=(96, 400), dtype=np.uint8), (0, 0), 3)
    # Each step of 0.1 m shifts a wall 2 m away by 5 px.
    frames = [
        Example(wall[:, 5 * n : 5 * n + 128], None, Pose(position=np.array([n / 10, 0, 0])), camera) for n in range(20)
    ]
    lessons = Photometric([frames])
    guesses = {depth: torch.tensor([np.log(depth), 0.0])[:, None, None].expand(16, 2, 48, 64) for depth in (1.4, 2, 3)}
    losses = {depth: lessons.loss(lambda _, guess=guess: guess) for depth, guess in guesses.items()}
    assert min(losses, key=losses.get) == 2


def test_the_shipped_ensemble_has_members_that_differ():
    ensemble = Ensemble(Network(MODELS / "depth.onnx", "depth"))
    image = np.random.default_rng(0).integers(0, 255, (96, 128), np.uint8)
    assert len({ensemble.predict(image, member).log_depth.tobytes() for member in range(ensemble.members)}) == 10


def test_soap_fits_ill_conditioned_data_better_than_adam():
    torch.manual_seed(0)
    inputs = torch.randn(256, 8) * torch.logspace(0, -2, 8) @ torch.linalg.qr(torch.randn(8, 8))[0]
    truth, ours, adams = torch.randn(3, 8), *(torch.zeros(3, 8, requires_grad=True) for _ in range(2))
    soap, adam = Soap([ours]), torch.optim.Adam([adams], betas=(0.9, 0.99))
    for step in range(300):
        adam.zero_grad()
        losses = [(inputs @ (weights - truth).T).square().mean() for weights in (ours, adams)]
        sum(losses).backward()
        adam.param_groups[0]["lr"] = rate = 0.1 * (1 - step / 300)
        soap.step(rate)
        adam.step()
    assert losses[0] < losses[1]


def test_ppo_learns_to_pass_gates(setup):
    torch.manual_seed(0)
    entries, axis = [Entry(setup.course, setup.vehicle, NO_SPEED_LIMIT)], np.array([1.0, 0, 0])
    environments = [RaceEnvironment(entries, axis, 0.0, 256, np.random.default_rng(seed)) for seed in range(2)]
    learner, passages = Learner(INPUTS, RaceEnvironment.privileged_inputs, Schedule()), []
    with ThreadPoolExecutor(2) as threads:
        for step in range(150):
            learner.improve(environments, step / 1000, threads)
            passages.append(sum(environment.take_tally()[1] for environment in environments))
    assert sum(passages[-20:]) > 5 * max(sum(passages[:20]), 10)
