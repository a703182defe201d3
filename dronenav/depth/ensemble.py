"""The mono networks. Each member gives log depth, its log deviation, and the features behind them."""

from typing import NamedTuple

import cv2
import numpy as np

from dronenav.core.network import Network
from dronenav.geometry.arrays import Array

INPUT_SIZE = (128, 96)
OUTPUT_SIZE = (64, 48)


class Prediction(NamedTuple):
    log_depth: Array
    log_stddev: Array
    """The logarithm of the deviation of log depth."""
    features: Array
    """(features, height, width). The last are the log depth, a constant and the pixel's place in the image."""


def network_input(image: Array) -> Array:
    return cv2.resize(image, INPUT_SIZE, interpolation=cv2.INTER_AREA)


def at_output_size(values: Array) -> Array:
    """Sampled and not averaged, which would spread what is unknown and blur the edges."""
    return cv2.resize(values, OUTPUT_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)


class Ensemble:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.members: int = network.facts["members"]
        y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in OUTPUT_SIZE[::-1]), indexing="ij")
        self._place = np.array([np.ones_like(x), x, y, x * x, x * y, y * y], np.float32)

    def predict(self, image: Array, member: int) -> Prediction:
        output = self._network(network_input(image)[None, None].astype(np.float32), np.array(member))[0][0]
        return Prediction(output[0], output[1], np.concatenate([output[2:], output[:1], self._place]))
