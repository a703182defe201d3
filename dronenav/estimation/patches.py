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

RADIUS = 5
_WIDTH = 2 * RADIUS + 1
_MAX_ITERATIONS = 8
_MIN_CORNER_STRENGTH = 1e-4
_IDENTITY = np.eye(2)

Pyramid = tuple[Array, Array, Array]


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
    template, patch = np.empty((_WIDTH + 2, _WIDTH + 2), f32), np.empty((_WIDTH, _WIDTH), f32)
    model = np.empty((3, _WIDTH * _WIDTH), f32)
    for i in range(len(pixels)):
        _sample(source[1], pixels[i, 0] / 2, pixels[i, 1] / 2, _IDENTITY, template)
        _describe(template, model)
        best, x, y = -2.0, 0.0, 0.0
        for guess in guesses[i]:
            _sample(target[1], guess[0] / 2, guess[1] / 2, warps[i], patch)
            correlation = _compare(model, patch.ravel())[0]
            if correlation > best:
                best, x, y = correlation, guess[0], guess[1]
        for level in range(top_level, -1, -1):
            scale = float(1 << level)
            _sample(source[level], pixels[i, 0] / scale, pixels[i, 1] / scale, _IDENTITY, template)
            _describe(template, model)
            x, y, correlations[i] = _refine(model, target[level], x / scale, y / scale, warps[i], patch)
            x, y = x * scale, y * scale
        found[i, 0], found[i, 1] = x, y
    return found, correlations


@compiled
def _refine(model: Array, image: Array, x: float, y: float, warp: Array, patch: Array) -> tuple[float, float, float]:
    """Lucas-Kanade, in its inverse compositional form."""
    xx, xy, yy = 1e-9, 0.0, 1e-9
    for k in range(model.shape[1]):
        xx, xy, yy = xx + model[1, k] ** 2, xy + model[1, k] * model[2, k], yy + model[2, k] ** 2
    correlation = 0.0
    for _ in range(_MAX_ITERATIONS):
        _sample(image, x, y, warp, patch)
        correlation, along_x, along_y = _compare(model, patch.ravel())
        dx, dy = (yy * along_x - xy * along_y) / (xx * yy - xy**2), (xx * along_y - xy * along_x) / (xx * yy - xy**2)
        x, y = x - warp[0, 0] * dx - warp[0, 1] * dy, y - warp[1, 0] * dx - warp[1, 1] * dy
        if dx**2 + dy**2 < 1e-4:
            break
    return x, y, correlation


@compiled
def _sample(image: Array, x: float, y: float, warp: Array, patch: Array) -> None:
    right, bottom, radius = image.shape[1] - 1.001, image.shape[0] - 1.001, len(patch) // 2
    for row in range(len(patch)):
        for column in range(len(patch)):
            u = x + warp[0, 0] * (column - radius) + warp[0, 1] * (row - radius)
            v = y + warp[1, 0] * (column - radius) + warp[1, 1] * (row - radius)
            # Written so that NaN, too, ends up inside the image.
            u, v = min(u, right) if u > 0 else 0.0, min(v, bottom) if v > 0 else 0.0
            left, top, one = np.uint32(u), np.uint32(v), np.uint32(1)
            across, down = u - left, v - top
            upper = (1 - across) * image[top, left] + across * image[top, left + one]
            lower = (1 - across) * image[top + one, left] + across * image[top + one, left + one]
            patch[row, column] = upper + down * (lower - upper)


@compiled
def _describe(template: Array, model: Array) -> None:
    """Rows of `model`: the template with no mean and unit length, and its slopes across and down."""
    for row in range(_WIDTH):
        for column in range(_WIDTH):
            k = row * _WIDTH + column
            model[0, k] = template[row + 1, column + 1]
            model[1, k] = (template[row + 1, column + 2] - template[row + 1, column]) / 2
            model[2, k] = (template[row + 2, column + 1] - template[row, column + 1]) / 2
    for values in model:
        mean = values.mean()
        for k in range(len(values)):
            values[k] -= mean
    energy = 1e-6
    for value in model[0]:
        energy += value**2
    for values in model:
        for k in range(len(values)):
            values[k] /= math.sqrt(energy)


@compiled
def _compare(model: Array, patch: Array) -> tuple[Any, Any, Any]:
    """The patch's correlation with the model, and what is left over along each of its slopes."""
    mean = patch.mean()
    energy, match, along_x, along_y, own_x, own_y = f32(1e-6), f32(0), f32(0), f32(0), f32(0), f32(0)
    for k in range(len(patch)):
        value = patch[k] - f32(mean)
        energy, match = energy + value * value, match + value * model[0, k]
        along_x, along_y = along_x + value * model[1, k], along_y + value * model[2, k]
        own_x, own_y = own_x + model[0, k] * model[1, k], own_y + model[0, k] * model[2, k]
    length = math.sqrt(energy)
    return match / length, along_x / length - own_x, along_y / length - own_y
