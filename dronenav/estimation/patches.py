"""Finds patches of one image again in another.

OpenCV's tracker only slides its patches. A racing drone turns 20 degrees between frames, so here
each patch is also warped as the filter predicts.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy import float32 as f32

from dronenav.geometry.arrays import Array, compiled
from dronenav.geometry.filtering import bilinear

RADIUS = 5
_WIDTH = 2 * RADIUS + 1
_MAX_ITERATIONS = 8
_MIN_CORNER_STRENGTH = 1e-4
_AREA = _WIDTH**2

Pyramid = tuple[Array, Array, Array]


def _steps(radius: int) -> Array:
    """From a patch's centre to each of its pixels, padded to a length that SIMD divides."""
    steps = np.mgrid[-radius : radius + 1, -radius : radius + 1][::-1].reshape(2, -1)
    return np.pad(steps, ((0, 0), (0, -steps.shape[1] % 64))).astype(f32, order="C")


_PATCH, _TEMPLATE = _steps(RADIUS), _steps(RADIUS + 1)


def pyramid_of(image: Array) -> Pyramid:
    half = cv2.pyrDown(image)
    # The copy is contiguous and writable whatever the image was, so numba compiles one version.
    return image.copy(), half, cv2.pyrDown(half)


def find_features(pyramid: Pyramid, taken: Array, cells: int) -> Array:
    """The best corner in each of about `cells` cells that holds none of `taken`, strongest first."""
    border = RADIUS
    strength = cv2.cornerMinEigenVal(pyramid[1], 5)[border:-border, border:-border]
    # A corner on the border of two cells would else be tracked twice, and its error count twice.
    strength *= strength >= cv2.dilate(strength, np.ones((2 * RADIUS - 1,) * 2, np.uint8))
    for x, y in np.maximum(taken / 2 - border - RADIUS, 0).astype(int).tolist():
        strength[y : y + _WIDTH, x : x + _WIDTH] = 0
    columns = round(math.sqrt(cells * strength.shape[1] / strength.shape[0]))
    rows = round(cells / columns)
    height, width = strength.shape[0] // rows, strength.shape[1] // columns
    blocks = strength[: rows * height, : columns * width].reshape(rows, height, columns, width)
    grid = blocks.transpose(0, 2, 1, 3).reshape(rows * columns, -1)
    best, cell = grid.argmax(axis=1), np.arange(len(grid))
    pixels = np.column_stack([cell % columns * width + best % width, cell // columns * height + best // width])
    strengths = grid[cell, best]
    column, row = np.clip((taken / 2 - border) // [width, height], 0, [columns - 1, rows - 1]).astype(int).T
    strengths[row * columns + column] = 0
    order = np.argsort(-strengths, kind="stable")
    return 2.0 * (pixels[order[strengths[order] > _MIN_CORNER_STRENGTH]] + border)


@compiled
def align(
    source: Pyramid, target: Pyramid, pixels: Array, guesses: Array, warps: Array, top_level: int
) -> tuple[Array, Array]:
    """Where the patches around `pixels` are in `target`, and their correlation there.

    Each starts from the best of its `guesses` (N, any, 2). `warps` (N, 2, 2) take a step in the
    source to a step in the target.
    """
    found, correlations = np.empty_like(pixels), np.empty(len(pixels))
    template, patch = np.empty((4, _TEMPLATE.shape[1]), f32), np.empty((4, _PATCH.shape[1]), f32)
    model = np.empty((3, _AREA), f32)
    for i in range(len(pixels)):
        warp = warps[i, 0, 0], warps[i, 0, 1], warps[i, 1, 0], warps[i, 1, 1]
        _describe(source[1], pixels[i, 0] / 2, pixels[i, 1] / 2, template, model)
        best, x, y = -2.0, 0.0, 0.0
        for k in range(guesses.shape[1]):
            _sample(target[1], guesses[i, k, 0] / 2, guesses[i, k, 1] / 2, warp, _PATCH, patch)
            correlation = _compare(model, patch)[0]
            if correlation > best:
                best, x, y = correlation, guesses[i, k, 0], guesses[i, k, 1]
        for level in range(top_level, -1, -1):
            scale = float(1 << level)
            _describe(source[level], pixels[i, 0] / scale, pixels[i, 1] / scale, template, model)
            x, y, correlations[i] = _refine(model, target[level], x / scale, y / scale, warp, patch)
            x, y = x * scale, y * scale
        found[i, 0], found[i, 1] = x, y
    return found, correlations


@compiled
def _refine(model: Array, image: Array, x: float, y: float, warp: Any, patch: Array) -> tuple[float, float, float]:
    """Lucas-Kanade, in its inverse compositional form."""
    xx, xy, yy = 1e-9, 0.0, 1e-9
    for k in range(model.shape[1]):
        xx, xy, yy = xx + model[1, k] ** 2, xy + model[1, k] * model[2, k], yy + model[2, k] ** 2
    correlation = 0.0
    for _ in range(_MAX_ITERATIONS):
        _sample(image, x, y, warp, _PATCH, patch)
        correlation, along_x, along_y = _compare(model, patch)
        dx, dy = (yy * along_x - xy * along_y) / (xx * yy - xy**2), (xx * along_y - xy * along_x) / (xx * yy - xy**2)
        x, y = x - warp[0] * dx - warp[1] * dy, y - warp[2] * dx - warp[3] * dy
        if dx**2 + dy**2 < 1e-4:
            break
    return x, y, correlation


@compiled
def _sample(image: Array, x: float, y: float, warp: Any, steps: Array, patch: Array) -> None:
    """Into the first row of `patch`; the others are scratch. Only the middle loop cannot be SIMD."""
    flat, words, width = image.reshape(-1), patch.view(np.uint32), np.uint32(image.shape[1])
    right, bottom = f32(image.shape[1] - 1.01), f32(image.shape[0] - 1.01)
    for k in range(steps.shape[1]):
        u = f32(x) + f32(warp[0]) * steps[0, k] + f32(warp[1]) * steps[1, k]
        v = f32(y) + f32(warp[2]) * steps[0, k] + f32(warp[3]) * steps[1, k]
        # Written so that NaN, too, ends up inside the image.
        u, v = min(u, right) if u > 0 else f32(0), min(v, bottom) if v > 0 else f32(0)
        patch[1, k], patch[2, k] = u - np.floor(u), v - np.floor(v)
        words[3, k] = np.int32(v) * np.int32(width) + np.int32(u)
    for k in range(steps.shape[1]):
        at, one = np.uint64(words[3, k]), np.uint64(1)
        words[3, k] = flat[at] | flat[at + one] << 8 | flat[at + width] << 16 | flat[at + width + one] << 24
    for k in range(steps.shape[1]):
        patch[0, k] = bilinear(words[3, k], patch[1, k], patch[2, k])


@compiled
def _describe(image: Array, x: float, y: float, template: Array, model: Array) -> None:
    """Rows of `model`: the patch there with no mean and unit length, and its slopes across and down."""
    _sample(image, x, y, (1.0, 0.0, 0.0, 1.0), _TEMPLATE, template)
    for row in range(_WIDTH):
        for column in range(_WIDTH):
            k, at = row * _WIDTH + column, (row + 1) * (_WIDTH + 2) + column + 1
            model[0, k] = template[0, at]
            model[1, k] = (template[0, at + 1] - template[0, at - 1]) * f32(0.5)
            model[2, k] = (template[0, at + _WIDTH + 2] - template[0, at - _WIDTH - 2]) * f32(0.5)
    means, energy = (_mean(model, 0), _mean(model, 1), _mean(model, 2)), f32(1e-6)
    for k in range(_AREA):
        energy += (model[0, k] - means[0]) ** 2
    for row in range(3):
        for k in range(_AREA):
            model[row, k] = (model[row, k] - means[row]) / math.sqrt(energy)


@compiled
def _mean(rows: Array, row: int) -> Any:
    total = f32(0)
    for k in range(_AREA):
        total += rows[row, k]
    return total / f32(_AREA)


@compiled
def _compare(model: Array, patch: Array) -> tuple[Any, Any, Any]:
    """The patch's correlation with the model, and what is left over along each of its slopes."""
    mean = _mean(patch, 0)
    energy, match, along_x, along_y, own_x, own_y = f32(1e-6), f32(0), f32(0), f32(0), f32(0), f32(0)
    for k in range(_AREA):
        value = patch[0, k] - mean
        energy, match = energy + value * value, match + value * model[0, k]
        along_x, along_y = along_x + value * model[1, k], along_y + value * model[2, k]
        own_x, own_y = own_x + model[0, k] * model[1, k], own_y + model[0, k] * model[2, k]
    length = math.sqrt(energy)
    return match / length, along_x / length - own_x, along_y / length - own_y
