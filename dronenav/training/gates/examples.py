"""Labelled images, whatever their source."""

from dataclasses import dataclass

import numpy as np

from dronenav.gates.corners import INPUT_AREA
from dronenav.gates.quads import NEXT, are_convex, openings
from dronenav.geometry.arrays import Array
from dronenav.training.scenes import View

_MIN_OPENING = 9.0  # In pixels of the corner network's input.
_MIN_ASPECT = 0.3


@dataclass(frozen=True)
class Example:
    image: Array
    gates: Array
    """Openings (gates, 4, 2), clockwise."""
    visible: Array
    """Which corners (gates, 4) are in plain view."""

    @property
    def step(self) -> float:
        """How many of its pixels lie along one of the corner network's."""
        return float(np.sqrt(self.image.size / INPUT_AREA))

    @property
    def fair(self) -> Array:
        """Gates that are too small, slanted or hidden are neither asked of a network nor held against it."""
        edges, sizes = np.linalg.norm(self.gates[:, NEXT] - self.gates, axis=2), openings(self.gates)
        shapely = are_convex(self.gates) & (sizes**2 > _MIN_ASPECT * edges.mean(axis=1) * edges.max(axis=1))
        return shapely & (sizes > _MIN_OPENING * self.step) & (self.visible.sum(axis=1) >= 2)


def inside(image: Array, pixels: Array) -> Array:
    return np.asarray(((pixels >= 0) & (pixels <= np.subtract(image.shape[::-1], 1))).all(axis=-1))


def values_at(image: Array, pixels: Array) -> Array:
    """At the nearest pixels in the image."""
    nearest = pixels.round().clip(0, np.subtract(image.shape[::-1], 1)).astype(int)
    return image[nearest[..., 1], nearest[..., 0]]


def example_of(view: View) -> Example:
    points = view.gates[(view.gates[..., 2] > 0.1).all(axis=1)]
    # Seen from behind, a gate's corners run the other way round.
    points = np.where((np.linalg.det(points[:, :3]) < 0)[:, None, None], points[:, ::-1], points)
    gates = view.camera.project(points.reshape(-1, 3)).reshape(-1, 4, 2)
    visible = inside(view.image, gates) & (values_at(view.depth, gates) > points[..., 2] - 0.3)
    return Example(view.image, gates, visible)


def example_of_photo(image: Array, gates: Array) -> Example:
    """People mark a gate that they see from behind the other way round."""
    gates = np.where(are_convex(gates[:, ::-1])[:, None, None], gates[:, ::-1], gates)
    return Example(image, gates, inside(image, gates))
