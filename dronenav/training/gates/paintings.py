"""Synthetic images with far more variety than the simulator has: any gate, any backdrop, any camera."""

from collections.abc import Iterator

import cv2
import numpy as np
from tqdm import trange

from dronenav.gates.close_up import transformed
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.sim.textures import surface_texture
from dronenav.training.gates import prints
from dronenav.training.gates.brush import UNIT_SQUARE, fill, log_uniform, stroke, truss, write
from dronenav.training.gates.examples import Example, inside, values_at
from dronenav.training.gates.prints import Front, random_front

_WIDTH, _HEIGHT = 400, 320
_SIZE = np.array([_WIDTH, _HEIGHT])
_TEXTURES = 12
_OPENINGS = (16.0, 240.0)


def paintings(count: int, rng: np.random.Generator) -> Iterator[Example]:
    textures = [surface_texture(rng) for _ in range(min(_TEXTURES, count))]
    lenses = [_Lens(bend) for bend in (0.0, 0.0, 0.05, 0.12, 0.25)]
    for index in trange(count, desc="painting", mininterval=1):
        if index % 8 == 7:
            textures[rng.integers(len(textures))] = surface_texture(rng)
        painting = _Painting(textures, rng)
        painting.add_clutter(round(log_uniform(rng, 25, 260)))
        painting.add_gates()
        painting.add_clutter(int(rng.integers(3)) * (rng.random() < 0.4), in_front=True)
        image, gates = lenses[rng.integers(len(lenses))].bend(painting.canvas, painting.gates)
        yield Example(photographed(image, rng), gates, painting.visible & inside(image, gates))


