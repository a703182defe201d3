"""Casts a camera's rays into a world, a tile of pixels at a time.

Each loop over a tile is free of branches and works in float32, so that LLVM turns it into SIMD.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.filtering import bilinear
from dronenav.sim.textures import SIZE
from dronenav.sim.world import SWAY_RATE, Shape, World

TILE_WIDTH, TILE_HEIGHT = 32, 16
TILE_PIXELS = TILE_WIDTH * TILE_HEIGHT
_LEVELS = 9
_TEXTURE_STRIDE = 2 * SIZE * SIZE
_SOLID = np.dtype(
    [
        ("shape", "i4"),
        ("texture", "i4"),
        ("texels_per_metre", "f4"),
        ("ambient", "f4"),
        ("half_size", "f4", 3),
        ("sun", "f4", 3),  # This and the next two are in the solid's own frame.
        ("eye", "f4", 3),
        ("from_camera", "f4", (3, 3)),
    ]
)
# The rows of a tile's table of hits: depth, texel coordinates, texels per pixel, texture and light.
DEPTH, _U, _V, _FOOTPRINT, _TEXTURE, _LIGHT = range(6)
HIT_ROWS = 6


class Scene(NamedTuple):
    """A world, laid out for the compiled loops."""

    solids: Array
    rotations: Array
    positions: Array
    sways: Array
    atlas: Array

    def at(self, time: float) -> "Scene":
        return self._replace(positions=self.positions + math.sin(SWAY_RATE * time) * self.sways)


def scene_of(world: World) -> Scene:
    solids = np.zeros(len(world.solids), _SOLID)
    for row, solid in zip(solids, world.solids, strict=True):
        row["shape"], row["texture"], row["half_size"] = solid.shape, solid.texture, solid.half_size
        row["texels_per_metre"], row["ambient"] = 1 / solid.texel, world.ambient
        row["sun"] = world.sun @ solid.pose.rotation
    rotations = np.array([solid.pose.rotation for solid in world.solids])
    positions = np.array([solid.pose.position for solid in world.solids])
    sways = np.array([solid.sway for solid in world.solids])
    return Scene(solids, rotations, positions, sways, np.concatenate([_mipmap(texture) for texture in world.textures]))


def solids_seen_from(scene: Scene, rotation: Array, position: Array) -> Array:
    solids = scene.solids.copy()
    solids["eye"] = np.einsum("nij,ni->nj", scene.rotations, position - scene.positions)
    solids["from_camera"] = scene.rotations.transpose(0, 2, 1) @ rotation
    return solids


def _mipmap(texture: Array) -> Array:
    """Every level of detail. Each word holds a texel and three neighbours, for one-load filtering."""
    words = np.zeros(_TEXTURE_STRIDE, np.uint32)
    for level in range(_LEVELS):
        beside = np.roll(texture, -1, axis=1)
        block = cv2.merge([texture, beside, np.roll(texture, -1, axis=0), np.roll(beside, -1, axis=0)])
        start = _TEXTURE_STRIDE - (_TEXTURE_STRIDE >> level)
        words[start : start + texture.size] = block.view(np.uint32).ravel()
        texture = cv2.resize(texture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return words


@compiled
def trace(solids: Array, rays: Array, bounds: Array, pixel_angle: float, hits: Array) -> None:
    """Fill a tile's `hits`. `rays` are its x and y at z = 1, and `bounds` their least and greatest."""
    hits[DEPTH] = np.inf
    for solid in solids:
        if solid.shape == Shape.ROOM.value or _may_show(solid, bounds):
            if solid.shape == Shape.CYLINDER.value:
                _trace_cylinder(solid, rays, f32(pixel_angle), hits)
            else:
                _trace_box(solid, rays, f32(pixel_angle), hits)


@compiled
def _may_show(solid: Any, bounds: Array) -> bool:
    """False if the solid's box is wholly outside one side of the tile's pyramid of view."""
    for side in range(4):
        axis, sign = side % 2, 1.0 if side < 2 else -1.0
        reach = 0.0
        for k in range(3):
            inward = sign * (solid.from_camera[k, axis] - bounds[side] * solid.from_camera[k, 2])
            reach += abs(inward) * solid.half_size[k] - inward * solid.eye[k]
        if reach < 0:
            return False
    return True


@compiled
def _numbers(values: Array) -> tuple[Any, Any, Any]:
    """As scalars, which a loop can keep in registers."""
    return values[0], values[1], values[2]


@compiled
def _record(hits: Array, i: int, hit: bool, depth: Any, u: Any, v: Any, size: Any, texture: Any, light: Any) -> None:
    if hit & (depth > 0) & (depth < hits[DEPTH, i]):
        hits[DEPTH, i], hits[_U, i], hits[_V, i] = depth, u, v
        hits[_FOOTPRINT, i], hits[_TEXTURE, i], hits[_LIGHT, i] = size, texture, light


