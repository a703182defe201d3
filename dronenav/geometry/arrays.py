"""The array type, and the decorator for compiled loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Everything in LLVM's fast-math set but the promise of no NaN or infinity: NaN means unknown here.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def compiled(function: _Function) -> _Function:
    """Compile with numba on first use, cache the result on disk, and release the GIL."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(_Function, compiler(function))
