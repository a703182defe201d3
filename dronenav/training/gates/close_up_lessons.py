"""Batches and the loss for the close-up network. It learns on the corner network's own mistakes."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from dronenav.gates import close_up as layout
from dronenav.gates.close_up import Pyramid, close_up, corners_seen, transformed
from dronenav.gates.corners import corners_in, shrink
from dronenav.gates.finder import MAX_CANDIDATES
from dronenav.gates.grouping import candidates
from dronenav.gates.quads import ROLLS, are_convex, distances, openings
from dronenav.geometry.arrays import Array
from dronenav.training.gates.examples import Example
from dronenav.training.layers import relit
from dronenav.training.loop import fast_precision

_BATCH, _MISTAKES_PER_BATCH = 96, 10
_TRUE_SHARE = 0.45  # Of a batch, start from a true gate and not from a candidate.
# How far a candidate's corners are from a gate's, in openings: it is that gate, it can be led there, it is not.
_IS_GATE, _WITHIN_REACH, _IS_NOT = 0.17, 0.4, 0.3


class CloseUpLessons:
    def __init__(self, examples: Sequence[Example], corner_network: nn.Module) -> None:
        self._examples = examples
        found = [_candidates(corner_network, example.image) for example in tqdm(examples, "grouping", mininterval=1)]
        sources = (found, [example.gates[example.fair] for example in examples])
        self._pools = [
            (np.repeat(np.arange(len(examples)), [len(part) for part in quads]), np.concatenate(quads))
            for quads in sources
            if sum(map(len, quads))
        ]
        self._mistakes: deque[tuple[int, Array]] = deque(maxlen=len(examples))
        """False gates that it would have looked at again, where it moved them to."""
        # Every example's gates in one array, padded with gates that are far from any image.
        shape = (len(examples), max(len(example.gates) for example in examples), 4)
        self._gates, self._fair = np.full((*shape, 2), 1e5), np.zeros(shape[:2], bool)
        for gates, fair, example in zip(self._gates, self._fair, examples, strict=True):
            gates[: len(example.gates)], fair[: len(example.gates)] = example.gates, example.fair

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        owners, quads = self._draw(rng)
        sizes, each = openings(quads), np.arange(len(quads))
        pyramids = (Pyramid(self._examples[owner].image) for owner in owners)
        views, image_from_views = map(np.array, zip(*map(close_up, pyramids, quads, sizes), strict=True))
        gaps = np.array([distances(quad[None], self._gates[owner]) for owner, quad in zip(owners, quads, strict=True)])
        gate, roll = np.divmod(gaps.reshape(len(quads), -1).argmin(axis=1), 4)
        gaps, fair = gaps[each, 0, gate, roll] / sizes, self._fair[owners, gate]
        truth = self._gates[owners[:, None], gate[:, None], ROLLS[roll]]
        shifts = (transformed(np.linalg.inv(image_from_views), truth) - layout.SQUARE) / layout.SHIFT_UNIT
        if mirrored := rng.random() < 0.5:
            views, shifts = views[..., ::-1].copy(), shifts[:, [1, 0, 3, 2]] * [-1, 1]

        with fast_precision():
            output = network(relit(torch.from_numpy(views[:, None]).float()))
        if not mirrored:
            mistaken = (gaps > _IS_NOT) & (output[:, layout.SCORE].detach().numpy() > -2)
            moved = corners_seen(output.detach().numpy()[mistaken], image_from_views[mistaken])
            self._mistakes.extend(zip(owners[mistaken], moved, strict=True))
        is_gate, guided = (gaps < _IS_GATE) & fair, (gaps < _WITHIN_REACH) & fair
        judged = torch.from_numpy(is_gate | (gaps > _IS_NOT))
        wrong = functional.binary_cross_entropy_with_logits(
            output[judged, layout.SCORE], torch.from_numpy(is_gate).float()[judged], reduction="sum"
        )
        output = output[torch.from_numpy(guided)]
        errors = (output[:, layout.SHIFTS].reshape(-1, 4, 2) - torch.from_numpy(shifts[guided].clip(-8, 8))).abs()
        errors, log_errors = errors.mean(dim=2), output[:, layout.LOG_ERRORS]
        # The logarithm lets the corners that can be placed well count for more than those that cannot.
        misplaced = (errors + 0.15).log() + 0.2 * (log_errors + errors.detach() / log_errors.exp())
        return (wrong + 0.5 * misplaced.sum()) / _BATCH

    def _draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Candidates and true gates, each shaken by a little or by a lot."""
        true = round(_BATCH * _TRUE_SHARE)
        drawn = []
        for (owners, quads), count in zip(self._pools, (_BATCH - true, true), strict=False):
            picks = rng.integers(len(owners), size=count)
            drawn.append((owners[picks], quads[picks]))
        owners, quads = map(np.concatenate, zip(*drawn, strict=True))
        shake = openings(quads) * np.exp(rng.uniform(np.log(0.01), np.log(0.12), len(quads)))
        quads = quads + shake[:, None, None] * rng.standard_normal(quads.shape)
        for slot in range(min(len(self._mistakes), _MISTAKES_PER_BATCH)):
            owners[slot], quads[slot] = self._mistakes[rng.integers(len(self._mistakes))]
        order = ROLLS[rng.integers(4, size=len(quads)) * (rng.random(len(quads)) < 0.15)]
        quads = np.take_along_axis(quads, order[..., None], axis=1)
        return owners[are_convex(quads)], quads[are_convex(quads)]


@torch.no_grad()
def _candidates(network: nn.Module, image: Array) -> Array:
    with fast_precision():
        cells = network(torch.from_numpy(shrink(image)[None, None]).float())[0]
    return candidates(corners_in(cells.contiguous().numpy(), image.shape), MAX_CANDIDATES)