class _Painting:
    """Later things cover earlier ones."""

    def __init__(self, textures: list[Array], rng: np.random.Generator) -> None:
        self._rng, self._textures = rng, textures
        self._roll = rotation_from_yaw(rng.normal(0, 0.2) if rng.random() < 0.8 else rng.uniform(-np.pi, np.pi))
        self._focal = _WIDTH * log_uniform(rng, 0.4, 1.2)
        self._horizon = rng.uniform(0.25, 0.75) * _SIZE
        self.canvas = self._surface()
        self.gates, self.visible = np.empty((0, 4, 2)), np.empty((0, 4), bool)
        for _ in range(rng.integers(1, 4)):
            mask = np.zeros_like(self.canvas)
            side = rng.choice([[0, 1], [0, -1], [1, 0], [-1, 0]], p=[0.4, 0.3, 0.15, 0.15])
            fill(mask, self._box(self._horizon + self._turned(side * rng.uniform(600, 680)), np.full(2, 600.0)), 255)
            cv2.copyTo(self._surface(), mask, self.canvas)

    def add_clutter(self, count: int, in_front: bool = False) -> None:
        """Things with corners of their own: screens, doors, windows, signs, girders and lamps."""
        rng, before = self._rng, values_at(self.canvas, self.gates)
        for kind in rng.random(count):
            centre = rng.uniform(0, _SIZE)
            if rng.random() < 0.5:
                centre = self._horizon + self._turned(rng.normal(0, [110, 22]))
            half = min(3 / rng.random() ** 0.8, 30 if in_front else 80) * np.exp(rng.normal(0, 0.45, 2))
            box, grey = self._box(centre, half), rng.uniform(0, 255)
            if rng.random() < 0.5:
                grey = float(np.clip(values_at(self.canvas, centre) + rng.normal(0, 30), 0, 255))
            if kind < 0.025:
                self._marker(centre, min(half[0] + 4, 30))
            elif kind < 0.4:
                fill(self.canvas, box, grey)
                if rng.random() < 0.3:
                    stroke(self.canvas, box, rng.uniform(0, 255), half.min() / 25, closed=True)
            elif kind < 0.46:
                for place in np.ndindex(*rng.integers(1, 5, 2)):
                    fill(self.canvas, centre + (box - centre) / 2 + self._turned(half * place * 1.3), grey)
            elif kind < 0.72:
                reach = rng.normal(0, 50, 2) if rng.random() < 0.5 else self._turned(rng.permutation([0, 5 * half[0]]))
                stroke(self.canvas, np.array([centre - reach, centre + reach]), grey, log_uniform(rng, 0.5, 4))
            elif kind < 0.77:
                truss(self.canvas, self._box(centre, np.array([8 * half[0], min(half[1], 8)]), 1.0), 14, grey)
            elif kind < 0.83:
                write(self.canvas, centre, min(2 * half[1], 30), int(rng.integers(1, 7)), grey, rng)
            elif kind < 0.92:
                fill(self.canvas, centre + half * rng.normal(size=(3, 2)), grey)
            else:
                self._glow(centre, min(half[0], 25))
        self.visible &= values_at(self.canvas, self.gates) == before

    def add_gates(self) -> None:
        """Often one is seen through, or half behind, another."""
        rng, places = self._rng, []
        centre, size = rng.uniform(0.2, 0.8, 2) * _SIZE, log_uniform(rng, 30, _OPENINGS[1])
        centre = self._horizon + self._turned(rng.normal(0, [70, 20])) if rng.random() < 0.5 else centre
        for _ in range(rng.choice(6, p=[0.04, 0.16, 0.25, 0.25, 0.2, 0.1])):
            places.append((size, centre))
            if rng.random() < 0.55 and size > 45:
                beside = size * np.array([rng.uniform(-0.85, 0.85), rng.normal(0, 0.12)])
                centre, size = centre + self._turned(beside), size * rng.uniform(0.22, 0.65)
            else:
                centre, size = rng.uniform(0, _SIZE), log_uniform(rng, _OPENINGS[0], 130)
        front = random_front(rng)
        thickness = rng.uniform(0.03, 0.25) if rng.random() < 0.65 else 0.01
        for size, centre in sorted(places, key=lambda place: place[0]):
            self._add_gate(random_front(rng) if rng.random() < 0.1 else front, centre, size, thickness)

    def _add_gate(self, front: Front, centre: Array, size: float, thickness: float) -> None:
        rng, before = self._rng, values_at(self.canvas, self.gates)
        slant = np.array([rng.normal(0, 0.2), np.clip(rng.normal(0, 0.5), -1.1, 1.1), rng.normal(0, 0.04)])
        axes = self._roll @ rotation_from_vector(slant) * [np.exp(rng.normal(0, 0.1)) / 2, 1 / 2, 1]
        origin = np.append(centre - _SIZE / 2, self._focal) / size
        matrix = np.array([[self._focal, 0, _WIDTH / 2], [0, self._focal, _HEIGHT / 2], [0, 0, 1]])
        near, far = (matrix @ np.column_stack([axes[:, :2], origin + depth * axes[:, 2]]) for depth in (0, thickness))
        nearest = min(plane[2, 2] - front.outer * np.abs(plane[2, :2]).sum() for plane in (near, far))
        if nearest < 0.3 or np.linalg.det(near) < 0.2 * self._focal**2 * np.linalg.norm(origin) / 4:
            return
        self._add_sides(near, far, front)
        self._add_front(near, front, size)
        self.visible &= values_at(self.canvas, self.gates) == before
        self.gates = np.concatenate([self.gates, [transformed(near, UNIT_SQUARE)]])
        self.visible = np.concatenate([self.visible, np.ones((1, 4), bool)])

    def _add_sides(self, near: Array, far: Array, front: Front) -> None:
        """What stands behind the front: the frame's walls, inside and out, its feet and a sign."""
        rng = self._rng
        wall, braced = rng.uniform(0, 255) * rng.uniform(0.2, 1), rng.random() < 0.4
        for _ in range(rng.integers(4)):
            spot = front.outer * UNIT_SQUARE[rng.integers(4)] * rng.uniform(0.8, 1.15, 2)
            fill(self.canvas, transformed(near, spot + UNIT_SQUARE * rng.uniform(0.04, 0.25, 2)), rng.uniform(0, 255))
        for scale in (front.outer, 1.0):
            rims = [transformed(plane, scale * UNIT_SQUARE) for plane in (near, far)]
            for side in range(4):
                quad = np.array([rims[0][side - 1], rims[0][side], rims[1][side], rims[1][side - 1]])
                fill(self.canvas, quad, np.clip(wall + rng.normal(0, 25), 0, 255))
                if braced:
                    truss(self.canvas, quad, int(rng.integers(3, 12)), rng.uniform(60, 255))

    def _add_front(self, plane: Array, front: Front, size: float) -> None:
        rng, side = self._rng, int(np.clip(size * front.outer, 16, prints.SIZE))
        light = cv2.resize(rng.normal(1, 0.12, (3, 3)).astype(np.float32), (side, side))
        greys, cover = (cv2.resize(x, (side, side), interpolation=cv2.INTER_AREA) for x in (front.greys, front.cover))
        texel = 2 * front.outer / side
        plane_from_front = np.array(
            [[texel, 0, texel / 2 - front.outer], [0, texel, texel / 2 - front.outer], [0, 0, 1]]
        )
        lit = cv2.convertScaleAbs(greys * light + rng.uniform(0, 30))
        greys = cv2.warpPerspective(lit, plane @ plane_from_front, (_WIDTH, _HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        cover = cv2.warpPerspective(cover, plane @ plane_from_front, (_WIDTH, _HEIGHT)) * np.float32(1 / 255)
        self.canvas = cv2.blendLinear(greys, self.canvas, cover, 1 - cover)

    def _surface(self) -> Array:
        rng = self._rng
        texture = self._textures[rng.integers(len(self._textures))]
        warp = self._roll.T * np.exp(rng.normal(0, [[0.6], [0.6], [0.0]]))
        warp[:2, 2], warp[2, :2] = rng.uniform(0, 512, 2), rng.uniform(-0.001, 0.003, 2)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        seen = cv2.warpPerspective(texture, warp, (_WIDTH, _HEIGHT), flags=flags, borderMode=cv2.BORDER_WRAP)
        contrast = log_uniform(rng, 0.1, 1.6)
        return cv2.addWeighted(seen, contrast, seen, 0, rng.uniform(20, 235) - 120 * contrast)

    def _marker(self, centre: Array, half: float) -> None:
        """A board with a fiducial on it has a frame, but no opening."""
        rng = self._rng
        board, cells = self._box(centre, half * np.array([rng.uniform(0.7, 1), 1])) - centre, rng.integers(4, 8)
        paper, ink = rng.uniform(170, 255), rng.uniform(0, 70)
        fill(self.canvas, centre + board * rng.uniform(1.15, 1.5), paper)
        fill(self.canvas, centre + board, ink)
        axes = np.array([board[1] - board[0], board[3] - board[0]]) / (cells + 2)
        for cell in np.argwhere(rng.random((cells, cells)) < 0.45):
            fill(self.canvas, centre + board[0] + (cell + 1.5 + UNIT_SQUARE / 2.4) @ axes, paper)

    def _glow(self, centre: Array, radius: float) -> None:
        across, down = (
            np.exp(-(((np.arange(side) - at) / radius) ** 2)) for side, at in zip(_SIZE, centre, strict=True)
        )
        rows = np.flatnonzero(down > 0.01)
        self.canvas[rows] = (self.canvas[rows] + self._rng.uniform(80, 500) * np.outer(down[rows], across)).clip(0, 255)

    def _turned(self, vectors: Array) -> Array:
        return vectors @ self._roll[:2, :2].T

    def _box(self, centre: Array, half: Array, askew: float = 0.07) -> Array:
        return centre + self._turned(UNIT_SQUARE * half @ (np.eye(2) + self._rng.normal(0, askew, (2, 2))))


class _Lens:
    """Barrel distortion, zoomed so that the picture still fills the image."""

    def __init__(self, bend: float) -> None:
        self._flat = Camera(_WIDTH, _HEIGHT, 250.0, 250.0, _WIDTH / 2, _HEIGHT / 2)
        focal = 250.0 * (1 + 0.7 * bend) / (1 + 0.2 * bend)
        distortion = (0.0, 0.0, 0.0, 0.0, 0.0, bend / 2, 0.0, 0.0)
        self._bent = Camera(_WIDTH, _HEIGHT, focal, focal, _WIDTH / 2, _HEIGHT / 2, distortion=distortion)
        self._map = self._flat.project(self._bent.pixel_rays().reshape(-1, 3)).reshape(_HEIGHT, _WIDTH, 2)
        self._map = self._map.astype(np.float32)

    def bend(self, image: Array, gates: Array) -> tuple[Array, Array]:
        bent = cv2.remap(image, self._map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        return bent, self._bent.project(self._flat.rays(gates.reshape(-1, 2))).reshape(-1, 4, 2)


def photographed(image: Array, rng: np.random.Generator) -> Array:
    """Uneven light, glare, blur, noise, sharpening and compression."""
    size = image.shape[::-1]
    light = cv2.resize(np.exp(rng.normal(0.05, 0.2, (3, 4))).astype(np.float32), size)
    values: Array = image * light
    glare = cv2.GaussianBlur(cv2.resize(values, None, fx=0.125, fy=0.125) ** 2 / 255, (0, 0), rng.uniform(0.5, 3))
    values = values + rng.uniform(0, 0.6) * rng.random() * cv2.resize(glare, size)
    values *= rng.uniform(190, 290) / max(np.quantile(values[::8, ::8], 0.9), 180)
    if rng.random() < 0.35:
        streak, reach = np.zeros((11, 11), np.uint8), rng.normal(0, 1.8, 2).clip(-4, 4)
        stroke(streak, 5 + np.array([-reach, reach]), 255, 1)
        values = cv2.filter2D(values, -1, streak / streak.sum())
    values = cv2.GaussianBlur(values, (0, 0), log_uniform(rng, 0.3, 1.3))
    values += log_uniform(rng, 0.5, 6) * rng.standard_normal(image.shape, np.float32)
    if rng.random() < 0.5:
        values += rng.uniform(0.3, 2) * (values - cv2.GaussianBlur(values, (0, 0), rng.uniform(0.8, 2)))
    _, jpeg = cv2.imencode(
        ".jpg", values.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 98))]
    )
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
