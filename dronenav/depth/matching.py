"""Semi-global matching of census signatures.

A row of the cost volume is laid out as (disparity, column), in bytes, and every path runs up or down
the image. So each inner loop goes along a whole row with no branch, and LLVM turns it into SIMD.
"""

from typing import Any

import cv2
import numpy as np
from numba.extending import intrinsic
from numpy import uint8 as u8
from numpy import uint16 as u16

from dronenav.geometry.arrays import Array, compiled

MAX_DISPARITIES = 128
_DISPARITY_BITS = 7
_NEIGHBOURS = np.array(
    [(y, x) for y in (-2, 0, 2) for x in (-3, -1, 1, 3)] + [(-1, 0), (1, 0), (0, -2), (0, 2)], np.int64
)
_BORDER = 3
# A cost is at most 32. With the larger penalty, the paths' total fits the 9 bits beside a disparity.
_STEP_PENALTY, _JUMP_PENALTY, _OFF_IMAGE_COST = 10, 64, 10
_MAX_TOTAL = 110
_SLANTS = (-1, 0, 1)


class Matcher:
    """For rectified grey images of one size."""

    def __init__(self, height: int, width: int, disparities: int) -> None:
        self._sums = np.empty((height, disparities, width), u8)
        self.rows, self.columns = np.indices((height, width), np.float32)

    def __call__(self, left: Array, right: Array) -> Array:
        """Each left pixel's disparity, to about half a pixel. NaN where the right image does not point back."""
        return _match(_census(_padded(left)), _census(_padded(right)), self._sums)


def _padded(image: Array) -> Array:
    return cv2.copyMakeBorder(image, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_REFLECT_101)


def _population_count(_: Any, value: Any) -> Any:
    return value(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_count_bits: Any = intrinsic(_population_count)


@compiled
def _census(padded: Array) -> Array:
    height, width = padded.shape[0] - 2 * _BORDER, padded.shape[1] - 2 * _BORDER
    signatures = np.zeros((height, width), u16)
    for y in range(height):
        row, centres = signatures[y], padded[y + _BORDER, _BORDER:]
        for down, across in _NEIGHBOURS:
            others = padded[y + _BORDER + down, _BORDER + across :]
            for x in range(width):
                row[x] = u16(row[x] << 1) | u16(others[x] < centres[x])
    return signatures


@compiled
def _match(left: Array, right: Array, sums: Array) -> Array:
    height, count, width = sums.shape
    disparity, costs, totals = (
        np.empty((height, width), np.float32),
        np.empty((count, width), u8),
        np.empty((count, width), u16),
    )
    for upwards in range(2):
        # A path's rows have a margin all round. Beyond the first and last disparity it is too costly to step to.
        paths, least = np.zeros((2, len(_SLANTS), count + 2, width + 2), u8), np.zeros((2, len(_SLANTS), width + 2), u8)
        paths[:, :, 0] = paths[:, :, -1] = 128
        for step in range(height):
            y, new, old = height - 1 - step if upwards else step, step % 2, 1 - step % 2
            _compare(left[y], right[y], costs)
            for path, slant in enumerate(_SLANTS):
                _extend(costs, paths[old, path], least[old, path], 1 + slant, paths[new, path], least[new, path])
            for d in range(count):
                a, b, c = paths[new, 0, d + 1, 1:], paths[new, 1, d + 1, 1:], paths[new, 2, d + 1, 1:]
                stored, total = sums[y, d], totals[d]
                if upwards:
                    for x in range(width):
                        total[x] = u16(u16(stored[x]) + u16(_blend(a[x], b[x], c[x])))
                else:
                    for x in range(width):
                        stored[x] = _blend(a[x], b[x], c[x])
            if upwards:
                _choose(totals, disparity[y])
    return disparity


@compiled
def _blend(a: Any, b: Any, c: Any) -> Any:
    return u8(u8(u8(a + c) >> 1) + b)


@compiled
def _compare(left: Array, right: Array, costs: Array) -> None:
    """Each cost is of two neighbouring pixels, which makes up for the lack of paths across."""
    for d in range(len(costs)):
        row, ours = costs[d, d:], left[d:]
        costs[d, : d + 1] = _OFF_IMAGE_COST
        for x in range(len(ours) - 2):
            beside = _count_bits(u16(ours[x] ^ right[x])) + _count_bits(u16(ours[x + 2] ^ right[x + 2]))
            row[x + 1] = u8(beside)
        row[-1] = _OFF_IMAGE_COST


@compiled
def _extend(costs: Array, before: Array, least_before: Array, start: int, after: Array, least_after: Array) -> None:
    floor, least = least_before[start:], least_after[1:-1]
    least[:] = 255
    for d in range(len(costs)):
        nearer, same, farther = before[d + 2, start:], before[d + 1, start:], before[d, start:]
        cost, out = costs[d], after[d + 1, 1:]
        for x in range(len(cost)):
            best = min(same[x], u8(min(nearer[x], farther[x]) + _STEP_PENALTY))
            value = u8(cost[x] + min(u8(best - floor[x]), u8(_JUMP_PENALTY)))
            out[x], least[x] = value, min(least[x], value)


@compiled
def _choose(totals: Array, disparity: Array) -> None:
    count, width = totals.shape
    # With the disparity in its low bits, the least total also says where it is.
    winners = np.full((2, width), 65535, u16)
    for d in range(count):
        total, from_left, from_right = totals[d, d:], winners[0, d:], winners[1]
        for x in range(len(total)):
            entry = u16(u16(total[x] << _DISPARITY_BITS) | u16(d))
            from_left[x], from_right[x] = min(from_left[x], entry), min(from_right[x], entry)
    for x in range(width):
        d = winners[0, x] % MAX_DISPARITIES
        back = winners[1, np.uint64(x - d)] % MAX_DISPARITIES
        lower, upper = np.float32(totals[np.uint64(abs(d - 1)), x]), np.float32(totals[min(d + 1, count - 1), x])
        shift = (lower - upper) / (2 * (max(lower, upper) - np.float32(totals[d, x])) + np.float32(1e-3))
        sound = (abs(back - d) <= 1) & (d < min(x - 1, count - 1)) & (totals[d, x] < _MAX_TOTAL)
        disparity[x] = d + shift if sound else np.nan
