"""Semi-global matching of census signatures.

Every path runs up or down the image, so the pixels of a row do not depend on each other. A block of them is taken
through all the disparities at once, one pixel to a SIMD lane, in bytes.
"""

from typing import Any

import cv2
import numpy as np
from numpy import uint8 as u8
from numpy import uint16 as u16

from dronenav.depth.lanes import LANES, aligned, count_bits, lanes_of, load, store
from dronenav.geometry.arrays import Array, compiled

MAX_DISPARITIES = 128
_DISPARITY_BITS = 7
_NEIGHBOURS = np.array(
    [(y, x) for y in (-2, 0, 2) for x in (-3, -1, 1, 3)] + [(-1, 0), (1, 0), (0, -2), (0, 2)], np.int64
)
_BORDER = 3
_MARGIN = MAX_DISPARITIES + LANES  # Before and after a row, so that no block reaches outside it.
# A cost is at most 32. With the larger penalty, the paths' total fits the 9 bits beside a disparity.
_STEP_PENALTY, _JUMP_PENALTY, _OFF_IMAGE_COST, _BEYOND_REACH = 10, 64, 10, 128
_MAX_TOTAL = 110
_PATHS = 3  # From the last row's pixel to the left, straight on, and to the right.


class Matcher:
    """For rectified grey images of one size."""

    def __init__(self, height: int, width: int, disparities: int) -> None:
        blocks = -(-width // LANES)
        # An odd number of cache lines, or the rows would fight for a few places in the cache.
        row = ((blocks + 2) | 1) * LANES
        self._scratch = (
            aligned((height, blocks, disparities, LANES), u8),
            aligned((2, _PATHS, disparities + 2, row), u8),
            aligned((disparities, row + LANES // 2), u16),
        )
        self.rows, self.columns = np.indices((height, width), np.float32)

    def __call__(self, left: Array, right: Array) -> Array:
        """Each left pixel's disparity, to about half a pixel. NaN where the right image does not point back."""
        return _match(_census(_padded(left)), _census(_padded(right)), *self._scratch)


def _padded(image: Array) -> Array:
    return cv2.copyMakeBorder(image, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_REFLECT_101)


@compiled
def _census(padded: Array) -> Array:
    height, width = padded.shape[0] - 2 * _BORDER, padded.shape[1] - 2 * _BORDER
    signatures = np.zeros((height, width + 2 * _MARGIN), u16)
    for y in range(height):
        row, centres = signatures[y, _MARGIN:], padded[y + _BORDER, _BORDER:]
        for down, across in _NEIGHBOURS:
            others = padded[y + _BORDER + down, _BORDER + across :]
            for x in range(width):
                row[x] = u16(row[x] << 1) | u16(others[x] < centres[x])
    return signatures


@compiled
def _match(left: Array, right: Array, sums: Array, paths: Array, totals: Array) -> Array:
    (height, blocks, count, _), width = sums.shape, left.shape[1] - 2 * _MARGIN
    disparity = np.empty((height, width), np.float32)
    # All bits are set in the columns that are outside the image, and in those that lack a neighbour.
    outside, lonely = np.full(left.shape[1], 65535, u16), np.full(left.shape[1], 255, u8)
    outside[_MARGIN:-_MARGIN] = lonely[_MARGIN + 1 : -_MARGIN - 1] = 0
    for upwards in range(2):
        # For the last row and this one, each path has its disparities, one beyond reach, and the least of them.
        paths[:], paths[:, :, count] = 0, _BEYOND_REACH
        for step in range(height):
            y, old, new = height - 1 - step if upwards else step, paths[step % 2], paths[1 - step % 2]
            for block in range(blocks):
                x, at = block * LANES, (block + 1) * LANES
                a, b, c = _begin(old, 0, at), _begin(old, 1, at), _begin(old, 2, at)
                for d in range(count):
                    cost = _cost(left, right, lonely, y, _MARGIN + x, d)
                    from_left, a = _extend(a, cost, old, new, 0, d, at)
                    straight, b = _extend(b, cost, old, new, 1, d, at)
                    from_right, c = _extend(c, cost, old, new, 2, d, at)
                    blend = ((from_left + from_right) >> 1) + straight
                    if upwards:
                        store(totals, (d, x), lanes_of(u16, blend) + load(sums, (y, block, d, 0)))
                    else:
                        store(sums, (y, block, d, 0), blend)
                for path, state in enumerate((a, b, c)):
                    store(new, (path, count + 1, at), state[-1])
            if upwards:
                _choose(totals, outside, disparity[y])
    return disparity


@compiled
def _cost(left: Array, right: Array, lonely: Array, y: int, x: int, d: int) -> Any:
    """Of two neighbouring pixels, which makes up for the lack of paths across."""
    before = count_bits(load(left, (y, x - 1)) ^ load(right, (y, x - 1 - d)))
    after = count_bits(load(left, (y, x + 1)) ^ load(right, (y, x + 1 - d)))
    off_image = load(lonely, (x,)) | load(lonely, (x - d,))
    return min(off_image ^ 255, before + after) | min(off_image, _OFF_IMAGE_COST)


@compiled
def _begin(old: Array, path: int, x: int) -> Any:
    """In the last row: the path's least, its value at the last disparity and at this one. Then its least so far."""
    floor, same = load(old, (path, old.shape[1] - 1, x + path - 1)), load(old, (path, 0, x + path - 1))
    return floor, lanes_of(u8, _BEYOND_REACH), same, lanes_of(u8, 255)


@compiled
def _extend(state: Any, cost: Any, old: Array, new: Array, path: int, d: int, x: int) -> Any:
    (floor, farther, same, least), nearer = state, load(old, (path, d + 1, x + path - 1))
    value = cost + min(min(same, min(nearer, farther) + _STEP_PENALTY) - floor, _JUMP_PENALTY)
    store(new, (path, d, x), value)
    return value, (floor, same, nearer, min(least, value))


@compiled
def _choose(totals: Array, outside: Array, disparity: Array) -> None:
    count, width = len(totals), len(disparity)
    # With the disparity in its low bits, the least total also says where it is.
    winners = np.empty((2, totals.shape[1]), u16)
    for x in range(0, width, LANES):
        from_left = from_right = lanes_of(u16, 65535)
        for d in range(count):
            from_left = min(from_left, load(totals, (d, x)) << _DISPARITY_BITS | d | load(outside, (_MARGIN + x - d,)))
            from_right = min(
                from_right, load(totals, (d, x + d)) << _DISPARITY_BITS | d | load(outside, (_MARGIN + x + d,))
            )
        store(winners, (0, x), from_left)
        store(winners, (1, x), from_right)
    for x in range(width):
        d = winners[0, x] % MAX_DISPARITIES
        back = winners[1, np.uint64(x - d)] % MAX_DISPARITIES
        lower, upper = np.float32(totals[np.uint64(abs(d - 1)), x]), np.float32(totals[min(d + 1, count - 1), x])
        shift = (lower - upper) / (2 * (max(lower, upper) - np.float32(totals[d, x])) + np.float32(1e-3))
        sound = (abs(back - d) <= 1) & (d < min(x - 1, count - 1)) & (totals[d, x] < _MAX_TOTAL)
        disparity[x] = d + shift if sound else np.nan
