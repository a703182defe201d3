"""Interpolation between pixels, in a form that LLVM turns into SIMD."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from dronenav.geometry.arrays import compiled


@compiled
def bilinear(word: int, across: Any, down: Any) -> Any:
    """`word` holds the four pixels in reading order, from its lowest byte up."""
    a, b = f32(np.int32(word & 255)), f32(np.int32((word >> 8) & 255))
    c, d = f32(np.int32((word >> 16) & 255)), f32(np.int32((word >> 24) & 255))
    top, bottom = a + across * (b - a), c + across * (d - c)
    return top + down * (bottom - top)
