"""Users' image files."""

from pathlib import Path

import cv2
import numpy as np

from dronenav.core.errors import InputError
from dronenav.geometry.arrays import Array


def decode_picture(content: Array, flags: int) -> Array:
    try:
        pixels = cv2.imdecode(content, flags)
    except cv2.error:  # It is empty, or beyond the limit that the package sets.
        pixels = None
    if pixels is None:
        raise ValueError("not an image that can be decoded, of at most 134 million pixels")
    return pixels


def read_grey(path: Path) -> Array:
    try:
        return decode_picture(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
