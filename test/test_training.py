import numpy as np
import pytest
import torch

from dronenav.assembly import build_stage
from dronenav.core.network import Network
from dronenav.depth.ensemble import Ensemble
from dronenav.training.ppo import Ppo
from dronenav.training.race_environment import RaceEnvironment
from dronenav.training.soap import Soap


@pytest.mark.parametrize(
    ("kind", "stage"), [("gates", "gate_detector"), ("depth", "mono_depth"), ("race", "controller")]
)
def test_one_command_trains_a_model_that_its_stage_loads(dronenav, setup, tmp_path, kind, stage):
    outcome = dronenav("train", kind, "--steps", 4, "--out", tmp_path / "model.onnx", "--json")
    assert outcome.status == 0
    assert np.isfinite(list(outcome.json.values())).all()
    assert (
        build_stage(stage, setup.preferring(stage, model=str(tmp_path / "model.onnx"))).network.path.parent == tmp_path
    )


def test_the_shipped_ensemble_has_members_that_differ():
    from dronenav.core.files import MODELS

    ensemble = Ensemble(Network(MODELS / "depth.onnx", "depth"))
    image = np.random.default_rng(0).integers(0, 255, (96, 128), np.uint8)
    assert len({ensemble.predict(image, member).log_depth.tobytes() for member in range(ensemble.members)}) == 4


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
    environment = RaceEnvironment(setup.course, setup.vehicle, setup.rig, 1024, np.random.default_rng(0))
    ppo, passages = Ppo(environment), []
    for step in range(200):
        ppo.improve(step / 1000)
        passages.append(environment.passages)
    assert passages[-1] - passages[-21] > 10 * max(passages[20], 10)