@compiled
def _trace_box(solid: Any, rays: Array, pixel_angle: Any, hits: Array) -> None:
    (xx, xy, xz), (yx, yy, yz) = _numbers(solid.from_camera[0]), _numbers(solid.from_camera[1])
    (zx, zy, zz), (ex, ey, ez) = _numbers(solid.from_camera[2]), _numbers(solid.eye)
    (hx, hy, hz), (sx, sy, sz) = _numbers(solid.half_size), _numbers(solid.sun)
    room, texels, ambient = solid.shape == Shape.ROOM.value, solid.texels_per_metre, solid.ambient
    texture, one = f32(solid.texture), f32(1)
    for i in range(TILE_PIXELS):
        a, b = rays[0, i], rays[1, i]
        dx, dy, dz = xx * a + xy * b + xz, yx * a + yy * b + yz, zx * a + zy * b + zz
        ix, iy, iz = _reciprocal(dx), _reciprocal(dy), _reciprocal(dz)
        in_x, in_y, in_z = -ex * ix - hx * abs(ix), -ey * iy - hy * abs(iy), -ez * iz - hz * abs(iz)
        out_x, out_y, out_z = -ex * ix + hx * abs(ix), -ey * iy + hy * abs(iy), -ez * iz + hz * abs(iz)
        entry, leave = max(in_x, max(in_y, in_z)), min(out_x, min(out_y, out_z))
        depth = leave if room else entry
        on_x, on_z = depth == (out_x if room else in_x), depth == (out_z if room else in_z)
        steepness = iz if on_z else ix if on_x else iy
        sun = sz if on_z else sx if on_x else sy
        u = ey + depth * dy if on_x else ex + depth * dx
        v = ey + depth * dy if on_z else ez + depth * dz
        # Between the two axes of the pixel's footprint, which is stretched on a slanted face.
        size = depth * pixel_angle * texels * math.sqrt(abs(steepness))
        face_texture = texture + ((one if dz < 0 else one + one) if room & on_z else f32(0))
        light = ambient + (sun if steepness < 0 else -sun)
        _record(hits, i, entry < leave, depth, u * texels, v * texels, size, face_texture, light)


@compiled
def _reciprocal(value: Any) -> Any:
    return f32(1) / (value if abs(value) > f32(1e-9) else f32(1e-9))


@compiled
def _trace_cylinder(solid: Any, rays: Array, pixel_angle: Any, hits: Array) -> None:
    (xx, xy, xz), (yx, yy, yz) = _numbers(solid.from_camera[0]), _numbers(solid.from_camera[1])
    (zx, zy, zz), (ex, ey, ez) = _numbers(solid.from_camera[2]), _numbers(solid.eye)
    (radius, _, half_length), (sx, sy, _) = _numbers(solid.half_size), _numbers(solid.sun)
    texture, texels, ambient = f32(solid.texture), solid.texels_per_metre, solid.ambient
    for i in range(TILE_PIXELS):
        a, b = rays[0, i], rays[1, i]
        dx, dy, dz = xx * a + xy * b + xz, yx * a + yy * b + yz, zx * a + zy * b + zz
        square, miss = dx * dx + dy * dy, ex * dy - ey * dx
        overlap = square * radius * radius - miss * miss
        depth = (-ex * dx - ey * dy - math.sqrt(abs(overlap))) / square
        x, y, z = ex + depth * dx, ey + depth * dy, ez + depth * dz
        u = y + x / f32(4) if abs(x) > abs(y) else x + y / f32(4)
        size, light = depth * pixel_angle * texels * f32(1.3), ambient + (x * sx + y * sy) / radius
        _record(hits, i, (overlap > 0) & (abs(z) < half_length), depth, u * texels, z * texels, size, texture, light)


@compiled
def shade(hits: Array, atlas: Array, words: Array, weights: Array, greys: Array) -> None:
    """Fill a tile's `greys` by trilinear filtering. `words` (2 rows) and `weights` (5) are scratch."""
    footprints = hits[_FOOTPRINT]
    for i in range(TILE_PIXELS):
        footprints[i] = min(max(footprints[i], f32(1)), f32(2 ** (_LEVELS - 1) - 1))
    # A float's exponent and mantissa are the level of detail and the way to the next.
    bits = footprints.view(np.int32)
    for i in range(TILE_PIXELS):
        weights[4, i] = f32(bits[i] & 0x7FFFFF) / f32(0x800000)
    for coarser in range(2):
        _locate(hits, bits, coarser, words[coarser], weights[2 * coarser], weights[2 * coarser + 1])
    for i in range(TILE_PIXELS):
        words[0, i], words[1, i] = atlas[words[0, i]], atlas[words[1, i]]
    for i in range(TILE_PIXELS):
        fine = bilinear(words[0, i], weights[0, i], weights[1, i])
        coarse = bilinear(words[1, i], weights[2, i], weights[3, i])
        greys[i] = (fine + weights[4, i] * (coarse - fine)) * hits[_LIGHT, i]


@compiled
def _locate(hits: Array, bits: Array, coarser: int, addresses: Array, across: Array, down: Array) -> None:
    for i in range(TILE_PIXELS):
        level = np.int32((bits[i] >> 23) - 127 + coarser) & 15
        size = np.int32(SIZE >> level)
        scale = f32(size) / f32(SIZE)
        u, v = hits[_U, i] * scale - f32(0.5), hits[_V, i] * scale - f32(0.5)
        left, top = np.floor(u), np.floor(v)
        across[i], down[i] = u - left, v - top
        texel = (np.int32(top) & (size - 1)) * size + (np.int32(left) & (size - 1))
        addresses[i] = (np.int32(hits[_TEXTURE, i]) + 1) * _TEXTURE_STRIDE - (_TEXTURE_STRIDE >> level) + texel
